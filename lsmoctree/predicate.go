package lsmoctree

import (
	"math/bits"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/hilbert"
	"github.com/octrail/octrail/internal/codec"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// predicate picks points by identity alone, so it treats all versions of a point
// alike and can be applied to each run by itself. Searches and deletes both use it.
type predicate struct {
	box      geo.Box
	circle   *geo.Circle  // may be nil
	within   *geo.Regions // may be nil; shared with the other trees that a request meets
	from, to int64
	ids      []string       // empty: all objects; ascending in a selector
	curve    *hilbert.Range // may be nil; only deletes have one
}

func predicateOf(s query.Selection) predicate {
	from, to := s.Span()
	p := predicate{box: s.Region(), within: s.Within, from: from, to: to, ids: s.IDs}
	if s.Circle != nil {
		p.circle = new(*s.Circle) // a delete outlives the call that makes it
	}
	return p
}

// relate says how much of what lies in b the predicate's regions and times pick.
func (p *predicate) relate(b bounds) geo.Relation {
	if b.last < p.from || b.first >= p.to || p.from >= p.to {
		return geo.Outside
	}
	relation := p.box.Relate(b.box)
	if relation != geo.Outside && (p.circle != nil || p.within != nil) {
		relation = min(relation, query.Selection{Circle: p.circle, Within: p.within}.Relate(b.box))
	}
	if p.cutsTime(b) || p.curve != nil {
		return min(relation, geo.Partly)
	}
	return relation
}

// namesFew reports whether it names so few objects that most leaves are likely to have none of them.
func (p *predicate) namesFew() bool { return len(p.ids) > 0 && len(p.ids) <= 64 }

func (p *predicate) cutsTime(b bounds) bool { return b.first < p.from || b.last >= p.to }
func (p *predicate) cutsLat(b bounds) bool {
	return b.box.South < p.box.South || b.box.North > p.box.North
}

func (p *predicate) cutsLon(b bounds) bool {
	b.box.South, b.box.North = p.box.South, p.box.North
	return p.box.Relate(b.box) != geo.Inside
}

func (p *predicate) circleCuts(b bounds) bool {
	return p.circle != nil && p.circle.Relate(b.box) != geo.Inside
}

func (p *predicate) polygonsCut(b bounds) bool {
	return p.within != nil && p.within.Relate(b.box) != geo.Inside
}

// matcher is a predicate with its ids looked up in one run.
type matcher struct {
	*predicate

	// These matter only if the predicate names ids.
	numbers bitSet // places in the run's dictionary; nil if it has none of the ids
	leaves  bitSet // in a table, those that hold the ids
	indexed bool   // leaves is known

	// In a table: the ids of those numbers, and for each word of numbers, how many come before it.
	found   dictionary
	before  []uint32
	objects codec.Objects // numbers again
}

// renumber changes the ids of some rows, which it picks, from numbers in the table's dictionary to places in found.
func (m *matcher) renumber(ids, rows []uint32) {
	for _, row := range rows {
		n := ids[row]
		ids[row] = m.before[n/64] + uint32(bits.OnesCount64(m.numbers[n/64]&(1<<(n%64)-1)))
	}
}

func (m *matcher) relate(o *octant) geo.Relation {
	if len(m.ids) == 0 {
		return m.predicate.relate(o.bounds)
	}
	if m.numbers == nil || m.indexed && !m.leaves.hasAny(o.firstLeaf, o.endLeaf) {
		return geo.Outside
	}
	return min(m.predicate.relate(o.bounds), geo.Partly)
}

func (m *matcher) matches(b *point.Batch, row uint32) bool {
	lon, lat := b.Lon[row], b.Lat[row]
	return b.Time[row] >= m.from && b.Time[row] < m.to && m.box.Contains(lon, lat) &&
		(len(m.ids) == 0 || m.numbers.has(b.ID[row])) && (m.curve == nil || m.curve.Contains(hilbert.Value(lon, lat))) &&
		(m.circle == nil || m.circle.Contains(lon, lat)) && (m.within == nil || m.within.Contains(lon, lat))
}
