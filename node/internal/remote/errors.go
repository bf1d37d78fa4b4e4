package remote

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/node/internal/admission"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/query"
)

type errorKind struct {
	code codes.Code
	err  error
}

// ownCodes is the first of those that are used once the ones that gRPC leaves to servers are taken.
const ownCodes codes.Code = 100

// errorKinds pairs each error that callers test for with a code that gRPC itself never gives.
func errorKinds() []errorKind {
	return []errorKind{
		{codes.FailedPrecondition, group.ErrNotLeader},
		{codes.NotFound, group.ErrStale},
		{codes.Aborted, group.ErrSuperseded},
		{ownCodes, group.ErrFull},
		{ownCodes + 1, query.ErrTooManyBuckets},
		{ownCodes + 2, group.ErrForgotten},
		{ownCodes + 3, admission.ErrTooLarge},
		{ownCodes + 4, admission.ErrBusy},
		{codes.InvalidArgument, catalog.ErrRefused},
		{codes.OutOfRange, group.ErrUnavailable},
		{codes.AlreadyExists, catalog.ErrUnavailable},
		{codes.DataLoss, envelope.ErrDamaged}, // last: a replica that damage has stopped is unavailable, and another may serve
	}
}

func encodeError(err error) *status.Status {
	if err == nil {
		return nil
	}
	for _, kind := range errorKinds() {
		if errors.Is(err, kind.err) {
			return status.New(kind.code, err.Error())
		}
	}
	return status.FromContextError(err)
}

// failure is an error from another node.
type failure struct {
	kind    error
	message string
}

func (f failure) Error() string { return f.message }
func (f failure) Unwrap() error { return f.kind }

func decodeError(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	s := status.Convert(err)
	for _, kind := range errorKinds() {
		if s.Code() == kind.code {
			return failure{kind.err, s.Message()}
		}
	}
	switch s.Code() {
	case codes.DeadlineExceeded: // the other node's timer can fire before ours
		return context.DeadlineExceeded
	case codes.Unavailable, codes.Canceled:
		return fmt.Errorf("the node is %w", group.ErrUnavailable)
	default:
		return failure{nil, s.Message()}
	}
}
