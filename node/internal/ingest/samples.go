package ingest

import (
	"sync"

	"github.com/octrail/octrail/hilbert"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/scheduler"
)

// keptSamples is how many of the shards last written are sure to keep their
// reservoir, of up to 16 KiB.
const keptSamples = 512

// samples holds a reservoir for each shard that is being written, by its first subdomain.
type samples struct {
	mu            sync.Mutex
	recent, older map[uint64]*scheduler.Reservoir
}

func (s *samples) show(shard uint64, b *point.Batch, rows []uint32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.recent[shard]
	if r == nil {
		if r = s.older[shard]; r == nil {
			r = scheduler.NewReservoir(shard)
		}
		if s.recent == nil || len(s.recent) == keptSamples {
			s.recent, s.older = make(map[uint64]*scheduler.Reservoir), s.recent
		}
		s.recent[shard] = r
	}
	show(r, b, rows)
}

// show offers a reservoir some rows of a batch, or all of them if rows is nil.
func show(r *scheduler.Reservoir, b *point.Batch, rows []uint32) {
	if rows == nil {
		r.Show(b.Len(), func(row int) uint64 { return hilbert.Value(b.Lon[row], b.Lat[row]) })
	} else {
		r.Show(len(rows), func(i int) uint64 { return hilbert.Value(b.Lon[rows[i]], b.Lat[rows[i]]) })
	}
}

// Sample returns this node's sample of the shard that begins with a subdomain.
func (in *Ingester) Sample(subdomain uint64) scheduler.Sample {
	s := &in.samples
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range []*scheduler.Reservoir{s.recent[subdomain], s.older[subdomain]} {
		if r != nil {
			return r.Sample()
		}
	}
	return scheduler.Sample{}
}
