package mover

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/octrail/octrail/internal/wait"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/scheduler"
)

const (
	surveyEvery = 2 * time.Second
	// unevenSurveys in a row must find the groups uneven. One burst shows in fewer.
	unevenSurveys = 4
	// stepsAtOnce keeps the movers busy, and a plan from growing old.
	stepsAtOnce = 2 * maxCopying

	coldAfter = time.Hour

	// A subdomain is left alone for a time after a failure, which doubles with each.
	firstRest   = 10 * time.Second
	longestRest = time.Hour
	// noteEvery is how often the log is told of what cannot be evened out.
	noteEvery = 10 * time.Minute

	evening  = scheduler.Writes | scheduler.Reads | scheduler.Bytes
	anyCause = ^scheduler.Cause(0)
)

// balancer is what is kept between one plan and the next.
type balancer struct {
	*Mover
	coldAfter time.Duration
	meter     meter
	rests     map[uint64]rest

	view       *catalog.View // of the last survey
	subdomains []scheduler.Usage
	// unsteadyUntil is when the rates are known again, after a busy subdomain has been replaced.
	unsteadyUntil time.Time
}

type rest struct {
	until       time.Time
	length      time.Duration
	indivisible bool // it may still be moved whole
}

func (m *Mover) newBalancer(coldAfter time.Duration) *balancer {
	return &balancer{Mover: m, coldAfter: coldAfter, rests: make(map[uint64]rest)}
}

// Balance begins the transfers that the scheduler plans, whenever this node leads
// the catalog, until ctx ends. If it is not automatic, it only empties retiring groups.
func (m *Mover) Balance(ctx context.Context, automatic bool) {
	for wait.For(ctx, surveyEvery) {
		if m.catalog.Leads() {
			m.newBalancer(coldAfter).keepEven(ctx, automatic)
		}
	}
}

func (b *balancer) keepEven(ctx context.Context, automatic bool) {
	defer b.Activity.Skew.Store(nil)
	b.unsteadyUntil = time.Now().Add(longSpan)
	var (
		uneven int
		eager  scheduler.Cause
		noted  time.Time
	)
	for pause := time.Duration(0); wait.For(ctx, pause) && b.catalog.Leads(); {
		if pause = surveyEvery; !automatic && len(b.catalog.View().Groups) < 2 { // with more, an operator will want to know the skew
			b.Activity.Skew.Store(nil)
			continue
		}
		began := time.Now()
		if b.survey(ctx) != nil {
			b.Activity.Skew.Store(nil)
			uneven = 0
			continue
		}
		b.Activity.Skew.Store(skewOf(b.view, b.subdomains))
		pause = max(pause, 10*time.Since(began)) // with very many subdomains
		if len(b.view.Transfers) > 0 || !automatic && len(b.view.Retiring()) == 0 {
			continue
		}
		steps, notes := b.plan(scheduler.Limits{Steps: stepsAtOnce, Only: b.causes(automatic), Eager: eager})
		if len(notes) > 0 && (noted.IsZero() || time.Since(noted) > noteEvery) {
			noted = time.Now()
			b.logger.Warn("the groups cannot be evened out", "why", notes)
		}
		isNew := func(s scheduler.Step) bool { return s.Cause&evening&^eager != 0 }
		if uneven++; !slices.ContainsFunc(steps, isNew) {
			uneven = 0
		} else if uneven < unevenSurveys {
			steps = slices.DeleteFunc(steps, isNew)
		}
		if eager = 0; len(steps) > 0 {
			for _, step := range steps {
				eager |= step.Cause & scheduler.Bytes
			}
			if b.take(ctx, steps, nil) == nil {
				pause = 0
			}
		}
	}
}

// causes returns those that may be acted on just now.
func (b *balancer) causes(automatic bool) scheduler.Cause {
	switch {
	case !automatic:
		return scheduler.Retiring
	case time.Now().Before(b.unsteadyUntil):
		return scheduler.Retiring | scheduler.TooLarge
	case slices.ContainsFunc(b.view.Groups, func(g catalog.Group) bool { return !g.Settled }): // they are copying enough
		return anyCause &^ (scheduler.Bytes | scheduler.Cold)
	}
	return anyCause
}

