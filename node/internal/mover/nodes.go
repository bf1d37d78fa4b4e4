package mover

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/octrail/octrail/internal/wait"
	"github.com/octrail/octrail/node/internal/catalog"
)

// These are an operator's calls on nodes. The catalog's reconciler moves the replicas,
// and the balancer empties the group that is left with no home; a call only says
// what is wanted, and watches.

// Drain takes every replica from a node and keeps it empty or, if on is false, lets it have some again.
func (m *Mover) Drain(ctx context.Context, name string, on bool, progress Progress) error {
	view, n, err := m.find(ctx, name)
	if err != nil {
		return err
	}
	if !on {
		return m.cancelDrain(ctx, n, progress)
	}
	if !n.Draining {
		if err := view.MayDismiss(n, false, m.cluster.IsUp); err != nil {
			return err
		}
	}
	if err := m.catalog.Drain(ctx, n.ID, true); err != nil {
		return err
	}
	m.warnOfFewer(n, progress)
	if err := m.awaitRest(ctx, n.ID, progress); err != nil {
		return err
	}
	if n, _ = m.catalog.View().Node(n.ID); !n.Draining && n.ID != "" {
		return catalog.Refuse("the drain of %q was cancelled", name)
	}
	progress.tell("%s holds nothing, and can be removed", name)
	return nil
}

func (m *Mover) cancelDrain(ctx context.Context, n catalog.Node, progress Progress) error {
	if !n.Draining {
		progress.tell("%s is not drained, so there is nothing to cancel", n.Name)
		return nil
	}
	if err := m.catalog.Drain(ctx, n.ID, false); err != nil {
		return err
	}
	progress.tell("%s is no longer drained, and may hold replicas again", n.Name)
	return nil
}

// Remove writes off a node that is drained, or is down.
func (m *Mover) Remove(ctx context.Context, name string, progress Progress) error {
	view, n, err := m.find(ctx, name)
	if err != nil {
		return err
	}
	if err := view.MayDismiss(n, false, m.cluster.IsUp); err != nil {
		return err
	}
	if m.cluster.IsUp(n.ID) && (len(view.GroupsOn(n.ID)) > 0 || slices.Contains(view.Voters, n.ID)) {
		return catalog.Refuse("%q is up and holds replicas; run `octrail admin drain` on it first", name)
	}
	if err := m.catalog.Remove(ctx, n.ID); err != nil {
		return err
	}
	if !n.Draining {
		m.warnOfFewer(n, progress)
	}
	if err := m.awaitRest(ctx, n.ID, progress); err != nil {
		return err
	}
	progress.tell("%s is removed; its data directory is of no more use", name)
	return nil
}

func (m *Mover) find(ctx context.Context, name string) (*catalog.View, catalog.Node, error) {
	view, err := m.catalog.Current(ctx)
	if err != nil {
		return nil, catalog.Node{}, err
	}
	var names []string
	for _, n := range view.Members(0) {
		if names = append(names, n.Name); n.Name == name {
			return view, n, nil
		}
	}
	return nil, catalog.Node{}, catalog.Refuse("there is no node %.80q; the nodes are %.1000s", name, strings.Join(names, ", "))
}

func (m *Mover) warnOfFewer(n catalog.Node, progress Progress) {
	if view := m.catalog.View(); n.Roles&catalog.Storage != 0 && len(view.Hosts()) < view.Replicas {
		progress.tell("warning: each point will be on only %d of the %d nodes wanted, and none of those may be down", len(view.Hosts()), view.Replicas)
	}
}

// awaitRest waits until replicas and subdomains have stopped moving, and a node that is leaving, if any, holds none.
func (m *Mover) awaitRest(ctx context.Context, leaving string, progress Progress) error {
	const lookEvery = 200 * time.Millisecond
	for told := ""; ; {
		view, err := m.catalog.Current(ctx)
		if err != nil {
			return fmt.Errorf("the cluster will go on by itself, but %w", err)
		}
		why := m.unrest(ctx, view, leaving)
		if why == "" {
			return nil
		}
		if why != told {
			progress.tell("waiting: %s", why)
		}
		if told = why; !wait.For(ctx, lookEvery) {
			return ctx.Err()
		}
	}
}

func (m *Mover) unrest(ctx context.Context, view *catalog.View, leaving string) string {
	n, isKnown := view.Node(leaving)
	if isKnown && !n.Draining && !n.Removed {
		return ""
	}
	if held := view.GroupsOn(leaving); len(held) > 0 {
		return fmt.Sprintf("%s still has replicas of groups %v", n.Name, held)
	}
	for _, g := range view.Groups {
		if !g.Settled {
			return fmt.Sprintf("group %d is moving a replica", g.ID)
		}
	}
	if leaving == "" {
		if len(view.Transfers) > 0 {
			return fmt.Sprintf("transfer %d is under way", view.Transfers[0].ID)
		}
		if len(view.Groups) < len(view.Hosts()) {
			return "a new node has no group yet"
		}
		return ""
	}
	if retiring := view.Retiring(); len(retiring) > 0 {
		return fmt.Sprintf("group %d, which is to go, has %d subdomains left", retiring[0], view.SubdomainsIn(retiring[0]))
	}
	if _, voters := m.cluster.CaughtUp(ctx, catalog.GroupID); n.Removed || slices.Contains(view.Voters, leaving) || slices.Contains(voters, leaving) ||
		slices.ContainsFunc(view.Voters, func(id string) bool { return m.cluster.IsUp(id) && !slices.Contains(voters, id) }) {
		return "the catalog is changing its voters"
	}
	return ""
}
