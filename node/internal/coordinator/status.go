package coordinator

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/octrail/octrail/node/internal/catalog"
)

// Status describes the cluster as this node sees it.
type Status struct {
	Problems  []string // none if it is healthy
	Nodes     []NodeStatus
	Catalog   GroupStatus
	Groups    []GroupStatus
	Transfers []catalog.Transfer
}

// NodeStatus describes a node.
type NodeStatus struct {
	catalog.Node
	Up, Full bool
	Warnings []error // signs that it has lost acknowledged writes
}

// GroupStatus describes a group, by the names of its nodes.
type GroupStatus struct {
	ID       uint64
	Leader   string // "" while there is none
	Replicas []string
	CaughtUp []string // those that vote, and keep up with the leader
}

// Status asks each group's leader how its replicas are doing.
func (c *Coordinator) Status(ctx context.Context) (status Status) {
	view, err := c.quickCurrent(ctx)
	if err != nil {
		view = c.Catalog.View()
	}
	for _, n := range view.Members(0) {
		status.Nodes = append(status.Nodes, NodeStatus{Node: n, Up: c.Replicas.IsUp(n.ID), Full: c.Replicas.IsFull(n.ID)})
	}
	slices.SortFunc(status.Nodes, func(a, b NodeStatus) int { return strings.Compare(a.Name, b.Name) })
	voters, _ := view.Group(catalog.GroupID)
	groups := append([]catalog.Group{voters}, view.Groups...)
	all := make([]GroupStatus, len(groups))
	var asking sync.WaitGroup
	for i, g := range groups {
		asking.Go(func() { all[i] = c.groupStatus(ctx, view, g) })
	}
	for i, n := range status.Nodes {
		if n.Up {
			asking.Go(func() { status.Nodes[i].Warnings = c.Replicas.Warnings(ctx, n.ID) })
		}
	}
	asking.Wait()
	status.Catalog, status.Groups = all[0], all[1:]

	status.Transfers = view.Transfers
	storage := view.Hosts()
	for i, g := range groups {
		if problem := problemOf(g, all[i], min(view.Replicas, len(storage))); problem != "" {
			status.Problems = append(status.Problems, problem)
		}
	}
	switch {
	case len(storage) == 0:
		status.Problems = append(status.Problems, "no node has the storage role")
	case len(view.Groups) < len(storage):
		status.Problems = append(status.Problems, "a new node has no group yet")
	case err != nil && status.Problems == nil:
		status.Problems = append(status.Problems, "this node is behind the catalog")
	}
	return status
}

func (c *Coordinator) groupStatus(ctx context.Context, view *catalog.View, g catalog.Group) GroupStatus {
	leader, caughtUp := c.Replicas.CaughtUp(ctx, g.ID)
	status := GroupStatus{ID: g.ID, Leader: view.Name(leader)}
	for _, node := range g.Nodes() {
		if status.Replicas = append(status.Replicas, view.Name(node)); slices.Contains(caughtUp, node) {
			status.CaughtUp = append(status.CaughtUp, view.Name(node))
		}
	}
	return status
}

func problemOf(g catalog.Group, status GroupStatus, wanted int) string {
	name := fmt.Sprint("group ", g.ID)
	if g.ID == catalog.GroupID {
		name = "the catalog"
	}
	switch {
	case !g.Ready:
		return name + " is being formed"
	case status.Leader == "":
		return name + " has no leader"
	case len(status.CaughtUp) < wanted:
		return fmt.Sprintf("%s has %d of its %d replicas caught up", name, len(status.CaughtUp), wanted)
	case g.ID != catalog.GroupID && !g.Settled:
		return name + " is moving a replica"
	}
	return ""
}
