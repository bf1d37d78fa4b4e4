package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/wait"
)

const (
	transferEvery = 100 * time.Millisecond
	upkeepEvery   = 4 * time.Second
	adminWithin   = 6 * time.Second

	// manySubdomains is where a stream gets more merges than splits.
	manySubdomains = 16
)

// operator is the workload of admin calls. It checks nothing itself, but keeps
// the other workloads' points on the move.
type operator struct{ *cluster }

func (operator) prepare(context.Context) error { return nil }

func (o operator) clients() []clientLoop {
	return []clientLoop{o.mover(feedStream), o.mover(registerStream), o.mover(deleteStream), o.mover(watchStream), o.upkeep}
}

func (o operator) finish(context.Context) error { return o.require(transfers, "finished", 0.5) }

// do makes a call through any node. It may well be refused, since the operator's
// picture of the stream is often out of date.
func (o operator) do(ctx context.Context, random *rand.Rand, what string, call func(context.Context, *client.Client) error) error {
	if o.spared.Load() {
		return nil
	}
	n, began := o.nodes[random.IntN(len(o.nodes))], o.history.now()
	ctx, cancel := context.WithTimeout(ctx, adminWithin)
	defer cancel()
	err := call(ctx, n.client)
	o.history.call(began, err, "%s through %s", what, n.name)
	if err == nil || errors.Is(err, client.ErrInvalid) || errors.Is(err, client.ErrNotFound) {
		return nil
	}
	return o.noteFailure("admin calls", err)
}

// upkeep compacts, which empties the logs, so that a node that was away must catch
// up from tables. Now and then it rebalances instead.
func (o operator) upkeep(ctx context.Context, random *rand.Rand) (err error) {
	for err == nil && wait.For(ctx, upkeepEvery) {
		if random.IntN(3) == 0 {
			err = o.do(ctx, random, "rebalance", func(ctx context.Context, c *client.Client) error {
				return c.Rebalance(ctx, client.RebalanceOptions{}, nil)
			})
			continue
		}
		err = o.do(ctx, random, "compact", func(ctx context.Context, c *client.Client) error {
			_, err := c.Compact(ctx, "")
			return err
		})
	}
	return err
}

// mover asks for one transfer of a stream after another. While the stream cannot be
// listed, it goes by the last list, so that transfers also begin in the middle of faults.
func (o operator) mover(stream string) clientLoop {
	return func(ctx context.Context, random *rand.Rand) (err error) {
		var subdomains []client.Subdomain
		var groups []client.Group
		for err == nil && wait.For(ctx, transferEvery) {
			err = o.do(ctx, random, "list "+stream, func(ctx context.Context, c *client.Client) error {
				ctx, cancel := context.WithTimeout(ctx, time.Second)
				defer cancel()
				listed, err := c.Subdomains(ctx, stream)
				if err != nil {
					return err
				}
				status, err := c.Status(ctx)
				if err == nil {
					subdomains, groups = listed, status.Groups
				}
				return err
			})
			if err == nil && len(subdomains) > 0 && len(groups) > 0 {
				what, call := randomTransfer(random, subdomains, groups)
				err = o.do(ctx, random, what, call)
			}
		}
		return err
	}
}

func randomTransfer(random *rand.Rand, subdomains []client.Subdomain, groups []client.Group) (what string, call func(context.Context, *client.Client) error) {
	s := subdomains[random.IntN(len(subdomains))]
	switch choice := random.IntN(3); {
	case choice == 0 && (len(subdomains) < manySubdomains || random.IntN(2) == 0):
		options := client.SplitOptions{ByTime: random.IntN(3) == 0}
		return fmt.Sprintf("split %d %+v", s.ID, options), func(ctx context.Context, c *client.Client) error {
			return c.Split(ctx, s.ID, options, nil)
		}
	case choice < 2:
		for _, other := range subdomains {
			if areNeighbours(s, other) {
				return fmt.Sprintf("merge %d and %d", s.ID, other.ID), func(ctx context.Context, c *client.Client) error {
					return c.Merge(ctx, s.ID, other.ID, nil)
				}
			}
		}
	}
	group := groups[random.IntN(len(groups))].ID
	return fmt.Sprintf("move %d to group %d", s.ID, group), func(ctx context.Context, c *client.Client) error {
		return c.Move(ctx, s.ID, group, nil)
	}
}

// areNeighbours reports whether two subdomains share a whole side.
func areNeighbours(a, b client.Subdomain) bool {
	if a.From.Equal(b.From) && a.To.Equal(b.To) {
		return a.HilbertTo == b.HilbertFrom || b.HilbertTo == a.HilbertFrom
	}
	return a.HilbertFrom == b.HilbertFrom && a.HilbertTo == b.HilbertTo && (a.To.Equal(b.From) || b.To.Equal(a.From))
}
