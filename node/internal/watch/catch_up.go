package watch

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/point"
)

// catchUp gives what was written after the watch's cursor and up to another, which its queue does not have.
func (w *watch) catchUp(ctx context.Context, to cursor) error {
	if w.Events {
		missed, err := w.readAll(ctx, to)
		if err != nil {
			return err
		}
		return w.giveMissed(missed, to)
	}
	return w.read(ctx, to, func(writes []write, through place) error {
		picked := new(point.Batch)
		for _, write := range writes {
			for _, part := range write.parts {
				b := part.Points
				picked.AppendRows(b, slices.DeleteFunc(allRows(b), func(row uint32) bool { return !w.queue.filter.picks(b, row) }))
			}
		}
		next := w.at
		next.cursor = next.with(through.group, through.index)
		return w.give(Update{Points: picked}, next)
	})
}

// readAll holds at most what the groups keep.
func (w *watch) readAll(ctx context.Context, to cursor) (all []write, err error) {
	err = w.read(ctx, to, func(writes []write, _ place) error {
		all = append(all, writes...)
		return nil
	})
	return all, err
}

func (w *watch) giveMissed(writes []write, through cursor) error {
	for _, r := range inOrder(writes, nil) {
		if err := w.giveEvents(r.points, r.order, w.at); err != nil {
			return err
		}
	}
	return w.givePoints(new(point.Batch), through)
}

// read gives take the writes after the watch's cursor and up to another, a group at a time.
func (w *watch) read(ctx context.Context, to cursor, take func(writes []write, through place) error) error {
	for id := uint64(1); id <= to.known; id++ {
		at := place{id, w.at.index(id)}
		if id > w.at.known && to.index(id) == 0 { // a cursor must learn of groups in order
			if err := take(nil, at); err != nil {
				return err
			}
		}
		for at.index < to.index(id) {
			writes, through, err := w.readAfter(ctx, at, to.index(id))
			if err != nil {
				return err
			}
			if err := w.refreshTransferred(ctx, writes); err != nil {
				return err
			}
			at.index = through
			if err := take(writes, at); err != nil {
				return err
			}
		}
	}
	return nil
}

// readAfter returns the first of a group's writes after a place and up to an index, and how far it has looked.
func (w *watch) readAfter(ctx context.Context, at place, to uint64) (writes []write, through uint64, err error) {
	if w.feed.isFinished(at) {
		return nil, to, nil
	}
	if to == finished {
		return nil, 0, errRemoved(at.group)
	}
	writes, followed, err := w.follow(ctx, w.stream, at, to)
	if errors.Is(err, group.ErrStale) {
		err = errRemoved(at.group)
	}
	now, _ := w.catalog.View().Stream(w.Stream)
	return withoutExpired(writes, now.Cutoff(time.Now())), followed.Through, err
}

// withoutExpired leaves out the points that have passed the stream's retention since they were written.
func withoutExpired(writes []write, cutoff int64) []write {
	for _, w := range writes {
		for i, part := range w.parts {
			if b := part.Points; b.Len() > 0 && slices.Min(b.Time) < cutoff {
				w.parts[i].Points = new(point.Batch)
				w.parts[i].Points.AppendRows(b, slices.DeleteFunc(allRows(b), func(row uint32) bool { return b.Time[row] < cutoff }))
			}
		}
	}
	return writes
}
