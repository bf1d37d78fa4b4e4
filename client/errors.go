package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/point"
)

// The kinds of failure, for errors.Is. The error itself says more. A call whose
// context ends fails with that context's cause.
var (
	ErrNotFound    = errors.New("not found")   // there is no such stream or query
	ErrInvalid     = errors.New("invalid")     // the request is wrong, and would be again
	ErrUnavailable = errors.New("unavailable") // no server can answer now; a write may still take effect
	ErrExhausted   = errors.New("exhausted")   // the request is past a limit, or the server is out of room
	ErrDamaged     = errors.New("damaged")     // the answer needs stored data that fails its checks
	ErrExpired     = errors.New("expired")     // a watch's token is too old, or it fell too far behind
	ErrWrongNode   = errors.New("wrong node")  // none of the nodes that were named has the role for the call
	ErrCancelled   = errors.New("cancelled")   // an operator has ended the query
	ErrClosed      = errors.New("the client, writer or result is closed")

	ErrUnauthenticated  = errors.New("unauthenticated")   // the token is missing, unknown, expired or revoked
	ErrPermissionDenied = errors.New("permission denied") // the token lacks the scope or the stream

	// ErrRateLimited is the ErrExhausted that passes by itself: RetryAfter says when.
	ErrRateLimited = fmt.Errorf("%w: for now", ErrExhausted)
)

// RetryAfter returns how long the server asked the caller to wait, if err is an ErrRateLimited.
func RetryAfter(err error) (wait time.Duration, ok bool) {
	if limited, ok := errors.AsType[*rateLimited](err); ok {
		return limited.wait, true
	}
	return 0, false
}

type rateLimited struct {
	message string
	wait    time.Duration
}

func (r *rateLimited) Error() string { return r.message }
func (r *rateLimited) Unwrap() error { return ErrRateLimited }

// errAborted means that a call was overtaken by another, or by a change in the cluster.
var errAborted = errors.New("aborted")

// failure is an error of one of the kinds above, or of none, with a plain message.
type failure struct {
	kind    error
	message string
}

func (f *failure) Error() string { return f.message }
func (f *failure) Unwrap() error { return f.kind }

func invalid(err error) error { return &failure{ErrInvalid, err.Error()} }

// checkNames refuses what protobuf could not carry, and would blame on itself.
func checkNames(names ...string) error {
	for _, name := range names {
		if !utf8.ValidString(name) {
			return invalid(fmt.Errorf("the name %.64q is not UTF-8", name))
		}
	}
	return nil
}

// callError translates the outcome of a call that reached a server.
func (c *Client) callError(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case c.closed.Load():
		return ErrClosed
	}
	s := status.Convert(err)
	switch s.Code() {
	case codes.NotFound:
		return &failure{ErrNotFound, s.Message()}
	case codes.InvalidArgument:
		return &failure{ErrInvalid, s.Message()}
	case codes.FailedPrecondition:
		return &failure{ErrWrongNode, s.Message()}
	case codes.Aborted:
		return &failure{errAborted, s.Message()}
	case codes.Unavailable:
		if strings.HasPrefix(s.Message(), "error reading from server") || strings.HasPrefix(s.Message(), "keepalive ping") {
			return &failure{ErrUnavailable, fmt.Sprintf("the connection to %s was lost (%s)", c.target, s.Message())}
		}
		return &failure{ErrUnavailable, s.Message()}
	case codes.Unauthenticated:
		return &failure{ErrUnauthenticated, s.Message()}
	case codes.PermissionDenied:
		return &failure{ErrPermissionDenied, s.Message()}
	case codes.ResourceExhausted:
		for _, detail := range s.Details() {
			if hint, ok := detail.(*errdetails.RetryInfo); ok {
				return &rateLimited{s.Message(), hint.GetRetryDelay().AsDuration()}
			}
		}
		if strings.Contains(s.Message(), fmt.Sprint(" ", wire.MaxRequestBytes)) { // gRPC's own refusal, which a server cannot reword
			return &failure{ErrExhausted, "the request is over the limit of 16 MiB: " + s.Message()}
		}
		return &failure{ErrExhausted, s.Message()}
	case codes.Canceled:
		return &failure{ErrCancelled, s.Message()}
	case codes.OutOfRange:
		return &failure{ErrExpired, s.Message()}
	case codes.DataLoss:
		return &failure{ErrDamaged, s.Message()}
	case codes.DeadlineExceeded: // the server's timer can fire before ours
		return context.DeadlineExceeded
	case codes.Unimplemented:
		return &failure{nil, fmt.Sprintf("%s is not an Octrail server, or is an older one: %s", c.target, s.Message())}
	default:
		return &failure{nil, s.Message()}
	}
}

// openError translates the failure of a call that got no connection.
func (c *Client) openError(ctx context.Context, err error) error {
	if translated := c.callError(ctx, err); !errors.Is(translated, ErrUnavailable) {
		return translated
	}
	// gRPC offers the cause only as the end of a long chain of text.
	chain := strings.Split(status.Convert(err).Message(), ": ")
	cause := strings.Trim(chain[len(chain)-1], `"`)
	switch message := status.Convert(err).Message(); {
	case strings.Contains(message, "x509: "):
		_, why, _ := strings.Cut(message, "x509: ")
		return &failure{errUnreached, fmt.Sprintf("cannot trust %s; check --tls-ca and the host's name: %s", c.target, strings.TrimRight(why, `"`))}
	case strings.Contains(cause, "does not look like a TLS handshake"):
		return &failure{errUnreached, fmt.Sprintf("%s does not speak TLS; leave out --tls-ca", c.target)}
	case strings.Contains(cause, "HTTP/1"):
		cause = "that port speaks HTTP, not gRPC"
	case strings.Contains(cause, "frame too large"):
		cause = "that port does not speak gRPC; give the node's --listen address"
	case !c.hasTLS && (strings.Contains(message, "server preface") || strings.Contains(message, "write: ")):
		cause += "; if it has TLS, pass --tls-ca"
	}
	return &failure{errUnreached, fmt.Sprintf("cannot reach %s: is `octrail serve` running? (%s)", c.target, cause)}
}

// RejectedError counts the rejected points that no callback was there to hear
// of. The other points were stored. errors.Is matches each of its reasons.
type RejectedError struct {
	Points map[point.Reason]int64
}

func (e *RejectedError) Error() string {
	var parts []string
	for _, reason := range slices.SortedFunc(maps.Keys(e.Points), func(a, b point.Reason) int {
		return cmp.Or(cmp.Compare(e.Points[b], e.Points[a]), cmp.Compare(a, b))
	}) {
		parts = append(parts, fmt.Sprintf("%s (%d)", reason, e.Points[reason]))
	}
	return "points were rejected: " + strings.Join(parts, "; ")
}

// Is reports whether target is the reason for any of the rejections.
func (e *RejectedError) Is(target error) bool {
	var reason point.Reason
	return errors.As(target, &reason) && e.Points[reason] > 0
}

// PartialError says what an answer lacks that was allowed to be partial. The rest
// of the answer comes with it.
type PartialError struct {
	Missing []string // a line for each part
}

func (e *PartialError) Error() string {
	return "the answer is partial. It lacks:\n  " + strings.Join(e.Missing, "\n  ")
}

func partial(missing []string) error {
	if len(missing) == 0 {
		return nil
	}
	return &PartialError{Missing: missing}
}
