package main

import (
	"fmt"
	"math"
)

// goal sets one of our figures against another figure.
type goal struct {
	what              string
	ours, theirs      float64
	sense             sense
	firstStep, target float64 // bounds on the ratio; 0: none
}

// sense says how a goal's ratio is taken, and which way it is bounded.
type sense int

const (
	timesAsMuch       sense = iota // ours ÷ theirs, at least
	timesAsFast                    // theirs ÷ ours, at least
	timesAsFastAsSome              // the same, but a peer that might be faster was not measured
	atMost                         // ours ÷ theirs
)

// ratio is 0 unless both figures were measured.
func (g goal) ratio() float64 {
	switch {
	case g.ours == 0 || g.theirs == 0:
		return 0
	case g.sense == timesAsFast || g.sense == timesAsFastAsSome:
		return g.theirs / g.ours
	}
	return g.ours / g.theirs
}

func (g goal) ratioText() string {
	if g.ratio() == 0 {
		return "not measured"
	}
	return number(g.ratio()) + "×"
}

func (g goal) verdict(bound float64) string {
	sign, met := "≥", g.ratio() >= bound
	if g.sense == atMost {
		sign, met = "≤", g.ratio() <= bound
	}
	switch {
	case bound == 0:
		return ""
	case g.ratio() == 0:
		return fmt.Sprintf("%s %v", sign, bound)
	case met && g.sense == timesAsFastAsSome:
		return fmt.Sprintf("%s %v **not established**", sign, bound)
	case met:
		return fmt.Sprintf("%s %v met", sign, bound)
	}
	return fmt.Sprintf("%s %v **missed**", sign, bound)
}

func (f *figures) goals() []goal {
	duck := f.duckDB
	goals := []goal{
		{"ingest, points/s, against DuckDB", f.octrail.ingest, duck.ingest, timesAsMuch, 1, 2},
		{"CSV import, rows/s, against DuckDB", f.octrail.imported, duck.imported, timesAsMuch, 0.5, 1.2},
		{"bytes a point, against DuckDB's best", f.perPoint(f.octrail.bytes), f.perPoint(duck.bytes), atMost, 1, 0.7},
	}
	if f.ships { // for which the one goal is to be behind no peer in any class
		for i := range goals {
			goals[i].firstStep, goals[i].target = 0, 0
		}
		return append(goals, f.classGoals()...)
	}
	goals = append(goals, f.classGoals()...)
	goals = append(goals, f.countGoals(duck)...)
	goals = append(goals, f.tileGoals()...)
	goals = append(goals, f.encounters.goals()...)
	for _, mib := range []int{defaultMemoryMiB, smallMemoryMiB} {
		goals = append(goals, goal{fmt.Sprintf("peak resident MiB, against --memory %dMiB", mib), f.peakMiB[mib], float64(mib), atMost, 1.5, 1.25})
	}
	for _, c := range allClasses() {
		what := c.name + " straight after ingest, ms, against after compact"
		goals = append(goals, goal{what, f.octrail.fresh[c.name].median, f.octrail.queries[c.name].median, atMost, 0, 1.5})
	}
	goals = append(goals,
		goal{"small's p99 during ingest, ms, against its idle median", f.live.p99, f.octrail.queries["small"].median, atMost, 0, 20},
		goal{"first answer after kill -9, s, against the ingest", f.recoverySeconds, f.killedIngestSeconds, atMost, 0, 0.2},
		goal{"three replicas' ingest, points/s, against one node's", f.cluster.ingest, f.octrail.ingest, timesAsMuch, 0, 0.3},
		goal{"points in the largest of three groups, against the mean", f.largestGroup, float64(f.points) / clusterNodes, atMost, 1.2, 0},
		goal{"groups that a small query asks, against one", f.groupsAsked, 1, atMost, 1.5, 0},
		goal{"peak resident MiB of one of three nodes, against --memory", f.clusterPeakMiB, defaultMemoryMiB, atMost, 1.5, 1.25},
		goal{"lsmoctree's ingest, points/s, against the stand-in", f.engine.ingest, f.pebble.ingest, timesAsMuch, 0, 5},
	)
	for _, c := range rangeClasses() {
		what := "lsmoctree's " + c.name + ", ms, against the stand-in"
		goals = append(goals, goal{what, f.engine.queries[c.name].median, f.pebble.queries[c.name].median, timesAsFast, 0, 3})
	}
	return goals
}

func (f *figures) classGoals() (goals []goal) {
	peers, sense := fastest(f.duckDB.queries, f.postGIS.queries, f.clickHouse.queries), timesAsFast
	if len(f.missingPeers()) > 0 {
		sense = timesAsFastAsSome
	}
	for _, c := range allClasses() {
		g := goal{c.name + ", ms, against the best peer", f.octrail.queries[c.name].median, peers[c.name].median, sense, 1, 2}
		switch {
		case f.ships:
			g.firstStep, g.target = 0, 1
		case c.name == "large": // mostly the moving of rows, which an in-process peer is spared
			g.firstStep, g.target = 0.5, 1.2
		}
		goals = append(goals, g)
	}
	mean := goal{"geometric mean of the classes, ms", f.octrail.queries.mean(), peers.mean(), sense, 2, 4}
	if f.ships {
		mean.firstStep, mean.target = 0, 0
	}
	return append(goals, mean)
}

func (f *figures) countGoals(duck storeFigures) (goals []goal) {
	for _, name := range []string{byHour, byCell, topIDs} {
		what := "count " + name + ", ms, against DuckDB's best"
		goals = append(goals, goal{what, f.octrail.grouped[name].median, duck.grouped[name].median, timesAsFast, 1, 0})
	}
	return append(goals, goal{"count in a polygon, ms, against its bounding box", f.polygon.median, f.polygonBox.median, atMost, 0, 3})
}

func (e encounterFigures) goals() []goal {
	const what = "encounters of 20 hours, %s, against 2 hours"
	return []goal{
		{"peak resident MiB in a day's encounters, against --memory", e.peakMiB, defaultMemoryMiB, atMost, 1.5, 1.25},
		{fmt.Sprintf(what, "s"), e.long.seconds, e.short.seconds, atMost, 0, 0},
		{fmt.Sprintf(what, "µs a point selected"), e.long.microsPer(e.long.points), e.short.microsPer(e.short.points), atMost, 0, 0},
		{fmt.Sprintf(what, "µs a row returned"), e.long.microsPer(e.long.rows), e.short.microsPer(e.short.rows), atMost, 0, 0},
	}
}

// fastest takes, name by name, the least median that was measured.
func fastest(stores ...latencies) latencies {
	best := make(latencies)
	for _, s := range stores {
		for name, l := range s {
			if l.median > 0 && (best[name].median == 0 || l.median < best[name].median) {
				best[name] = l
			}
		}
	}
	return best
}

// mean is the geometric mean of the medians, and 0 unless every class has one.
func (l latencies) mean() float64 {
	product := 1.0
	for _, c := range allClasses() {
		product *= l[c.name].median
	}
	return math.Pow(product, 1/float64(len(allClasses())))
}
