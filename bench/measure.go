package main

import (
	"context"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"time"
)

// After a pass to warm up, which ends early at warmBudget, the queries of a class are timed
// in whole passes: timedPasses of them, or fewer once a slow store has used up passBudget.
const (
	warmBudget  = 5 * time.Second
	timedPasses = 3
	passBudget  = time.Second
)

// answerer asks a store one query and reads all of its result.
type answerer func(context.Context, probe) (answer, error)

// latency is in milliseconds. The zero latency was not measured.
type latency struct{ median, p99 float64 }

// latencies are by the name of the class.
type latencies map[string]latency

func timeClasses(ctx context.Context, probes []probe, ask answerer) (_ latencies, err error) {
	runtime.GC() // what loading left behind is not the queries' garbage
	result := make(latencies)
	for _, c := range allClasses() {
		if result[c.name], err = timeClass(ctx, ofClass(probes, c.name), ask); err != nil {
			return nil, err
		}
	}
	return result, nil
}

func timeClass(ctx context.Context, probes []probe, ask answerer) (latency, error) {
	for i, start := 0, time.Now(); i < len(probes) && time.Since(start) < warmBudget; i++ {
		if _, err := timePass(ctx, probes[i:i+1], ask); err != nil {
			return latency{}, err
		}
	}
	var times []time.Duration
	for pass, start := 0, time.Now(); pass < timedPasses && time.Since(start) < passBudget; pass++ {
		more, err := timePass(ctx, probes, ask)
		if err != nil {
			return latency{}, err
		}
		times = append(times, more...)
	}
	return summarize(times), nil
}

// timePass asks each query once, one at a time, and checks its answer.
func timePass(ctx context.Context, probes []probe, ask answerer) ([]time.Duration, error) {
	times := make([]time.Duration, len(probes))
	for i, p := range probes {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		start := time.Now()
		got, err := ask(ctx, p)
		times[i] = time.Since(start)
		if err == nil {
			err = p.check(got)
		}
		if err != nil {
			return nil, err
		}
	}
	return times, nil
}

// timeRuns times a question that is the only one of its kind, after a run to warm up.
// Each answer is checked when the clock has stopped.
func timeRuns[T any](ctx context.Context, ask func() (T, error), check func(T) error) (latency, error) {
	const fewest, most = 3, 15
	var times []time.Duration
	for began := time.Now(); len(times) <= fewest || len(times) <= most && time.Since(began) < passBudget; {
		start := time.Now()
		got, err := ask()
		times = append(times, time.Since(start))
		if err == nil {
			err = check(got)
		}
		if err := errors.Join(err, ctx.Err()); err != nil {
			return latency{}, err
		}
	}
	return summarize(times[1:]), nil
}

// summarize takes percentiles by nearest rank.
func summarize(times []time.Duration) latency {
	if len(times) == 0 {
		return latency{}
	}
	slices.Sort(times)
	percentile := func(p int) float64 {
		rank := int(math.Ceil(float64(p*len(times)) / 100))
		return times[rank-1].Seconds() * 1000
	}
	return latency{median: percentile(50), p99: percentile(99)}
}

// rate returns how many of n things a second do gets through.
func rate(n int, do func() error) (float64, error) {
	runtime.GC()
	start := time.Now()
	err := do()
	return float64(n) / time.Since(start).Seconds(), err
}

// loads is how often a load is timed. One alone varies by a fifth on a shared machine.
const loads = 3

// medianRate times a load several times, each into an empty dir. The last may go on to use what it stored.
func medianRate(dir string, load func(isLast bool) (perSecond float64, err error)) (float64, error) {
	var rates [loads]float64
	for i := range rates {
		err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700))
		if err == nil {
			rates[i], err = load(i == loads-1)
		}
		if err != nil {
			return 0, err
		}
	}
	slices.Sort(rates[:])
	return rates[loads/2], nil
}

// diskBytes adds up the files at or under path, each at its length or the space
// allocated to it, whichever is more. Hard links to one file count once.
func diskBytes(path string) (int64, error) {
	var total int64
	seen := make(map[uint64]bool)
	err := filepath.WalkDir(path, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if stat := info.Sys().(*syscall.Stat_t); !seen[stat.Ino] {
			seen[stat.Ino] = true
			total += max(stat.Size, stat.Blocks*512)
		}
		return nil
	})
	return total, err
}
