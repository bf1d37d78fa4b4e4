package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"time"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/child"
	"github.com/octrail/octrail/query"
)

const (
	stream = "points"

	defaultMemoryMiB = 1024 // what serve takes when it is not told
	smallMemoryMiB   = 256
)

// server is `octrail serve` in its own process, and a client of it.
type server struct {
	*client.Client
	process *child.Server
}

// serve runs a server for the length of use, and keeps the peak of its memory.
func (b *bench) serve(ctx context.Context, dir string, memoryMiB int, use func(server) error) error {
	var flags []string
	if memoryMiB != defaultMemoryMiB {
		flags = []string{"--memory", fmt.Sprintf("%dMiB", memoryMiB)}
	}
	process, err := child.Serve(ctx, b.binary, dir, flags...)
	if err != nil {
		return err
	}
	defer process.Kill()
	c, err := client.New(client.Config{Addrs: []string{process.Addr}})
	if err != nil {
		return err
	}
	defer c.Close()
	if err := use(server{c, process}); err != nil {
		return fmt.Errorf("%w\nThe server's log:\n%s", err, process.Log())
	}
	b.figures.sawPeak(memoryMiB, peakResidentMiB(process.PID()))
	return nil
}

func (s server) answer(ctx context.Context, p probe) (a answer, err error) {
	var result *client.Result
	switch sel := p.selection(); p.class.kind {
	case boxCount:
		a.rows, _, err = s.Count(ctx, stream, sel, client.ReadOptions{})
		return a, err
	case boxRows:
		result, err = s.Query(ctx, stream, sel, client.QueryOptions{})
	case track:
		result, err = s.Track(ctx, stream, sel, query.Track{}, client.ReadOptions{})
	case nearest:
		result, err = s.Nearest(ctx, stream, sel, query.Nearest{Near: p.near, K: nearestK}, client.ReadOptions{})
	case latest:
		result, err = s.Latest(ctx, stream, sel, query.Latest{}, client.ReadOptions{})
	}
	if err != nil {
		return answer{}, err
	}
	return p.sumUp(result.BorrowBatches())
}

// ingest returns the points a second, from the first write to the last acknowledgement.
func (s server) ingest(ctx context.Context, b *bench) (float64, error) {
	return rate(b.points.Len(), func() error {
		w := s.NewWriter(ctx, stream, client.WriterOptions{})
		for _, batch := range b.batches {
			if w.WriteBatch(batch, nil) != nil {
				break // Close says why
			}
		}
		return w.Close()
	})
}

func (s server) checkHolds(ctx context.Context, points int) error {
	n, _, err := s.Count(ctx, stream, query.Selection{}, client.ReadOptions{})
	if err == nil && n != int64(points) {
		return fmt.Errorf("the stream holds %d points, want %d", n, points)
	}
	return err
}

func (b *bench) octrail(ctx context.Context, dir string) error {
	return b.loadAndQuery(ctx, dir, defaultMemoryMiB, &b.figures.octrail)
}

func (b *bench) smallMemory(ctx context.Context, dir string) error {
	return b.loadAndQuery(ctx, dir, smallMemoryMiB, &b.figures.smallMemory)
}

func (b *bench) loadAndQuery(ctx context.Context, dir string, memoryMiB int, f *storeFigures) (err error) {
	f.ingest, err = medianRate(dir, func(isLast bool) (perSecond float64, err error) {
		err = b.serve(ctx, dir, memoryMiB, func(s server) (err error) {
			if perSecond, err = s.ingest(ctx, b); err == nil && isLast {
				err = b.query(ctx, s, dir, f)
			}
			return errors.Join(err, s.checkHolds(ctx, b.points.Len()))
		})
		return perSecond, err
	})
	return err
}

func (b *bench) query(ctx context.Context, s server, dir string, f *storeFigures) (err error) {
	if f.fresh, err = timeClasses(ctx, b.probes, s.answer); err != nil {
		return fmt.Errorf("straight after ingest: %w", err)
	}
	if _, err = s.Compact(ctx, ""); err != nil {
		return err
	}
	if f.bytes, err = diskBytes(dir); err != nil {
		return err
	}
	if f.queries, err = timeClasses(ctx, b.probes, s.answer); err != nil {
		return fmt.Errorf("after compact: %w", err)
	}
	return nil
}

func (b *bench) importFile(ctx context.Context, dir string) (err error) {
	b.figures.octrail.imported, err = medianRate(dir, func(bool) (perSecond float64, err error) {
		err = b.serve(ctx, dir, defaultMemoryMiB, func(s server) (err error) {
			perSecond, err = rate(b.figures.fileRows, func() error {
				output, err := exec.CommandContext(ctx, b.binary, "import", stream, b.dataFile, "--addr", s.process.Addr).CombinedOutput()
				if err != nil {
					return fmt.Errorf("%w\n%s", err, output)
				}
				return nil
			})
			if err != nil {
				return err
			}
			_, err = timePass(ctx, b.probes, s.answer)
			return errors.Join(err, s.checkHolds(ctx, b.points.Len()))
		})
		return perSecond, err
	})
	return err
}

// recovery times a start after kill -9 at the last acknowledgement of an ingest.
func (b *bench) recovery(ctx context.Context, dir string) error {
	err := b.serve(ctx, dir, defaultMemoryMiB, func(s server) error { // ends with kill -9
		perSecond, err := s.ingest(ctx, b)
		b.figures.killedIngestSeconds = float64(b.points.Len()) / perSecond
		return err
	})
	if err != nil {
		return err
	}
	start := time.Now()
	return b.serve(ctx, dir, defaultMemoryMiB, func(s server) error {
		if _, err := timePass(ctx, b.probes[:1], s.answer); err != nil {
			return err
		}
		b.figures.recoverySeconds = time.Since(start).Seconds()
		_, err := timePass(ctx, b.probes, s.answer)
		return errors.Join(err, s.checkHolds(ctx, b.points.Len()))
	})
}
