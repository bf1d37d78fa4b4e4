package group

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/octrail/octrail/hilbert"
	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/node/internal/admission"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
	"github.com/octrail/octrail/scheduler"
)

// queryPoints is what a query costs a tree besides the points that it reads.
const queryPoints = 1000

// Read names some subdomains of a group.
type Read struct {
	Subdomains []uint64
	Stale      bool // answer from what the replica has, leader or not

	// These are for stale reads.
	After       uint64 // it waits until the replica has applied this entry
	Transferred bool   // a transfer made one of the subdomains, so it may not be taken for empty
}

// SearchRequest asks for the selected points of some subdomains.
type SearchRequest struct {
	Read
	Selection query.Selection
	Attrs     query.Attrs
	Limit     int64 // the search ends with the batch that reaches it
	Earliest  bool  // the limit keeps the first points by time, rather than any
	From      Progress
	Packed    bool // leaves may come in a pack. There must be no limit.

	// With one of these, the answer is only the best points, and Attrs, Limit and From
	// mean nothing. A search that is made again gives some of them twice.
	Last, First bool           // each object's, if it meets the selection
	Stream      uint64         // its number, under which the group remembers where objects were last seen
	Nearest     *query.Nearest // of which Latest is not looked at
	Metres      float64        // the nearest are no further than this
}

// Progress is how far a search has got. Any replica can go on from it, unless the
// search is for the earliest points.
type Progress struct {
	Done int     // so many of its subdomains
	Path []uint8 // of a lsmoctree.Cursor in the next; empty if that is not begun
}

// Step is what comes with a batch.
type Step struct {
	Progress        // once the batch and the pack are taken
	Pack     []byte // more points, if the search is Packed
}

// Emit takes a search's batches, each good until it returns.
type Emit func(*point.Batch, Step) error

// Description is what one subdomain holds.
type Description struct {
	lsmoctree.Summary
	Points int64 // distinct
}

// Load is what one subdomain holds, and how much it has been used.
type Load struct {
	Written     int64 // points, repeats included
	First, Last int64 // the earliest and latest of their times, unless Written is 0
	Read        int64 // what queries have cost this replica since it opened, in points
	// Points counts old versions until they are merged away. Bytes allows for those in memory.
	Points, Bytes int64
}

// Loads is how much has been written to a group.
type Loads struct {
	Subdomains []Load // of those asked about
	Written    int64  // to all of them
	Active     int64  // how many there are
}

// Search calls emit with batches, in no set order. It stops at the first error, and
// reports its work either way. It fails with ErrStale only for a subdomain that it
// has not begun, or whose stream has been dropped.
func (g *Group) Search(ctx context.Context, req SearchRequest, emit Emit) (stats query.Stats, err error) {
	if req.Last || req.First || req.Nearest != nil {
		return g.searchBest(ctx, req, emit)
	}
	if req.Earliest && req.Limit > 0 {
		sorted := g.sorting.NewSorter(req.Limit)
		defer sorted.Close()
		req.Limit, req.Earliest = math.MaxInt64, false
		if stats, err = g.Search(ctx, req, func(b *point.Batch, _ Step) error { return sorted.Add(b) }); err != nil {
			return stats, err
		}
		return stats, sorted.Drain(ctx, func(b *point.Batch) error { return emit(b, Step{}) })
	}
	left, done := req.Limit, min(req.From.Done, len(req.Subdomains))
	req.Subdomains = req.Subdomains[done:]
	err = g.each(ctx, req.Read, func(i int, sub *subdomain) error {
		if left <= 0 {
			return nil
		}
		var at lsmoctree.Cursor
		if i == 0 {
			at.Path = req.From.Path
		}
		defer sub.charge(&stats)()
		var pack []byte
		steps := sub.tree.SearchFrom(ctx, req.Selection, req.Attrs, &stats, &at)
		if req.Packed {
			steps = sub.tree.SearchPacked(ctx, req.Selection, req.Attrs, &stats, &at, &pack)
		}
		for b, err := range steps {
			if err != nil {
				return err
			}
			progress := Progress{Done: done + i, Path: at.Path}
			if left -= int64(b.Len()); at.Done {
				progress = Progress{Done: done + i + 1}
			}
			if err := emit(b, Step{progress, pack}); err != nil || left <= 0 {
				return err
			}
		}
		return nil
	})
	return stats, err
}

// charge adds to the subdomain's load the work that goes into stats until the result is called.
func (s *subdomain) charge(stats *query.Stats) func() {
	before := stats.PointsRead
	return func() { s.read.Add(queryPoints + stats.PointsRead - before) }
}

// AttrNames returns the names of the attributes in some subdomains, sorted.
func (g *Group) AttrNames(ctx context.Context, read Read) (names []string, err error) {
	err = g.each(ctx, read, func(_ int, sub *subdomain) error {
		names = append(names, sub.tree.Summary().Attrs...)
		return nil
	})
	slices.Sort(names)
	return slices.Compact(names), err
}

