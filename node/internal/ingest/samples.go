package ingest

import (
	"sync"
	"time"

	"github.com/octrail/octrail/hilbert"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/scheduler"
)

const (
	// keptSamples is how many of the shards last written are sure to keep their
	// reservoirs, of up to 32 KiB.
	keptSamples = 256

	// A reservoir takes points for a period, and until it has seen enough to cut by.
	// Traffic moves, so only the last two count.
	period       = 5 * time.Second
	periodPoints = 2048
)

// samples holds a sample of what was lately written to each shard.
type samples struct {
	mu            sync.Mutex
	recent, older map[uint64]*lately
}

type lately struct {
	current, previous *scheduler.Reservoir
	begun, turned     time.Time // when previous began, and when current did
}

func (s *samples) show(shard uint64, b *point.Batch, rows []uint32, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.recent[shard]
	if l == nil {
		if l = s.older[shard]; l == nil {
			l = &lately{current: scheduler.NewReservoir(shard), begun: now, turned: now}
		}
		if s.recent == nil || len(s.recent) == keptSamples {
			s.recent, s.older = make(map[uint64]*lately), s.recent
		}
		s.recent[shard] = l
	}
	if now.Sub(l.turned) >= period && l.current.Seen() >= periodPoints {
		l.current, l.previous, l.begun, l.turned = scheduler.NewReservoir(shard), l.current, l.turned, now
	}
	show(l.current, b, rows)
}

// show offers a reservoir some rows of a batch, or all of them if rows is nil.
func show(r *scheduler.Reservoir, b *point.Batch, rows []uint32) {
	if rows == nil {
		r.Show(b.Len(), func(row int) uint64 { return hilbert.Value(b.Lon[row], b.Lat[row]) })
	} else {
		r.Show(len(rows), func(i int) uint64 { return hilbert.Value(b.Lon[rows[i]], b.Lat[rows[i]]) })
	}
}

// Sample returns this node's samples of a shard. They count the points of one period, so
// that all nodes' weigh alike, and count for less once this node has stopped writing it.
func (in *Ingester) Sample(shard uint64) (all []scheduler.Sample) {
	s := &in.samples
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.recent[shard]
	if l == nil {
		if l = s.older[shard]; l == nil {
			return nil
		}
	}
	periods := max(float64(in.Now().Sub(l.begun))/float64(period), 1)
	for _, r := range []*scheduler.Reservoir{l.previous, l.current} {
		if r != nil {
			sample := r.Sample()
			sample.Seen = 1 + int64(float64(sample.Seen-1)/periods)
			all = append(all, sample)
		}
	}
	return all
}
