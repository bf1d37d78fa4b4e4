package api

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/octrail/octrail/node/internal/catalog"
)

const (
	// refreshWithin covers an election in the catalog.
	refreshWithin = 3 * time.Second
	// expireEvery is how long an open call may outlive its token.
	expireEvery = time.Second
)

// passes are those in use on a node: at most one for each token in the catalog.
type passes struct {
	mu     sync.Mutex
	byHash map[catalog.Hash]*pass

	refreshes    singleflight.Group // so that a flood of wrong tokens costs the catalog one barrier at a time
	hasRefreshed atomic.Bool        // or has tried to
}

func (s *Server) isGuarded(view *catalog.View) bool {
	return s.Access == Tokens || s.Access == AsTheCluster && view.Guarded()
}

// identify finds the pass for a call's metadata. It goes by this node's copy of the
// catalog, and asks the leader only where that is likely to be behind: for a token
// that it lacks, and once after a start.
func (s *Server) identify(ctx context.Context, authorization []string) (*pass, error) {
	if !s.isGuarded(s.Catalog.View()) {
		return s.passFor(catalog.Hash{})
	}
	secret := secretOf(authorization)
	if secret == "" {
		return nil, errNoToken
	}
	hash := catalog.HashOf(secret)
	if _, known := s.Catalog.View().Token(hash); !known || !s.passes.hasRefreshed.Load() {
		err := s.refresh(ctx)
		if _, known = s.Catalog.View().Token(hash); !known && err != nil {
			return nil, fmt.Errorf("this node does not know the token, and cannot ask whether it is new: %w", err)
		}
	}
	return s.passFor(hash)
}

// secretOf returns "" unless there is just one value, and that has a bearer's token.
func secretOf(authorization []string) string {
	if len(authorization) == 1 {
		if scheme, secret, _ := strings.Cut(authorization[0], " "); strings.EqualFold(scheme, "Bearer") {
			return strings.TrimSpace(secret)
		}
	}
	return ""
}

// refresh returns once this node's copy has all that was acknowledged before the call.
func (s *Server) refresh(ctx context.Context) (err error) {
	ask := func() (any, error) {
		defer s.passes.hasRefreshed.Store(true)
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), refreshWithin) // others wait for it too
		defer cancel()
		if _, err := s.Catalog.Current(ctx); err != nil {
			return nil, catalog.ErrUnavailable
		}
		return nil, nil
	}
	_, err, shared := s.passes.refreshes.Do("", ask)
	if shared && err == nil { // it may have begun before this call did
		_, err, _ = s.passes.refreshes.Do("", ask)
	}
	return err
}

// passFor takes the zero hash for a call with no token. It reads the view under the
// lock, so that EndPasses either sees the pass or has seen no later view.
func (s *Server) passFor(hash catalog.Hash) (*pass, error) {
	s.passes.mu.Lock()
	defer s.passes.mu.Unlock()
	token, err := s.validate(s.Catalog.View(), hash)
	if err != nil {
		return nil, err
	}
	if s.passes.byHash[hash] == nil {
		s.passes.byHash[hash] = newPass(token)
	}
	return s.passes.byHash[hash], nil
}

func (s *Server) validate(view *catalog.View, hash catalog.Hash) (token catalog.Token, err error) {
	if hash == (catalog.Hash{}) {
		if s.isGuarded(view) {
			err = errNoToken
		}
		return token, err
	}
	token, found := view.Token(hash)
	if !found {
		return token, errBadToken
	} else if token.HasExpired(time.Now()) {
		return token, expired(token)
	}
	return token, nil
}

// EndPasses ends the open calls whose token is revoked or expires, and those with
// none once tokens are asked for. It runs from Open until ctx ends.
func (s *Server) EndPasses(ctx context.Context) {
	for ctx.Err() == nil {
		s.passes.mu.Lock()
		view := s.Catalog.View()
		for hash, p := range s.passes.byHash {
			if _, err := s.validate(view, hash); err != nil {
				p.end(err)
				delete(s.passes.byHash, hash)
			}
		}
		s.passes.mu.Unlock()
		select {
		case <-view.Superseded():
		case <-time.After(expireEvery):
		case <-ctx.Done():
		}
	}
}
