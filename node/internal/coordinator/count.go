package coordinator

import (
	"context"

	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/query"
)

// Count counts the selected points, as the outcome's PointsReturned.
func (c *Coordinator) Count(ctx context.Context, stream string, sel query.Selection, options ReadOptions) (Outcome, error) {
	return c.withShards(ctx, stream, sel, options, func(r *reading, shards []catalog.Shard) error {
		tasks := byGroup(shards...)
		count, err := r.count(ctx, tasks, sel)
		r.finish(tasks, count)
		return err
	})
}

func (r *reading) count(ctx context.Context, tasks []task, sel query.Selection) (count int64, err error) {
	err = r.ask(ctx, tasks, func(ctx context.Context, t task, read group.Read) error {
		n, work, err := r.Groups.Count(ctx, t.group, read, r.live(sel))
		r.mu.Lock()
		defer r.mu.Unlock()
		if err == nil {
			count += n
			r.outcome.Add(work)
		}
		return err
	})
	return count, err
}

// CountBy counts the selected points in buckets.
func (c *Coordinator) CountBy(ctx context.Context, stream string, sel query.Selection, grouping query.Grouping, read ReadOptions,
	emit func(query.Bucket) error,
) (Outcome, error) {
	return withRows(ctx, c, stream, sel, read, emit, func(r *reading, emit func(query.Bucket) error) error {
		total, err := r.tally(ctx, byGroup(meet(r.view, stream, sel)...), sel, grouping)
		defer total.Budget.Release()
		if err != nil {
			return err
		}
		for bucket := range total.Buckets() {
			if err := emit(bucket); err != nil {
				return err
			}
		}
		return nil
	})
}

// tally returns one even if it fails, and the caller releases its Budget.
func (r *reading) tally(ctx context.Context, tasks []task, sel query.Selection, grouping query.Grouping) (total *query.Tally, err error) {
	err = r.ask(ctx, tasks, func(ctx context.Context, t task, read group.Read) error {
		part, err := r.Groups.Tally(ctx, t.group, group.TallyRequest{Read: read, Selection: r.live(sel), Grouping: grouping})
		if err != nil {
			return err
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.outcome.Add(part.Stats); total == nil {
			total = part.Tally
			return nil
		}
		defer part.Tally.Budget.Release()
		for bucket, objects := range part.Tally.Parts() {
			if err := total.Add(bucket, objects...); err != nil {
				return err
			}
		}
		return nil
	})
	if total == nil {
		total = query.NewTally(grouping)
	}
	return total, err
}
