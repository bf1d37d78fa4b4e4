package coordinator

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/node/internal/admission"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

const (
	// idsInRequest is how many objects a group is asked about at a time: at most 13 MB of ids.
	idsInRequest = 50_000

	// recentShards are asked first about objects that are named, since most of those are live.
	recentShards = 4

	// Past longHistory subdomains, a group is asked about those outside the region too. It
	// can then tell that an old one holds nobody's last point, and need not read it.
	longHistory = 8
)

// Latest gives, by id, each object's last point if that meets the selection. It calls
// begin and emit as Query does, once it has them all.
func (c *Coordinator) Latest(ctx context.Context, stream string, sel query.Selection, options query.Latest, read ReadOptions,
	begin func(attrs []string), emit func(*point.Batch) error,
) (Outcome, error) {
	sel = upTo(sel, options)
	return c.withView(ctx, stream, sel, read, func(r *reading) error {
		budget := admission.Budget(ctx)
		defer budget.Release()
		points, err := r.latest(ctx, sel, options, budget)
		if err != nil {
			return err
		}
		return r.give(points, begin, emit)
	})
}

// give passes on a whole answer.
func (r *reading) give(points *point.Batch, begin func([]string), emit func(*point.Batch) error) error {
	names := make([]string, len(points.Attrs))
	for i := range points.Attrs {
		names[i] = points.Attrs[i].Name
	}
	begin(names)
	if r.outcome.PointsReturned = int64(points.Len()); points.Len() == 0 {
		return nil
	}
	return emit(points)
}

// upTo narrows a selection to the times at which a last point may lie.
func upTo(sel query.Selection, options query.Latest) query.Selection {
	from, to, end := point.MinTime, point.MaxTime+1, point.Micros(time.Now())
	if options.At != nil {
		end = point.Micros(*options.At)
		to = end + 1
	}
	if options.MaxAge > 0 {
		from = end - options.MaxAge.Microseconds()
	}
	return during(sel, from, to)
}

func (r *reading) latest(ctx context.Context, sel query.Selection, options query.Latest, budget query.Budget) (points *point.Batch, err error) {
	from, to := sel.Span()
	if recent, found := r.view.StartOfLast(r.stream, recentShards, to); found && recent > from && len(sel.IDs) > 0 {
		points, err = r.lastPoints(ctx, during(sel, recent, to), budget)
	}
	if err == nil && (points == nil || points.Len() < len(sel.IDs)) {
		points, err = r.lastPoints(ctx, sel, budget)
	}
	if err != nil || !options.Interpolate {
		return points, err
	}
	return points, r.interpolate(ctx, points, point.Micros(*options.At))
}

// lastPoints first asks only where the selection lies. A group gives the selected ones among
// its last points, which leaves out none that is wanted, but knows nothing of later
// points elsewhere. So those objects are then looked for everywhere.
func (r *reading) lastPoints(ctx context.Context, sel query.Selection, budget query.Budget) (*point.Batch, error) {
	all, hasRegion := byGroup(meet(r.view, r.stream, anywhere(sel))...), sel.Box != nil || sel.Circle != nil || sel.Within != nil
	r.finish(all, 0)
	tasks := all
	if hasRegion {
		tasks = withHistory(byGroup(meet(r.view, r.stream, sel)...), all)
	}
	ends := query.Ends{Budget: budget}
	if err := r.gather(ctx, tasks, group.SearchRequest{Selection: sel, Last: true}, adding(&ends)); err != nil {
		return nil, err
	}
	points := ends.Selected(sel)
	sawAll := len(all) == 1 && len(tasks) == 1 && len(tasks[0].subdomains) == len(all[0].subdomains)
	if !hasRegion && len(sel.Where) == 0 || sawAll || points.Len() == 0 {
		return points, nil
	}
	later := during(query.Selection{To: sel.To}, slices.Min(points.Time), math.MaxInt64)
	if err := r.gatherEnds(ctx, later, points, &ends); err != nil {
		return nil, err
	}
	return ends.Selected(sel), nil
}

// withHistory replaces each task that has a long history by the one of all for its group.
func withHistory(tasks, all []task) []task {
	for i, t := range tasks {
		if len(t.subdomains) > longHistory {
			tasks[i] = all[slices.IndexFunc(all, func(whole task) bool { return whole.group == t.group })]
		}
	}
	return tasks
}

func adding(ends *query.Ends) func(*point.Batch) error {
	return func(b *point.Batch) error {
		ends.Add(b)
		return ends.Reserve(0)
	}
}

// gather gives add the best points of each group, some perhaps twice.
func (r *reading) gather(ctx context.Context, tasks []task, req group.SearchRequest, add func(*point.Batch) error) error {
	stream, _ := r.view.Stream(r.stream)
	req.Stream = stream.Number()
	return r.ask(ctx, tasks, func(ctx context.Context, t task, read group.Read) error {
		req := req
		req.Read, req.Selection = read, r.live(req.Selection)
		stats, err := r.Groups.Search(ctx, t.group, req, func(b *point.Batch, _ group.Step) error {
			r.mu.Lock()
			defer r.mu.Unlock()
			return add(b)
		})
		r.mu.Lock()
		defer r.mu.Unlock()
		r.outcome.Add(stats)
		return err
	})
}

// gatherEnds adds the ends, within some times, of the objects that have one of some points.
func (r *reading) gatherEnds(ctx context.Context, times query.Selection, of *point.Batch, ends *query.Ends) error {
	tasks := byGroup(meet(r.view, r.stream, times)...)
	for numbers := range slices.Chunk(of.ID, idsInRequest) {
		times.IDs = make([]string, len(numbers))
		for i, n := range numbers {
			times.IDs[i] = of.IDs[n]
		}
		if err := r.gather(ctx, tasks, group.SearchRequest{Selection: times, Last: !ends.First, First: ends.First}, adding(ends)); err != nil {
			return err
		}
	}
	return nil
}

// interpolate moves last points, which are by id, on to a time.
func (r *reading) interpolate(ctx context.Context, points *point.Batch, at int64) (err error) {
	if r.view, err = r.refresh(ctx); err != nil { // a next point may be in a shard that the quick view lacks
		return err
	}
	firsts := query.Ends{First: true, Budget: admission.Budget(ctx)}
	defer firsts.Budget.Release()
	if err := r.gatherEnds(ctx, during(query.Selection{}, at+1, math.MaxInt64), points, &firsts); err != nil {
		return err
	}
	next, j := firsts.Selected(query.Selection{}), 0
	for i := 0; i < points.Len() && j < next.Len(); i++ {
		if points.IDs[points.ID[i]] != next.IDs[next.ID[j]] {
			continue
		}
		fraction := float64(at-points.Time[i]) / float64(next.Time[j]-points.Time[i])
		p := geo.Between(geo.Position{Lon: points.Lon[i], Lat: points.Lat[i]}, geo.Position{Lon: next.Lon[j], Lat: next.Lat[j]}, fraction)
		points.Time[i], points.Lon[i], points.Lat[i] = at, p.Lon, p.Lat
		j++
	}
	return nil
}
