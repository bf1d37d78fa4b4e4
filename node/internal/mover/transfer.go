package mover

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/octrail/octrail/internal/wait"
	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/group"
)

// A transfer has six steps:
//
//  1. The catalog records it.
//  2. The sources are copied into the targets' logs, unseen by queries, while writes go on.
//  3. The sources freeze, and what came meanwhile is copied. They still serve reads.
//  4. The catalog commits it.
//  5. The sources are dropped.
//  6. The targets become active, and the catalog lists them.
//
// Any surprise before the fourth aborts it. Only once the catalog has settled which
// of the two came first is anything dropped or thawed. Writers wait from the third
// step to the end, and readers from the fifth.

const (
	// Rounds go on until one is this quick, so that the one that writers wait for is too.
	quickRound = 100 * time.Millisecond
	maxRounds  = 10

	// frozenWithin bounds the third step. It allows for an election.
	frozenWithin = 5 * time.Second

	retryEvery = 100 * time.Millisecond
)

// drive takes a transfer from whatever state it is in to its end, unless this node stops leading.
func (m *Mover) drive(ctx context.Context, id uint64) {
	failure := errors.New("the catalog's leader changed")
	var thawed sync.Map // of sources' ids
	for ctx.Err() == nil && m.catalog.Leads() {
		t, found := m.catalog.View().Transfer(id)
		if !found {
			return
		}
		var err error
		switch t.State {
		case catalog.Planned:
			if err = m.catalog.Advance(ctx, id, catalog.Copying, ""); err == nil {
				err = m.copyAndCommit(ctx, t)
				failure = err
			}
		case catalog.Copying: // and nobody here is copying it
			err = m.catalog.Advance(ctx, id, catalog.Aborted, fmt.Sprint(failure))
		case catalog.Committed:
			err = m.finish(ctx, t)
		default:
			err = m.undo(ctx, t, &thawed)
		}
		if err != nil && t.State != catalog.Planned || errors.Is(err, catalog.ErrUnavailable) {
			m.logger.Debug("a transfer will go on", "transfer", id, "error", err)
			wait.For(ctx, retryEvery)
		}
	}
}

func (m *Mover) done(t catalog.Transfer, step int) {
	m.logger.Debug("a transfer has taken a step", "transfer", t.ID, "step", step)
}

// source is one being copied, by one of its replicas.
type source struct {
	catalog.Subdomain
	node   string
	rounds uint32
}

func (m *Mover) copyAndCommit(ctx context.Context, t catalog.Transfer) error {
	m.logger.Info("a transfer begins", "transfer", t.ID, "what", t.String(), "why", t.Reason)
	m.done(t, 1)
	ctx, cancel := m.whileCopying(ctx, t.ID)
	defer cancel()
	sources := make([]*source, len(t.Sources))
	for i, sub := range t.Sources {
		sources[i] = &source{Subdomain: sub}
	}
	for quick := false; !quick && sources[0].rounds < maxRounds; {
		began := time.Now()
		if err := each(ctx, sources, func(ctx context.Context, s *source) error { return m.copyRound(ctx, t, s, 0) }); err != nil {
			return err
		}
		quick = time.Since(began) < quickRound
	}
	m.done(t, 2)
	if err := m.freeze(ctx, t, sources); err != nil {
		return err
	}
	m.done(t, 3)
	return m.catalog.Advance(ctx, t.ID, catalog.Committed, "")
}

// whileCopying returns a context that ends if a transfer is aborted by another, or dropped.
func (m *Mover) whileCopying(ctx context.Context, id uint64) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		defer cancel()
		for ctx.Err() == nil {
			view := m.catalog.View()
			if t, found := view.Transfer(id); !found || t.State == catalog.Aborted {
				return
			}
			select {
			case <-view.Superseded():
			case <-ctx.Done():
			}
		}
	}()
	return ctx, func() {
		cancel()
		<-watched
	}
}

