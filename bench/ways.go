package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"runtime"
	"slices"
	"time"
)

// way is one way to put queries to a peer: a layout, with settings. No planner finds the best by itself.
type way struct {
	name string
	ask  answerer
}

const (
	// A trial has from fewestTrials to mostTrials queries: as many as fit in trialBudget.
	fewestTrials, mostTrials = 5, 20
	trialBudget              = 2 * time.Second

	// A way that a trial finds less than this many times slower than the best is timed too.
	closeCall = 1.1
)

// timeBestWays times each class in the way that is fastest for it.
func (f *storeFigures) timeBestWays(ctx context.Context, probes []probe, ways []way) error {
	runtime.GC() // what loading left behind is not the queries' garbage
	f.queries, f.ways = make(latencies), make(map[string]string)
	for _, c := range allClasses() {
		chosen := ofClass(probes, c.name)
		finalists, err := tryWays(ctx, chosen, ways)
		if err != nil {
			return err
		}
		for _, w := range finalists {
			l, err := timeClass(ctx, chosen, w.ask)
			if err != nil {
				return fmt.Errorf("%s: %w", w.name, err)
			}
			if best, timed := f.queries[c.name]; !timed || l.median < best.median {
				f.queries[c.name], f.ways[c.name] = l, w.name
			}
		}
	}
	return nil
}

// entrant is a way in a trial.
type entrant struct {
	way
	logSeconds float64 // summed over the queries so far
}

// tryWays returns the fastest way, and the next if that is close. Each gets the same
// queries, twice, and the faster time counts.
func tryWays(ctx context.Context, probes []probe, ways []way) ([]way, error) {
	if len(probes) == 0 {
		return nil, nil
	}
	entrants := make([]entrant, len(ways))
	for i, w := range ways {
		entrants[i].way = w
	}
	tried, start := 0, time.Now()
	for tried < min(len(probes), mostTrials) && len(entrants) > 1 && (tried < fewestTrials || time.Since(start) < trialBudget) {
		for i, e := range entrants {
			times, err := timePass(ctx, []probe{probes[tried], probes[tried]}, e.ask)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", e.name, err)
			}
			entrants[i].logSeconds += math.Log(slices.Min(times).Seconds())
		}
		if tried++; tried > 1 { // the more queries, the less of a lead can be chance
			entrants = leaders(entrants, tried, 1+4/float64(tried))
		}
	}
	var finalists []way
	for _, e := range leaders(entrants, tried, closeCall) {
		finalists = append(finalists, e.way)
	}
	return finalists[:min(len(finalists), 2)], nil
}

// leaders returns, fastest first, those whose geometric mean over some queries is within a factor of the best.
func leaders(entrants []entrant, queries int, factor float64) []entrant {
	slices.SortFunc(entrants, func(a, b entrant) int { return cmp.Compare(a.logSeconds, b.logSeconds) })
	limit := entrants[0].logSeconds + float64(queries)*math.Log(factor)
	return slices.DeleteFunc(entrants, func(e entrant) bool { return e.logSeconds > limit })
}
