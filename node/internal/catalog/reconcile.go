package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/node/internal/raftnode"
	"github.com/octrail/octrail/node/internal/storedpb"
)

const (
	// retryEvery is how soon a job that failed, or is waiting for a replica, is tried again.
	retryEvery = 100 * time.Millisecond
	// reviewEvery is how often a group that is as it should be is looked at, which
	// is how leadership goes back to a node that has returned.
	reviewEvery = time.Second

	jobTimeout = 10 * time.Second
)

// job is one kind of the reconciler's work on one group. Jobs run side by side,
// so a group with no leader holds up no other.
type job struct {
	group uint64
	kind  jobKind
}

type jobKind int

const (
	placing jobKind = iota
	reshaping
	owning
)

type reconciler struct {
	*Catalog
	workers sync.WaitGroup
	done    chan struct{} // a hint that a job has ended

	// downSince is kept by every replica, so that a new leader does not begin the count again.
	downSince map[string]time.Time

	mu      sync.Mutex
	running map[job]bool
	rests   map[job]rest
}

// rest lasts until a time, or until the layout changes.
type rest struct {
	until  time.Time
	layout uint64
}

// reconcile makes the groups do what the catalog intends, whenever this replica leads it.
func (c *Catalog) reconcile(ctx context.Context) {
	r := &reconciler{Catalog: c, done: make(chan struct{}, 1), running: make(map[job]bool), rests: make(map[job]rest)}
	defer r.workers.Wait()
	for {
		view := c.View()
		r.noteAbsences(view)
		if c.Leads() && view.ClusterID != "" {
			r.startJobs(ctx, view)
		}
		select {
		case <-ctx.Done():
			return
		case <-view.Superseded():
		case <-r.done:
		case <-time.After(r.untilDue()):
		}
	}
}

func (r *reconciler) noteAbsences(view *View) {
	downSince := make(map[string]time.Time)
	for _, n := range view.Members(0) {
		if !r.cluster.IsUp(n.ID) {
			downSince[n.ID] = cmp.Or(r.downSince[n.ID], time.Now())
		}
	}
	r.downSince = downSince
}

func (r *reconciler) isOverdue(node string) bool {
	since, isDown := r.downSince[node]
	return isDown && time.Since(since) >= r.replaceAfter
}

// untilDue returns how long it is until a job has rested, or leadership should be looked at.
func (r *reconciler) untilDue() time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	wait := reviewEvery
	for j, rest := range r.rests {
		if left := time.Until(rest.until); left > -retryEvery && !r.running[j] {
			wait = min(wait, max(left, retryEvery/10))
		}
	}
	return wait
}

func (r *reconciler) startJobs(ctx context.Context, view *View) {
	if place := view.Plan(r.cluster.IsUp, r.isOverdue); place != nil {
		r.start(ctx, job{kind: placing}, func(ctx context.Context) (time.Duration, error) {
			r.explain(view, place)
			return 0, r.submit(ctx, &storedpb.CatalogEntry{Change: &storedpb.CatalogEntry_Place{Place: place}})
		})
	}
	owing := make(map[uint64]bool)
	for u := range view.unsettled.Ascend {
		owing[u.Group] = true
	}
	for id := range owing {
		r.start(ctx, job{id, owning}, func(ctx context.Context) (time.Duration, error) { return 0, r.own(ctx, id) })
	}
	if len(view.Nodes) == 1 && !slices.ContainsFunc(view.Groups, func(g Group) bool { return !g.Settled }) {
		return
	}
	r.start(ctx, job{GroupID, reshaping}, r.reshapeCatalog)
	for _, g := range view.Groups {
		r.start(ctx, job{g.ID, reshaping}, func(ctx context.Context) (time.Duration, error) { return r.reshape(ctx, g.ID) })
	}
}

