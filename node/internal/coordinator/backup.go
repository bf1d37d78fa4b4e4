package coordinator

import (
	"context"
	"crypto/sha256"
	"fmt"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/octrail/octrail/internal/backup"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// A backup reads as queries do, so transfers go on under it and it holds nothing between calls.

// ListShards returns a backup's manifest, without parts.
func (c *Coordinator) ListShards(ctx context.Context) (m *backup.Manifest, err error) {
	err = c.withCurrent(ctx, func(view *catalog.View) error {
		// Not the id itself, which can be what keeps strangers out of the gossip.
		m = &backup.Manifest{Cluster: fmt.Sprintf("%.16x", sha256.Sum256([]byte("backup of "+view.ClusterID)))}
		for s := range view.Streams() {
			shards, err := c.versionShards(ctx, view, s)
			if err != nil {
				return err
			}
			m.Streams = append(m.Streams, backup.Stream{
				Name: s.Name, RetentionMicros: s.Retention.Microseconds(), MaxFutureMicros: s.MaxFuture.Microseconds(), Floor: s.Floor(), Shards: shards,
			})
		}
		return nil
	})
	return m, err
}

// versionShards hashes all that a shard's points depend on: the versions of its
// subdomains, whose ids are never used again, and the cutoff if that lies in it.
func (c *Coordinator) versionShards(ctx context.Context, view *catalog.View, s catalog.Stream) (listed []backup.Shard, err error) {
	cutoff := s.Cutoff(time.Now())
	shards := meet(view, s.Name, during(query.Selection{}, cutoff, point.MaxTime+1))
	var mu sync.Mutex
	byID := make(map[uint64]group.Version)
	err = each(ctx, byGroup(shards...), func(ctx context.Context, t task) error {
		versions, err := c.Replicas.Versions(ctx, t.group, t.read(false))
		mu.Lock()
		defer mu.Unlock()
		for i, v := range versions {
			byID[t.subdomains[i].ID] = v
		}
		return err
	})
	for _, shard := range shards {
		state := fmt.Append(nil, max(cutoff, shard.From))
		for _, sub := range shard.Subdomains {
			state = fmt.Appendf(state, " %d %d %d", sub.ID, byID[sub.ID].Changed, byID[sub.ID].Written)
		}
		listed = append(listed, backup.Shard{From: shard.From, To: shard.To, Version: xxhash.Sum64(state)})
	}
	return listed, err
}

// DigestShard cuts the times [from, to) of a stream into a backup's parts.
func (c *Coordinator) DigestShard(ctx context.Context, stream string, from, to int64) ([]backup.Part, error) {
	cutter := backup.NewCutter(from, to)
	err := c.ReadPart(ctx, stream, from, to, func(b *point.Batch) error {
		cutter.Add(b)
		return nil
	})
	return cutter.Parts(), err
}

// ReadPart is a Query for all points in the times [from, to).
func (c *Coordinator) ReadPart(ctx context.Context, stream string, from, to int64, emit func(*point.Batch) error) error {
	_, err := c.Query(ctx, Query{Stream: stream, Selection: during(query.Selection{}, from, to), Limit: NoLimit}, func([]string) {}, emit)
	return err
}
