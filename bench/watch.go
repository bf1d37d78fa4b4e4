package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

const (
	manyWatches = 1000
	// watchUnits is the side of a watched box, which is about 700 m.
	watchUnits = 1 << 16

	// The delay is timed on so many small batches, at the pace of a live feed.
	delayBatches   = 200
	delayBatchRows = 1000
	delayEvery     = 20 * time.Millisecond

	deliverWithin = time.Minute
)

// watch measures what many watches cost an ingest, and how soon points reach them.
// Their boxes lie where the points do, so they are busy, and each must get exactly its points.
func (b *bench) watch(ctx context.Context, dir string) (err error) {
	boxes := busyBoxes(b.points)
	owed := inBoxes(b.batches, boxes)
	var rates, cpu [2]float64
	for i, watched := range [][]geo.Box{nil, boxes} {
		rates[i], err = medianRate(dir, func(bool) (float64, error) {
			perSecond, cpuSeconds, err := b.ingestWatched(ctx, dir, watched, owed*int64(i))
			cpu[i] += cpuSeconds / loads
			return perSecond, err
		})
		if err != nil {
			return err
		}
	}
	b.figures.note("Watches: with %s on different boxes, which hold %.0f%% of the points, ingest goes from %s to %s points/s: %.2f×. "+
		"The server's processor time goes from %s to %s s.",
		commas(len(boxes)), 100*float64(owed)/float64(b.points.Len()), number(rates[0]), number(rates[1]), rates[1]/rates[0], number(cpu[0]), number(cpu[1]))
	for _, watched := range [][]geo.Box{{geo.World()}, boxes} {
		delay, err := b.watchDelay(ctx, fmt.Sprint(dir, "/delay", len(watched)), watched)
		if err != nil {
			return err
		}
		b.figures.note("Watches: with %s, a point is delivered %.2f ms after its acknowledgement (median), and %.2f ms (p99).", commas(len(watched)), delay.median, delay.p99)
	}
	return nil
}

// boxOf returns the cell of a grid that a position is in.
func boxOf(lon, lat int32) geo.Box {
	west, south := lon&^(watchUnits-1), lat&^(watchUnits-1)
	return geo.Box{
		West: max(west, -geo.MaxLon), South: max(south, -geo.MaxLat),
		East: min(west+watchUnits-1, geo.MaxLon), North: min(south+watchUnits-1, geo.MaxLat),
	}
}

// busyBoxes returns the different cells of points drawn at random. There are fewer than manyWatches only if the points are in fewer.
func busyBoxes(points *point.Batch) (boxes []geo.Box) {
	taken := make(map[geo.Box]bool)
	for _, row := range rand.New(rand.NewPCG(0, 0)).Perm(points.Len()) {
		if box := boxOf(points.Lon[row], points.Lat[row]); !taken[box] {
			if taken[box], boxes = true, append(boxes, box); len(boxes) == manyWatches {
				break
			}
		}
	}
	return boxes
}

// inBoxes counts the points in some cells, or in the world.
func inBoxes(batches []*point.Batch, boxes []geo.Box) (count int64) {
	watched := make(map[geo.Box]bool)
	for _, box := range boxes {
		watched[box] = true
	}
	for _, b := range batches {
		for row, lon := range b.Lon {
			if watched[geo.World()] || watched[boxOf(lon, b.Lat[row])] {
				count++
			}
		}
	}
	return count
}

func (b *bench) ingestWatched(ctx context.Context, dir string, boxes []geo.Box, owed int64) (perSecond, cpu float64, err error) {
	err = b.serve(ctx, dir, defaultMemoryMiB, func(s server) error {
		defer func() { cpu += cpuTime(s.process.PID()).Seconds() }()
		return s.whileWatched(ctx, b.batches[0], boxes, owed, func(*point.Batch) {}, func(ctx context.Context) (err error) {
			cpu = -cpuTime(s.process.PID()).Seconds()
			perSecond, err = s.ingest(ctx, b)
			return err
		})
	})
	return perSecond, cpu, err
}

// watchDelay counts a point that is delivered before its acknowledgement as not delayed.
func (b *bench) watchDelay(ctx context.Context, dir string, boxes []geo.Box) (latency, error) {
	var batches []*point.Batch
	for first := 0; len(batches) < delayBatches && first < b.points.Len(); first += delayBatchRows {
		batch := new(point.Batch)
		for row := first; row < min(first+delayBatchRows, b.points.Len()); row++ {
			batch.AppendFixed(b.points.IDs[b.points.ID[row]], b.points.Time[row], b.points.Lon[row], b.points.Lat[row])
			batch.AddAttr("batch").Append(row-first, point.Int(int64(len(batches))))
		}
		batches = append(batches, batch)
	}
	var mu sync.Mutex
	acked, delivered := make([]time.Time, len(batches)), make([][]time.Time, len(batches))
	err := b.serve(ctx, dir, defaultMemoryMiB, func(s server) error {
		return s.whileWatched(ctx, b.batches[0], boxes, inBoxes(batches, boxes), func(points *point.Batch) {
			now := time.Now()
			mu.Lock()
			defer mu.Unlock()
			for row := range points.Len() {
				k := points.Attr("batch").Value(row).Int()
				delivered[k] = append(delivered[k], now)
			}
		}, func(ctx context.Context) error {
			return s.ingestPaced(ctx, batches, delayEvery, func(k int) { acked[k] = time.Now() })
		})
	})
	var delays []time.Duration
	for k, times := range delivered {
		for _, at := range times {
			delays = append(delays, max(at.Sub(acked[k]), 0))
		}
	}
	return summarize(delays), err
}

// whileWatched makes the stream of one batch, watches each box, calls write, and waits
// for the watches to be given so many points in all.
func (s server) whileWatched(ctx context.Context, first *point.Batch, boxes []geo.Box, owed int64,
	take func(*point.Batch), write func(context.Context) error,
) error {
	if _, err := timeWrite(ctx, s.Client, first); err != nil {
		return err
	}
	c, err := client.New(client.Config{Addrs: []string{s.process.Addr}}) // watchers do not share a writer's connection
	if err != nil {
		return err
	}
	defer c.Close()
	errWhole := errors.New("all points have been given")
	watching, ctx := errgroup.WithContext(ctx)
	var begun sync.WaitGroup
	var given atomic.Int64
	whole := make(chan struct{})
	for _, box := range boxes {
		begun.Add(1)
		watching.Go(func() error {
			begin := sync.OnceFunc(begun.Done)
			defer begin()
			for update, err := range c.Watch(ctx, stream, query.Selection{Box: &box}, client.WatchOptions{}) {
				if begin(); err != nil {
					return err
				}
				if take(update.Points); update.Points.Len() > 0 && given.Add(int64(update.Points.Len())) == owed {
					close(whole)
				}
			}
			return nil
		})
	}
	watching.Go(func() error {
		begun.Wait()
		if err := write(ctx); err != nil || owed == 0 {
			return cmp.Or(err, errWhole)
		}
		select {
		case <-whole:
			return errWhole
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(deliverWithin):
			return fmt.Errorf("the watches were given %d points, want %d", given.Load(), owed)
		}
	})
	if err := watching.Wait(); !errors.Is(err, errWhole) {
		return err
	}
	return nil
}
