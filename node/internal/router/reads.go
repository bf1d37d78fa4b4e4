package router

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"sync"

	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/node/internal/peerpb"
	"github.com/octrail/octrail/node/internal/remote"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
	"github.com/octrail/octrail/scheduler"
)

// These are group.Group's methods of the same names, wherever the group is.

// Search goes on from where a replica failed, on whichever can serve it by then. It
// finishes a half-read subdomain by itself, since a group refuses all if any has been
// transferred, and only those not begun can be asked for elsewhere. An empty batch marks its end.
func (r *Router) Search(ctx context.Context, id uint64, req group.SearchRequest, emit group.Emit) (total query.Stats, err error) {
	for {
		var reached *group.Progress
		var emitErr error
		asked, left := req.Read, req.Limit
		if len(req.From.Path) > 0 {
			asked.Subdomains = asked.Subdomains[:req.From.Done+1]
		}
		stats, err := read(ctx, r, id, asked, func(of group.Read) attempt[query.Stats] {
			rest := req
			rest.Read = of
			return func(ctx context.Context, node string, claim func() error) (query.Stats, error) {
				return r.Nodes.Node(node).Search(ctx, id, rest, func(b *point.Batch, p group.Step) error {
					if err := claim(); err != nil {
						return err
					}
					left -= int64(b.Len())
					reached, emitErr = &p.Progress, emit(b, p)
					return emitErr
				})
			}
		})
		total.Add(stats)
		if err == nil && left > 0 && len(asked.Subdomains) < len(req.Subdomains) {
			req.From = group.Progress{Done: len(asked.Subdomains)}
			if err := emit(new(point.Batch), group.Step{Progress: req.From}); err != nil {
				return total, err
			}
			continue
		}
		if reached == nil || emitErr != nil || req.Earliest || !mayPass(err) && !errors.Is(err, lsmoctree.ErrDamaged) {
			return total, cmp.Or(emitErr, err)
		}
		req.From = *reached
	}
}

// Fetch is a group.Fetch of one subdomain. Each part comes from a replica that can read it.
func (r *Router) Fetch(ctx context.Context, id, subdomain uint64, write func(*point.Batch) error) (until uint64, err error) {
	req := group.SearchRequest{Read: group.Read{Subdomains: []uint64{subdomain}, Stale: true}, Limit: math.MaxInt64}
	if req.After, err = r.mark(ctx, id, false); err != nil {
		return 0, err
	}
	if _, err := r.Search(ctx, id, req, func(b *point.Batch, _ group.Step) error { return write(b) }); err != nil {
		return 0, err
	}
	return r.mark(ctx, id, false)
}

// ask is read for a call that has one response.
func ask[T any](ctx context.Context, r *Router, id uint64, of group.Read, call func(context.Context, remote.Node, *peerpb.Read) (T, error)) (T, error) {
	return read(ctx, r, id, of, func(of group.Read) attempt[T] {
		return func(ctx context.Context, node string, _ func() error) (T, error) {
			return call(ctx, r.Nodes.Node(node), remote.EncodeRead(id, of))
		}
	})
}

// Count returns the number of selected points.
func (r *Router) Count(ctx context.Context, id uint64, of group.Read, sel query.Selection) (int64, query.Stats, error) {
	selection := wire.EncodeSelection(sel)
	resp, err := ask(ctx, r, id, of, func(ctx context.Context, node remote.Node, of *peerpb.Read) (*peerpb.CountResponse, error) {
		return node.Count(ctx, &peerpb.CountRequest{Read: of, Selection: selection})
	})
	return resp.GetCount(), wire.DecodeStats(resp.GetStats()), err
}

// Tally counts the selected points in buckets.
func (r *Router) Tally(ctx context.Context, id uint64, req group.TallyRequest) (group.Tallied, error) {
	return read(ctx, r, id, req.Read, func(of group.Read) attempt[group.Tallied] {
		return func(ctx context.Context, node string, _ func() error) (group.Tallied, error) {
			return r.Nodes.Node(node).Tally(ctx, id, group.TallyRequest{Read: of, Selection: req.Selection, Grouping: req.Grouping})
		}
	})
}

