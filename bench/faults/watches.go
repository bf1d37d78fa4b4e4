package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/octrail/octrail/bench/faults/check"
	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/wait"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

const watchStream = "watches"

// watches is the workload in which a watcher at each node must be given every point
// that is acknowledged while it runs, or be told that it fell behind.
type watches struct {
	*cluster

	mu    sync.Mutex
	sent  int
	acked []int // the batches, in that order

	// The watchers outlive the clients, to be given the last writes.
	watchers []*watcher
}

// watcher is one client's watch, from the last time that it began afresh.
type watcher struct {
	sinceAck int          // it owes the batches that were acknowledged from this place on
	seen     map[int]bool // points, by number
	resume   string
}

func (w *watches) prepare(ctx context.Context) error {
	for range w.nodes {
		w.watchers = append(w.watchers, new(watcher))
	}
	return retry(ctx, settleWithin, func(ctx context.Context) error { return w.write(ctx) }) // which makes the stream
}

func (w *watches) clients() []clientLoop {
	loops := []clientLoop{w.writer}
	for i := range w.watchers {
		loops = append(loops, func(ctx context.Context, _ *rand.Rand) error {
			return w.watch(ctx, i, func() bool { return false })
		})
	}
	return loops
}

func (w *watches) writer(ctx context.Context, _ *rand.Rand) error {
	for wait.For(ctx, burstEvery) {
		if err := w.write(ctx); err != nil && ctx.Err() == nil {
			if err := w.noteFailure("watched writes", err); err != nil {
				return err
			}
		}
	}
	return nil
}

// write sends one batch, and none is sent until it is over. So a batch that is
// acknowledged at one place after a watch began was also sent after it began.
func (w *watches) write(ctx context.Context) error {
	w.mu.Lock()
	k := w.sent
	w.sent++
	w.mu.Unlock()
	writer, began := w.client.NewWriter(ctx, watchStream, client.WriterOptions{}), w.history.now()
	_ = writer.WriteBatch(check.Feed{}.Batch(k), nil) // Close says why not
	err := writer.Close()
	if w.history.call(began, err, "watched batch %d", k); err == nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.acked = append(w.acked, k)
	}
	return err
}

// watch goes on with a watcher until ctx ends or it is done. Faults can take all copies
// of a group's recent writes, so a watch may expire; it then begins afresh.
func (w *watches) watch(ctx context.Context, node int, isDone func() bool) error {
	c, err := w.connect(node)
	if err != nil {
		return err
	}
	defer c.Close()
	for me := w.watchers[node]; ctx.Err() == nil; wait.For(ctx, burstEvery) {
		began := w.history.now()
		err := w.follow(ctx, c, me, isDone)
		w.history.call(began, err, "watch %d ends", node)
		switch {
		case err == nil, errors.Is(err, client.ErrInvalid), errors.Is(err, errMissed):
			return err
		case errors.Is(err, client.ErrExpired):
			w.countGiven(me) // or a last fault that expires all watches would leave nothing counted
			me.resume = ""
			w.history.count(failed, "watches that expired")
		case ctx.Err() == nil:
			if err := w.noteFailure("watches", err); err != nil {
				return err
			}
		}
	}
	return nil
}

var errMissed = errors.New("a watch is wrong")

func (w *watches) follow(ctx context.Context, c *client.Client, me *watcher, isDone func() bool) error {
	options := client.WatchOptions{Resume: me.resume, OnRetry: func(error) { w.history.count(checked, "watches resumed") }}
	for update, err := range c.Watch(ctx, watchStream, query.Selection{}, options) {
		if err != nil {
			return err
		}
		if me.resume == "" {
			w.mu.Lock()
			me.sinceAck, me.seen = len(w.acked)+1, make(map[int]bool)
			w.mu.Unlock()
		}
		me.resume = update.Resume
		for row := range update.Points.Len() {
			n := int(update.Points.Point(row).Attrs["n"].Int())
			if want := (check.Feed{}).Batch(n / check.BatchPoints); point.Compare(want, n%check.BatchPoints, update.Points, row) != 0 {
				return fmt.Errorf("%w: it gave %v, which was never written", errMissed, update.Points.Point(row))
			}
			me.seen[n] = true
		}
		if isDone() {
			return nil
		}
	}
	return nil
}

// owed returns how many of the batches that a watcher is owed it has been given without a gap, and the first point that it lacks.
func (w *watches) owed(me *watcher) (given, missing int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, k := range w.acked[min(me.sinceAck, len(w.acked)):] {
		for n := k * check.BatchPoints; n < (k+1)*check.BatchPoints; n++ {
			if !me.seen[n] {
				return given, n
			}
		}
		given++
	}
	return given, -1
}

func (w *watches) countGiven(me *watcher) {
	given, _ := w.owed(me)
	for range given {
		w.history.count(checked, "watched batches")
	}
}

// finish resumes each watch from its token, until it has all that it is owed.
func (w *watches) finish(ctx context.Context) error {
	const within = 20 * time.Second
	for node, me := range w.watchers {
		isWhole := func() bool {
			_, missing := w.owed(me)
			return missing < 0
		}
		waiting, cancel := context.WithTimeout(ctx, within)
		err := w.watch(waiting, node, isWhole)
		cancel()
		if err != nil || ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
		if _, missing := w.owed(me); missing >= 0 {
			return fmt.Errorf("%w: number %d has missed point %d, of batch %d, which was acknowledged", errMissed, node, missing, missing/check.BatchPoints)
		}
		w.countGiven(me)
	}
	return w.require(checked, "watched batches", 1)
}
