package main

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/octrail/octrail/internal/wait"
)

const (
	compactEvery = 6 * time.Second
	adminWithin  = 8 * time.Second
)

// operator is the workload of admin calls.
type operator struct{ *cluster }

func newOperator(c *cluster) operator { return operator{c} }

func (operator) prepare(context.Context) error { return nil }

func (o operator) clients() []clientLoop { return []clientLoop{o.compact} }

// compact empties the logs, so that a node that was away must catch up from tables.
func (o operator) compact(ctx context.Context, random *rand.Rand) error {
	for wait.For(ctx, compactEvery) {
		ctx, cancel := context.WithTimeout(ctx, adminWithin)
		_, err := o.nodes[random.IntN(len(o.nodes))].client.Compact(ctx, "")
		cancel()
		o.history.note("compact", "%v", err)
		if err != nil {
			if err := o.noteFailure("compactions", err); err != nil {
				return err
			}
		}
	}
	return nil
}

func (operator) finish(context.Context) error { return nil }