// survey asks every group for its loads, and fails unless all answer.
func (b *balancer) survey(ctx context.Context) error {
	view := b.catalog.View()
	var subdomains []scheduler.Usage
	byGroup := make(map[uint64][]uint64)
	for stream := range view.Streams() {
		for shard := range view.AllShards(stream.Name) {
			for _, sub := range shard.Subdomains {
				byGroup[sub.Group] = append(byGroup[sub.Group], sub.ID)
				subdomains = append(subdomains, scheduler.Usage{ID: sub.ID, Shard: shard.ID, Group: sub.Group, Extent: sub.Extent(), Held: sub.State != catalog.Active})
			}
		}
	}
	var mu sync.Mutex
	loads := make(map[uint64]group.Load, len(subdomains))
	ready := slices.DeleteFunc(slices.Clone(view.Groups), func(g catalog.Group) bool { return !g.Ready })
	if err := each(ctx, ready, func(ctx context.Context, g catalog.Group) error {
		answer, err := b.cluster.Loads(ctx, g.ID, byGroup[g.ID])
		mu.Lock()
		defer mu.Unlock()
		for i, load := range answer.Subdomains {
			loads[byGroup[g.ID][i]] = load
		}
		return err
	}); err != nil {
		return err
	}
	b.record(view, subdomains, reading{time.Now(), loads})
	return nil
}

func (b *balancer) record(view *catalog.View, subdomains []scheduler.Usage, now reading) {
	const busyWrites, busyReads = 50, 1e6
	for _, u := range b.subdomains {
		if _, stays := now.loads[u.ID]; !stays && (u.Writes >= busyWrites || u.Reads >= busyReads) {
			b.unsteadyUntil = now.at.Add(longSpan)
		}
	}
	b.meter.add(now)
	maps.DeleteFunc(b.rests, func(id uint64, _ rest) bool { return b.meter.lastWrite[id].IsZero() })
	for i := range subdomains {
		u, rest := &subdomains[i], b.rests[subdomains[i].ID]
		u.Points, u.Bytes = now.loads[u.ID].Points, now.loads[u.ID].Bytes
		u.Writes, u.Reads = b.meter.rates(u.ID)
		u.Cold = now.at.Sub(b.meter.lastWrite[u.ID]) >= b.coldAfter && (u.Points > 0 || u.Extent.To < now.at.UnixMicro())
		if now.at.Before(rest.until) {
			u.Indivisible, u.Held = true, u.Held || !rest.indivisible
		}
	}
	b.view, b.subdomains = view, subdomains
}

func (b *balancer) plan(limits scheduler.Limits) ([]scheduler.Step, []string) {
	var groups []scheduler.Capacity
	retiring := b.view.Retiring()
	for _, g := range b.view.Groups {
		if g.Ready {
			groups = append(groups, scheduler.Capacity{Group: g.ID, Retiring: slices.Contains(retiring, g.ID), Full: !b.hasRoom(b.view, g.ID)})
		}
	}
	return scheduler.Rebalance(groups, b.subdomains, limits)
}

// take carries out steps. One that cannot be cut is no failure: the next plan knows better.
func (b *balancer) take(ctx context.Context, steps []scheduler.Step, progress Progress) (failure error) {
	var begun []catalog.Transfer
	for _, step := range steps {
		t, err := b.prepare(ctx, b.view, step)
		if err == nil {
			t, err = b.catalog.Begin(ctx, t)
		}
		switch {
		case err == nil:
			begun = append(begun, t)
			progress.tell("transfer %d: %v: %s", t.ID, t, t.Reason)
		case errors.Is(err, errIndivisible):
			b.rest(step.Sources[0], true, step.By == scheduler.ByWrites)
		default:
			failure = err
			b.rest(step.Sources[0], false, false)
		}
	}
	for _, t := range begun {
		if err := b.await(ctx, t, progress); err != nil {
			failure = err
			b.rest(t.Sources[0].ID, false, false)
		}
	}
	return failure
}

// rest is always short if it is brief, as it is for writes: they move, and are cheap to look at.
func (b *balancer) rest(id uint64, indivisible, brief bool) {
	length := min(max(2*b.rests[id].length, firstRest), longestRest)
	if brief {
		length = 2 * firstRest
	}
	b.rests[id] = rest{until: time.Now().Add(length), length: length, indivisible: indivisible}
}
