package main

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/wait"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// idleFor covers several rounds of all that a server does every few seconds.
const idleFor = 8 * time.Second

// warm runs both stores at once, and times each class on one straight after the other,
// so that a drift in the machine's speed does not show in the ratio.
func (r *sizeRun) warm(ctx context.Context) error {
	const started = "first answer after a start, s"
	return r.start(ctx, 0, defaultMemoryMiB, started, func(small server) error {
		return r.start(ctx, 1, defaultMemoryMiB, started, func(large server) error {
			servers := pair[server]{small, large}
			if err := r.idle(ctx, servers); err != nil {
				return err
			}
			for _, name := range r.classes {
				for i, s := range servers {
					timed, err := timeClasses(ctx, ofClass(r.stores[i].probes, name), s.answer)
					if err != nil {
						return err
					}
					r.table.set(i, name+", ms", timed[name].median)
				}
			}
			r.table.row("small, ms").target = r.mostSmall
			for i, s := range servers {
				if err := r.whereNow(ctx, i, s); err != nil {
					return err
				}
				r.table.set(i, "peak resident MiB in the queries", peakResidentMiB(s.process.PID()))
			}
			return nil
		})
	})
}

func (r *sizeRun) idle(ctx context.Context, servers pair[server]) error {
	wait.For(ctx, time.Second) // for what a start leaves to the background
	began, before := time.Now(), pair[time.Duration]{cpuTime(servers[0].process.PID()), cpuTime(servers[1].process.PID())}
	wait.For(ctx, idleFor)
	for i, s := range servers {
		pid := s.process.PID()
		r.table.set(i, "idle: % of a core", 100*float64(cpuTime(pid)-before[i])/float64(time.Since(began)))
		r.table.set(i, "idle: resident MiB", procMiB(fmt.Sprintf("/proc/%d/status", pid), "VmRSS"))
		held, err := s.holdings(ctx)
		if err != nil {
			return err
		}
		r.table.set(i, "idle: open files", float64(held.files))
		r.table.set(i, "idle: goroutines", float64(held.goroutines))
	}
	return nil
}

// whereNow times latest with no bound on time: of the objects that have a track query, one at a time, and of all.
func (r *sizeRun) whereNow(ctx context.Context, i int, s server) error {
	store := r.stores[i]
	last := lastTimes(store.newest)
	everyone := probe{class: class{name: "everyone now", kind: latest}, from: point.MinTime, to: point.MaxTime + 1}
	var single []probe
	for _, p := range ofClass(store.probes, "track") {
		one := everyone
		one.class.name, one.id = "one object now", p.id
		if object := slices.Index(store.newest.IDs, p.id); object >= 0 {
			one.want.add(last[object])
		}
		single = append(single, one)
	}
	everyone.want.add(last...)

	ask := func(ctx context.Context, p probe) (answer, error) {
		var sel query.Selection
		if p.id != "" {
			sel.IDs = []string{p.id}
		}
		result, err := s.Latest(ctx, stream, sel, query.Latest{}, client.ReadOptions{})
		if err != nil {
			return answer{}, err
		}
		return p.sumUp(result.Batches())
	}
	times, err := timePass(ctx, slices.Concat(single, single), ask)
	if err != nil {
		return err
	}
	r.table.set(i, "where is one object now, ms", summarize(times[len(single):]).median)
	if times, err = timePass(ctx, []probe{everyone}, ask); err != nil {
		return err
	}
	r.table.set(i, "where is everyone now, first after a start, ms", summarize(times).median)
	timed, err := timeRuns(ctx, func() (answer, error) { return ask(ctx, everyone) }, everyone.check)
	r.table.set(i, "where is everyone now, ms", timed.median)
	return err
}

// lastTimes returns each object's, for a batch whose dictionary has each once.
func lastTimes(points *point.Batch) []int64 {
	last := slices.Repeat([]int64{math.MinInt64}, len(points.IDs))
	for row, object := range points.ID {
		last[object] = max(last[object], points.Time[row])
	}
	return last
}

// cold asks the queries of each class once, of a server that has just started with none of its files in memory.
// It then reads the whole stream likewise.
func (r *sizeRun) cold(ctx context.Context) error {
	const peakRow = "peak resident MiB"
	fromCold := func(what string, measure func(int, server) (float64, error)) error {
		for i, dir := range r.dirs {
			if err := dropFromPageCache(dir); err != nil {
				return err
			}
			err := r.serve(ctx, dir, smallMemoryMiB, func(s server) error {
				figure, err := measure(i, s)
				r.table.set(i, what, figure)
				r.table.set(i, peakRow, peakResidentMiB(s.process.PID()))
				return err
			})
			if err != nil {
				return err
			}
		}
		return nil
	}
	r.table.row(peakRow)
	for _, name := range r.classes {
		err := fromCold(name+", ms", func(i int, s server) (float64, error) {
			times, err := timePass(ctx, ofClass(r.stores[i].probes, name), s.answer)
			return summarize(times).median, err
		})
		if err != nil {
			return err
		}
	}
	return fromCold("every point, points/s", func(i int, s server) (float64, error) {
		all := probe{class: class{name: "every point"}, from: point.MinTime, to: point.MaxTime + 1}
		return rate(r.points[i], func() error {
			got, err := s.answer(ctx, all)
			if err == nil && got.rows != int64(r.points[i]) {
				return fmt.Errorf("the whole stream has %d rows, want %d", got.rows, r.points[i])
			}
			return err
		})
	})
}
