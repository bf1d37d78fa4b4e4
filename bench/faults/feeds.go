package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/octrail/octrail/bench/faults/check"
	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/wait"
)

const (
	feedStream = "feeds"

	// A writer sends bursts of batches, so that several are always on their way
	// together, and runs ahead of its acknowledgements by at most windowBatches.
	burstEvery    = 150 * time.Millisecond
	burstBatches  = 3
	windowBatches = 24
)

// feeds is the workload of pipelined writers, and of the readers in readers.go.
type feeds struct {
	*cluster

	mu       sync.Mutex
	progress []check.Progress // as of now, by feed
}

func newFeeds(c *cluster) *feeds { return &feeds{cluster: c} }

func (f *feeds) snapshot() []check.Progress {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.progress)
}

func (f *feeds) newFeed(rewrites int) check.Feed {
	f.mu.Lock()
	defer f.mu.Unlock()
	feed := check.Feed{Number: len(f.progress), Rewrites: rewrites}
	f.progress = append(f.progress, check.Progress{Feed: feed})
	return feed
}

// prepare leaves tables for the first faults to damage.
func (f *feeds) prepare(ctx context.Context) error {
	const batches = 60
	feed, w := f.newFeed(0), f.client.NewWriter(ctx, feedStream, client.WriterOptions{})
	for range batches {
		_ = f.send(w, feed) // Close says why not
	}
	if err := w.Close(); err != nil {
		return err
	}
	return retry(ctx, settleWithin, func(ctx context.Context) error {
		_, err := f.client.Compact(ctx, feedStream)
		return err
	})
}

func (f *feeds) clients() []clientLoop {
	loops := []clientLoop{f.writer(0, 0), f.writer(1, 0), f.writer(2, 3), f.slowReader}
	for _, n := range f.nodes {
		loops = append(loops, f.reader(n))
	}
	return loops
}

// writer begins a new feed whenever its Writer fails, since between Writers there is no order.
func (f *feeds) writer(firstNode, rewrites int) clientLoop {
	return func(ctx context.Context, _ *rand.Rand) error {
		c, err := f.connect(firstNode)
		if err != nil {
			return err
		}
		defer c.Close()
		for ; ctx.Err() == nil; wait.For(ctx, burstEvery) {
			feed, began := f.newFeed(rewrites), f.history.now()
			err := f.write(ctx, c, feed)
			f.history.call(began, err, "feed %d ends", feed.Number)
			if errors.Is(err, client.ErrInvalid) {
				return fmt.Errorf("good points were refused: %w", err)
			}
			if ctx.Err() == nil {
				if err := f.noteFailure("writers", err); err != nil {
					return err
				}
			}
		}
		return nil
	}
}

// write sends a feed until its Writer fails, as it does when ctx ends.
func (f *feeds) write(ctx context.Context, c *client.Client, feed check.Feed) error {
	w := c.NewWriter(ctx, feedStream, client.WriterOptions{})
	defer w.Close()
	for wait.For(ctx, burstEvery) {
		if p := f.snapshot()[feed.Number]; p.Sent-p.Acked >= windowBatches {
			if err := w.Flush(); err != nil {
				return err
			}
		}
		for range burstBatches {
			if err := f.send(w, feed); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

// send counts a batch as sent before it is, and as acknowledged after it is. So a
// query is never held to more than it owes. The rows of a batch with a rejection
// count too: no point of a feed deserves one.
func (f *feeds) send(w *client.Writer, feed check.Feed) error {
	f.mu.Lock()
	k := f.progress[feed.Number].Sent
	f.progress[feed.Number].Sent++
	f.mu.Unlock()
	began := f.history.now()
	return w.WriteBatch(feed.Batch(k), func(ack client.Ack) {
		f.mu.Lock()
		f.progress[feed.Number].Acked = k + 1
		f.mu.Unlock()
		f.history.call(began, nil, "feed %d batch %d, %d written, %d rejected", feed.Number, k, ack.Written, len(ack.Rejected))
		if feed.Rewrites > 0 {
			f.history.count(checked, "batches of rewrites")
		} else {
			f.history.count(checked, "batches")
		}
	})
}

// finish reads everything through every node.
func (f *feeds) finish(ctx context.Context) error {
	err := errors.Join(f.require(checked, "batches", 10), f.require(checked, "batches of rewrites", 2), f.require(checked, "queries", 2))
	for i, n := range f.nodes {
		if err := f.mustRead(ctx, n, read{ordered: i%2 == 0}); err != nil {
			return fmt.Errorf("the last read: %w", err)
		}
		if err := f.mustRead(ctx, n, read{count: true}); err != nil {
			return fmt.Errorf("the last count: %w", err)
		}
	}
	return err
}
