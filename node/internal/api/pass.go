package api

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/octrail/octrail/internal/wait"
	"github.com/octrail/octrail/node/internal/catalog"
)

// pass is a token as this node honours it, shared by all calls that carry it. Where
// no token is asked for, calls share one whose Token is zero.
type pass struct {
	catalog.Token
	valid   context.Context // its cause is why the pass has ended
	end     context.CancelCauseFunc
	limiter *rate.Limiter // nil if there is no limit
}

type passKey struct{}

// passOf returns the pass that a call was admitted with.
func passOf(ctx context.Context) *pass { return ctx.Value(passKey{}).(*pass) }

func unlimited() *pass { return &pass{valid: context.Background()} }

func newPass(t catalog.Token) *pass {
	p := &pass{Token: t}
	p.valid, p.end = context.WithCancelCause(context.Background())
	if t.Rate > 0 {
		p.limiter = rate.NewLimiter(rate.Limit(t.Rate), int(math.Ceil(t.Rate))) // a second's worth at once
	}
	return p
}

func (p *pass) isAnonymous() bool { return p.Hash == catalog.Hash{} }

// checkRule leaves out what depends on the request.
func (p *pass) checkRule(r rule) error {
	switch {
	case p.isAnonymous():
	case r.audience == nobody:
		return fmt.Errorf("%w: no token may make this call", errDenied)
	case !p.Has(r.scope):
		return fmt.Errorf("%w: this needs the %s scope, and the token %q has only %s",
			errDenied, r.scope.Names()[0], p.Name, strings.Join(p.Scopes.Names(), " and "))
	case r.audience == allStreams && len(p.Streams) > 0:
		return fmt.Errorf("%w: this concerns all streams, and the token %q is only for %s", errDenied, p.Name, strings.Join(p.Streams, ", "))
	}
	return nil
}

func (p *pass) checkRequest(r rule, request any) error {
	if len(p.Streams) == 0 { // so a write need not be looked through
		return nil
	}
	return p.checkStream(r, streamOf(request))
}

// checkStream gives the same refusal whether or not the stream exists.
func (p *pass) checkStream(r rule, stream string) error {
	if r.audience == namedStream && !p.Covers(stream) {
		return fmt.Errorf("%w: the token %q is not for stream %.80q, only for %s", errDenied, p.Name, stream, strings.Join(p.Streams, ", "))
	}
	return nil
}

// censor keeps the names of other streams out of an error.
func (p *pass) censor(err error) error {
	if missing, ok := errors.AsType[*catalog.NoStreamError](err); ok && len(p.Streams) > 0 {
		return missing.Among(p.Covers)
	}
	return err
}

// spend counts a call against a limited rate, or refuses it and counts nothing.
func (p *pass) spend() error {
	if p.limiter.Allow() {
		return nil
	}
	pause := max(time.Duration((1-p.limiter.Tokens())/p.Rate*float64(time.Second)), time.Millisecond)
	return &retryLater{fmt.Sprintf("the token %q is over its limit of %v requests a second", p.Name, p.Rate), pause}
}

// awaitTurn counts a later request of a call. Holding it back slows a writer down,
// where a refusal would have it send everything in flight again.
func (p *pass) awaitTurn(ctx context.Context) error {
	if p.limiter == nil {
		return nil
	}
	if turn := p.limiter.Reserve(); !wait.For(ctx, turn.Delay()) {
		turn.Cancel()
		return ctx.Err()
	}
	return nil
}