// start runs a job, unless it is running or resting. The work says how long to rest.
func (r *reconciler) start(ctx context.Context, j job, work func(context.Context) (time.Duration, error)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	layout := r.View().layout
	if rest := r.rests[j]; r.running[j] || rest.layout == layout && time.Now().Before(rest.until) {
		return
	}
	r.running[j] = true
	r.workers.Go(func() {
		ctx, cancel := context.WithTimeout(ctx, jobTimeout)
		defer cancel()
		pause, err := work(ctx)
		if err != nil {
			r.logger.Debug("the reconciler will try again", "of", j.group, "error", err)
			pause = retryEvery
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.running[j], r.rests[j] = false, rest{time.Now().Add(pause), layout}
		select {
		case r.done <- struct{}{}:
		default:
		}
	})
}

// explain logs a change to the layout, and why it is made.
func (r *reconciler) explain(view *View, place *storedpb.Place) {
	for _, node := range place.GetAway() {
		r.logger.Warn("rebuilding a node's replicas elsewhere", "node", view.Name(node), "why", fmt.Sprint("it has been down for ", r.replaceAfter))
	}
	for _, node := range place.GetBack() {
		r.logger.Info("giving a node replicas again", "node", view.Name(node), "why", "it is up")
	}
	for _, wanted := range place.GetGroups() {
		var names []string
		for _, node := range wanted.GetNodes() {
			names = append(names, view.Name(node))
		}
		switch {
		case wanted.GetGroup() == 0:
			r.logger.Info("adding a group", "on", names, "why", "each storage node is home to one")
		case names == nil:
			r.logger.Info("removing a group", "id", wanted.GetGroup(), "why", "it is empty, and has no home of its own")
		default:
			r.logger.Info("placing a group", "id", wanted.GetGroup(), "on", names, "why", "to spread its replicas over the zones and storage nodes")
		}
	}
}

func (r *reconciler) reshapeCatalog(ctx context.Context) (time.Duration, error) {
	view, err := r.Current(ctx) // a new leader may not have applied all of the log
	if err != nil {
		return 0, err
	}
	var want raftnode.Members
	for _, n := range view.Members(0) {
		if id := n.CatalogID(); slices.Contains(view.Voters, n.ID) {
			want.Voters = append(want.Voters, id)
		} else {
			want.Nonvoters = append(want.Nonvoters, id)
		}
	}
	if settled, err := r.Reshape(ctx, want); err != nil || !settled {
		return retryEvery, err
	}
	return reviewEvery, nil
}

func (r *reconciler) reshape(ctx context.Context, id uint64) (time.Duration, error) {
	view, err := r.Current(ctx)
	if err != nil {
		return 0, err
	}
	g, found := view.Group(id)
	if !found {
		return 0, nil
	}
	var want raftnode.Members
	anyFull := slices.ContainsFunc(g.Nodes(), r.cluster.IsFull)
	for i, replica := range g.Replicas {
		if replica.Leaving {
			continue
		}
		want.Voters = append(want.Voters, replica.ID())
		if want.Leader == "" && (i == 0 || anyFull) && r.cluster.IsUp(replica.Node) && !r.cluster.IsFull(replica.Node) {
			want.Leader = replica.ID()
		}
	}
	switch settled, err := r.cluster.Reshape(ctx, g, want); {
	case err != nil || !settled:
		return retryEvery, err
	case g.Settled:
		return reviewEvery, nil
	}
	return 0, r.submit(ctx, &storedpb.CatalogEntry{Change: &storedpb.CatalogEntry_Settled{Settled: &storedpb.Settled{Group: id, Version: g.Version}}})
}

// own tells a group first and the catalog after, so the catalog never claims a
// step that a crash could have lost.
func (r *reconciler) own(ctx context.Context, group uint64) (err error) {
	activate, drop := r.View().stepsOf(group)
	if len(activate)+len(drop) == 0 {
		return nil
	}
	if len(activate) > 0 {
		err = r.cluster.Activate(ctx, group, activate)
	}
	if len(drop) > 0 {
		err = errors.Join(err, r.cluster.Drop(ctx, group, drop))
	}
	if err != nil {
		return err
	}
	done := &storedpb.Reconciled{Activated: slices.Sorted(maps.Keys(activate)), Dropped: drop}
	return r.submit(ctx, &storedpb.CatalogEntry{Change: &storedpb.CatalogEntry_Reconciled{Reconciled: done}})
}

// stepsOf returns the subdomains that a group has yet to take on, and to remove.
func (v *View) stepsOf(group uint64) (activate map[uint64]lsmoctree.Shape, drop []uint64) {
	activate = make(map[uint64]lsmoctree.Shape)
	for u := range v.unsettled.Ascend {
		switch {
		case u.Group != group:
		case u.State == Creating:
			activate[u.ID] = u.Shape
		default:
			drop = append(drop, u.ID)
		}
	}
	return activate, drop
}
