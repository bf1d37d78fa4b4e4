package api

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"net/http"
	"strconv"

	"github.com/octrail/octrail/node/internal/catalog"
	pb "github.com/octrail/octrail/proto/octrail/v1"
)

// Foresee returns the status with which the calls of an HTTP request would be refused, so
// that nothing of a stranger's is read. Unless they write, it looks only for a good token.
func (s *Server) Foresee(ctx context.Context, authorization []string, writes bool, stream string) error {
	r := rule{audience: anyStream}
	if writes {
		r = ruleFor(pb.PointService_Write_FullMethodName)
	}
	return s.guard("HTTP", func() error {
		p, err := s.allow(ctx, r, authorization)
		if err != nil {
			return err
		}
		return p.checkRequest(r, &pb.WriteRequest{Stream: stream})
	})
}

// Require puts an HTTP route that makes no gRPC call behind the check that those
// pass. A token needs the scope on all streams.
func (s *Server) Require(scope catalog.Scopes, route http.Handler) http.Handler {
	return s.protect(rule{allStreams, scope}, "", route)
}

// RequireOn is Require for a route that needs the scope only on one stream, which need not exist.
func (s *Server) RequireOn(stream string, scope catalog.Scopes, route http.Handler) http.Handler {
	return s.protect(rule{namedStream, scope}, stream, route)
}

func (s *Server) protect(by rule, stream string, route http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p, err := s.admit(r.Context(), by, r.Header.Values("Authorization"))
		if err == nil {
			err = p.checkRequest(by, &pb.GetStreamRequest{Name: stream})
		}
		status := http.StatusServiceUnavailable
		switch later, isLater := errors.AsType[*retryLater](err); {
		case err == nil:
			route.ServeHTTP(w, r)
			return
		case isLater:
			status = http.StatusTooManyRequests
			w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(later.wait.Seconds()))))
		case errors.Is(err, errUnauthenticated):
			status = http.StatusUnauthorized
			w.Header().Set("WWW-Authenticate", "Bearer")
		case errors.Is(err, errDenied):
			status = http.StatusForbidden
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(map[string]string{"error": err.Error()}) // the caller has gone
	})
}
