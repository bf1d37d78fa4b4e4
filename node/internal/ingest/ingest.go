package ingest

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/octrail/octrail/internal/kernel"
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
	AwaitTurn(ctx context.Context, after uint64) (*catalog.View, error)
}

// Cluster is what ingest needs of the groups and of other ingest nodes.
type Cluster interface {
	// Write returns once the write has its place in the group's order.
	Write(ctx context.Context, group uint64, entry group.Entry) (group.Pending, error)
	HasRoom(group uint64) bool
	Loads(ctx context.Context, group uint64, subdomains []uint64) (group.Loads, error)
	// SampleWritten is Ingester.Sample on every ingest node that answers.
	SampleWritten(ctx context.Context, shard uint64) []scheduler.Sample
}

// Ingester is safe for concurrent use.
type Ingester struct {
	Catalog Catalog
	Cluster Cluster
	Now     func() time.Time

	samples      samples
	joints       *semaphore.Weighted // counts those that are open
	jointBuffers sync.Pool
	ending       chan catalog.Shard // those that CutAhead is to follow with another
}

// New returns an ingester that goes by the system's clock.
func New(c Catalog, cluster Cluster) *Ingester {
	const waitingStreams = 64
	return &Ingester{
		Catalog: c, Cluster: cluster, Now: time.Now, ending: make(chan catalog.Shard, waitingStreams),
		joints: semaphore.NewWeighted(maxJoints), jointBuffers: sync.Pool{New: newJointBuffer},
	}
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

// route creates shards until every point has one, and returns the view that it went
// by. Each round that falls short lost a race, to another writer's shard or to a drop,
// and plans from the result.
func (in *Ingester) route(ctx context.Context, stream string, b *point.Batch) (view *catalog.View, routes []route, err error) {
	first, last := kernel.Span(b.Time)
	for view = in.Catalog.View(); err == nil; view, err = in.createShards(ctx, view, stream, b) {
		if routes, ok := routeBatch(view, stream, b, first, last); ok {
			in.noteLatest(view, stream, last)
			return view, routes, nil
		}
	}
	return nil, nil, err
}
