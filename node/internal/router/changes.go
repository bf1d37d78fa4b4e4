package router

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/node/internal/peerpb"
	"github.com/octrail/octrail/node/internal/raftnode"
)

// answerWithin bounds the wait for a leader whose disk hangs. It goes on sending
// heartbeats, so nothing else would end that.
const answerWithin = 20 * time.Second

// purgeWithin is how long a drop waits for replicas to free their disks. One that
// is slower does so by itself.
const purgeWithin = 3 * time.Second

// Write returns once a write is on its way to the group's leader, behind those that came before.
func (r *Router) Write(ctx context.Context, id uint64, entry group.Entry) (group.Pending, error) {
	if err := r.checkRoom(id); err != nil {
		return nil, err
	}
	pending, err := onLeader(ctx, r, id, func(node string) (group.Pending, error) { return r.propose(ctx, node, id, entry) })
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context) (group.Result, error) {
		result, err := answer(ctx, pending)
		if mayPass(err) {
			r.failed(id)
			err = r.unavailable(id, err)
		}
		return result, err
	}, nil
}

func (r *Router) propose(ctx context.Context, node string, id uint64, entry group.Entry) (group.Pending, error) {
	if err := r.View().Allow(entry); err != nil {
		return nil, err
	}
	return r.Nodes.Node(node).Propose(ctx, id, entry)
}

func answer(ctx context.Context, pending group.Pending) (group.Result, error) {
	waiting, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	result, err := pending(waiting)
	if err != nil && ctx.Err() == nil && waiting.Err() != nil {
		err = final{fmt.Errorf("its disks have not taken a write in %v, so it is %w", answerWithin, group.ErrUnavailable)}
	}
	return result, err
}

// HasRoom reports whether a majority of a group's disks have room for new points.
func (r *Router) HasRoom(id uint64) bool { return r.checkRoom(id) == nil }

func (r *Router) checkRoom(id uint64) error {
	view := r.View()
	g, _ := view.Group(id)
	var full []string
	for _, replica := range g.Replicas {
		if !replica.Leaving && r.IsFull(replica.Node) {
			full = append(full, view.Name(replica.Node))
		}
	}
	if len(full) == 0 || 2*len(full) < len(g.Nodes()) {
		return nil
	}
	return fmt.Errorf("the disk is %w on %s, so no new points are taken; free some space there, or drop a stream", group.ErrFull, strings.Join(full, ", "))
}

// Apply has a group apply an entry that may be repeated, and returns its index.
func (r *Router) Apply(ctx context.Context, id uint64, entry group.Entry) (uint64, error) {
	result, err := onLeader(ctx, r, id, func(node string) (group.Result, error) {
		pending, err := r.propose(ctx, node, id, entry)
		if err != nil {
			return group.Result{}, err
		}
		return answer(ctx, pending)
	})
	return result.Index, err
}

// Copy has a node send one round of a transfer from its replica of a group. It is not tried again.
func (r *Router) Copy(ctx context.Context, node string, id uint64, round group.Round, targets []catalog.Subdomain) (int64, error) {
	req := &peerpb.CopyRequest{Transfer: round.Transfer, Group: id, Source: round.Source, Round: round.Number, FrozenAt: round.FrozenAt}
	for _, target := range targets {
		req.Targets = append(req.Targets, catalog.EncodeSubdomain(target))
	}
	resp, err := r.Nodes.Node(node).Copy(ctx, req)
	return resp.GetPoints(), err
}

// Activate makes a group serve subdomains.
func (r *Router) Activate(ctx context.Context, id uint64, subdomains map[uint64]lsmoctree.Shape) error {
	entry, err := group.ActivateEntry(subdomains)
	if err == nil {
		_, err = r.Apply(ctx, id, entry)
	}
	return err
}

// Drop removes subdomains for good, and gives the replicas a moment to take their
// points out of their tables and logs.
func (r *Router) Drop(ctx context.Context, id uint64, subdomains []uint64) error {
	entry, err := group.DropEntry(subdomains)
	if err != nil {
		return err
	}
	index, err := r.Apply(ctx, id, entry)
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, purgeWithin)
		defer cancel()
		_, _ = r.compactAt(ctx, id, index, nil)
	}
	return err
}

// Reshape has a group's leader take steps towards the wanted members.
func (r *Router) Reshape(ctx context.Context, g catalog.Group, want raftnode.Members) (bool, error) {
	req := &peerpb.ReshapeRequest{Group: g.ID, Version: g.Version, Voters: want.Voters, Nonvoters: want.Nonvoters, Leader: want.Leader}
	resp, err := onLeader(ctx, r, g.ID, func(node string) (*peerpb.ReshapeResponse, error) { return r.Nodes.Node(node).Reshape(ctx, req) })
	return resp.GetSettled(), err
}

// Submit has the catalog's leader apply an entry that may be repeated, or pass a barrier.
func (r *Router) Submit(ctx context.Context, entry []byte) (uint64, error) {
	resp, err := onLeader(ctx, r, catalog.GroupID, func(node string) (*peerpb.SubmitResponse, error) {
		return r.Nodes.Node(node).Submit(ctx, &peerpb.SubmitRequest{Entry: entry})
	})
	return resp.GetIndex(), err
}
