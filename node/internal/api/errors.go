package api

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/internal/names"
	"github.com/octrail/octrail/internal/vfs"
	"github.com/octrail/octrail/node/internal/admission"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/coordinator"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/node/internal/motion"
	"github.com/octrail/octrail/node/internal/watch"
	"github.com/octrail/octrail/query"
)

var (
	errBadRequest = errors.New("bad request")
	errWrongRole  = errors.New("wrong node")
	errStarting   = errors.New("the node is still starting, or waiting to join its cluster; its log says for what")
	errStopping   = errors.New("the node is shutting down")
)

// damageAdvice follows the error of a table that no replica can read.
const damageAdvice = "; to clear this, stop the node and put a sound copy of the file in its group's raft/*.snapshot directory, or drop the stream"

func badRequest(err error) error { return fmt.Errorf("%w: %w", errBadRequest, err) }

// retryLater refuses a call that has had no effect, and tells the client when to make it again.
type retryLater struct {
	why  string
	wait time.Duration
}

func (r *retryLater) Error() string {
	return fmt.Sprintf("%s; try again in %v", r.why, r.wait.Round(time.Millisecond))
}

func (r *retryLater) GRPCStatus() *status.Status {
	s := status.New(codes.ResourceExhausted, r.Error())
	s, _ = s.WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(r.wait)}) // fails only for OK
	return s
}

// code is the one place where errors become status codes. UNAVAILABLE tells a
// client that the same request may succeed later.
func code(err error) codes.Code {
	switch {
	case errors.Is(err, errBadRequest), errors.Is(err, names.ErrBad), errors.Is(err, catalog.ErrRefused):
		return codes.InvalidArgument
	case errors.Is(err, errUnauthenticated):
		return codes.Unauthenticated
	case errors.Is(err, errDenied):
		return codes.PermissionDenied
	case errors.Is(err, watch.ErrBadToken):
		return codes.InvalidArgument
	case errors.Is(err, watch.ErrExpired):
		return codes.OutOfRange
	case errors.Is(err, watch.ErrLimit):
		return codes.ResourceExhausted
	case errors.Is(err, errWrongRole):
		return codes.FailedPrecondition
	case errors.Is(err, catalog.ErrNoStream), errors.Is(err, coordinator.ErrNoQuery):
		return codes.NotFound
	case errors.Is(err, group.ErrSuperseded), errors.Is(err, coordinator.ErrInterrupted):
		return codes.Aborted
	case errors.Is(err, errStarting), errors.Is(err, errStopping), errors.Is(err, group.ErrStale),
		errors.Is(err, group.ErrUnavailable), errors.Is(err, catalog.ErrUnavailable):
		return codes.Unavailable
	case errors.Is(err, group.ErrFull), vfs.IsFull(err), errors.Is(err, query.ErrTooManyBuckets), errors.Is(err, motion.ErrCrowded):
		return codes.ResourceExhausted
	case errors.Is(err, admission.ErrBusy), errors.Is(err, admission.ErrTooLarge), errors.Is(err, admission.ErrTooSlow), errors.Is(err, admission.ErrStalled):
		return codes.ResourceExhausted
	case errors.Is(err, envelope.ErrDamaged):
		return codes.DataLoss
	case errors.Is(err, context.Canceled), errors.Is(err, admission.ErrCancelled):
		return codes.Canceled
	case errors.Is(err, context.DeadlineExceeded):
		return codes.DeadlineExceeded
	}
	if s, ok := status.FromError(err); ok { // from gRPC itself, in Send or Recv
		return s.Code()
	}
	return codes.Internal
}

// guard gives a call's error its status, and keeps its panic from ending every other call.
func (s *Server) guard(method string, call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			s.logger.Error("call panicked", "method", method, "cause", cause, "stack", string(debug.Stack()))
			err = status.Errorf(codes.Internal, "a bug in the server, whose log has the details: %v", cause)
		}
	}()
	if err = call(); errors.Is(err, admission.ErrBusy) {
		err = &retryLater{err.Error(), admission.RetryAfter(0)}
	}
	if _, done := err.(interface{ GRPCStatus() *status.Status }); done || err == nil { // a wrapped status needs its own
		return err
	}
	c := code(err)
	if c == codes.Internal || c == codes.DataLoss {
		s.logger.Error("call failed", "method", method, "error", err)
	}
	if c == codes.DataLoss {
		return status.Error(c, err.Error()+damageAdvice)
	}
	return status.Error(c, err.Error())
}
