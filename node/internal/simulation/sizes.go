package main

import (
	"context"
	"io"
	"math"
	"runtime"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/octrail/octrail/scheduler"
)

const (
	// perNode is the points a second that a cluster takes for each of its nodes.
	perNode    = 50_000
	pointBytes = 5
)

// compareSizes prints a table for each experiment, with a column for each number of nodes.
// The catalog is measured with so much of a stream in it.
func compareSizes(w io.Writer, sizes []int, history time.Duration) {
	columns := []string{"nodes"}
	for _, nodes := range sizes {
		columns = append(columns, humanize.Comma(int64(nodes)))
	}
	for _, experiment := range []struct {
		title string
		run   func(nodes int) []figure
	}{
		{"placing replicas", placeReplicas},
		{"ten minutes of a live stream", writeLive},
		{"the catalog after a day", func(nodes int) []figure { return measureCatalog(nodes, history) }},
		{"a tenth more nodes, after an hour", func(nodes int) []figure { return grow(nodes, history/24) }},
	} {
		var results [][]figure
		for _, nodes := range sizes {
			results = append(results, experiment.run(nodes))
		}
		printHeader(w, experiment.title, columns...)
		for row, first := range results[0] {
			cells := []string{first.name}
			for _, figures := range results {
				cells = append(cells, figures[row].text)
			}
			printRow(w, cells...)
		}
	}
}

func placeReplicas(nodes int) []figure {
	c := newCluster(nodes)
	figures := []figure{counted("catalog entries to form the cluster", c.entries), timed("a plan that finds nothing to do", func() { c.plan() })}
	before := c.View().LastReplica
	c.join()
	figures = append(figures, timed("a plan for a node that joins", func() { c.plan() }))
	c.reconcile()
	var most int
	for _, n := range c.View().Nodes {
		most = max(most, len(c.View().GroupsOn(n.ID)))
	}
	return append(figures, counted("replicas that are moved for it", int(c.View().LastReplica-before)-replicas), counted("most replicas on a node", most))
}

func writeLive(nodes int) []figure {
	const batchPoints, valueBytes = 10_000, 8
	c := newCluster(nodes)
	entries, entryBytes := c.entries, c.entryBytes
	s := runStream(c, transfers, float64(nodes*perNode), jumping, 2*jumpEvery)
	seconds, followers, samples := s.now.Seconds(), float64(nodes-1), s.sample()

	var groupsMet float64
	for _, cut := range s.cuts {
		groupsMet += 1 - math.Pow(1-s.latest().share(cut.Hilbert), batchPoints)
	}
	return append(s.outcome(),
		rounded("least skew", slices.Min(s.skews)),
		rounded("points in a Raft entry, from a batch of 10,000", batchPoints/groupsMet),
		rounded("Raft entries a second in each group", perNode*groupsMet/batchPoints),
		timed("cutting a shard", func() { scheduler.PlanSubdomains(scheduler.PlanTrial(start), samples, s.loads) }),
		rounded("MB of samples that one node gathers for it", float64(len(samples)*valuesPerSample*valueBytes)/1e6),
		rounded("catalog entries a second", float64(c.entries-entries)/seconds),
		rounded("copies of them that its leader sends a second", float64(c.entries-entries)*followers/seconds),
		rounded("kB a second in those", float64(c.entryBytes-entryBytes)*followers/seconds/1e3),
	)
}

// aged returns a cluster that has taken an even stream for a time, and the points in each subdomain.
func aged(nodes int, age time.Duration) (c *cluster, points int64) {
	c = newCluster(nodes)
	places := newTraffic(nodes).cities
	var loads []scheduler.Load
	for _, g := range c.View().Groups {
		loads = append(loads, scheduler.Load{Group: g.ID})
	}
	first := scheduler.PlanTrial(start) // at these rates, all shards are as short
	first.Expected = (first.To - first.From) * int64(nodes) * perNode / 1e6
	cuts, _ := scheduler.PlanSubdomains(first, []scheduler.Sample{{Seen: int64(len(places)), Values: places}}, loads)
	for from := start; from < start+age.Microseconds(); from += first.To - first.From {
		c.activate(c.createShard(from, from+first.To-first.From, cuts)...)
	}
	return c, first.Expected / int64(len(cuts))
}

func holding(points int64) func(*scheduler.Usage) {
	return func(u *scheduler.Usage) { u.Points, u.Bytes, u.Cold = points, points*pointBytes, true }
}

func liveBytes() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // what the first took from pools
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func measureCatalog(nodes int, age time.Duration) []figure {
	empty := liveBytes()
	c, points := aged(nodes, age)
	memory := liveBytes() - empty
	var saved []byte
	saving := timed("making a snapshot", func() { saved = must(must(c.Snapshot()).Save(context.Background(), "")) })
	groups, subdomains := c.survey(holding(points))
	return []figure{
		counted("subdomains", len(subdomains)),
		rounded("MB of points in each", float64(points*pointBytes)/1e6),
		rounded("MB of each node's memory", memory/1e6),
		rounded("MB in a snapshot", float64(len(saved))/1e6),
		saving,
		timed("a rebalancing plan that finds nothing to do", func() {
			scheduler.Rebalance(groups, subdomains, scheduler.Limits{Steps: stepsAtOnce, Only: ^scheduler.Cause(0)})
		}),
	}
}

// grow plans all the transfers that even out the bytes of a cluster at rest, at once, and adds them up.
func grow(nodes int, age time.Duration) []figure {
	c, points := aged(nodes, age)
	for range nodes / 10 {
		c.join()
	}
	c.reconcile()
	groups, subdomains := c.survey(holding(points))
	plan := func(steps int) []scheduler.Step {
		planned, _ := scheduler.Rebalance(groups, subdomains, scheduler.Limits{Steps: steps, Only: scheduler.Bytes})
		return planned
	}
	held, groupOf := make(map[uint64]float64), make(map[uint64]uint64) // the first in subdomains
	for _, u := range subdomains {
		held[u.Group]++
		groupOf[u.ID] = u.Group
	}
	before, steps := c.skew(held), plan(math.MaxInt)
	for _, step := range steps {
		held[groupOf[step.Sources[0]]]--
		for _, share := range step.Shares {
			held[share.Group] += share.Fraction
		}
	}
	return []figure{
		rounded("skew of bytes before", before),
		rounded("and after", c.skew(held)),
		counted("transfers", len(steps)),
		rounded("% of the points copied", 100*float64(len(steps))/float64(len(subdomains))),
		timed("a plan of four", func() { plan(stepsAtOnce) }),
		rounded("minutes of copying, two at a time", float64(len(steps))*float64(points)/(maxCopying*copiedPerSecond)/60),
	}
}
