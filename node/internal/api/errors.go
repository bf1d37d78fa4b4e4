package api

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/internal/vfs"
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

// code is the one place where errors become status codes. UNAVAILABLE tells a
// client that the same request may succeed later.
func code(err error) codes.Code {
	switch {
	case errors.Is(err, errBadRequest), errors.Is(err, catalog.ErrBadName), errors.Is(err, catalog.ErrRefused):
		return codes.InvalidArgument
	case errors.Is(err, watch.ErrBadToken):
		return codes.InvalidArgument
	case errors.Is(err, watch.ErrExpired):
		return codes.OutOfRange
	case errors.Is(err, watch.ErrLimit):
		return codes.ResourceExhausted
	case errors.Is(err, errWrongRole):
		return codes.FailedPrecondition
	case errors.Is(err, catalog.ErrNoStream):
		return codes.NotFound
	case errors.Is(err, group.ErrSuperseded), errors.Is(err, coordinator.ErrInterrupted):
		return codes.Aborted
	case errors.Is(err, errStarting), errors.Is(err, errStopping), errors.Is(err, group.ErrStale),
		errors.Is(err, group.ErrUnavailable), errors.Is(err, catalog.ErrUnavailable):
		return codes.Unavailable
	case errors.Is(err, group.ErrFull), vfs.IsFull(err), errors.Is(err, query.ErrTooManyBuckets), errors.Is(err, motion.ErrCrowded):
		return codes.ResourceExhausted
	case errors.Is(err, envelope.ErrDamaged):
		return codes.DataLoss
	case errors.Is(err, context.Canceled):
		return codes.Canceled
	case errors.Is(err, context.DeadlineExceeded):
		return codes.DeadlineExceeded
	}
	if s, ok := status.FromError(err); ok { // from gRPC itself, in Send or Recv
		return s.Code()
	}
	return codes.Internal
}

func (s *Server) interceptUnary(ctx context.Context, req any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (resp any, err error) {
	err = s.guard(info.FullMethod, func() (err error) {
		if err = s.awaitOpen(ctx, info.FullMethod); err == nil {
			resp, err = handle(ctx, req)
		}
		return err
	})
	return resp, err
}

func (s *Server) interceptStream(service any, call grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	return s.guard(info.FullMethod, func() error {
		if err := s.awaitOpen(call.Context(), info.FullMethod); err != nil {
			return err
		}
		return handle(service, call)
	})
}

// guard gives a call's error its status, and keeps its panic from ending every other call.
func (s *Server) guard(method string, call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			s.logger.Error("call panicked", "method", method, "cause", cause, "stack", string(debug.Stack()))
			err = status.Errorf(codes.Internal, "a bug in the server, whose log has the details: %v", cause)
		}
	}()
	err = call()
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
