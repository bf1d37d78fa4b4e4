package ingest

import (
	"context"
	"errors"

	"github.com/octrail/octrail/hilbert"
	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/scheduler"
)

// measureShards returns a stream's shards with what has been written to each,
// from which the scheduler works out the stream's rate.
func (in *Ingester) measureShards(ctx context.Context, view *catalog.View, stream string) ([]scheduler.Shard, error) {
	var shards []scheduler.Shard
	byGroup := make(map[uint64][]uint64)
	shardOf := make(map[uint64]int)
	for shard := range view.AllShards(stream) {
		for _, sub := range shard.Subdomains {
			if sub.State == catalog.Active {
				byGroup[sub.Group], shardOf[sub.ID] = append(byGroup[sub.Group], sub.ID), len(shards)
			}
		}
		shards = append(shards, scheduler.Shard{From: shard.From, To: shard.To, First: shard.To, Last: shard.From})
	}
	for id, subdomains := range byGroup {
		loads, err := in.Group(id).Loads(ctx, subdomains)
		if err != nil && !errors.Is(err, group.ErrStale) { // a plan can do without
			return nil, err
		}
		for i, load := range loads {
			if s := &shards[shardOf[subdomains[i]]]; load.Written > 0 {
				s.Points, s.First, s.Last = s.Points+load.Written, min(s.First, load.First), max(s.Last, load.Last)
			}
		}
	}
	return shards, nil
}

// planShards returns the shards that a batch lacks, each as one subdomain of the given group.
func planShards(existing []scheduler.Shard, b *point.Batch, groupID uint64) []catalog.Shard {
	var shards []catalog.Shard
	for _, s := range scheduler.PlanShards(existing, b.Time) {
		// The whole batch is the sample: a shard may begin with only its last row.
		sub := catalog.Subdomain{Shape: lsmoctree.FitShape(s.From, s.To, b), Hilbert: hilbert.All(), Group: groupID}
		shards = append(shards, catalog.Shard{From: s.From, To: s.To, Subdomains: []catalog.Subdomain{sub}})
	}
	return shards
}
