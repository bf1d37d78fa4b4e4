package main

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/point"
)

// livePause between queries makes them a light load beside the ingest, where
// asking without a break would take a core from it.
const livePause = 2 * time.Millisecond

// live times small queries while an empty store is filled at half its top rate.
// A query is asked only once all its points are acknowledged, so that its answer
// can be checked and is no cheaper than on the full store.
func (b *bench) live(ctx context.Context, dir string) error {
	settled := settledBy(b.batches, ofClass(b.probes, "small"))
	interval := time.Duration(batchRows / (b.figures.octrail.ingest / 2) * float64(time.Second))
	return b.serve(ctx, dir, defaultMemoryMiB, func(s server) error {
		askable := make(chan probe, len(b.probes)) // never full
		group, ctx := errgroup.WithContext(ctx)
		group.Go(func() (err error) {
			defer close(askable)
			b.figures.liveIngest, err = rate(b.points.Len(), func() error {
				return s.ingestPaced(ctx, b.batches, interval, func(batch int) {
					for _, p := range settled[batch] {
						askable <- p
					}
				})
			})
			return err
		})
		group.Go(func() error {
			times, err := s.askWhileOpen(ctx, askable)
			b.figures.live = summarize(times)
			return err
		})
		return group.Wait()
	})
}

func (s server) ingestPaced(ctx context.Context, batches []*point.Batch, interval time.Duration, acked func(batch int)) error {
	w := s.NewWriter(ctx, stream, client.WriterOptions{})
	start := time.Now()
	for i, batch := range batches {
		time.Sleep(time.Until(start.Add(time.Duration(i) * interval)))
		if w.WriteBatch(batch, func(client.Ack) { acked(i) }) != nil {
			break // Close says why
		}
	}
	return w.Close()
}

// askWhileOpen times queries drawn from those that askable has given so far.
func (s server) askWhileOpen(ctx context.Context, askable <-chan probe) ([]time.Duration, error) {
	r := rand.New(rand.NewPCG(0, 0))
	var probes []probe
	var times []time.Duration
	for {
		select {
		case p, open := <-askable:
			if !open {
				return times, nil
			}
			probes = append(probes, p)
		case <-time.After(livePause):
			if len(probes) == 0 {
				continue
			}
			one, err := timePass(ctx, probes[r.IntN(len(probes)):][:1], s.answer)
			if err != nil {
				return nil, err
			}
			times = append(times, one...)
		}
	}
}

// settledBy returns, for each batch, the queries whose answers are whole once
// that batch is stored, and not before.
func settledBy(batches []*point.Batch, probes []probe) [][]probe {
	settled := make([][]probe, len(batches))
	probes = slices.Clone(probes)
	for i, b := range slices.Backward(batches) {
		first, last := slices.Min(b.Time), slices.Max(b.Time)
		probes = slices.DeleteFunc(probes, func(p probe) bool {
			done := p.from <= last && p.to > first && bruteForce(b, p).rows > 0
			if done {
				settled[i] = append(settled[i], p)
			}
			return done
		})
	}
	return settled
}
