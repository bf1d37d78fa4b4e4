package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/octrail/octrail/internal/wait"
)

// calm comes before each round, so that its first fault finds every client at work.
const calm = 500 * time.Millisecond

// workload is clients of one kind, and the checks of what they see.
type workload interface {
	// prepare runs before the first fault.
	prepare(ctx context.Context) error
	// clients each run until their context ends. An error from one fails the run.
	clients() []clientLoop
	// finish runs after they have ended, on a cluster that has mended itself. It also
	// fails if so few calls succeeded that the checks mean nothing.
	finish(ctx context.Context) error
}

type clientLoop func(ctx context.Context, random *rand.Rand) error

func allWorkloads(c *cluster) []workload {
	return []workload{newFeeds(c), newRegisters(c), &deletes{cluster: c}, &watches{cluster: c}, operator{c}}
}

// runSeed carries out a plan, and leaves its record and the nodes' files in dir.
func runSeed(ctx context.Context, p plan, binary, dir string) (counts tally, err error) {
	h, err := newHistory(dir)
	if err != nil {
		return nil, err
	}
	h.note("run", "%v", p)
	// The first failure ends the run. The nodes outlive it for a moment, so that one
	// that is printing a panic can finish.
	running, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	c, err := startCluster(ctx, p, binary, dir, h, fail)
	if err != nil {
		return nil, errors.Join(err, h.close())
	}
	if err := exercise(running, c, p, fail); err != nil {
		fail(err)
	}
	if err = context.Cause(running); err != nil {
		h.note("FAILED", "%v", err)
		time.Sleep(200 * time.Millisecond)
	}
	err = errors.Join(err, c.close())
	return h.counts(), errors.Join(err, h.close())
}

func exercise(ctx context.Context, c *cluster, p plan, fail func(error)) error {
	if err := c.settle(ctx); err != nil {
		return err
	}
	workloads := allWorkloads(c)
	for _, w := range workloads {
		if err := w.prepare(ctx); err != nil {
			return fmt.Errorf("before the first fault: %w", err)
		}
	}
	stop := startClients(ctx, workloads, p.seed, fail)
	defer stop()
	for _, round := range p.rounds {
		wait.For(ctx, calm)
		if err := c.injectRound(ctx, round); err != nil {
			return err
		}
		if err := c.settle(ctx); err != nil {
			return err
		}
	}
	stop()
	for _, w := range workloads {
		if err := w.finish(ctx); err != nil {
			return err
		}
	}
	return c.settle(ctx)
}

func startClients(ctx context.Context, workloads []workload, seed uint64, fail func(error)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	var started uint64
	for _, w := range workloads {
		for _, loop := range w.clients() {
			started++
			random := rand.New(rand.NewPCG(seed, started))
			running.Go(func() {
				if err := loop(ctx, random); err != nil {
					fail(err)
				}
			})
		}
	}
	return func() {
		cancel()
		running.Wait()
	}
}

// require fails if something was counted fewer times than once for every so many faults.
func (c *cluster) require(section, what string, perFault float64) error {
	counts := c.history.counts()
	got, want := counts[counter{section, what}], max(1, int(perFault*float64(counts.sum(injected))))
	if got < want {
		return fmt.Errorf("too little succeeded to mean anything: %s: %s %d, where at least %d are needed", section, what, got, want)
	}
	return nil
}

// noteFailure counts a call that failed. Faults excuse any failure but a recovered panic.
func (c *cluster) noteFailure(what string, err error) error {
	c.history.count(failed, what)
	if panicked.MatchString(err.Error()) {
		return err
	}
	return nil
}
