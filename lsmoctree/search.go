package lsmoctree

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/octrail/octrail/lsmoctree/internal/codec"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// stepBytes is how much a search finds before it pauses to hand it over.
const stepBytes = 768 << 10

// errPause unwinds a search that has found a step's worth.
var errPause = errors.New("pause")

// Search yields the selected points in no set order, in batches of up to about
// 1 MiB. A batch is good until the next is asked for. An error ends the search,
// and means that the answer is not whole. The work done is added to stats, which
// may be nil.
//
// The search holds nothing of the tree while the caller has a batch, so a caller
// may take as long as it likes. It may then see some later writes and deletes too.
func (t *Tree) Search(ctx context.Context, s query.Selection, attrs query.Attrs, stats *query.Stats) iter.Seq2[*point.Batch, error] {
	return func(yield func(*point.Batch, error) bool) {
		if err := s.Validate(); err != nil {
			yield(nil, err)
			return
		}
		found := t.store.engine.batches.Get().(*point.Batch)
		defer func() {
			found.Reset()
			t.store.engine.batches.Put(found)
		}()
		search := search{selector: newSelector(s, attrs), found: found}
		for paused := true; paused; found.Reset() {
			err := search.run(ctx, t, stats, func(roots []part) error { return search.visit(roots, search.done != nil) })
			if paused = errors.Is(err, errPause); err != nil && !paused {
				yield(nil, err)
				return
			}
			if found.Len() > 0 && !yield(found, nil) {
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
	found *point.Batch

	path []uint8 // from the root to the current octant
	done []uint8 // to the last octant of the step before; nil in the first step

	idBytes, idsCounted int // of found's dictionary, so far
}

// visit searches an octant. Resuming says that it is on the path s.done.
func (s *search) visit(parts []part, resuming bool) error {
	level := len(s.path)
	switch {
	case resuming && level == len(s.done):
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
	if err := s.choose(parts); err != nil {
		return err
	}
	for i := range parts {
		p := &parts[i]
		if len(p.rows) == 0 {
			continue
		}
		if err := s.read(p, codec.All); err != nil {
			return err
		}
		s.found.AppendRows(s.project(p.reader.points), p.rows)
		s.stats.PointsReturned += int64(len(p.rows))
	}
	if s.foundBytes() < stepBytes {
		return nil
	}
	s.done, s.idBytes, s.idsCounted = append([]uint8{}, s.path...), 0, 0
	return errPause
}

// foundBytes is s.found.Size(), without going through the whole dictionary each time.
func (s *search) foundBytes() int {
	s.idBytes += (&point.Batch{IDs: s.found.IDs[s.idsCounted:]}).Size()
	s.idsCounted = len(s.found.IDs)
	return s.idBytes + (&point.Batch{Time: s.found.Time, Attrs: s.found.Attrs}).Size()
}

// project returns a batch's rows with only the attributes that are to be returned.
func (s *search) project(b *point.Batch) *point.Batch {
	unwanted := func(c point.Column) bool { return !s.returned[c.Name] }
	if s.returned == nil || !slices.ContainsFunc(b.Attrs, unwanted) {
		return b
	}
	projected := *b
	projected.Attrs = slices.DeleteFunc(slices.Clone(b.Attrs), unwanted)
	return &projected
}