// AttrNames returns the names of the attributes in some subdomains, sorted.
func (r *Router) AttrNames(ctx context.Context, id uint64, of group.Read) ([]string, error) {
	resp, err := ask(ctx, r, id, of, func(ctx context.Context, node remote.Node, of *peerpb.Read) (*peerpb.AttrNamesResponse, error) {
		return node.AttrNames(ctx, &peerpb.AttrNamesRequest{Read: of})
	})
	return resp.GetNames(), err
}

// Describe returns a description of each subdomain, in the order given.
func (r *Router) Describe(ctx context.Context, id uint64, of group.Read) (described []group.Description, err error) {
	resp, err := ask(ctx, r, id, of, func(ctx context.Context, node remote.Node, of *peerpb.Read) (*peerpb.DescribeResponse, error) {
		return node.Describe(ctx, &peerpb.DescribeRequest{Read: of})
	})
	for _, m := range resp.GetSubdomains() {
		extent, err := wire.DecodeBox(m.GetExtent())
		if err != nil {
			return nil, err
		}
		described = append(described, group.Description{Points: m.GetPoints(), Summary: lsmoctree.Summary{
			Tables: int(m.GetTables()), Bytes: m.GetBytes(), Attrs: m.GetAttrs(), Deletes: int(m.GetDeletes()),
			Empty: m.GetExtent() == nil, First: m.GetFirst(), Last: m.GetLast(), Extent: extent,
		}})
	}
	return described, err
}

// Versions returns the version of each subdomain, in the order given.
func (r *Router) Versions(ctx context.Context, id uint64, of group.Read) (versions []group.Version, err error) {
	resp, err := ask(ctx, r, id, of, func(ctx context.Context, node remote.Node, of *peerpb.Read) (*peerpb.VersionsResponse, error) {
		return node.Versions(ctx, &peerpb.VersionsRequest{Read: of})
	})
	for _, m := range resp.GetSubdomains() {
		versions = append(versions, group.Version{Changed: m.GetChanged(), Written: m.GetWritten()})
	}
	return versions, err
}

// Loads asks the leader, so it fails for a group that could not take a write.
func (r *Router) Loads(ctx context.Context, id uint64, subdomains []uint64) (group.Loads, error) {
	resp, err := onLeader(ctx, r, id, func(node string) (*peerpb.LoadsResponse, error) {
		return r.Nodes.Node(node).Loads(ctx, &peerpb.LoadsRequest{Read: remote.EncodeRead(id, group.Read{Subdomains: subdomains})})
	})
	loads := group.Loads{Written: resp.GetWritten(), Active: resp.GetActive()}
	for _, m := range resp.GetSubdomains() {
		loads.Subdomains = append(loads.Subdomains, group.Load{
			Written: m.GetWritten(), First: m.GetFirst(), Last: m.GetLast(), Read: m.GetRead(), Points: m.GetPoints(), Bytes: m.GetBytes(),
		})
	}
	return loads, err
}

// SampleStored is group.Group's Sample, of one subdomain.
func (r *Router) SampleStored(ctx context.Context, id, subdomain uint64, times bool) (scheduler.Sample, error) {
	of := group.Read{Subdomains: []uint64{subdomain}}
	resp, err := ask(ctx, r, id, of, func(ctx context.Context, node remote.Node, of *peerpb.Read) (*peerpb.SampleStoredResponse, error) {
		return node.SampleStored(ctx, &peerpb.SampleStoredRequest{Read: of, Times: times})
	})
	return decodeSample(resp.GetSample()), err
}

// SampleWritten returns the samples of a shard from every ingest node that answers at once.
func (r *Router) SampleWritten(ctx context.Context, shard uint64) []scheduler.Sample {
	ctx, cancel := context.WithTimeout(ctx, askWithin)
	defer cancel()
	nodes := slices.DeleteFunc(r.View().Members(catalog.Ingest), func(n catalog.Node) bool { return !r.IsUp(n.ID) })
	samples := make([][]scheduler.Sample, len(nodes))
	var asking sync.WaitGroup
	for i, n := range nodes {
		asking.Go(func() {
			resp, _ := r.Nodes.Node(n.ID).Sample(ctx, &peerpb.SampleRequest{Shard: shard})
			for _, m := range resp.GetSamples() {
				samples[i] = append(samples[i], decodeSample(m))
			}
		})
	}
	asking.Wait()
	return slices.Concat(samples...)
}

func decodeSample(m *peerpb.Sample) scheduler.Sample {
	return scheduler.Sample{Seen: m.GetSeen(), Values: m.GetValues()}
}
