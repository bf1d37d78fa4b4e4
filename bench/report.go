package main

import (
	"fmt"
	"io"
	"log"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/octrail/octrail/geo"
)

// figures are the results of a run. A zero was not measured.
type figures struct {
	notes            []string
	points, fileRows int
	ships            bool           // the input is those
	medianRows       map[string]int // of the right answers, by class

	octrail, smallMemory, cluster, engine, pebble storeFigures
	duckDB, postGIS, clickHouse                   storeFigures // each figure from the layout that is best at it

	peakMiB    map[int]float64 // resident, by --memory, of all servers run with it
	live       latency         // of small queries
	liveIngest float64

	clusterPeakMiB, largestGroup, groupsAsked float64 // the last two in points, and by a small query

	recoverySeconds, killedIngestSeconds float64

	polygon, polygonBox latency // of counts
	encounters          encounterFigures
	tileKB              map[geo.Tile]float64
	sizes               []*sizeTable
}

type storeFigures struct {
	name     string
	ingest   float64 // points a second
	imported float64 // rows of CSV a second
	bytes    int64
	layout   string            // of a peer with several: the smallest
	ways     map[string]string // of a peer: the fastest, by class
	fresh    latencies         // straight after ingest
	queries  latencies         // after compacting
	grouped  latencies         // of counts, by the name of the grouping
	tiles    tileTimes
}

// note adds a line on how the run was made, and shows it as progress.
func (f *figures) note(format string, args ...any) {
	log.Printf(format, args...)
	f.notes = append(f.notes, fmt.Sprintf(format, args...))
}

func (f *figures) sawPeak(memoryMiB int, peakMiB float64) {
	if f.peakMiB == nil {
		f.peakMiB = make(map[int]float64)
	}
	f.peakMiB[memoryMiB] = max(f.peakMiB[memoryMiB], peakMiB)
}

func (s *storeFigures) sawLayout(name string, bytes int64) {
	if s.bytes == 0 || bytes < s.bytes {
		s.layout, s.bytes = name, bytes
	}
}

func named(name string, s storeFigures) storeFigures {
	s.name = name
	return s
}

func (f *figures) peers() []storeFigures {
	return []storeFigures{named("DuckDB", f.duckDB), named("PostGIS", f.postGIS), named("ClickHouse", f.clickHouse)}
}

func (f *figures) stores() []storeFigures {
	stores := []storeFigures{
		named("Octrail", f.octrail),
		named(fmt.Sprintf("Octrail, --memory %dMiB", smallMemoryMiB), f.smallMemory),
		named("Octrail, three replicas", f.cluster),
	}
	stores = append(stores, f.peers()...)
	return append(stores, named("lsmoctree, in-process", f.engine), named("Pebble stand-in, in-process", f.pebble))
}

func (f *figures) perPoint(bytes int64) float64 { return float64(bytes) / float64(f.points) }

func (f *figures) print(w io.Writer) {
	for _, note := range f.notes {
		fmt.Fprintln(w, "-", note)
	}

	if slices.ContainsFunc(f.stores(), func(s storeFigures) bool { return s.imported > 0 || s.bytes > 0 }) {
		f.printStores(w)
	}
	f.printBestPeers(w)
	f.printGrouped(w)
	f.printTiles(w)
	f.encounters.print(w)
	for _, table := range f.sizes {
		table.print(w)
	}
	if goals := f.goals(); len(f.sizes) == 0 && slices.ContainsFunc(goals, func(g goal) bool { return g.ours > 0 }) || f.octrail.queries != nil {
		printHeader(w, "Goals", "what", "ours", "theirs", "ratio", "first step", "target")
		for _, g := range goals {
			printRow(w, g.what, number(g.ours), number(g.theirs), g.ratioText(), g.verdict(g.firstStep), g.verdict(g.target))
		}
	}
}

func (f *figures) printStores(w io.Writer) {
	printHeader(w, "Loading and size", "store", "ingest, points/s", "CSV import, rows/s", "bytes a point", "smallest layout")
	for _, s := range f.stores() {
		if s.imported > 0 || s.bytes > 0 {
			printRow(w, s.name, number(s.ingest), number(s.imported), number(f.perPoint(s.bytes)), s.layout)
		}
	}

	header := []string{"median / p99, ms"}
	for _, c := range allClasses() {
		header = append(header, c.name)
	}
	printHeader(w, "Queries", header...)
	for _, s := range f.stores() {
		printLatencies(w, s.name, s.queries)
		printLatencies(w, s.name+", straight after ingest", s.fresh)
	}
	if f.live != (latency{}) {
		printLatencies(w, "Octrail, during ingest of "+number(f.liveIngest)+" points/s", latencies{"small": f.live})
	}
}

func printLatencies(w io.Writer, name string, l latencies) {
	if l == nil {
		return
	}
	cells := []string{name}
	for _, c := range allClasses() {
		cells = append(cells, l[c.name].String())
	}
	printRow(w, cells...)
}

func (l latency) String() string {
	if l == (latency{}) {
		return number(0)
	}
	return number(l.median) + " / " + number(l.p99)
}

func (f *figures) printGrouped(w io.Writer) {
	stores := slices.DeleteFunc(f.stores(), func(s storeFigures) bool { return s.grouped == nil })
	if len(stores) > 0 {
		printHeader(w, "Counts of all points", "median / p99, ms", byHour, byCell, topIDs)
	}
	for _, s := range stores {
		printRow(w, s.name, s.grouped[byHour].String(), s.grouped[byCell].String(), s.grouped[topIDs].String())
	}
}

func printHeader(w io.Writer, title string, columns ...string) {
	fmt.Fprintf(w, "\n### %s\n\n", title)
	printRow(w, columns...)
	fmt.Fprintln(w, "|---|"+strings.Repeat("--:|", len(columns)-1))
}

func printRow(w io.Writer, cells ...string) { fmt.Fprintln(w, "|", strings.Join(cells, " | "), "|") }

// number gives three digits, which is more than a second run would repeat.
func number(x float64) string {
	if x == 0 {
		return "–"
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'e', 2, 64), 64)
	if rounded >= 100 {
		return commas(int(rounded))
	}
	return strconv.FormatFloat(rounded, 'f', 2-int(math.Floor(math.Log10(rounded))), 64)
}

func commas(n int) string { return humanize.Comma(int64(n)) }
