package mover

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/octrail/octrail/internal/wait"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/scheduler"
)

// These are an operator's calls on subdomains. Each returns when it is done, and
// fails with catalog.ErrRefused if it cannot be.

const (
	asked = "an operator asked"
	// maxTries lets a call ride out an election or two.
	maxTries = 3
)

// Split halves a subdomain's points, in its group.
func (m *Mover) Split(ctx context.Context, id uint64, byTime bool, progress Progress) error {
	return m.ask(ctx, progress, func(view *catalog.View) (catalog.Transfer, error) {
		sub, _, _ := view.Subdomain(id)
		half := scheduler.Share{Group: sub.Group, Fraction: 0.5}
		step := scheduler.Step{Sources: []uint64{id}, Shares: []scheduler.Share{half, half}, Reason: asked}
		if byTime {
			step.By = scheduler.ByTime
		}
		t, err := m.prepare(ctx, view, step)
		if errors.Is(err, errIndivisible) || err == nil && byTime && t.Targets[0].Hilbert != sub.Hilbert {
			t.Targets, err = halve(sub, byTime)
		}
		return t, err
	})
}

// halve cuts a subdomain in the middle, for one whose points give no better place.
func halve(sub catalog.Subdomain, byTime bool) ([]catalog.Subdomain, error) {
	a, b := sub, sub
	if byTime {
		a.Shape.To = sub.Shape.From + (sub.Shape.To-sub.Shape.From)/2
		b.Shape.From = a.Shape.To
	} else {
		a.Hilbert.To = sub.Hilbert.From + (sub.Hilbert.To-sub.Hilbert.From)/2
		b.Hilbert.From = a.Hilbert.To
	}
	if _, joins := catalog.Join([]catalog.Subdomain{a, b}); !joins {
		return nil, catalog.Refuse("subdomain %d is too narrow to split", sub.ID)
	}
	return []catalog.Subdomain{a, b}, nil
}

// Move takes a subdomain's points to a group.
func (m *Mover) Move(ctx context.Context, id, to uint64, progress Progress) error {
	err := m.ask(ctx, progress, func(view *catalog.View) (catalog.Transfer, error) {
		var groups []string
		for _, g := range view.Groups {
			groups = append(groups, fmt.Sprint(g.ID))
		}
		t, err := m.prepare(ctx, view, scheduler.Step{Sources: []uint64{id}, Shares: []scheduler.Share{{Group: to, Fraction: 1}}, Reason: asked})
		switch _, found := view.Group(to); {
		case err != nil:
		case !found || to == catalog.GroupID:
			err = catalog.Refuse("there is no group %d; the groups are %s", to, strings.Join(groups, ", "))
		case t.Sources[0].Group == to:
			err = errThere
		}
		return t, err
	})
	if errors.Is(err, errThere) {
		progress.tell("subdomain %d is in group %d already", id, to)
		return nil
	}
	return err
}

var errThere = errors.New("it is there already")

// Merge joins two subdomains, in the group of the first.
func (m *Mover) Merge(ctx context.Context, id, neighbour uint64, progress Progress) error {
	return m.ask(ctx, progress, func(view *catalog.View) (catalog.Transfer, error) {
		sub, _, _ := view.Subdomain(id)
		return m.prepare(ctx, view, scheduler.Step{Sources: []uint64{id, neighbour}, Shares: []scheduler.Share{{Group: sub.Group, Fraction: 1}}, Reason: asked})
	})
}

func (m *Mover) ask(ctx context.Context, progress Progress, prepare func(*catalog.View) (catalog.Transfer, error)) error {
	for try := 1; ; try++ {
		view, err := m.catalog.Current(ctx)
		if err != nil {
			return err
		}
		t, err := prepare(view)
		if err == nil {
			err = m.checkGroups(ctx, view, t)
		}
		if err == nil {
			err = m.run(ctx, t, progress)
		}
		if !errors.Is(err, errUndone) {
			return err
		}
		if try == maxTries {
			return fmt.Errorf("%w; nothing has changed, and the transfer is %w", err, group.ErrUnavailable)
		}
		progress.tell("%v; trying again", err)
	}
}

// checkGroups refuses a transfer that could only be undone.
func (m *Mover) checkGroups(ctx context.Context, view *catalog.View, t catalog.Transfer) error {
	for _, target := range t.Targets {
		if !m.hasRoom(view, target.Group) {
			return catalog.Refuse("a disk of group %d is full", target.Group)
		}
		if _, err := m.cluster.Loads(ctx, target.Group, nil); err != nil {
			return err
		}
	}
	_, err := m.cluster.Loads(ctx, t.Sources[0].Group, nil)
	return err
}

// Rebalance evens out the groups now. It takes a subdomain that is not written for a moment to be cold.
func (m *Mover) Rebalance(ctx context.Context, dryRun bool, progress Progress) error {
	// Under writes the bytes may never be quite even.
	const maxPasses, maxPlans = 5, 1000
	limits := scheduler.Limits{Steps: stepsAtOnce, Only: anyCause, Eager: scheduler.Bytes}
	for pass := range maxPasses {
		b := m.newBalancer(surveyEvery)
		if err := b.measure(ctx, !dryRun, progress); err != nil {
			return err
		}
		if dryRun {
			limits.Steps = math.MaxInt
			return b.describe(ctx, limits, progress)
		}
		for plan := range maxPlans {
			steps, notes := b.plan(limits)
			if len(steps) == 0 && plan == 0 {
				tellEnd(pass > 0, notes, progress)
				return nil
			} else if len(steps) == 0 {
				break
			}
			// The rates are out of date from here on.
			limits.Only &^= scheduler.Writes | scheduler.Reads
			// A refusal is of a subdomain that the automatic plan has taken first.
			if err := b.take(ctx, steps, progress); err != nil && !errors.Is(err, catalog.ErrRefused) {
				return err
			}
			if err := b.surveyAtRest(ctx, progress); err != nil {
				return err
			}
		}
	}
	return nil
}

func tellEnd(acted bool, notes []string, progress Progress) {
	for _, note := range notes {
		progress.tell("%s", note)
	}
	if !acted && len(notes) == 0 {
		progress.tell("nothing to do: the groups are even")
	}
}

func (b *balancer) surveyAtRest(ctx context.Context, progress Progress) error {
	if err := b.awaitRest(ctx, "", progress); err != nil {
		return err
	}
	return b.survey(ctx)
}

// measure takes the two surveys that make a rate.
func (b *balancer) measure(ctx context.Context, atRest bool, progress Progress) (err error) {
	if _, err := b.catalog.Current(ctx); err != nil {
		return err
	}
	for i := 0; i < 2 && err == nil; i++ {
		if i > 0 && !wait.For(ctx, surveyEvery) {
			return ctx.Err()
		}
		if atRest {
			err = b.surveyAtRest(ctx, progress)
		} else {
			err = b.survey(ctx)
		}
	}
	return err
}

func (b *balancer) describe(ctx context.Context, limits scheduler.Limits, progress Progress) error {
	steps, notes := b.plan(limits)
	for _, step := range steps {
		t, err := b.prepare(ctx, b.view, step)
		if errors.Is(err, errIndivisible) {
			notes = append(notes, fmt.Sprintf("%s, but subdomain %d cannot be split: %v", step.Reason, step.Sources[0], err))
			continue
		} else if err != nil {
			return err
		}
		progress.tell("%v: %s", t, t.Reason)
	}
	tellEnd(len(steps) > 0, notes, progress)
	return nil
}
