package router

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/octrail/octrail/internal/wait"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/node/internal/peer"
	"github.com/octrail/octrail/node/internal/peerpb"
	"github.com/octrail/octrail/node/internal/remote"
)

const (
	// patience is how long a group may be without a leader before calls fail. It
	// covers an election that has to be held twice.
	patience = 5 * time.Second

	// The pause between tries doubles from the first to the longest.
	firstPause   = 5 * time.Millisecond
	longestPause = 100 * time.Millisecond

	// askWithin is how long another node may take to say who leads.
	askWithin = 500 * time.Millisecond
	// trustFor is how long its word is taken, so that a write is seldom the one to
	// find that leadership has moved.
	trustFor = time.Second
)

// Router is safe for concurrent use.
type Router struct {
	Self  string // this node's id
	Nodes *remote.Nodes
	View  func() *catalog.View
	Up    func() []string        // the nodes that gossip takes to be up, sorted
	Full  func(node string) bool // whether a node is known to have no room; may be nil

	mu     sync.Mutex
	groups map[uint64]*standing
}

// standing is what the router has learnt of a group.
type standing struct {
	leader  string // for a group that has no replica here
	heardAt time.Time

	// Calls share one patience, or a query would spend it on each of its steps.
	failingSince, failedAt time.Time
}

func (r *Router) update(id uint64, change func(*standing)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.groups == nil {
		r.groups = make(map[uint64]*standing)
	}
	if r.groups[id] == nil {
		r.groups[id] = new(standing)
	}
	change(r.groups[id])
}

// IsUp is a hint.
func (r *Router) IsUp(node string) bool {
	_, found := slices.BinarySearch(r.Up(), node)
	return found
}

// IsFull is a hint.
func (r *Router) IsFull(node string) bool { return r.Full != nil && r.Full(node) }

// leader returns the node that seems to lead a group, or "".
func (r *Router) leader(ctx context.Context, id uint64) (node string) {
	if replica := r.Nodes.OwnLeader(id); replica != "" {
		return peer.NodeOf(replica)
	}
	if r.isAlone(id) { // if its replica has stopped, that will say why
		return r.Self
	}
	r.update(id, func(s *standing) {
		if time.Since(s.heardAt) < trustFor {
			node = s.leader
		}
	})
	if node == "" {
		node = r.askWhoLeads(ctx, id)
		r.update(id, func(s *standing) { s.leader, s.heardAt = node, time.Now() })
	}
	return node
}

// askWhoLeads takes the first name that any of a group's other replicas gives.
func (r *Router) askWhoLeads(ctx context.Context, id uint64) string {
	nodes := r.holders(id)
	if id == catalog.GroupID { // every node follows it, and this one's view of its voters may be old
		const enough = 3
		up := r.Up()
		rand.Shuffle(len(up), func(i, j int) { up[i], up[j] = up[j], up[i] })
		nodes = append(nodes, up[:min(len(up), enough)]...)
	}
	slices.Sort(nodes)
	nodes = slices.DeleteFunc(slices.Compact(nodes), func(node string) bool { return node == r.Self })

	var asking sync.WaitGroup
	defer asking.Wait()
	ctx, cancel := context.WithTimeout(ctx, askWithin)
	defer cancel()
	answers := make(chan string, len(nodes))
	for _, node := range nodes {
		asking.Go(func() {
			resp, _ := r.Nodes.Node(node).Leader(ctx, &peerpb.LeaderRequest{Group: id})
			answers <- peer.NodeOf(resp.GetReplica())
		})
	}
	for range nodes {
		if node := <-answers; node != "" {
			return node
		}
	}
	return ""
}

// holders returns the nodes that should have a replica of a group, or still do.
func (r *Router) holders(id uint64) (nodes []string) {
	g, _ := r.View().Group(id)
	for _, replica := range g.Replicas {
		nodes = append(nodes, replica.Node)
	}
	return nodes
}

// isAlone reports whether this node has a group to itself, so that no other could lead it.
func (r *Router) isAlone(id uint64) bool {
	return slices.Equal(r.holders(id), []string{r.Self}) && (id != catalog.GroupID || len(r.View().Nodes) == 1)
}

// final marks an error after which a call must not be made again.
type final struct{ error }

func (f final) Unwrap() error { return f.error }

// mayPass reports whether another replica, or a later try, may fare better.
func mayPass(err error) bool {
	return errors.Is(err, group.ErrNotLeader) || errors.Is(err, group.ErrUnavailable) || errors.Is(err, catalog.ErrUnavailable)
}

// onLeader makes a call to a group's leader, as many times as it takes to find one.
func onLeader[T any](ctx context.Context, r *Router, id uint64, call func(node string) (T, error)) (result T, err error) {
	for pause, retried := firstPause, false; ; pause, retried = min(2*pause, longestPause), true {
		if node := r.leader(ctx, id); node == "" {
			err = group.ErrNotLeader
		} else if result, err = call(node); !mayPass(err) {
			if err == nil && retried {
				r.update(id, func(s *standing) { s.failedAt = time.Time{} })
			}
			return result, err
		}
		if r.View().IsGone(id) {
			return result, fmt.Errorf("group %d has been removed, and the subdomain is %w", id, group.ErrStale)
		}
		_, isFinal := errors.AsType[final](err)
		if outOfPatience := r.failed(id); isFinal || r.isAlone(id) && !errors.Is(err, group.ErrNotLeader) || outOfPatience {
			return result, cmp.Or(ctx.Err(), r.unavailable(id, err))
		}
		if !wait.For(ctx, pause/2+rand.N(pause)) {
			return result, ctx.Err()
		}
	}
}

// failed forgets a group's leader, and reports whether it has had none for too long.
func (r *Router) failed(id uint64) (outOfPatience bool) {
	r.update(id, func(s *standing) {
		now := time.Now()
		if now.Sub(s.failedAt) > patience/2 {
			s.failingSince = now
		}
		s.leader, s.failedAt = "", now
		outOfPatience = now.Sub(s.failingSince) >= patience
	})
	return outOfPatience
}

// unavailable says why a group cannot serve, in an operator's terms.
func (r *Router) unavailable(id uint64, cause error) error {
	view, holders := r.View(), r.holders(id)
	var down []string
	for _, node := range holders {
		if !r.IsUp(node) {
			down = append(down, view.Name(node))
		}
	}
	why := cause.Error()
	switch {
	case len(down) > 0: // gossip may not have given up on the others yet
		why = fmt.Sprintf("at least %d of its %d nodes cannot be reached (%s)", len(down), len(holders), strings.Join(down, ", "))
	case errors.Is(cause, group.ErrNotLeader):
		why = "it has no leader"
	}
	if id == catalog.GroupID {
		return fmt.Errorf("%w: %s", catalog.ErrUnavailable, why)
	}
	return fmt.Errorf("group %d is %w: %s", id, group.ErrUnavailable, why)
}