// Describe returns a description of each subdomain, in the order given.
func (g *Group) Describe(ctx context.Context, read Read) (described []Description, err error) {
	err = g.each(ctx, read, func(_ int, sub *subdomain) error {
		points, err := sub.tree.Count(ctx, query.Selection{}, new(query.Stats))
		described = append(described, Description{Summary: sub.tree.Summary(), Points: points})
		return err
	})
	return described, err
}

// Sample draws from the Hilbert values of some subdomains' points, or from their
// times, counted from point.MinTime.
func (g *Group) Sample(ctx context.Context, read Read, times bool) (scheduler.Sample, error) {
	reservoir := scheduler.NewReservoir(g.id)
	err := g.each(ctx, read, func(_ int, sub *subdomain) error {
		for b, err := range sub.tree.Search(ctx, query.Selection{}, query.Attrs{Only: true}, nil) {
			if err != nil {
				return err
			}
			reservoir.Show(b.Len(), func(row int) uint64 {
				if times {
					return uint64(b.Time[row] - point.MinTime)
				}
				return hilbert.Value(b.Lon[row], b.Lat[row])
			})
		}
		return nil
	})
	return reservoir.Sample(), err
}

// Loads reads no table. A subdomain that the group does not serve has no load.
func (g *Group) Loads(ctx context.Context, read Read) (loads Loads, err error) {
	if err := g.catchUp(ctx, read); err != nil {
		return loads, err
	}
	m := &g.machine
	m.mu.RLock()
	defer m.mu.RUnlock()
	for _, sub := range m.held {
		if sub.chunks == nil {
			loads.Written, loads.Active = loads.Written+sub.written.Load(), loads.Active+1
		}
	}
	loads.Subdomains = make([]Load, len(read.Subdomains))
	for i, id := range read.Subdomains {
		if m.serves(id) == nil {
			loads.Subdomains[i] = m.held[id].load()
		}
	}
	return loads, nil
}

func (s *subdomain) load() Load {
	const usualPointBytes, enoughRows = 5, 1000
	summary := s.tree.Summary()
	if summary.Empty {
		return Load{}
	}
	pointBytes := float64(usualPointBytes)
	if summary.Rows >= enoughRows {
		pointBytes = float64(summary.Bytes) / float64(summary.Rows)
	}
	return Load{
		Written: s.written.Load(), First: summary.First, Last: summary.Last, Read: s.read.Load(),
		Points: summary.Rows + summary.Unrolled, Bytes: summary.Bytes + int64(pointBytes*float64(summary.Unrolled)),
	}
}

// catchUp returns once the replica holds every acknowledged write, unless the read is stale.
func (g *Group) catchUp(ctx context.Context, read Read) error {
	switch {
	case !read.Stale:
		return g.unavailable(ctx, g.Barrier(ctx))
	case read.After > 0 && g.Err() == nil:
		return g.await(ctx, read.After)
	}
	return g.unavailable(ctx, g.Err())
}

// each visits the subdomains, or none unless the group serves them all.
func (g *Group) each(ctx context.Context, read Read, visit func(int, *subdomain) error) error {
	subs, release, err := g.hold(ctx, read)
	if err != nil {
		return err
	}
	defer release()
	for i, sub := range subs {
		if sub == nil {
			continue
		}
		if err := g.readError(ctx, read.Subdomains[i], visit(i, sub)); err != nil {
			return err
		}
	}
	return nil
}

// hold is the machine's, once the replica is fit for a read. A subdomain that is taken for empty is nil.
func (g *Group) hold(ctx context.Context, read Read) (subs []*subdomain, release func(), err error) {
	if err := g.catchUp(ctx, read); err != nil {
		return nil, nil, err
	}
	// After a restart it has only its snapshot, in which newer subdomains have no points yet.
	skipUnknown := read.Stale && read.After == 0 && !read.Transferred && g.Stranded()
	return g.machine.hold(read.Subdomains, skipUnknown)
}

// readError says what the outcome of reading a subdomain means to the caller.
func (g *Group) readError(ctx context.Context, id uint64, err error) error {
	switch {
	case errors.Is(err, lsmoctree.ErrClosed) && g.machine.isDropped(id):
		return fmt.Errorf("subdomain %d was dropped meanwhile, and is %w", id, ErrStale)
	case errors.Is(err, lsmoctree.ErrClosed):
		return g.unavailable(ctx, errors.New("its replica was closed or replaced meanwhile"))
	case err != nil && !errors.Is(err, query.ErrTooManyBuckets) && !errors.Is(err, admission.ErrTooLarge) && !errors.Is(err, admission.ErrBusy):
		return fmt.Errorf("subdomain %d: %w", id, err)
	}
	return err
}
