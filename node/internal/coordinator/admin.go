package coordinator

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/node/internal/admission"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/query"
)

// Replicas is what an operator's calls need of each group's replicas, and of their nodes.
type Replicas interface {
	IsUp(node string) bool
	IsFull(node string) bool
	// CaughtUp returns no leader if there is none just now.
	CaughtUp(ctx context.Context, group uint64) (leader string, voters []string)
	Compact(ctx context.Context, group uint64, subdomains []uint64) (bytes int64, err error)
	// Verify gives a report for each node.
	Verify(ctx context.Context, group uint64) (map[string]group.Report, error)
	VerifyFiles(ctx context.Context, node string) []error
	Warnings(ctx context.Context, node string) []error
	// Queries lists those of a node or, given an id, cancels that one and lists it alone.
	Queries(ctx context.Context, node, cancel string) ([]admission.Info, error)
	Versions(ctx context.Context, group uint64, of group.Read) ([]group.Version, error)
}

// Compact merges each tree of a stream, or of all streams if it is "", to one
// table. It returns the bytes in one copy of those tables.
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
		return each(ctx, withEveryGroup(view, byGroup(shards...)), func(ctx context.Context, t task) error {
			bytes, err := c.Replicas.Compact(ctx, t.group, t.read(false).Subdomains)
			total.Add(bytes)
			return err
		})
	})
	return total.Load(), err
}

// Verify reads and checks every file on every node, and compares each group's
// replicas. Damage is in the report, not an error.
func (c *Coordinator) Verify(ctx context.Context) (total lsmoctree.Report, err error) {
	view, err := c.Catalog.Current(ctx)
	if err != nil {
		return total, err
	}
	var mu sync.Mutex
	err = each(ctx, withEveryGroup(view, nil), func(ctx context.Context, t task) error {
		reports, err := c.Replicas.Verify(ctx, t.group)
		mu.Lock()
		defer mu.Unlock()
		if err != nil {
			total.Problems = append(total.Problems, err)
		}
		for _, node := range slices.Sorted(maps.Keys(reports)) {
			total.Tables += reports[node].Tables
			total.Bytes += reports[node].Bytes
			total.Problems = append(total.Problems, reports[node].Problems...)
		}
		total.Problems = append(total.Problems, differences(t.group, reports, view.Name)...)
		return ctx.Err()
	})
	for _, n := range view.Members(0) {
		if !n.Away {
			total.Problems = append(total.Problems, c.Replicas.VerifyFiles(ctx, n.ID)...)
		}
	}
	return total, err
}

// differences names each subdomain whose replicas do not hold the same points. A
// replica that has a problem already is compared as far as it could be read.
func differences(id uint64, reports map[string]group.Report, name func(node string) string) (problems []error) {
	subdomains := make(map[uint64]group.Digest)
	for _, report := range reports {
		maps.Copy(subdomains, report.Digests)
	}
	for _, subdomain := range slices.Sorted(maps.Keys(subdomains)) {
		var held []string
		differs := false
		for node, report := range reports {
			if d, found := report.Digests[subdomain]; found {
				held = append(held, fmt.Sprintf("%s has %d points with digest %016x", name(node), d.Points, d.Sum))
				differs = differs || d != subdomains[subdomain]
			} else if len(report.Problems) == 0 {
				held, differs = append(held, name(node)+" lacks it"), true
			}
		}
		if slices.Sort(held); differs {
			problems = append(problems, fmt.Errorf("the replicas of group %d differ in subdomain %d: %s", id, subdomain, strings.Join(held, "; ")))
		}
	}
	return problems
}

// withEveryGroup adds an empty task for each group that has none: it still has a log.
func withEveryGroup(view *catalog.View, tasks []task) []task {
	for _, g := range view.Groups {
		if g.Ready && !slices.ContainsFunc(tasks, func(t task) bool { return t.group == g.ID }) {
			tasks = append(tasks, task{group: g.ID})
		}
	}
	return tasks
}
