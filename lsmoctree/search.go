package lsmoctree

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/octrail/octrail/internal/codec"
	"github.com/octrail/octrail/internal/gather"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// A search finds a step's worth and then pauses to hand it over. Steps shrink as
// more searches are open, so that many slow callers hold little more than a few do.
const (
	minStepBytes = 16 << 10
	maxStepBytes = 256 << 10

	firstStepBytes = 96 << 10 // which sets the caller to work soon
)

// errPause unwinds a search that has found a step's worth.
var errPause = errors.New("pause")

// Search yields the selected points in no set order, in batches of a few
// hundred KiB. A batch is good until the next is asked for. An error ends the search,
// and means that the answer is not whole. The work done is added to stats, which
// may be nil.
//
// The search holds nothing of the tree while the caller has a batch, so a caller
// may take as long as it likes. It may then see some later writes and deletes too.
func (t *Tree) Search(ctx context.Context, s query.Selection, attrs query.Attrs, stats *query.Stats) iter.Seq2[*point.Batch, error] {
	return t.SearchFrom(ctx, s, attrs, stats, new(Cursor))
}

// Cursor is how far a search has got. It means the same in every tree of one
// Shape, however their runs differ. The zero Cursor is the start.
type Cursor struct {
	Path []uint8 // from the root to the last octant searched
	Done bool
}

const (
	// minRowsUnpacked is how many points a search gives plainly before it packs any that have
	// no attributes: an answer as small as that is faster in one piece.
	minRowsUnpacked = 1024

	// A leaf is packed if one in so many of its rows is selected. Decoded, those and their ids
	// would take about as many bytes as the whole leaf; and attributes take far longer to send than to decode.
	packedShare, packedShareWithAttrs = 6, 32

	// maxBytesPackedFreely of leaves with attributes are packed whatever their share. Sending
	// so few takes less than making columns of even one row. A search of all a tree's times
	// packs none so, since it is likely to be one of many trees'.
	maxBytesPackedFreely = 48 << 10
)

// SearchFrom is Search for the points after a cursor, which it moves past each
// batch before yielding that.
func (t *Tree) SearchFrom(ctx context.Context, s query.Selection, attrs query.Attrs, stats *query.Stats, at *Cursor) iter.Seq2[*point.Batch, error] {
	return t.search(ctx, t.view, s, attrs, stats, at, nil)
}

// SearchPacked is SearchFrom for a server whose client decodes leaves itself. Those that
// are faster to send so are not in a batch, which may then be empty, but in what *pack
// is set to along with it. Their format is not for others to rely on. Their bytes hold
// the points that are not selected too, but never a deleted one.
func (t *Tree) SearchPacked(ctx context.Context, s query.Selection, attrs query.Attrs, stats *query.Stats, at *Cursor, pack *[]byte) iter.Seq2[*point.Batch, error] {
	return t.search(ctx, t.view, s, attrs, stats, at, pack)
}

func (t *Tree) search(ctx context.Context, look func() (view, error), s query.Selection, attrs query.Attrs, stats *query.Stats, at *Cursor, pack *[]byte) iter.Seq2[*point.Batch, error] {
	return func(yield func(*point.Batch, error) bool) {
		if err := s.Validate(); err != nil {
			yield(nil, err)
			return
		}
		e := t.store.engine
		buffers := e.stepBuffers.Get().(*stepBuffers)
		e.searches.Add(1)
		defer func() {
			e.searches.Add(-1)
			buffers.found.Reset()
			buffers.packer.Forget()
			e.stepBuffers.Put(buffers)
		}()
		search := search{selector: newSelector(s, attrs), stepBuffers: buffers, mayPack: pack != nil, done: at.Path}
		if search.want.from > t.shape.From || search.want.to < t.shape.To {
			search.freeBytes = maxBytesPackedFreely
		}
		for found, most := &buffers.found, int64(firstStepBytes); !at.Done; found.Reset() {
			search.stepBytes, most = int(min(max(e.searchBudget/e.searches.Load(), minStepBytes), most)), maxStepBytes
			err := search.run(ctx, t, look, stats, func(roots []part) error { return search.visit(roots, len(search.done) > 0) })
			foundAny := found.Len()+buffers.packer.Rows() > 0
			if pack != nil {
				*pack = buffers.packer.Finish()
			}
			// What came before damage is given too, so that another copy need be sound only from there.
			if err == nil || errors.Is(err, errPause) || errors.Is(err, ErrDamaged) && foundAny {
				search.done = slices.Clone(search.last)
				if *at = (Cursor{Path: search.done, Done: err == nil || len(search.done) == 0}); foundAny && !yield(found, nil) {
					return
				}
			}
			if err != nil && !errors.Is(err, errPause) {
				yield(nil, err)
				return
			}
		}
	}
}

// search goes in steps, each a walk over the runs that the tree has by then. A
// point lies on the same path in every run, so going on from a path neither skips
// a point nor repeats one.
type search struct {
	selector
	*stepBuffers
	stepBytes int
	mayPack   bool

	unpacked  int // points, in all steps
	freeBytes int // that are left of maxBytesPackedFreely

	path []uint8 // from the root to the current octant
	last []uint8 // to the last octant that has been searched
	done []uint8 // to the last octant of the step before; empty in the first step

	idBytes, idsCounted int // of found's dictionary, so far
}

