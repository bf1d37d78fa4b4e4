package watch

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/octrail/octrail/internal/wait"
	"github.com/octrail/octrail/node/internal/catalog"
)

// trustVacantFor is how long a group that held no subdomain is taken to have stored nothing
// since. It is asked every second, so only a node that was paused goes that long without word.
const trustVacantFor = 20 * time.Second

// feed follows one stream in every group, for all of a node's watches of it.
type feed struct {
	hub    *Hub
	stream catalog.Stream
	users  int // guarded by the hub's mu

	ctx     context.Context
	fail    context.CancelCauseFunc // and with it every watch
	running sync.WaitGroup
	holding chan struct{} // a hint that the ordering has writes

	mu             sync.Mutex // also guards the lanes' queues
	points, events lane
	ordering       ordering
	objects        objects
	// lastWrite has, for each group that has been removed, an index that none of the stream's writes is after.
	lastWrite map[uint64]uint64
}

func startFeed(h *Hub, stream catalog.Stream, from head) *feed {
	f := &feed{hub: h, stream: stream, holding: make(chan struct{}, 1), lastWrite: make(map[uint64]uint64)}
	f.points.cursor, f.events.cursor = from.cursor, from.cursor
	f.ctx, f.fail = context.WithCancelCause(context.Background())
	for _, p := range from.places {
		f.start(func() error { return f.followGroup(p, from.vacant[p.group]) })
	}
	f.start(func() error { return f.followCatalog(from.known) })
	f.start(f.releaseInTime)
	return f
}

// start runs a loop whose failure is the feed's.
func (f *feed) start(loop func() error) {
	f.running.Go(func() {
		if err := loop(); err != nil {
			f.fail(err)
		}
	})
}

// followCatalog follows each new group from its start. New shards and transfers need
// nothing: every group is followed, whatever it holds.
func (f *feed) followCatalog(known uint64) error {
	for {
		view := f.hub.catalog.View()
		if !view.Has(f.stream) {
			return fmt.Errorf("stream %q was dropped, and %w", f.stream.Name, catalog.ErrNoStream)
		}
		for ; hasHad(view, known+1); known++ {
			start := place{group: known + 1}
			if view.IsGone(start.group) {
				return errRemoved(start.group)
			}
			f.take(nil, start)
			f.start(func() error { return f.followGroup(start, true) })
		}
		select {
		case <-view.Superseded():
		case <-f.ctx.Done():
			return nil
		}
	}
}

// followGroup ends when the group is removed, which is only ever after it has been vacant.
func (f *feed) followGroup(at place, vacant bool) error {
	lastWrite, heardAt := at.index, time.Now()
	for f.ctx.Err() == nil {
		view := f.hub.catalog.View()
		g, found := view.Group(at.group)
		switch {
		case !found && vacant && time.Since(heardAt) < trustVacantFor:
			f.finish(at.group, lastWrite)
			return nil
		case !found:
			return errRemoved(at.group)
		case !g.Ready: // so it has been given no subdomain
			select {
			case <-view.Superseded():
			case <-f.ctx.Done():
			}
			heardAt = time.Now()
			continue
		}
		writes, followed, err := f.hub.follow(f.ctx, f.stream, at, finished)
		if err != nil && f.hub.catalog.View().IsGone(at.group) {
			continue
		} else if err != nil {
			return err
		}
		if len(writes) > 0 {
			lastWrite = writes[len(writes)-1].index
		}
		if heardAt = time.Now(); followed.Through > at.index {
			at.index, vacant = followed.Through, followed.Vacant
			f.take(writes, at)
		}
	}
	return nil
}

func (f *feed) finish(group, lastWrite uint64) {
	f.mu.Lock()
	f.lastWrite[group] = lastWrite
	f.mu.Unlock()
	f.take(nil, place{group, finished})
}

// isFinished reports whether a group that has been removed is known to have had no write after a place.
func (f *feed) isFinished(at place) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	last, known := f.lastWrite[at.group]
	return known && at.index >= last
}

// take passes on all of a group's writes up to a place.
func (f *feed) take(writes []write, through place) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, w := range writes {
		f.points.deal(w)
	}
	f.points.advance(f.points.with(through.group, through.index))
	if len(f.events.queues) == 0 {
		f.ordering, f.objects, f.events.cursor = ordering{}, nil, f.points.cursor
		return
	}
	f.ordering.hold(writes, f.points.cursor, time.Now())
	f.releaseLocked()
	select {
	case f.holding <- struct{}{}:
	default:
	}
}

func (f *feed) releaseLocked() {
	if runs, through, ok := f.ordering.release(time.Now()); ok {
		for _, r := range runs {
			f.events.dealInOrder(r, &f.objects)
		}
		f.events.advance(through)
	}
}

// releaseInTime is for the writes that no later one comes to push out.
func (f *feed) releaseInTime() error {
	for {
		f.mu.Lock()
		f.releaseLocked()
		due, holds := f.ordering.next()
		f.mu.Unlock()
		if holds && wait.For(f.ctx, time.Until(due)) {
			continue
		}
		select {
		case <-f.holding:
		case <-f.ctx.Done():
			return nil
		}
	}
}

func (f *feed) laneOf(q *queue) *lane {
	if q.forEvents {
		return &f.events
	}
	return &f.points
}

// attach has a queue take what is written after both a cursor and the one that it returns.
func (f *feed) attach(q *queue, after cursor) cursor {
	f.mu.Lock()
	defer f.mu.Unlock()
	l := f.laneOf(q)
	q.after, q.overflowed = after, false
	l.add(q)
	return l.cursor
}

// narrow ends the time in which an attached queue for events takes every point, and
// tells the feed which objects its fence has found so far.
func (f *feed) narrow(q *queue, open []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, id := range open {
		o := f.objects.find(id)
		o.prune() // or a silent object would gain a queue with every resume
		o.draw(q)
	}
	f.events.narrow(q)
}

func (f *feed) detach(q *queue) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.laneOf(q).remove(q)
	q.swap(heldRows{})
	q.closed = true
	q.filter, q.rows = nil, nil // objects keep the queue until their next points
}

// drain swaps a queue's rows for an empty heldRows. Unless it has overflowed, they are all that it wants up to the cursor.
func (f *feed) drain(q *queue, rows *heldRows) (through cursor, overflowed bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	*rows = q.swap(*rows)
	return f.laneOf(q).cursor, q.overflowed
}
