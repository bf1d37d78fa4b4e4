package ingest

import (
	"context"

	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/scheduler"
)

// CreateStream adds a stream with no shards, unless it exists, and returns a view from afterwards.
func (in *Ingester) CreateStream(ctx context.Context, stream string) (*catalog.View, error) {
	// The catalog makes a stream for its first shards, and skips one that has no times.
	return in.Catalog.CreateShards(ctx, stream, make([]catalog.Shard, 1), 0, 0)
}

// CreateShard adds a shard for points that are known beforehand, and so need not be
// guessed at from a first batch. It leaves alone times that have a shard already.
func (in *Ingester) CreateShard(ctx context.Context, stream string, from, to, points int64, sample *point.Batch) error {
	s, err := in.survey(ctx, in.Catalog.View(), stream, from, from)
	if err != nil {
		return err
	}
	reservoir := scheduler.NewReservoir(0)
	show(reservoir, sample, nil)
	planned := scheduler.Shard{From: from, To: to, Points: points, Expected: points}
	shard := s.cut(planned, lsmoctree.FitShape(from, to, sample).CubeLevel, []scheduler.Sample{reservoir.Sample()})
	_, err = in.Catalog.CreateShards(ctx, stream, []catalog.Shard{shard}, from, to)
	return err
}