// stepBuffers is what a step has found. It is pooled.
type stepBuffers struct {
	found  point.Batch
	packer codec.Packer
}

// visit searches an octant. Resuming says that it is on the path s.done.
func (s *search) visit(parts []part, resuming bool) error {
	level := len(s.path)
	switch {
	case resuming && (level == len(s.done) || level == maxLevel):
		return nil
	case !resuming && allLeaves(parts):
		return s.collect(parts)
	}
	return s.descend(level, parts, func(digit int, parts []part) error {
		if resuming && digit < int(s.done[level]) {
			return nil
		}
		s.path = append(s.path, uint8(digit))
		err := s.visit(parts, resuming && digit == int(s.done[level]))
		s.path = s.path[:level]
		return err
	})
}

func (s *search) collect(parts []part) error {
	if err := s.take(parts); err != nil {
		return err
	}
	if s.last = append(s.last[:0], s.path...); s.foundBytes()+s.packer.Weight() < s.stepBytes {
		return nil
	}
	s.idBytes, s.idsCounted = 0, 0
	return errPause
}

// canPack reports whether the chosen rows of a part are best sent as their leaf lies in its table.
func (s *search) canPack(p part) bool {
	if !s.mayPack || p.reader.c0 != nil || p.reader.packed || p.reader.isNarrowed() || p.reader.mayHide(p.octant) {
		return false
	}
	if p.octant.attrs.size > 0 && s.returned == nil {
		idBytes := len(p.reader.points.IDs) / 8 // a pack has a bit for each id in the table
		return int64(len(p.rows))*packedShareWithAttrs >= p.octant.count || int(p.octant.points.size+p.octant.attrs.size)+idBytes <= s.freeBytes
	}
	return int64(len(p.rows))*packedShare >= p.octant.count && s.unpacked >= s.tree.store.engine.minRowsUnpacked &&
		(p.octant.attrs.size == 0 || len(s.returned) == 0)
}

// take adds what is selected of an octant. Nothing is added until all that can fail is done,
// so that an octant is found whole or not at all.
func (s *search) take(parts []part) error {
	if err := s.choose(parts); err != nil {
		return err
	}
	packed := -1
	for i, p := range parts {
		if len(p.rows) == 0 {
			continue
		}
		if err := p.reader.loadIDs(); err != nil {
			return err
		}
		if s.canPack(p) && (packed < 0 || len(p.rows) > len(parts[packed].rows)) {
			packed = i
		}
	}
	for i := range parts {
		if i == packed {
			continue
		}
		if err := s.read(&parts[i], codec.All|withAttrs); err != nil {
			return err
		}
	}
	if packed >= 0 {
		p := &parts[packed]
		if err := p.reader.pack(p.rows, s.returned == nil, &s.packer, slices.Index(s.readers, p.reader)); err != nil {
			return err
		}
		s.stats.PointsReturned += int64(len(p.rows))
		s.freeBytes -= int(p.octant.points.size + p.octant.attrs.size)
	}
	for i := range parts {
		p := &parts[i]
		if i == packed || len(p.rows) == 0 {
			continue
		}
		first := s.found.Len()
		p.appendTo(&s.found, s.returned)
		p.reader.found.renumber(&s.found, first, p.reader.points.IDs)
		s.stats.PointsReturned += int64(len(p.rows))
		s.unpacked += len(p.rows)
	}
	return nil
}

// foundBytes is s.found.Size(), without going through the whole dictionary each time.
func (s *search) foundBytes() int {
	s.idBytes += (&point.Batch{IDs: s.found.IDs[s.idsCounted:]}).Size()
	s.idsCounted = len(s.found.IDs)
	return s.idBytes + (&point.Batch{Time: s.found.Time, Attrs: s.found.Attrs}).Size()
}

// foundIDs gives a run's ids their places in the batch that a search is filling.
type foundIDs struct {
	places []uint32 // by number in the run: 1 + the place, or 0
	given  []uint32 // the numbers that have one
}

// renumber changes the ids of b's rows, from first on, from numbers in a run's dictionary to places in b's.
func (f *foundIDs) renumber(b *point.Batch, first int, dictionary []string) {
	f.reserve(len(dictionary))
	ids, places := b.ID[first:], f.places
	// With no branch, which would be taken at random.
	given, next := slices.Grow(f.given, len(ids))[:len(f.given)+len(ids)], uint32(len(b.IDs))
	fresh := len(f.given)
	for i, n := range ids {
		place := places[n]
		isFresh := (place - 1) >> 31
		next += isFresh
		place |= next & -isFresh
		places[n], ids[i], given[fresh] = place, place-1, n
		fresh += int(isFresh)
	}
	b.IDs, f.given = gather.Rows(b.IDs, dictionary, given[len(f.given):fresh]), given[:fresh]
}

func (f *foundIDs) reserve(numbers int) {
	if len(f.places) < numbers {
		f.places = append(f.places, make([]uint32, numbers-len(f.places))...)
	}
}

// give gives a number the last of so many places.
func (f *foundIDs) give(n uint32, places int) {
	f.places[n], f.given = uint32(places), append(f.given, n)
}

func (f *foundIDs) reset() {
	for _, n := range f.given {
		f.places[n] = 0
	}
	f.given = f.given[:0]
}
