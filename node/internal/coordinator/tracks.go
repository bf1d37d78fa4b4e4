package coordinator

import (
	"context"
	"errors"
	"slices"

	"github.com/octrail/octrail/node/internal/admission"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/node/internal/motion"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// Track gives the selected points by id and time. It calls begin and emit as Query does.
func (c *Coordinator) Track(ctx context.Context, stream string, sel query.Selection, options query.Track, read ReadOptions,
	begin func(attrs []string), emit func(*point.Batch) error,
) (Outcome, error) {
	return c.withShards(ctx, stream, sel, read, func(r *reading, shards []catalog.Shard) error {
		tasks := byGroup(shards...)
		names, err := r.attrNames(ctx, tasks, query.Attrs{})
		if err != nil {
			return err
		}
		begin(names)
		var returned int64
		thinner := motion.Thinner{Track: options, Emit: func(b *point.Batch) error {
			returned += int64(b.Len())
			return emit(b)
		}}
		if err = r.byObject(ctx, sel, query.Attrs{}, thinner.Add); err == nil {
			err = thinner.Finish()
		}
		r.finish(tasks, returned)
		return err
	})
}

// SummarizeTracks sums up what Track would give of each object.
func (c *Coordinator) SummarizeTracks(ctx context.Context, stream string, sel query.Selection, options query.Track, read ReadOptions,
	emit func(query.TrackSummary) error,
) (Outcome, error) {
	return withRows(ctx, c, stream, sel, read, emit, func(r *reading, emit func(query.TrackSummary) error) error {
		summarizer := motion.Summarizer{Emit: emit}
		thinner := motion.Thinner{Track: options, Emit: summarizer.Add}
		if err := r.byObject(ctx, sel, query.Attrs{Only: true}, thinner.Add); err != nil {
			return err
		}
		if err := thinner.Finish(); err != nil {
			return err
		}
		return summarizer.Finish()
	})
}

// Visits finds the objects that were in the regions at all, and follows those everywhere,
// since a point outside ends a visit.
func (c *Coordinator) Visits(ctx context.Context, stream string, sel query.Selection, options query.Visits, read ReadOptions,
	emit func(query.Visit) error,
) (Outcome, error) {
	return withRows(ctx, c, stream, sel, read, emit, func(r *reading, emit func(query.Visit) error) error {
		visitors, err := r.tally(ctx, byGroup(meet(r.view, stream, sel)...), sel, query.Grouping{By: query.ByID})
		defer visitors.Budget.Release()
		if err != nil {
			return err
		}
		var ids []string
		for bucket := range visitors.Buckets() {
			ids = append(ids, bucket.Value.Text())
		}
		finder, tracks := motion.VisitFinder{Visits: options, Place: sel, Emit: emit}, anywhere(sel)
		for tracks.IDs = range slices.Chunk(ids, idsInRequest) {
			if err := r.byObject(ctx, tracks, query.Attrs{Only: true}, finder.Add); err != nil {
				return err
			}
		}
		return finder.Finish()
	})
}

// Encounters sweeps through the selected points in time order.
func (c *Coordinator) Encounters(ctx context.Context, stream string, sel query.Selection, want query.Encounters, read ReadOptions,
	emit func(query.Encounter) error,
) (Outcome, error) {
	return withRows(ctx, c, stream, sel, read, emit, func(r *reading, emit func(query.Encounter) error) error {
		finder, everyone := motion.NewEncounterFinder(want, sel.IDs, emit), sel
		everyone.IDs, finder.Budget = nil, admission.Budget(ctx)
		defer finder.Budget.Release()
		err := r.eachShard(sel, func(shard catalog.Shard) error {
			if len(sel.IDs) > 0 { // where the named objects are silent, nobody meets them
				named := during(sel, shard.From-want.Window.Microseconds(), shard.To+want.Window.Microseconds())
				heard, err := r.count(ctx, byGroup(meet(r.view, stream, named)...), named)
				if !errors.Is(err, group.ErrStale) && (err != nil || heard == 0) { // the scan follows what has moved
					return err
				}
			}
			req := group.SearchRequest{Selection: everyone, Attrs: query.Attrs{Only: true}, Limit: NoLimit}
			return r.sortShard(ctx, shard, req, func(b *point.Batch) error { return finder.Add(ctx, b) })
		})
		if err != nil {
			return err
		}
		return finder.Finish()
	})
}

// withRows is withShards for an answer whose rows may be given before all is read.
func withRows[T any](ctx context.Context, c *Coordinator, stream string, sel query.Selection, read ReadOptions,
	emit func(T) error, answer func(*reading, func(T) error) error,
) (Outcome, error) {
	return c.withShards(ctx, stream, sel, read, func(r *reading, shards []catalog.Shard) error {
		var rows int64
		err := answer(r, func(row T) error {
			rows++
			return emit(row)
		})
		if r.finish(byGroup(shards...), rows); errors.Is(err, group.ErrStale) && rows > 0 {
			return ErrInterrupted
		}
		return err
	})
}

// byObject gives take the selected points by id and time, once it has found them all.
func (r *reading) byObject(ctx context.Context, sel query.Selection, attrs query.Attrs, take func(*point.Batch) error) error {
	sorted := r.Sorting.NewTrackSorter()
	defer sorted.Close()
	req := group.SearchRequest{Selection: sel, Attrs: attrs, Limit: NoLimit}
	if err := r.scan(ctx, byGroup(meet(r.view, r.stream, sel)...), req, sorted.Add); err != nil {
		return err
	}
	return sorted.Drain(ctx, take)
}
