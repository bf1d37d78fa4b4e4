package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"syscall"
	"time"

	"github.com/octrail/octrail/client"
)

const (
	ingestRow     = "ingest, points/s"
	ingestPeakRow = "peak resident MiB in the ingest"
)

// load writes each store, kills its server, and compacts it under another.
func (r *sizeRun) load(ctx context.Context) error {
	ingest := r.table.row(ingestRow)
	ingest.sense, ingest.target = timesAsMuch, r.leastIngest
	for i, store := range r.stores {
		var sent map[string]int
		once := func(bool) (perSecond float64, err error) {
			syscall.Sync() //nolint:errcheck,nolintlint // it has a result only on some systems
			sent = make(map[string]int)
			err = r.serve(ctx, r.dirs[i], defaultMemoryMiB, func(s server) (err error) {
				perSecond, err = r.ingest(ctx, i, s, sent)
				return err
			})
			return perSecond, err
		}
		measure := func() (float64, error) { return once(true) }
		if store.isQuick {
			measure = func() (float64, error) { return medianRate(r.dirs[i], once) }
		}
		perSecond, err := measure()
		if err == nil {
			r.table.set(i, ingestRow, perSecond)
			r.points[i] = sent[stream]
			err = r.start(ctx, i, defaultMemoryMiB, "first answer after kill -9, s", func(s server) error { return r.compact(ctx, i, s, sent) })
		}
		if err != nil {
			return fmt.Errorf("%s: %w", store.name, err)
		}
	}
	return nil
}

func (r *sizeRun) ingest(ctx context.Context, i int, s server, sent map[string]int) (perSecond float64, err error) {
	before := cpuTime(s.process.PID())
	passes, err := rate(1, func() error { return s.send(ctx, r.stores[i].timed, sent) })
	if err != nil {
		return 0, err
	}
	points := float64(total(sent))
	r.table.set(i, "the server's CPU in it, ns a point", float64(cpuTime(s.process.PID())-before)/points)
	if later := r.stores[i].later; len(later) > 0 {
		began := time.Now()
		err = s.send(ctx, inTurn(slices.Values(later)), sent)
		r.table.set(i, "ingest of the data that follows, points/s", (float64(total(sent))-points)/time.Since(began).Seconds())
	}
	r.table.set(i, ingestPeakRow, peakResidentMiB(s.process.PID()))
	return points * passes, err
}

// send returns when all is acknowledged, and counts the points of each stream.
func (s server) send(ctx context.Context, writes iter.Seq[write], sent map[string]int) (err error) {
	writers := make(map[int]*client.Writer)
	for w := range writes {
		if writers[w.writer] == nil {
			writers[w.writer] = s.NewWriter(ctx, w.stream, client.WriterOptions{})
		}
		if sent[w.stream] += w.points.Len(); writers[w.writer].WriteBatch(w.points, nil) != nil {
			break // Close says why
		}
	}
	for _, w := range writers {
		if failure := w.Close(); err == nil {
			err = failure
		}
	}
	return err
}

func total(sent map[string]int) (points int) {
	for _, n := range sent {
		points += n
	}
	return points
}

// compact also checks that every stream has all that was sent to it.
func (r *sizeRun) compact(ctx context.Context, i int, s server, sent map[string]int) error {
	began := time.Now()
	if _, err := s.Compact(ctx, ""); err != nil {
		return err
	}
	r.table.set(i, "admin compact, s", time.Since(began).Seconds())
	r.table.set(i, "peak resident MiB in that start and compact", peakResidentMiB(s.process.PID()))
	bytes, diskErr := diskBytes(r.dirs[i])
	streams, err := s.Streams(ctx)
	if err := errors.Join(diskErr, err); err != nil {
		return err
	}
	if len(streams) != len(sent) {
		return fmt.Errorf("there are %d streams, want %d", len(streams), len(sent))
	}
	var shards int
	for _, held := range streams {
		if shards += held.Shards; held.Points != int64(sent[held.Name]) {
			return fmt.Errorf("the stream %s holds %d points, want %d", held.Name, held.Points, sent[held.Name])
		}
	}
	r.table.set(i, "shards", float64(shards))
	r.table.set(i, "MiB on disk", float64(bytes)/(1<<20))
	r.table.set(i, "bytes a point", float64(bytes)/float64(total(sent)))
	return nil
}

// start serves a store for the length of use, and records how soon it gave its first answer.
func (r *sizeRun) start(ctx context.Context, i, memoryMiB int, what string, use func(server) error) error {
	began := time.Now()
	return r.serve(ctx, r.dirs[i], memoryMiB, func(s server) error {
		if _, err := timePass(ctx, r.stores[i].probes[:1], s.answer); err != nil {
			return err
		}
		r.table.set(i, what, time.Since(began).Seconds())
		return use(s)
	})
}
