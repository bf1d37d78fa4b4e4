package api

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/octrail/octrail/node/internal/catalog"
)

var (
	errUnauthenticated = errors.New("not authenticated")
	errDenied          = errors.New("permission denied")

	errNoToken  = fmt.Errorf("%w: this cluster needs a token; pass --token, set OCTRAIL_TOKEN or send \"Authorization: Bearer TOKEN\"", errUnauthenticated)
	errBadToken = fmt.Errorf("%w: the token has been revoked, or is not one of this cluster's", errUnauthenticated)
)

func expired(t catalog.Token) error {
	return fmt.Errorf("%w: the token %q expired at %s", errUnauthenticated, t.Name, t.Expires.Format(time.RFC3339))
}

// admitting registers services so that a unary call is admitted before its request is
// read. An interceptor runs only afterwards, by when a stranger's 16 MiB have been decoded.
type admitting struct{ *Server }

func (a admitting) RegisterService(desc *grpc.ServiceDesc, service any) {
	guarded := *desc
	guarded.Methods = nil
	for _, m := range desc.Methods {
		m.Handler = a.admitUnary("/"+desc.ServiceName+"/"+m.MethodName, m.Handler)
		guarded.Methods = append(guarded.Methods, m)
	}
	a.grpc.RegisterService(&guarded, service)
}

// admitUnary lets a call outlive its pass: a delete that was cut off would seem to have been refused.
func (s *Server) admitUnary(method string, handle grpc.MethodHandler) grpc.MethodHandler {
	r := ruleFor(method)
	handle = s.limitUnary(method, handle)
	return func(service any, ctx context.Context, decode func(any) error, intercept grpc.UnaryServerInterceptor) (resp any, err error) {
		err = s.count(method, func() error {
			p, err := s.admit(ctx, r, authorization(ctx))
			if err != nil {
				return err
			}
			resp, err = handle(service, context.WithValue(ctx, passKey{}, p), decode, intercept)
			return p.censor(err)
		})
		return resp, err
	}
}

// checkUnary checks the request of a call that has been admitted, and refuses any other.
func checkUnary(ctx context.Context, req any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	p, isAdmitted := ctx.Value(passKey{}).(*pass)
	if !isAdmitted {
		return nil, status.Error(codes.PermissionDenied, "this call was not registered through the guard, so nobody may make it")
	}
	if err := p.checkRequest(ruleFor(info.FullMethod), req); err != nil {
		return nil, err
	}
	return handle(ctx, req)
}

// interceptStream ends a call when its pass does, since such a call may last for ever.
func (s *Server) interceptStream(service any, call grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	return s.count(info.FullMethod, func() error {
		r := ruleFor(info.FullMethod)
		p, err := s.admit(call.Context(), r, authorization(call.Context()))
		if err != nil {
			return err
		}
		ctx, cancel := context.WithCancel(context.WithValue(call.Context(), passKey{}, p))
		defer cancel()
		defer context.AfterFunc(p.valid, cancel)()
		err = s.limitStream(ctx, info.FullMethod, call, func(ctx context.Context, call grpc.ServerStream) error {
			return handle(service, &guardedCall{ServerStream: call, ctx: ctx, pass: p, rule: r})
		})
		if err != nil && p.valid.Err() != nil {
			return context.Cause(p.valid)
		}
		return p.censor(err)
	})
}

// count is guard for a whole call, which shows in the metrics.
func (s *Server) count(method string, call func() error) error {
	counted := s.Calls.Begin(method)
	err := s.guard(method, call)
	counted.End(status.Code(err))
	return err
}

func authorization(ctx context.Context) []string {
	return metadata.ValueFromIncomingContext(ctx, "authorization")
}

// admit is the one check that every call passes, however it came in.
func (s *Server) admit(ctx context.Context, r rule, authorization []string) (*pass, error) {
	if !r.needsCatalog() {
		if r.audience == nodes && s.tls != nil {
			return unlimited(), s.checkNode(ctx)
		}
		return unlimited(), nil
	}
	if err := s.awaitOpen(ctx); err != nil {
		return nil, err
	}
	p, err := s.identify(ctx, authorization)
	if err == nil {
		err = p.checkRule(r)
	}
	if err == nil && p.limiter != nil && !s.hasReceipt(ctx) {
		err = p.spend()
	}
	return p, err
}

func (s *Server) checkNode(ctx context.Context) error {
	var info credentials.TLSInfo
	if caller, ok := peer.FromContext(ctx); ok {
		info, _ = caller.AuthInfo.(credentials.TLSInfo)
	}
	if err := s.tls.VerifyNode(info.State.PeerCertificates); err != nil {
		return fmt.Errorf("%w: this call is for holders of a node's certificate: %w", errUnauthenticated, err)
	}
	return nil
}

// guardedCall checks each message of a streaming call.
type guardedCall struct {
	grpc.ServerStream
	ctx  context.Context
	pass *pass
	rule rule

	hasReceived bool // the first request was paid for with the call
}

func (c *guardedCall) Context() context.Context { return c.ctx }

func (c *guardedCall) SendMsg(m any) error {
	if err := context.Cause(c.pass.valid); err != nil {
		return err
	}
	return c.ServerStream.SendMsg(m)
}

func (c *guardedCall) RecvMsg(m any) error {
	if err := c.ServerStream.RecvMsg(m); err != nil {
		return err
	}
	if c.hasReceived {
		if err := c.pass.awaitTurn(c.ctx); err != nil {
			return err
		}
	}
	c.hasReceived = true
	if err := context.Cause(c.pass.valid); err != nil {
		return err
	}
	return c.pass.checkRequest(c.rule, m)
}
