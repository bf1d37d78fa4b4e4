package api

import (
	"context"
	"crypto/subtle"

	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/octrail/octrail/node/internal/catalog"
)

// receiptKey is the metadata by which a call shows that it is part of an HTTP request.
// That has been counted against its token's rate, however many calls it takes.
const receiptKey = "octrail-receipt"

// A Need is what an HTTP route asks of its callers. The zero Need lets no token through.
type Need struct {
	rule   rule
	stream string
}

// NoToken lets anyone through.
func NoToken() Need { return Need{rule: rule{audience: anyone}} }

// AnyToken is for a route whose own calls are checked for the rest.
func AnyToken() Need { return Need{rule: rule{audience: anyStream}} }

// ScopeOnAll asks for a scope on all streams.
func ScopeOnAll(scope catalog.Scopes) Need { return Need{rule: rule{allStreams, scope}} }

// ScopeOn asks for a scope on one stream, which need not exist.
func ScopeOn(stream string, scope catalog.Scopes) Need { return Need{rule{namedStream, scope}, stream} }

// AdmitHTTP puts an HTTP request to the check that calls pass, and fails with a gRPC status.
// Calls to this server with the context that it returns are made as the request's bearer.
func (s *Server) AdmitHTTP(ctx context.Context, need Need, authorization []string) (context.Context, error) {
	const method = "HTTP"
	var p *pass
	err := s.guard(method, func() (err error) {
		if p, err = s.admit(ctx, need.rule, authorization); err != nil {
			return err
		}
		return p.checkStream(need.rule, need.stream)
	})
	if err != nil {
		s.Calls.Begin(method).End(status.Code(err)) // one that is let in shows as its calls
		return nil, err
	}
	if !p.isAnonymous() {
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+secretOf(authorization), receiptKey, s.receipt)
	}
	return context.WithValue(ctx, passKey{}, p), nil
}

// Foresee returns the status with which a request that AdmitHTTP has let in would be
// refused a read of a stream, or a write.
func (s *Server) Foresee(ctx context.Context, stream string, writes bool) error {
	p, r := passOf(ctx), rule{namedStream, catalog.Read}
	if writes {
		r.scope = catalog.Write
	}
	return s.guard("HTTP", func() error {
		if err := p.checkRule(r); err != nil {
			return err
		}
		return p.checkStream(r, stream)
	})
}

func (s *Server) hasReceipt(ctx context.Context) bool {
	shown := metadata.ValueFromIncomingContext(ctx, receiptKey)
	return len(shown) == 1 && subtle.ConstantTimeCompare([]byte(shown[0]), []byte(s.receipt)) == 1
}
