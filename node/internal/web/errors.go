package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/output"
)

var (
	errStopping = refusef(http.StatusServiceUnavailable, "the node is shutting down")
	errTooLarge = refusef(http.StatusRequestEntityTooLarge, "the body is over the limit of 16 MiB in a request")
)

// failure is the body of every reply that is not a success.
type failure struct {
	Error string `json:"error"`
}

// A refusal is an error with its own status.
type refusal struct {
	status int
	error
}

func (r refusal) Unwrap() error { return r.error }

func refusef(status int, format string, args ...any) error {
	return refusal{status, fmt.Errorf(format, args...)}
}

// badRequest blames the caller for an error, unless that has a status already.
func badRequest(err error) error {
	if _, has := errors.AsType[refusal](err); has || err == nil {
		return err
	}
	return refusal{http.StatusBadRequest, err}
}

// unadmitted translates a gRPC status from the node's guard.
func unadmitted(err error) error {
	s := status.Convert(err)
	for _, detail := range s.Details() {
		if hint, ok := detail.(*errdetails.RetryInfo); ok {
			return refusal{http.StatusTooManyRequests, tooSoon{errors.New(s.Message()), hint.GetRetryDelay().AsDuration()}}
		}
	}
	statuses := map[codes.Code]int{codes.Unauthenticated: http.StatusUnauthorized, codes.PermissionDenied: http.StatusForbidden}
	return refusal{cmp.Or(statuses[s.Code()], http.StatusServiceUnavailable), errors.New(s.Message())}
}

// tooSoon is the error of a request that is over its token's rate.
type tooSoon struct {
	error
	wait time.Duration
}

// whenExhausted gives the status for a limit that does not pass by itself, which only the route can tell the kind of.
func whenExhausted(status int, err error) error {
	if errors.Is(err, client.ErrExhausted) && !errors.Is(err, client.ErrRateLimited) {
		return refusal{status, err}
	}
	return err
}

// statusOf is the one place where errors become statuses.
func statusOf(err error) int {
	if r, ok := errors.AsType[refusal](err); ok {
		return r.status
	}
	switch {
	case errors.Is(err, client.ErrInvalid):
		return http.StatusBadRequest
	case errors.Is(err, client.ErrUnauthenticated):
		return http.StatusUnauthorized
	case errors.Is(err, client.ErrPermissionDenied):
		return http.StatusForbidden
	case errors.Is(err, client.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, client.ErrExpired):
		return http.StatusGone
	case errors.Is(err, client.ErrWrongNode):
		return http.StatusMisdirectedRequest
	case errors.Is(err, client.ErrCancelled):
		return http.StatusConflict
	case errors.Is(err, client.ErrRateLimited):
		return http.StatusTooManyRequests
	case errors.Is(err, client.ErrExhausted), errors.Is(err, output.ErrCannotHold):
		return http.StatusUnprocessableEntity
	case errors.Is(err, client.ErrUnavailable), errors.Is(err, client.ErrClosed), errors.Is(err, context.Canceled):
		return http.StatusServiceUnavailable
	case errors.Is(err, context.DeadlineExceeded):
		return http.StatusGatewayTimeout
	}
	return http.StatusInternalServerError
}

// advise sets the headers that go with an error's status.
func advise(header http.Header, err error) {
	wait, _ := client.RetryAfter(err)
	if early, ok := errors.AsType[tooSoon](err); ok {
		wait = early.wait
	}
	switch statusOf(err) {
	case http.StatusUnauthorized:
		header.Set("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		header.Set("Retry-After", strconv.Itoa(int(math.Ceil(max(wait, time.Second).Seconds()))))
	}
}
