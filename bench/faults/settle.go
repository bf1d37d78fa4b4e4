package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/octrail/octrail/bench/faults/check"
	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/wait"
)

const (
	// settleWithin is how long a cluster with no fault in force may take to mend itself.
	settleWithin = 90 * time.Second

	// spareAfter is when forced transfers stop for a cluster that has not. On a starved
	// machine they can keep some replica behind for good.
	spareAfter = 5 * time.Second
)

// settle waits until every node says that the cluster is healthy, and its replicas
// verify. Verifying may be what first finds a flipped bit, and starts its repair.
// Replicas that differ get no second try, since a transfer would erase the difference.
func (c *cluster) settle(ctx context.Context) (violation error) {
	defer c.spared.Store(false)
	began, last := time.Now(), ""
	err := retry(ctx, settleWithin, func(ctx context.Context) error {
		c.spared.Store(time.Since(began) > spareAfter)
		err := c.whyUnsettled(ctx)
		if errors.Is(err, check.ErrDiverged) {
			violation = err
			return nil
		}
		if err != nil && err.Error() != last {
			last = err.Error()
			c.history.note("settle", "%s", last)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("the cluster has not mended itself in %v: %w", settleWithin, err)
	} else if violation != nil {
		return violation
	}
	c.history.note("settle", "the cluster is healthy, and its replicas agree")
	c.history.count(checked, "verifications")
	return nil
}

func (c *cluster) whyUnsettled(ctx context.Context) error {
	if err := c.whyUnhealthy(ctx); err != nil {
		return err
	}
	report, err := c.client.Verify(ctx)
	if err != nil {
		return fmt.Errorf("verify: %w", err)
	}
	if i := slices.IndexFunc(report.Problems, isDivergence); i >= 0 {
		return fmt.Errorf("%w: %s", check.ErrDiverged, report.Problems[i])
	}
	if len(report.Problems) > 0 {
		return fmt.Errorf("verify: %s", strings.Join(report.Problems, "; "))
	}
	return c.whyUnhealthy(ctx)
}

const digestMessage = "points with digest "

var digest = regexp.MustCompile(`\d+ ` + digestMessage + `\w+`)

// isDivergence tells replicas that hold different points from one that could not be read.
func isDivergence(problem string) bool {
	return len(slices.Compact(digest.FindAllString(problem, -1))) > 1
}

func (c *cluster) whyUnhealthy(ctx context.Context) error {
	for _, n := range c.nodes {
		status, err := n.client.Status(ctx)
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", n.name, err)
		case !status.Healthy:
			return fmt.Errorf("%s says: %s", n.name, strings.Join(status.Problems, "; "))
		case len(status.Nodes) != len(c.nodes) || slices.ContainsFunc(status.Nodes, func(n client.Node) bool { return n.State != "up" }):
			return fmt.Errorf("%s says that the nodes are %v", n.name, status.Nodes)
		}
	}
	return nil
}

// retry returns the last failure that was not for lack of time, if there was one.
func retry(ctx context.Context, within time.Duration, try func(context.Context) error) (err error) {
	const every = 200 * time.Millisecond
	ctx, cancel := context.WithTimeout(ctx, within)
	defer cancel()
	for {
		if latest := try(ctx); err == nil || !errors.Is(latest, context.DeadlineExceeded) {
			err = latest
		}
		if err == nil || !wait.For(ctx, every) {
			return err
		}
	}
}
