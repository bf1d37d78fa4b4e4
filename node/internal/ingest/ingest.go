package ingest

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/scheduler"
)

// Catalog is what ingest needs of the catalog.
type Catalog interface {
	// View is quick, and may be behind.
	View() *catalog.View
	// CreateShards adds those of the shards that overlap no other, and returns
	// a view in which all that meet the times [from, to) are active.
	CreateShards(ctx context.Context, stream string, shards []catalog.Shard, from, to int64) (*catalog.View, error)
}

// Cluster is what ingest needs of the groups and of other ingest nodes.
type Cluster interface {
	// Write returns once the write has its place in the group's order.
	Write(ctx context.Context, group uint64, req group.WriteRequest) (group.Pending, error)
	Loads(ctx context.Context, group uint64, subdomains []uint64) (group.Loads, error)
	// Sample is Ingester.Sample on any node, or empty.
	Sample(ctx context.Context, node string, subdomain uint64) scheduler.Sample
}

// Ingester is safe for concurrent use.
type Ingester struct {
	Catalog Catalog
	Cluster Cluster
	Now     func() time.Time

	samples samples
	ending  chan catalog.Shard // those that CutAhead is to follow with another
}

// New returns an ingester that goes by the system's clock.
func New(c Catalog, cluster Cluster) *Ingester {
	const waitingStreams = 64
	return &Ingester{Catalog: c, Cluster: cluster, Now: time.Now, ending: make(chan catalog.Shard, waitingStreams)}
}

// Request is one batch from a writer.
type Request struct {
	Stream string
	Fence  group.Fence
	Points *point.Batch // valid, but unchecked

	// Rejected lists, in order, the writer's rows that never made it into Points.
	Rejected []point.Rejection
}

// Pending waits until a batch is stored, and returns all its rejections, in order.
type Pending func(context.Context) ([]point.Rejection, error)

// Write sends a batch on its way, waiting only for room, and for new shards. It
// keeps nothing of req.Points.
func (in *Ingester) Write(ctx context.Context, req Request) (Pending, error) {
	if err := catalog.CheckName(req.Stream); err != nil {
		return nil, err
	}
	view := in.Catalog.View()
	maxFuture := catalog.DefaultMaxFuture
	if stream, found := view.Stream(req.Stream); found {
		maxFuture = stream.MaxFuture
	}
	points, rejected := check(req.Points, point.Micros(in.Now().Add(maxFuture)))
	rejected = wire.CombineRejected(req.Rejected, rejected)

	var sends []send
	if points.Len() > 0 {
		routes, err := in.route(ctx, view, req.Stream, points)
		if err != nil {
			return nil, err
		}
		if sends, err = in.send(ctx, req.Fence, points, routes); err != nil {
			return nil, err
		}
	}
	return func(ctx context.Context) ([]point.Rejection, error) {
		refused, err := await(ctx, sends)
		return wire.CombineRejected(rejected, refused), err
	}, nil
}

// route creates shards until every point has one. Each round that falls short
// lost a race, to another writer's shard or to a drop, and plans from the result.
func (in *Ingester) route(ctx context.Context, view *catalog.View, stream string, b *point.Batch) ([]route, error) {
	first, last := slices.Min(b.Time), slices.Max(b.Time)
	for {
		if routes, ok := routeBatch(view, stream, b, first, last); ok {
			for _, r := range routes {
				in.samples.show(r.shard, b, r.rows)
			}
			in.noteLatest(view, stream, last)
			return routes, nil
		}
		var err error
		if view, err = in.createShards(ctx, view, stream, b); err != nil {
			return nil, err
		}
	}
}

// send is the part of a batch that went to one group.
type send struct {
	routes  []route
	pending group.Pending
}

func (in *Ingester) send(ctx context.Context, fence group.Fence, b *point.Batch, routes []route) ([]send, error) {
	slices.SortStableFunc(routes, func(a, b route) int { return cmp.Compare(a.subdomain.Group, b.subdomain.Group) })
	var sends []send
	for len(routes) > 0 {
		id := routes[0].subdomain.Group
		req := group.WriteRequest{Fence: fence}
		for _, r := range routes {
			if r.subdomain.Group != id {
				break
			}
			req.Parts = append(req.Parts, group.Part{Subdomain: r.subdomain.ID, Points: r.points(b)})
		}
		pending, err := in.Cluster.Write(ctx, id, req)
		if err != nil {
			return nil, err
		}
		sends = append(sends, send{routes: routes[:len(req.Parts)], pending: pending})
		routes = routes[len(req.Parts):]
	}
	return sends, nil
}

// await returns the rows of the batch that the groups refused.
func await(ctx context.Context, sends []send) ([]point.Rejection, error) {
	var refused []point.Rejection
	for _, s := range sends {
		resp, err := s.pending(ctx)
		if err != nil {
			return nil, err
		}
		for part, rejected := range resp.Rejected {
			for _, r := range rejected {
				refused = append(refused, point.Rejection{Row: s.routes[part].batchRow(r.Row), Reason: r.Reason})
			}
		}
	}
	slices.SortFunc(refused, func(a, b point.Rejection) int { return cmp.Compare(a.Row, b.Row) })
	return refused, nil
}
