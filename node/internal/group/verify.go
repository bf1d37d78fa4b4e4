package group

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/point"
)

// Report is what a replica found in itself.
type Report struct {
	lsmoctree.Report
	Digests map[uint64]Digest // by subdomain; it lacks those that could not be read
}

// Digest sums up a subdomain's points, in whatever order and runs they lie.
type Digest struct {
	Points int64
	Sum    uint64
}

// Verify reads and checks the replica's tables. Damage is in the report, not an
// error. Unless index is 0, it also sums up the points as they were at that entry,
// a mark that pinned them, so that replicas can be compared while writes go on.
func (g *Group) Verify(ctx context.Context, index uint64) (total Report, err error) {
	var unread []error
	if index > 0 {
		if total.Digests, unread, err = g.digests(ctx, index); err != nil {
			return total, err
		}
	}
	for _, id := range g.machine.subdomains() {
		report, err := g.verifyTables(ctx, id)
		total.Tables += report.Tables
		total.Bytes += report.Bytes
		total.Problems = append(total.Problems, report.Problems...)
		if err != nil && !errors.Is(err, ErrStale) { // one dropped meanwhile has nothing to check
			return total, err
		}
	}
	if total.Problems == nil { // what could not be summed up has been repaired or dropped since
		total.Problems = unread
	}
	return total, nil
}

func (g *Group) verifyTables(ctx context.Context, id uint64) (report lsmoctree.Report, err error) {
	err = g.each(ctx, Read{Subdomains: []uint64{id}, Stale: true}, func(_ int, sub *subdomain) (err error) {
		report, err = sub.tree.Verify(ctx)
		return err
	})
	return report, err
}

func (g *Group) digests(ctx context.Context, index uint64) (digests map[uint64]Digest, damage []error, err error) {
	if err := g.await(ctx, index); err != nil {
		return nil, nil, err
	}
	p := g.machine.pins.take(index)
	if p == nil {
		return nil, nil, fmt.Errorf("the replica is %w: it is past the entry to compare at; try again", ErrUnavailable)
	}
	defer g.machine.pins.release(p)
	digests = make(map[uint64]Digest, len(p.subdomains))
	for _, id := range p.subdomains {
		switch d, err := digest(p.checkpoint.Points(ctx, id)); {
		case err == nil:
			digests[id] = d
		case errors.Is(err, lsmoctree.ErrDamaged):
			damage = append(damage, err)
		default:
			return nil, nil, g.unavailable(ctx, err)
		}
	}
	return digests, damage, nil
}

func digest(batches iter.Seq2[*point.Batch, error]) (d Digest, err error) {
	var ids, rows []uint64
	for b, err := range batches {
		if err != nil {
			return d, err
		}
		ids, rows = ids[:0], rows[:0]
		for _, id := range b.IDs {
			ids = append(ids, xxhash.Sum64String(id))
		}
		for row, id := range b.ID {
			identity := mix(mix(ids[id], uint64(b.Time[row])), uint64(uint32(b.Lon[row]))<<32|uint64(uint32(b.Lat[row])))
			rows, d.Sum = append(rows, identity), d.Sum+identity
		}
		for i := range b.Attrs {
			name := xxhash.Sum64String(b.Attrs[i].Name)
			for j := range b.Attrs[i].Len() {
				row, v := b.Attrs[i].At(j)
				d.Sum += mix(mix(rows[row], name+uint64(v.Kind())), valueBits(v))
			}
		}
		d.Points += int64(b.Len())
	}
	return d, nil
}

func valueBits(v point.Value) uint64 {
	switch {
	case v.Kind() == point.KindText:
		return xxhash.Sum64String(v.Text())
	case v.Kind() == point.KindFloat:
		return math.Float64bits(v.Float())
	case v.Bool():
		return 1
	}
	return uint64(v.Int())
}

// mix folds a number into a hash, so that every bit of either moves every bit of the result.
func mix(hash, n uint64) uint64 {
	const odd = 0x9e3779b97f4a7c15 // 2^64 over the golden ratio
	hash = (hash ^ n) * odd
	hash = (hash ^ hash>>32) * odd
	return hash ^ hash>>29
}

// A pin keeps tables on disk, so few are kept, and not for long: whoever marked the
// log asks for them at once, unless the mark is being replayed.
const (
	maxPins   = 8
	maxPinAge = time.Minute
)

// pins are the states that marks have set aside, oldest first.
type pins struct {
	mu    sync.Mutex
	held  []*pin
	taken sync.WaitGroup
}

type pin struct {
	index      uint64
	at         time.Time
	subdomains []uint64
	checkpoint *lsmoctree.Checkpoint
}

func (p *pins) add(added *pin) {
	p.mu.Lock()
	p.held = append(p.held, added)
	p.mu.Unlock()
	p.expire(maxPinAge)
}

func (p *pins) expire(age time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.held) > maxPins || len(p.held) > 0 && time.Since(p.held[0].at) >= age {
		p.held[0].checkpoint.Release()
		p.held = slices.Delete(p.held, 0, 1)
	}
}

// take returns the pin of an entry, which the caller must release, or nil.
func (p *pins) take(index uint64) *pin {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.held, func(held *pin) bool { return held.index == index })
	if i < 0 {
		return nil
	}
	taken := p.held[i]
	p.held = slices.Delete(p.held, i, i+1)
	p.taken.Add(1)
	return taken
}

func (p *pins) release(taken *pin) {
	taken.checkpoint.Release()
	p.taken.Done()
}

// releaseAll is for after the store has closed, which ends the work on those taken.
func (p *pins) releaseAll() {
	p.expire(0)
	p.taken.Wait()
}
