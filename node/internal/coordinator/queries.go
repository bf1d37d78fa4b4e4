package coordinator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/octrail/octrail/node/internal/admission"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/group"
)

// ErrNoQuery means that no node has a query with some id.
var ErrNoQuery = errors.New("there is no such query")

// RunningQuery is one that is under way, and the name of the node that coordinates it.
type RunningQuery struct {
	admission.Info
	Node string
}

// Queries lists those of all nodes, oldest first, and names the nodes that did not answer.
func (c *Coordinator) Queries(ctx context.Context) (list []RunningQuery, unreached []string) {
	return c.askAboutQueries(ctx, "")
}

// CancelQuery tells a query to end, and does not wait for it.
func (c *Coordinator) CancelQuery(ctx context.Context, id string) (RunningQuery, error) {
	if id == "" {
		return RunningQuery{}, fmt.Errorf("%w: the id is empty", ErrNoQuery)
	}
	switch list, unreached := c.askAboutQueries(ctx, id); {
	case len(list) > 0:
		return list[0], nil
	case len(unreached) > 0:
		return RunningQuery{}, fmt.Errorf("no node that answers has the query %.40q, and %s is %w", id, strings.Join(unreached, " or "), group.ErrUnavailable)
	}
	return RunningQuery{}, fmt.Errorf("%w as %.40q; it may have ended", ErrNoQuery, id)
}

func (c *Coordinator) askAboutQueries(ctx context.Context, cancel string) (list []RunningQuery, unreached []string) {
	var mu sync.Mutex
	var asking sync.WaitGroup
	for _, n := range c.Catalog.View().Members(catalog.Coordinator) {
		asking.Go(func() {
			queries, err := c.Replicas.Queries(ctx, n.ID, cancel)
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				unreached = append(unreached, n.Name)
			}
			for _, q := range queries {
				list = append(list, RunningQuery{q, n.Name})
			}
		})
	}
	asking.Wait()
	slices.SortFunc(list, func(a, b RunningQuery) int { return cmp.Compare(b.Age, a.Age) })
	slices.Sort(unreached)
	return list, unreached
}