func (m *Mover) copyRound(ctx context.Context, t catalog.Transfer, s *source, frozenAt uint64) error {
	if s.node == "" {
		if s.node, _ = m.cluster.CaughtUp(ctx, s.Group); s.node == "" {
			return fmt.Errorf("group %d has no leader", s.Group)
		}
	}
	round := group.Round{Transfer: t.ID, Source: s.ID, Number: s.rounds, FrozenAt: frozenAt}
	s.rounds++
	points, err := m.cluster.Copy(ctx, s.node, s.Group, round, t.Targets)
	if err != nil {
		return fmt.Errorf("copy subdomain %d on %s: %w", s.ID, m.catalog.View().Name(s.node), err)
	}
	m.logger.Debug("a transfer has copied a round", "transfer", t.ID, "source", s.ID, "round", round.Number, "points", points)
	return nil
}

func (m *Mover) freeze(ctx context.Context, t catalog.Transfer, sources []*source) error {
	ctx, cancel := context.WithTimeout(ctx, frozenWithin)
	defer cancel()
	err := each(ctx, sources, func(ctx context.Context, s *source) error {
		index, err := m.apply(ctx, s.Group)(group.FreezeEntry(t.ID, s.ID))
		if err != nil {
			return err
		}
		return m.copyRound(ctx, t, s, index)
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("writers would have waited for more than %v", frozenWithin)
	}
	return err
}

func (m *Mover) finish(ctx context.Context, t catalog.Transfer) error {
	m.done(t, 4)
	if err := each(ctx, t.Sources, func(ctx context.Context, s catalog.Subdomain) error {
		_, err := m.apply(ctx, s.Group)(group.RetireEntry(t.Stream, s.ID))
		return err
	}); err != nil {
		return err
	}
	m.done(t, 5)
	if err := each(ctx, t.Targets, func(ctx context.Context, s catalog.Subdomain) error {
		_, err := m.apply(ctx, s.Group)(group.ActivateEntry(map[uint64]lsmoctree.Shape{s.ID: s.Shape}))
		return err
	}); err != nil {
		return err
	}
	m.done(t, 6)
	err := m.catalog.Advance(ctx, t.ID, catalog.Ended, "")
	if err == nil {
		m.Activity.Finished.Add(1)
		m.logger.Info("a transfer has finished", "transfer", t.ID)
	}
	return err
}

// undo leaves the targets to the catalog's reconciler, so that writers need not wait for their groups.
// Nor do one source's writers wait for another's group: its failure cancels nothing, and
// each thaw has a turn of its own.
func (m *Mover) undo(ctx context.Context, t catalog.Transfer, thawed *sync.Map) error {
	err := each(ctx, t.Sources, func(_ context.Context, s catalog.Subdomain) error {
		if _, isDone := thawed.Load(s.ID); isDone {
			return nil
		}
		_, err := m.apply(ctx, s.Group)(group.ThawEntry(t.ID, s.ID))
		if err == nil && len(t.Sources) > 1 {
			err = m.catalog.Advance(ctx, t.ID, catalog.Thawed, "")
		}
		if err == nil {
			thawed.Store(s.ID, true)
		}
		return err
	})
	if err == nil {
		err = m.catalog.Advance(ctx, t.ID, catalog.Ended, "")
	}
	if err == nil {
		m.Activity.Undone.Add(1)
		m.logger.Warn("a transfer was undone", "transfer", t.ID, "why", t.Failure)
	}
	return err
}

// apply returns what has a group apply an entry as it is encoded.
func (m *Mover) apply(ctx context.Context, id uint64) func(group.Entry, error) (uint64, error) {
	return func(entry group.Entry, err error) (uint64, error) {
		if err != nil {
			return 0, err
		}
		return m.cluster.Apply(ctx, id, entry)
	}
}

// each does all side by side, and returns the first error.
func each[T any](ctx context.Context, all []T, do func(context.Context, T) error) error {
	running, ctx := errgroup.WithContext(ctx)
	for _, one := range all {
		running.Go(func() error { return do(ctx, one) })
	}
	return running.Wait()
}
