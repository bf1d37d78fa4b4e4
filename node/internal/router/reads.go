package router

import (
	"context"

	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/node/internal/peerpb"
	"github.com/octrail/octrail/node/internal/remote"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
	"github.com/octrail/octrail/scheduler"
)

// These are group.Group's methods of the same names, wherever the group is.

// Search fails if the replica does once it has begun to answer.
func (r *Router) Search(ctx context.Context, id uint64, req group.SearchRequest, emit func(*point.Batch) error) (query.Stats, error) {
	return read(ctx, r, id, req.Stale, func(ctx context.Context, node string, claim func() error) (query.Stats, error) {
		return r.Nodes.Node(node).Search(ctx, id, req, func(b *point.Batch) error {
			if err := claim(); err != nil {
				return err
			}
			return emit(b)
		})
	})
}

// Count returns the number of selected points.
func (r *Router) Count(ctx context.Context, id uint64, of group.Read, sel query.Selection) (int64, query.Stats, error) {
	req := &peerpb.CountRequest{Read: remote.EncodeRead(id, of), Selection: wire.EncodeSelection(sel)}
	resp, err := read(ctx, r, id, of.Stale, func(ctx context.Context, node string, _ func() error) (*peerpb.CountResponse, error) {
		return r.Nodes.Node(node).Count(ctx, req)
	})
	return resp.GetCount(), wire.DecodeStats(resp.GetStats()), err
}

// AttrNames returns the names of the attributes in some subdomains, sorted.
func (r *Router) AttrNames(ctx context.Context, id uint64, of group.Read) ([]string, error) {
	resp, err := read(ctx, r, id, of.Stale, func(ctx context.Context, node string, _ func() error) (*peerpb.AttrNamesResponse, error) {
		return r.Nodes.Node(node).AttrNames(ctx, &peerpb.AttrNamesRequest{Read: remote.EncodeRead(id, of)})
	})
	return resp.GetNames(), err
}

// Describe returns a description of each subdomain, in the order given.
func (r *Router) Describe(ctx context.Context, id uint64, of group.Read) (described []group.Description, err error) {
	resp, err := read(ctx, r, id, of.Stale, func(ctx context.Context, node string, _ func() error) (*peerpb.DescribeResponse, error) {
		return r.Nodes.Node(node).Describe(ctx, &peerpb.DescribeRequest{Read: remote.EncodeRead(id, of)})
	})
	for _, m := range resp.GetSubdomains() {
		extent, err := wire.DecodeBox(m.GetExtent())
		if err != nil {
			return nil, err
		}
		described = append(described, group.Description{Points: m.GetPoints(), Summary: lsmoctree.Summary{
			Tables: int(m.GetTables()), Bytes: m.GetBytes(), Attrs: m.GetAttrs(),
			Empty: m.GetExtent() == nil, First: m.GetFirst(), Last: m.GetLast(), Extent: extent,
		}})
	}
	return described, err
}

// Loads asks the leader, so it fails for a group that could not take a write.
func (r *Router) Loads(ctx context.Context, id uint64, subdomains []uint64) (group.Loads, error) {
	resp, err := onLeader(ctx, r, id, func(node string) (*peerpb.LoadsResponse, error) {
		return r.Nodes.Node(node).Loads(ctx, &peerpb.LoadsRequest{Read: remote.EncodeRead(id, group.Read{Subdomains: subdomains})})
	})
	loads := group.Loads{Written: resp.GetWritten(), Active: resp.GetActive()}
	for _, m := range resp.GetSubdomains() {
		loads.Subdomains = append(loads.Subdomains, group.Load{Written: m.GetWritten(), First: m.GetFirst(), Last: m.GetLast()})
	}
	return loads, err
}

// Sample returns an ingest node's sample of a shard, which is empty if it cannot be had at once.
func (r *Router) Sample(ctx context.Context, node string, subdomain uint64) scheduler.Sample {
	if !r.IsUp(node) {
		return scheduler.Sample{}
	}
	ctx, cancel := context.WithTimeout(ctx, askWithin)
	defer cancel()
	resp, _ := r.Nodes.Node(node).Sample(ctx, &peerpb.SampleRequest{Subdomain: subdomain})
	return scheduler.Sample{Seen: resp.GetSeen(), Values: resp.GetValues()}
}
