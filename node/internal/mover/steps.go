package mover

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/scheduler"
)

var (
	errIndivisible = errors.New("too much of it is on one spot")
	errUndone      = errors.New("undone")
)

// Progress hears of each step of an operator's call, in words.
type Progress func(line string)

func (p Progress) tell(format string, args ...any) {
	if p != nil {
		p(fmt.Sprintf(format, args...))
	}
}

// prepare turns a step into a transfer, drawing whatever samples that takes.
func (m *Mover) prepare(ctx context.Context, view *catalog.View, step scheduler.Step) (catalog.Transfer, error) {
	t := catalog.Transfer{Reason: step.Reason}
	var shard catalog.Shard
	for _, id := range step.Sources {
		sub, in, found := view.Subdomain(id)
		switch {
		case !found:
			return t, catalog.Refuse("there is no subdomain %d; a transfer gives new ids, which `octrail admin subdomains STREAM` lists", id)
		case len(t.Sources) > 0 && in.ID != shard.ID:
			return t, catalog.Refuse("subdomains %d and %d are of different shards", t.Sources[0].ID, id)
		}
		t.Sources, t.Stream, shard = append(t.Sources, sub), in.Stream, in
	}
	whole, joins := catalog.Join(t.Sources)
	if !joins {
		return t, catalog.Refuse("the subdomains must be neighbours that share a whole side, in time or in Hilbert values")
	}
	targets, err := m.cut(ctx, step, shard, t.Sources[0], whole)
	for _, target := range targets {
		t.Targets = append(t.Targets, subdomainOf(target, t.Sources[0]))
	}
	return t, err
}

func subdomainOf(target scheduler.Target, like catalog.Subdomain) catalog.Subdomain {
	sub := catalog.Subdomain{Shape: like.Shape, Hilbert: target.Extent.Hilbert, Group: target.Group}
	sub.Shape.From, sub.Shape.To = target.Extent.From, target.Extent.To
	return sub
}

// cut tries a step's own axis and then, unless it is about where writes go, the other.
func (m *Mover) cut(ctx context.Context, step scheduler.Step, shard catalog.Shard, source catalog.Subdomain, whole scheduler.Extent) ([]scheduler.Target, error) {
	axes := map[scheduler.Axis][]scheduler.Axis{
		scheduler.ByWrites: {scheduler.ByWrites},
		scheduler.ByPoints: {scheduler.ByPoints, scheduler.ByTime},
		scheduler.ByTime:   {scheduler.ByTime, scheduler.ByPoints},
	}[step.By]
	for _, step.By = range axes {
		var samples []scheduler.Sample
		if len(step.Shares) > 1 && step.By == scheduler.ByWrites {
			samples = m.cluster.SampleWritten(ctx, shard.ID)
		} else if len(step.Shares) > 1 {
			stored, err := m.cluster.SampleStored(ctx, source.Group, source.ID, step.By == scheduler.ByTime)
			if err != nil {
				return nil, err
			}
			samples = append(samples, stored)
		}
		if targets, ok := step.Cut(whole, samples); ok {
			return targets, nil
		}
	}
	return nil, errIndivisible
}

// await returns once a transfer has ended, and fails with errUndone unless it was committed.
func (m *Mover) await(ctx context.Context, t catalog.Transfer, progress Progress) error {
	const remindEvery = 10 * time.Second
	remind := time.NewTicker(remindEvery)
	defer remind.Stop()
	for {
		view := m.catalog.View()
		now, isOn := view.Transfer(t.ID)
		if !isOn {
			switch ended, found := view.Outcome(t.ID); {
			case !found:
				return fmt.Errorf("%w: it has lost track of transfer %d, which has ended", catalog.ErrUnavailable, t.ID)
			case ended.State == catalog.Aborted:
				return fmt.Errorf("transfer %d was %w: %s", t.ID, errUndone, ended.Failure)
			}
			progress.tell("transfer %d: done", t.ID)
			return nil
		}
		select {
		case <-view.Superseded():
		case <-ctx.Done():
			return ctx.Err()
		case <-remind.C:
			if _, err := m.catalog.Current(ctx); err != nil {
				return fmt.Errorf("transfer %d will be finished or undone by itself, but %w", t.ID, err)
			}
			progress.tell("transfer %d: %v", t.ID, now.State)
		}
	}
}

// run begins a transfer and waits for it.
func (m *Mover) run(ctx context.Context, t catalog.Transfer, progress Progress) error {
	t, err := m.catalog.Begin(ctx, t)
	if err != nil {
		return err
	}
	progress.tell("transfer %d: %v", t.ID, t)
	return m.await(ctx, t, progress)
}
