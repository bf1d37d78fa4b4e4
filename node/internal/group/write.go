package group

import (
	"context"

	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/node/internal/storedpb"
	"github.com/octrail/octrail/point"
)

// WriteRequest stores all of its parts, or none.
type WriteRequest struct {
	Fence Fence
	Parts []Part
}

// Part is points that lie in one subdomain.
type Part struct {
	Subdomain uint64
	Points    *point.Batch
}

// WriteResponse acknowledges a write.
type WriteResponse struct {
	Rejected [][]point.Rejection // for each part, the rows that its tree refused
}

// Pending waits until a write is synced and applied. After ErrStale or
// ErrSuperseded none of it was stored; after any other error, it may have been.
type Pending func(context.Context) (WriteResponse, error)

// Write returns once the write has its place in the log's order, which takes
// waiting only while too many bytes are in flight. It keeps nothing of req.
func (g *Group) Write(ctx context.Context, req WriteRequest) (Pending, error) {
	data, err := encodeWrite(req)
	if err != nil {
		return nil, err
	}
	proposal := g.raft.Propose(ctx, data)
	return func(ctx context.Context) (WriteResponse, error) {
		result, err := proposal.Wait(ctx)
		if err != nil {
			return WriteResponse{}, g.unavailable(ctx, err)
		}
		return result.(outcome).response, result.(outcome).refusal
	}, nil
}

// Activate makes the group serve subdomains. It skips those that it has, or has dropped.
func (g *Group) Activate(ctx context.Context, subdomains map[uint64]lsmoctree.Shape) error {
	activate := &storedpb.Activate{Subdomains: make(map[uint64]*storedpb.Shape, len(subdomains))}
	for id, shape := range subdomains {
		activate.Subdomains[id] = storedpb.EncodeShape(shape)
	}
	return g.propose(ctx, &storedpb.GroupEntry{Change: &storedpb.GroupEntry_Activate{Activate: activate}})
}

// Drop removes subdomains for good, and returns once their points have left this
// replica's tables and log.
func (g *Group) Drop(ctx context.Context, subdomains []uint64) error {
	drop := &storedpb.Drop{Subdomains: subdomains}
	if err := g.propose(ctx, &storedpb.GroupEntry{Change: &storedpb.GroupEntry_Drop{Drop: drop}}); err != nil {
		return err
	}
	return g.unavailable(ctx, g.raft.Snapshot(ctx))
}

func (g *Group) propose(ctx context.Context, entry *storedpb.GroupEntry) error {
	data, err := storedpb.Encode(entry)
	if err != nil {
		return err
	}
	_, err = g.raft.Propose(ctx, data).Wait(ctx)
	return g.unavailable(ctx, err)
}
