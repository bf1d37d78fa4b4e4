package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/octrail/octrail/internal/wait"
)

// injectWithin is how long a round goes on with faults that find nothing to act on.
const injectWithin = settleWithin

// injectRound returns once all the faults have been injected, and lifted. One that
// cannot be injected yet goes to the back of the queue.
func (c *cluster) injectRound(ctx context.Context, queue []fault) error {
	const tryAgainAfter = 200 * time.Millisecond
	var lifting sync.WaitGroup
	defer lifting.Wait()
	for last := time.Now(); len(queue) > 0 && ctx.Err() == nil; queue = queue[1:] {
		f := queue[0]
		s := &strike{cluster: c, target: f.target, random: rand.New(rand.NewPCG(f.seed, 0))}
		err := f.inject(ctx, s)
		if errors.Is(err, errNotNow) && time.Since(last) < injectWithin {
			f.seed++
			queue = append(queue, f)
			wait.For(ctx, tryAgainAfter)
			continue
		} else if err != nil {
			return fmt.Errorf("inject %s: %w", f.name, err)
		}
		c.history.note("FAULT", "%s: %s", f.name, s.what)
		c.history.count(injected, f.name)
		lifting.Go(func() {
			wait.For(ctx, f.lasts)
			s.lift()
			c.history.note("LIFTED", "%s", f.name)
		})
		wait.For(ctx, f.gap)
		last = time.Now()
	}
	return context.Cause(ctx)
}
