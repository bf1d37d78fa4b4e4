package backup

import (
	"encoding/json"
	"fmt"
	"iter"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/internal/vfs"
	"github.com/octrail/octrail/point"
)

func manifestFormat() envelope.Format { return envelope.Format{Magic: "OCTRLBAK", Version: 1} }

// Manifest says what a backup holds. Times are microseconds since 1970.
type Manifest struct {
	Cluster string    `json:"cluster"`
	Began   time.Time `json:"began"`
	Streams []Stream  `json:"streams"`
}

// Stream is a stream's settings, and its shards in time order.
type Stream struct {
	Name            string  `json:"name"`
	RetentionMicros int64   `json:"retention"` // 0 keeps points for ever
	MaxFutureMicros int64   `json:"max_future"`
	Floor           int64   `json:"floor"` // earlier points have expired for good
	Shards          []Shard `json:"shards"`
}

// Shard is the times [From, To) of a stream.
type Shard struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
	// Version is from before the parts were read. While the cluster has the same, they are right.
	Version uint64 `json:"version,string"`
	Parts   []Part `json:"parts"`
}

// Part is the points of a shard in the times [From, To). It has some.
type Part struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
	Digest
}

// Points counts those of all its parts.
func (s Shard) Points() (n int64) {
	for _, p := range s.Parts {
		n += p.Points
	}
	return n
}

func (m *Manifest) parts() iter.Seq[Part] {
	return func(yield func(Part) bool) {
		for _, stream := range m.Streams {
			for _, shard := range stream.Shards {
				for _, part := range shard.Parts {
					if !yield(part) {
						return
					}
				}
			}
		}
	}
}

func writeManifest(fsys vfs.FS, path string, m *Manifest) error {
	payload, err := json.Marshal(m)
	if err != nil {
		return err
	}
	return vfs.WriteFile(fsys, path, manifestFormat().Seal(payload))
}

// readManifest also returns a number that tells the backup from every other.
func readManifest(fsys vfs.FS, path string) (m *Manifest, id uint64, err error) {
	data, err := vfs.ReadFile(fsys, path)
	if err != nil {
		return nil, 0, err
	}
	payload, err := manifestFormat().Open(data)
	if err != nil {
		return nil, 0, fmt.Errorf("%s: %w", path, err)
	}
	m = new(Manifest)
	if err := json.Unmarshal(payload, m); err != nil {
		return nil, 0, fmt.Errorf("%s: %w: %w", path, envelope.ErrDamaged, err)
	}
	if !m.isOrdered() {
		return nil, 0, fmt.Errorf("%s: %w: its shards or parts overlap, or are empty", path, envelope.ErrDamaged)
	}
	return m, xxhash.Sum64(payload), nil
}

// isOrdered reports whether each time of a stream is in at most one shard, and one part of that.
func (m *Manifest) isOrdered() bool {
	for _, stream := range m.Streams {
		at := point.MinTime
		for _, shard := range stream.Shards {
			if shard.From < at || shard.To <= shard.From || shard.To > point.MaxTime+1 {
				return false
			}
			at = shard.From
			for _, part := range shard.Parts {
				if part.From < at || part.To <= part.From || part.To > shard.To || part.Points <= 0 {
					return false
				}
				at = part.To
			}
			at = shard.To
		}
	}
	return true
}
