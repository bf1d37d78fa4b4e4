package watch

import (
	"context"
	"slices"
	"time"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/node/internal/coordinator"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// refreshTransferred replaces what was written to subdomains that have since been
// transferred by what the store now has of it. A tail hides only the deletes that
// were sent to the subdomain of a write, and later ones have gone to its successors.
func (w *watch) refreshTransferred(ctx context.Context, writes []write) error {
	if len(writes) == 0 {
		return nil
	}
	isDropped := w.catalog.View().Dropped()
	bySubdomain := make(map[uint64][]*group.Part) // so that a query is no wider than one
	for _, write := range writes {
		for i, part := range write.parts {
			if isDropped(part.Subdomain) {
				bySubdomain[part.Subdomain] = append(bySubdomain[part.Subdomain], &write.parts[i])
			}
		}
	}
	for _, parts := range bySubdomain {
		if err := w.refresh(ctx, parts); err != nil {
			return err
		}
	}
	return nil
}

// refresh keeps each part's order, and leaves out the points that cannot matter to the watch.
func (w *watch) refresh(ctx context.Context, parts []*group.Part) error {
	filter, wanted := w.queue.filter, new(point.Batch)
	for _, part := range parts {
		b := part.Points
		wanted.AppendRows(b, slices.DeleteFunc(allRows(b), func(row uint32) bool {
			return !filter.concerns(b, row) || !w.Events && !filter.Contains(b.Lon[row], b.Lat[row])
		}))
	}
	stored, err := w.stored(ctx, run{points: wanted}.sorted())
	if err != nil {
		return err
	}
	for _, part := range parts {
		var rows []uint32
		for row := range uint32(part.Points.Len()) {
			if ours, found := stored.find(part.Points, row); found {
				rows = append(rows, ours)
			}
		}
		part.Points = new(point.Batch)
		part.Points.AppendRows(stored.points, rows)
	}
	return nil
}

// stored returns the store's points that have the identities of some.
func (w *watch) stored(ctx context.Context, wanted run) (run, error) {
	found := run{points: new(point.Batch)}
	if wanted.points.Len() == 0 {
		return found, nil
	}
	q := coordinator.Query{Stream: w.Stream, Selection: around(wanted.points), Limit: coordinator.NoLimit}
	_, err := w.store.Query(ctx, q, func([]string) {}, func(b *point.Batch) error {
		found.points.AppendRows(b, slices.DeleteFunc(allRows(b), func(row uint32) bool { return !wanted.has(b, row) }))
		return nil
	})
	return found.sorted(), err
}

// around returns a selection that has all of a batch's points, of which there must be one.
func around(b *point.Batch) query.Selection {
	return query.Selection{
		Box:  &geo.Box{West: slices.Min(b.Lon), South: slices.Min(b.Lat), East: slices.Max(b.Lon), North: slices.Max(b.Lat)},
		From: new(time.UnixMicro(slices.Min(b.Time))),
		To:   new(time.UnixMicro(slices.Max(b.Time) + 1)),
		IDs:  slices.Compact(slices.Sorted(slices.Values(b.IDs))),
	}
}
