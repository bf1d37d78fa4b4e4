package watch

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/octrail/octrail/node/internal/coordinator"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

const (
	// recallObjects share their queries. More would reach further back for the sake of one.
	recallObjects = 256
	// recallDwells is how far back an object's points are replayed, to tell a crossing that
	// has been reported from one that is still waiting out the dwell. Only an object that
	// has been crossing to and fro for all of that time can be mistaken.
	recallDwells = 4
)

// rebuild makes the fence what it was at the watch's token, and gives the events since.
//
// The store has each object's latest point, but that may have been written after the
// token. So it reads the missed writes next, which then include any such point, and
// takes their objects back to before them.
func (w *watch) rebuild(ctx context.Context) error {
	sel, _ := w.everywhere()
	if err := w.latest(ctx, sel, nil, w.fence.settle); err != nil {
		return err
	}
	_, now, err := w.head(ctx, w.Stream)
	if err != nil {
		return err
	}
	writes, err := w.readAll(ctx, now.cursor)
	if err != nil {
		return err
	}
	missed := merge(writes, nil)
	since := w.doubtful(missed.points)
	ids := slices.SortedFunc(maps.Keys(since), func(a, b string) int { return cmp.Compare(since[a], since[b]) })
	for ids := range slices.Chunk(ids, recallObjects) {
		if err := w.recall(ctx, ids, since[ids[0]], missed); err != nil {
			return err
		}
	}
	return w.giveMissed(writes, now.cursor)
}

// doubtful returns the objects whose latest points do not settle them, each with the time that the doubt begins.
func (w *watch) doubtful(missed *point.Batch) map[string]int64 {
	since := make(map[string]int64)
	if w.fence.dwell > 0 {
		for id, o := range w.fence.objects {
			since[id] = o.last.time + 1
		}
	}
	for row, micros := range missed.Time {
		id := missed.IDs[missed.ID[row]]
		if before, found := since[id]; w.fence.objects[id] != nil && w.fence.filter.concerns(missed, uint32(row)) && (!found || micros < before) {
			since[id] = micros
		}
	}
	return since
}

// recall has the fence go through some objects' stored points again from before a
// time, in silence, leaving out the missed ones and any that are newer still.
func (w *watch) recall(ctx context.Context, ids []string, from int64, missed run) error {
	sel, attrs := w.everywhere()
	sel.IDs = ids
	newest := make(map[string]fix, len(ids))
	for _, id := range ids {
		if o := w.fence.objects[id]; o != nil {
			newest[id] = o.last
			delete(w.fence.objects, id)
		}
	}
	if w.fence.dwell > 0 {
		if err := w.latest(ctx, sel, new(time.UnixMicro(from-1)), func(b *point.Batch, row uint32) { from = min(from, b.Time[row]) }); err != nil {
			return err
		}
		from -= recallDwells * w.fence.dwell
	}
	if from > w.fence.filter.from {
		if err := w.latest(ctx, sel, new(time.UnixMicro(from-1)), w.fence.settle); err != nil {
			return err
		}
		sel.From = new(time.UnixMicro(from))
	}
	q := coordinator.Query{Stream: w.Stream, Selection: sel, Attrs: attrs, Ordered: true, Limit: coordinator.NoLimit}
	_, err := w.store.Query(ctx, q, func([]string) {}, func(b *point.Batch) error {
		for row := range uint32(b.Len()) {
			if !newest[b.IDs[b.ID[row]]].isBefore(fixOf(b, row)) && !missed.has(b, row) {
				w.fence.step(nil, b, row)
			}
		}
		return nil
	})
	return err
}

func (w *watch) latest(ctx context.Context, sel query.Selection, at *time.Time, take func(*point.Batch, uint32)) error {
	_, err := w.store.Latest(ctx, w.Stream, sel, query.Latest{At: at}, coordinator.ReadOptions{}, func([]string) {}, func(b *point.Batch) error {
		for row := range uint32(b.Len()) {
			take(b, row)
		}
		return w.fence.trim()
	})
	return err
}
