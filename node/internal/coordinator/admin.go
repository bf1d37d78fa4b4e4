package coordinator

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/query"
)

// Status describes the cluster as this node sees it.
type Status struct {
	Healthy bool // the catalog and every group have a leader
	Nodes   []NodeStatus
	Groups  []GroupStatus
}

// NodeStatus describes a node.
type NodeStatus struct {
	catalog.Node
	Up bool
}

// GroupStatus describes a group, by the names of its nodes.
type GroupStatus struct {
	ID       uint64
	Leader   string // "" while there is none
	Replicas []string
}

// Status needs no leader, since it is wanted most when there is none.
func (c *Coordinator) Status() Status {
	view := c.Catalog.View()
	status := Status{Healthy: c.Catalog.Leader() != ""}
	names := make(map[string]string)
	for _, n := range view.Nodes {
		names[n.ID] = n.Name
		status.Nodes = append(status.Nodes, NodeStatus{Node: n, Up: n.ID == c.NodeID})
	}
	for _, p := range view.Groups {
		g := GroupStatus{ID: p.Group, Leader: names[c.Group(p.Group).Leader()]}
		for _, id := range p.Replicas {
			g.Replicas = append(g.Replicas, names[id])
		}
		status.Healthy = status.Healthy && g.Leader != ""
		status.Groups = append(status.Groups, g)
	}
	return status
}

// Compact merges each tree of a stream, or of all streams if it is "", to one
// table. It returns the bytes in those tables.
func (c *Coordinator) Compact(ctx context.Context, stream string) (int64, error) {
	var total atomic.Int64
	err := c.withCurrent(ctx, func(view *catalog.View) error {
		total.Store(0)
		if stream != "" {
			if err := view.Require(stream); err != nil {
				return err
			}
		}
		var shards []catalog.Shard
		for s := range view.Streams() {
			if stream == "" || s.Name == stream {
				shards = append(shards, meet(view, s.Name, query.Selection{})...)
			}
		}
		return c.ask(ctx, withEveryGroup(view, byGroup(shards...)), func(ctx context.Context, g Group, subdomains []uint64) error {
			bytes, err := g.Compact(ctx, subdomains)
			total.Add(bytes)
			return err
		})
	})
	return total.Load(), err
}

// Verify reads and checks every table. Damage is in the report, not an error.
func (c *Coordinator) Verify(ctx context.Context) (total lsmoctree.Report, err error) {
	view, err := c.Catalog.Current(ctx)
	if err != nil {
		return total, err
	}
	var mu sync.Mutex
	err = c.ask(ctx, withEveryGroup(view, nil), func(ctx context.Context, g Group, _ []uint64) error {
		report, err := g.Verify(ctx)
		mu.Lock()
		defer mu.Unlock()
		total.Tables += report.Tables
		total.Bytes += report.Bytes
		total.Problems = append(total.Problems, report.Problems...)
		return err
	})
	return total, err
}

// withEveryGroup adds an empty task for each group that has none: it still has a log.
func withEveryGroup(view *catalog.View, tasks []task) []task {
	for _, p := range view.Groups {
		if !slices.ContainsFunc(tasks, func(t task) bool { return t.group == p.Group }) {
			tasks = append(tasks, task{group: p.Group})
		}
	}
	return tasks
}
