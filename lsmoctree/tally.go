package lsmoctree

import (
	"context"
	"errors"
	"slices"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/codec"
	"github.com/octrail/octrail/internal/kernel"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

const (
	// maxPending is how many buckets, or pairs of bucket and object, are gathered before they are handed over.
	maxPending = 1 << 16
	// pendingBytes is about what each takes in a map.
	pendingBytes = 40
)

// Tally adds the selected points to a tally. Where it counts points, an octant that
// lies in one bucket is not read, as in Count, nor is a whole table that is counted by id. After an error the tally has only some
// of them. The work done is added to stats, which may be nil.
func (t *Tree) Tally(ctx context.Context, s query.Selection, into *query.Tally, stats *query.Stats) error {
	if err := errors.Join(s.Validate(), into.Validate()); err != nil {
		return err
	}
	attrs := query.Attrs{Only: true}
	if into.By == query.ByAttr {
		attrs.Names = []string{into.Attr}
	}
	c := tally{selector: newSelector(s, attrs), into: into, coder: newCoder(into.Grouping, s.Within)}
	c.counts, c.pairs, c.byNumber = make(map[int64]int64), make(map[pair]struct{}), make(map[*reader][]int64)
	defer func() { _ = into.Charge(-c.charged) }() // a refusal has been returned already
	return c.run(ctx, t, t.view, stats, func(roots []part) error {
		roots, err := c.addFromIndexes(roots)
		if err != nil {
			return err
		}
		if err := c.visit(0, roots); err != nil {
			return err
		}
		return errors.Join(c.flush(), c.flushIDs())
	})
}

// tally counts by numbers, which are the coder's for buckets and a run's for
// objects, and looks up what they stand for only when it hands the counts over.
type tally struct {
	selector
	into  *query.Tally
	coder *coder

	counts   map[int64]int64     // by code
	recent   [1 << 10]codeCount  // yet to be added to counts; a leaf's points fall in few buckets
	pairs    map[pair]struct{}   // for a distinct count
	byNumber map[*reader][]int64 // for a count by id
	window   window              // for a count by cell or tile

	numbered int64 // the length of all that were made for byNumber
	charged  int64 // to into
}

type codeCount struct{ code, count int64 }

type pair struct {
	code   int64
	reader *reader
	number uint32
}

// isByNumber reports whether all that matters of a point is its object.
func (c *tally) isByNumber() bool {
	return c.into.By == query.ByID || c.into.By == query.ByNothing && c.into.Distinct
}

// addFromIndexes counts the tables that are selected whole from their id indexes, and returns the other runs.
func (c *tally) addFromIndexes(roots []part) ([]part, error) {
	for i := len(roots) - 1; i >= 0 && c.isByNumber() && len(c.where) == 0; i-- {
		if r := roots[i].reader; r.c0 == nil && roots[i].relation == geo.Inside && alone(roots, i) {
			index, err := r.idIndex()
			if err != nil {
				return nil, err
			}
			c.byNumber[r] = index.points
			c.stats.PointsCounted += roots[i].octant.count
			roots = slices.Delete(roots, i, i+1)
		}
	}
	return roots, nil
}

func (c *tally) visit(level int, parts []part) error {
	for i := len(parts) - 1; i >= 0 && len(c.where) == 0 && !c.into.Distinct; i-- {
		p := parts[i]
		if p.read || p.relation != geo.Inside || !alone(parts, i) {
			continue
		}
		if codes, alike := c.coder.ofBounds(p.octant.bounds); alike {
			for _, code := range codes {
				c.counts[code] += p.octant.count
			}
			c.stats.PointsCounted += p.octant.count
			parts = slices.Delete(parts, i, i+1)
		}
	}
	if !c.openWindow(parts) {
		return c.addParts(level, parts)
	}
	if err := c.addParts(level, parts); err != nil {
		return err
	}
	return c.window.close(c.coder, c.into)
}

// openWindow reports whether it has opened the window on what some parts show.
func (c *tally) openWindow(parts []part) bool {
	if c.window.isOpen || !c.coder.isByPlace() || c.into.Distinct || len(parts) == 0 {
		return false
	}
	box, points := parts[0].octant.box, int64(0)
	for _, p := range parts {
		box = geo.Box{
			West: min(box.West, p.octant.box.West), South: min(box.South, p.octant.box.South),
			East: max(box.East, p.octant.box.East), North: max(box.North, p.octant.box.North),
		}
		if points += p.octant.count; p.read {
			points += int64(len(p.rows)) - p.octant.count
		}
	}
	want := c.want.box
	if box.South, box.North = max(box.South, want.South), min(box.North, want.North); want.West <= want.East {
		box.West, box.East = max(box.West, want.West), min(box.East, want.East)
	}
	return c.window.open(c.coder, box, points)
}

func (c *tally) addParts(level int, parts []part) error {
	if !allLeaves(parts) {
		return c.descend(level, parts, func(_ int, parts []part) error { return c.visit(level+1, parts) })
	}
	if err := c.choose(parts); err != nil {
		return err
	}
	for i := range parts {
		if err := c.addRows(&parts[i]); err != nil {
			return err
		}
	}
	pending := len(c.counts) + len(c.pairs) + len(c.coder.values)
	if err := c.charge(int64(pending)*pendingBytes + 8*c.numbered); err != nil || pending <= maxPending {
		return err
	}
	return c.flush()
}

// charge goes in large steps, and never down: a map that is cleared keeps its memory.
func (c *tally) charge(bytes int64) error {
	const step = 64 << 10
	more := bytes - c.charged
	if more < step {
		return nil
	}
	c.charged = bytes
	return c.into.Charge(more)
}

func (c *tally) addRows(p *part) error {
	columns, b := c.coder.columns(), &p.reader.points
	if c.into.By == query.ByAttr {
		columns |= withAttrs
	}
	if c.into.Distinct || c.into.By == query.ByID {
		columns |= codec.ID
	}
	if err := c.read(p, columns); err != nil || len(p.rows) == 0 {
		return err
	}
	if c.isByNumber() {
		if c.byNumber[p.reader] == nil {
			c.byNumber[p.reader], c.numbered = make([]int64, len(b.IDs)), c.numbered+int64(len(b.IDs))
		}
		counts, ids := c.byNumber[p.reader], b.ID
		for _, row := range p.rows {
			counts[ids[row]]++
		}
		return nil
	}
	if c.window.isOpen {
		if !p.reader.isWhole(p.rows) || !c.window.addWhole(b.Lon, b.Lat, p.octant.box) {
			c.window.add(b.Lon, b.Lat, p.rows)
		}
		return nil
	}
	if c.into.By == query.ByTime && !c.into.Distinct && c.addFewIntervals(p) {
		return nil
	}
	rows, codes := c.coder.ofRows(b, p.rows, p.octant.bounds)
	if !c.into.Distinct {
		c.count(codes)
		return nil
	}
	var previous pair
	for i, code := range codes {
		if next := (pair{code, p.reader, b.ID[rows[i]]}); next != previous {
			c.pairs[next], previous = struct{}{}, next
		}
	}
	return nil
}

// addFewIntervals counts a whole leaf an interval at a time, a vector at a time, unless it spans too many.
func (c *tally) addFewIntervals(p *part) bool {
	const few = 12
	first, last, left := c.coder.index(p.octant.first), c.coder.index(p.octant.last), len(p.rows)
	if last-first >= few || !p.reader.isWhole(p.rows) {
		return false
	}
	for code, size := first, c.coder.size; left > 0; code++ {
		found := left
		if code < last {
			found = len(kernel.Within(p.rows, p.reader.points.Time, code*size, code*size+size-1))
		}
		if left -= found; found > 0 {
			c.counts[code] += int64(found)
		}
	}
	return true
}

func (c *tally) count(codes []int64) {
	const golden = 0x9e3779b97f4a7c15
	for _, code := range codes {
		slot := &c.recent[uint64(code)*golden>>54]
		if slot.code != code {
			c.evict(slot)
			slot.code = code
		}
		slot.count++
	}
}

func (c *tally) evict(slot *codeCount) {
	if slot.count > 0 {
		c.counts[slot.code] += slot.count
		slot.count = 0
	}
}

func (c *tally) flush() error {
	for i := range c.recent {
		c.evict(&c.recent[i])
	}
	for code, count := range c.counts {
		if err := c.into.Add(query.Bucket{Key: c.coder.key(code), Count: count}); err != nil {
			return err
		}
	}
	for p := range c.pairs {
		if err := c.into.Add(query.Bucket{Key: c.coder.key(p.code)}, p.reader.points.IDs[p.number]); err != nil {
			return err
		}
	}
	clear(c.counts)
	clear(c.pairs)
	c.coder.forgetValues()
	return nil
}

func (c *tally) flushIDs() error {
	for r, counts := range c.byNumber {
		for n, count := range counts {
			if count == 0 {
				continue
			}
			bucket, objects := query.Bucket{Count: count}, r.points.IDs[n:n]
			if c.into.By == query.ByID {
				bucket.Value = point.Text(r.points.IDs[n])
			}
			if c.into.Distinct {
				bucket.Count, objects = 0, objects[:1]
			}
			if err := c.into.Add(bucket, objects...); err != nil {
				return err
			}
		}
	}
	return nil
}
