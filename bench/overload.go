package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/wait"
	"github.com/octrail/octrail/query"
)

const (
	overloadClients = 200
	// So many keep a node busy, and are too few to be turned away.
	calmClients = 8
	calmFor     = 10 * time.Second

	maxOverMemory = 1.5
	// settleWithin leaves time for the merges that the load has put off.
	settleWithin = 2 * time.Minute
	splitWithin  = 10 * time.Minute
)

// overload offers one small node twice the writes and queries that it can take. Then it
// kills the node, and looks for all that was acknowledged.
func (b *bench) overload(ctx context.Context, dir string) error {
	c := newCrowd(b)
	err := b.serve(ctx, dir, smallMemoryMiB, func(s server) error {
		if _, err := s.ingest(ctx, b); err != nil {
			return err
		}
		if _, err := s.Compact(ctx, ""); err != nil {
			return err
		}
		idle, err := s.holdings(ctx)
		if err != nil {
			return err
		}
		calm, err := c.run(ctx, s.process.Addr, calmClients, min(calmFor, b.overloadFor), pace{})
		if err != nil {
			return err
		}
		log.Printf("overload: %d clients get %v; now twice that for %v", calmClients, calm.pace, b.overloadFor)
		storm, err := c.run(ctx, s.process.Addr, overloadClients, b.overloadFor, pace{2 * calm.writes, 2 * calm.queries})
		if err != nil {
			return err
		}
		peak := peakResidentMiB(s.process.PID())
		log.Printf("overload: %d clients got %v; %v; peak %.0f MiB", overloadClients, storm.pace, storm.refusals, peak)
		after, err := s.awaitIdle(ctx, idle)
		b.figures.note("Overload: with --memory %dMiB, %d clients get %v. Offered twice that for %v, %d clients got %v. %v. "+
			"The peak was %.0f MiB, %.2f× --memory. Idle before: %v; after: %v.", smallMemoryMiB, calmClients, calm.pace, b.overloadFor,
			overloadClients, storm.pace, storm.refusals, peak, peak/smallMemoryMiB, idle, after)
		if peak > maxOverMemory*smallMemoryMiB {
			err = errors.Join(err, fmt.Errorf("the peak of %.0f MiB is over %v× --memory", peak, maxOverMemory))
		}
		return err
	})
	if err != nil {
		return err
	}
	return b.serve(ctx, dir, smallMemoryMiB, func(s server) error { return c.checkStored(ctx, s) })
}

// checkStored counts each object's points, every one of which was written until it was acknowledged.
func (c *crowd) checkStored(ctx context.Context, s server) error {
	rows, err := s.CountBy(ctx, liveStream, query.Selection{}, query.Grouping{By: query.ByID}, client.ReadOptions{})
	if err != nil {
		return err
	}
	stored := make(map[string]int64)
	for bucket, err := range rows.All() {
		if err != nil {
			return err
		}
		stored[bucket.Value.Text()] = bucket.Count
	}
	var total int64
	for i := range c.producers {
		p := &c.producers[i]
		for _, id := range p.ids {
			if total += p.acknowledged; stored[id] != p.acknowledged {
				return fmt.Errorf("object %s has %d points, and %d were acknowledged", id, stored[id], p.acknowledged)
			}
		}
	}
	c.figures.note("Overload: after kill -9, all %s acknowledged points were there.", commas(int(total)))
	return nil
}

// holdings is what a process could leak. Files are 0 where there is no /proc.
type holdings struct{ goroutines, files int }

func (h holdings) String() string {
	return fmt.Sprintf("%d goroutines and %d open files", h.goroutines, h.files)
}

func (s server) holdings(ctx context.Context) (h holdings, err error) {
	files, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", s.process.PID()))
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+s.process.HTTPAddr+"/metrics", nil)
	if err != nil {
		return h, err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return h, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	_, rest, _ := strings.Cut(string(text), "\ngo_goroutines ")
	value, _, _ := strings.Cut(rest, "\n")
	goroutines, badNumber := strconv.Atoi(value)
	return holdings{goroutines, len(files)}, cmp.Or(err, badNumber)
}

// awaitTransfers waits for the splits of what the load has made too large.
func (s server) awaitTransfers(ctx context.Context) error {
	for deadline := time.Now().Add(splitWithin); wait.For(ctx, time.Second); {
		switch status, err := s.Status(ctx); {
		case err != nil || len(status.Transfers) == 0:
			return err
		case time.Now().After(deadline):
			return fmt.Errorf("%v after the load, these are still under way: %q", splitWithin, status.Transfers)
		}
	}
	return ctx.Err()
}

func (s server) awaitIdle(ctx context.Context, idle holdings) (holdings, error) {
	if err := s.awaitTransfers(ctx); err != nil {
		return holdings{}, err
	}
	for deadline := time.Now().Add(settleWithin); wait.For(ctx, time.Second); {
		switch now, err := s.holdings(ctx); {
		case err != nil || now.goroutines <= idle.goroutines && now.files <= idle.files:
			return now, err
		case time.Now().After(deadline):
			return now, fmt.Errorf("%v after the load the node has %v, and had %v before it", settleWithin, now, idle)
		}
	}
	return holdings{}, ctx.Err()
}
