package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/octrail/octrail/point"
)

// batchRows is the size of every store's writes.
const batchRows = 10_000

// bench is one run: its input, and the figures taken so far.
type bench struct {
	binary        string // octrail
	pgBin         string // the directory of initdb and postgres; "": look in PATH
	clickHouseBin string // "": likewise
	dataFile      string
	points        *point.Batch   // those of dataFile, each once
	batches       []*point.Batch // the same, as a producer would send them
	probes        []probe
	tiles         []mapTile // nil until chooseTiles
	figures       figures

	overloadFor time.Duration
}

// part is a measurement that can be taken by itself. It gets an empty directory.
type part struct {
	name string
	run  func(b *bench, ctx context.Context, dir string) error
}

func allParts() []part {
	return []part{
		{"octrail", (*bench).octrail},
		{"live", (*bench).live},
		{"watch", (*bench).watch},
		{"import", (*bench).importFile},
		{"memory", (*bench).smallMemory},
		{"recovery", (*bench).recovery},
		{"cluster", (*bench).cluster},
		{"counts", (*bench).counts},
		{"tiles", (*bench).drawTiles},
		{"encounters", (*bench).encounters},
		{"duckdb", (*bench).duckDB},
		{"postgis", (*bench).postGIS},
		{"clickhouse", (*bench).clickHouse},
		{"engine", (*bench).engine},
		{"pebble", (*bench).pebble},
	}
}

// longParts take minutes of mostly waiting, and run only when they are named.
func longParts() []part {
	return []part{{"hotspot", (*bench).hotSpot}, {"growth", (*bench).growth}, {"overload", (*bench).overload}, {"backup", (*bench).backup},
		{"claims", (*bench).claims}}
}

// shipsParts are those that set Octrail against its peers.
const shipsParts = "octrail,import,duckdb,postgis,clickhouse"

// chooseParts returns the parts in a comma-separated list, or the usual ones for "".
func chooseParts(list string) ([]part, error) {
	names := strings.Fields(strings.ReplaceAll(list, ",", " "))
	if len(names) == 0 {
		return allParts(), nil
	}
	var known []string
	parts := slices.Concat(allParts(), longParts(), sizeParts())
	for _, p := range parts {
		known = append(known, p.name)
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("there is no part %q; choose from %s", name, strings.Join(known, ","))
		}
	}
	if slices.Contains(names, "live") { // it is paced by the top rate
		names = append(names, "octrail")
	}
	return slices.DeleteFunc(parts, func(p part) bool { return !slices.Contains(names, p.name) }), nil
}

type options struct {
	binary, data, queries, only  string
	pgBin, clickHouseBin, charts string
	seed                         uint64
	overloadFor                  time.Duration
}

func main() {
	var o options
	flag.StringVar(&o.binary, "octrail", "bin/octrail", "the `binary` to measure")
	flag.StringVar(&o.pgBin, "pgbin", "", "`directory` of initdb and postgres (default: look in PATH)")
	flag.StringVar(&o.clickHouseBin, "clickhouse", "", "the `program` clickhouse-server or clickhouse (default: look in PATH)")
	flag.StringVar(&o.charts, "charts", "bin/charts", "`directory` to draw the charts in")
	flag.StringVar(&o.data, "data", "", "CSV `file` of id,time,lon,lat and any attributes, or "+shipsData+" for simulated ones (default: a simulated fleet)")
	flag.StringVar(&o.queries, "queries", "", "CSV `file` of queries and their answers (default: drawn from the data)")
	flag.StringVar(&o.only, "only", "", "comma-separated `parts` to run (default: all but the long ones; for ships, "+shipsParts+")")
	flag.Uint64Var(&o.seed, "seed", 1, "for the simulated data and the drawn queries")
	flag.DurationVar(&o.overloadFor, "overload", 10*time.Minute, "how long the part called overload goes on")
	tdrive := flag.String("tdrive", "", "measure nothing, but turn this `directory` of T-Drive files into data, on stdout")
	flag.Parse()
	log.SetFlags(log.Ltime)
	if flag.NArg() > 0 || o.overloadFor <= 0 {
		flag.Usage()
		os.Exit(2)
	}

	var err error
	if *tdrive != "" {
		err = convertTDrive(os.Stdout, *tdrive)
	} else {
		err = run(os.Stdout, o)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(out io.Writer, o options) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if o.data == shipsData && o.only == "" {
		o.only = shipsParts
	}
	parts, err := chooseParts(o.only)
	if err != nil {
		return err
	}
	for _, named := range []string{o.pgBin, o.clickHouseBin} {
		if _, err := os.Stat(named); strings.Contains(named, "/") && err != nil {
			return err
		}
	}
	scratch, err := os.MkdirTemp("", "octrail-bench-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()

	b := &bench{binary: o.binary, pgBin: o.pgBin, clickHouseBin: o.clickHouseBin, overloadFor: o.overloadFor}
	b.describeMachine()
	if err := errors.Join(b.loadPoints(o, scratch), ctx.Err()); err != nil {
		return err
	}
	if err := b.loadProbes(o); err != nil {
		return err
	}
	b.figures.medianRows = medianRows(b.probes)
	failures := b.runParts(ctx, parts, scratch)
	b.figures.print(out)
	return errors.Join(failures, b.figures.drawCharts(o.charts, strings.TrimSuffix(filepath.Base(b.dataFile), filepath.Ext(b.dataFile))))
}

// runParts goes on past a part that fails, and keeps none of that one's figures.
func (b *bench) runParts(ctx context.Context, parts []part, scratch string) (failures error) {
	for _, p := range parts {
		before := b.figures
		before.peakMiB = maps.Clone(before.peakMiB)
		if err := b.runPart(ctx, p, scratch); err != nil {
			b.figures, failures = before, errors.Join(failures, fmt.Errorf("%s: %w", p.name, err))
			b.figures.note("**The part %s failed**, and so does the run.", p.name)
		}
		if ctx.Err() != nil {
			break
		}
	}
	return failures
}

func (b *bench) runPart(ctx context.Context, p part, scratch string) error {
	dir, err := os.MkdirTemp(scratch, p.name)
	if err != nil {
		return err
	}
	// No part pays for the garbage or the dirty pages of the one before.
	debug.FreeOSMemory()
	syscall.Sync() //nolint:errcheck,nolintlint // it has a result only on some systems
	start := time.Now()
	err = p.run(b, ctx, dir)
	log.Printf("%s took %.0f s", p.name, time.Since(start).Seconds())
	return errors.Join(err, os.RemoveAll(dir))
}
