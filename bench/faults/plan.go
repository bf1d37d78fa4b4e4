package main

import (
	"fmt"
	"math/rand/v2"
	"time"
)

const (
	// roundFaults is how many faults come between two checks that the cluster mends itself.
	roundFaults = 9

	// The gap between the starts of two faults is about as long as one lasts, so many overlap.
	shortestGap, longestGap = 500 * time.Millisecond, 3500 * time.Millisecond
)

// plan is what a seed decides. Timing is the machine's, so a seed repeats its faults
// but not all that comes of them.
type plan struct {
	seed         uint64
	nodes        int
	replaceAfter time.Duration
	rounds       [][]fault
}

// fault is one that is planned.
type fault struct {
	kind
	target     int
	seed       uint64 // for its details
	lasts, gap time.Duration
}

// makePlan deals faults from shuffled decks of the kinds, so each comes once before any comes again.
func makePlan(seed uint64, kinds []kind, faults int) plan {
	random := rand.New(rand.NewPCG(seed, 0))
	between := func(least, most time.Duration) time.Duration {
		return least + time.Duration(random.Int64N(int64(most-least)))
	}
	p := plan{seed: seed, nodes: 3 + int(seed%3), replaceAfter: 10 * time.Minute}
	if seed%2 == 1 {
		p.replaceAfter = 2 * time.Second
	}
	var deck []int
	var victim int
	for i := range faults {
		if i%roundFaults == 0 {
			p.rounds, victim = append(p.rounds, nil), random.IntN(p.nodes)
		}
		if len(deck) == 0 {
			deck = random.Perm(len(kinds))
		}
		k := kinds[deck[0]]
		f := fault{
			kind: k, target: random.IntN(p.nodes), seed: random.Uint64(),
			lasts: between(k.longest/5, k.longest), gap: between(shortestGap, longestGap),
		}
		if deck = deck[1:]; f.harms {
			f.target = victim
		}
		p.rounds[len(p.rounds)-1] = append(p.rounds[len(p.rounds)-1], f)
	}
	return p
}

func (p plan) String() string {
	return fmt.Sprintf("seed %d, %d nodes, replaced after %v", p.seed, p.nodes, p.replaceAfter)
}
