package main

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/fleet"
	"github.com/octrail/octrail/internal/twin"
)

// smallBench has two days of a few vehicles, from before 1970 to after, so that
// times of both signs are rounded.
func smallBench(t *testing.T) (*bench, *twin.Store) {
	t.Helper()
	c := fleet.Config{Seed: 1, Rows: 25_000, Objects: 40, Interval: 5 * time.Minute, Start: time.Unix(-100_000, 0)}
	o := options{data: filepath.Join(t.TempDir(), "points.csv"), seed: 1}
	b := new(bench)
	must(t, simulate(o.data, c))
	must(t, b.loadPoints(o, ""))
	must(t, b.loadProbes(o))
	plain := new(twin.Store)
	for batch := range c.Batches(1000) {
		plain.Write(batch)
	}
	return b, plain
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestDrawnQueriesHaveTheAnswersOfTheTwin(t *testing.T) {
	b, plain := smallBench(t)
	if b.figures.points == b.figures.fileRows {
		t.Error("no repeated row was left out")
	}
	for _, p := range append(ofRangeClasses(b.probes), ofClass(b.probes, "track")...) {
		var want answer
		for _, found := range plain.Select(p.selection()) {
			want.rows++
			want.secondsSum += found.Time.Unix()
		}
		if p.want != want || want.rows == 0 {
			t.Fatalf("%+v: the twin answers %+v", p, want)
		}
	}
}

func TestStoresInThisProcessAnswerRightly(t *testing.T) {
	b, _ := smallBench(t)
	var some []probe
	for _, c := range allClasses() {
		some = append(some, ofClass(b.probes, c.name)[:5]...)
	}
	b.probes, b.figures.octrail.grouped = some, latencies{} // so that DuckDB takes the counts too
	parts, err := chooseParts("duckdb,engine,pebble")
	must(t, err)
	for _, p := range parts {
		must(t, p.run(b, t.Context(), t.TempDir()))
	}
	for _, c := range allClasses() {
		want := slices.Contains(rangeClasses(), c)
		if engine, pebble := b.figures.engine.queries[c.name], b.figures.pebble.queries[c.name]; engine.median > 0 != want || pebble.median > 0 != want {
			t.Errorf("%s: the engine has %v and the stand-in %v", c.name, engine, pebble)
		}
	}
	if duck := b.figures.duckDB; duck.bytes > 0 && (duck.queries.mean() == 0 || len(duck.grouped) != 3) {
		t.Errorf("something was not measured: %+v", duck)
	}
}

func classNamed(name string) class {
	classes := allClasses()
	return classes[slices.IndexFunc(classes, func(c class) bool { return c.name == name })]
}

func TestAWrongAnswerFailsTheRun(t *testing.T) {
	want := answer{rows: 2, secondsSum: 30, farthestMetres: 10}
	for _, c := range []struct {
		class string
		got   answer
		right bool
	}{
		{"small", answer{rows: 2, secondsSum: 30}, true},
		{"small", answer{rows: 3, secondsSum: 30}, false},
		{"small", answer{rows: 2, secondsSum: 31}, false},
		{"latest", answer{rows: 2, secondsSum: 31}, false},
		{"track", answer{rows: 2, secondsSum: 30, outOfOrder: true}, false},
		{"nearest", answer{rows: 2, farthestMetres: 10.9}, true},
		{"nearest", answer{rows: 2, farthestMetres: 8.9}, false},
	} {
		probes := []probe{{class: classNamed(c.class), want: want}}
		_, err := timeClasses(t.Context(), probes, func(context.Context, probe) (answer, error) { return c.got, nil })
		if c.right != (err == nil) {
			t.Errorf("answering %s with %+v: error %v", c.class, c.got, err)
		}
	}
}

func TestQueriesAreReadAndThoseOfOtherClassesCounted(t *testing.T) {
	const during = "1970-01-01T00:00:05Z,1970-01-01T00:00:06Z"
	probes, skipped, err := readProbes(strings.NewReader(`class,west,south,east,north,from,to,id,lon,lat,rows,seconds_sum,farthest_m
small,1,2,3,4,`+during+`,,,,7,35,
track,,,,,`+during+`,9,,,1,5,
nearest,,,,,`+during+`,,1,2,10,,81.2
latest,1,2,3,4,`+during+`,,,,2,10,
visits,,,,,`+during+`,,,,1,5,
`), []string{"8", "9"})
	must(t, err)
	box := geo.Box{West: 1e7, South: 2e7, East: 3e7, North: 4e7}
	want := []probe{
		{class: classNamed("small"), from: 5e6, to: 6e6, box: box, want: answer{rows: 7, secondsSum: 35}},
		{class: classNamed("track"), from: 5e6, to: 6e6, id: "9", object: 1, want: answer{rows: 1, secondsSum: 5}},
		{class: classNamed("nearest"), from: 5e6, to: 6e6, near: geo.Position{Lon: 1e7, Lat: 2e7}, want: answer{rows: 10, farthestMetres: 81.2}},
		{class: classNamed("latest"), from: 5e6, to: 6e6, box: box, want: answer{rows: 2, secondsSum: 10}},
	}
	if !slices.Equal(probes, want) || len(skipped) != 1 || skipped["visits"] != 1 {
		t.Errorf("read %#v and skipped %v", probes, skipped)
	}
	_, _, err = readProbes(strings.NewReader("class,west,south,east,north,from,to,rows,seconds_sum\nnearest,,,,,"+during+",10,\n"), nil)
	if err == nil || !strings.Contains(err.Error(), "farthest_m") {
		t.Errorf("without the columns of a nearest query: error %v", err)
	}
}

func TestAQueryIsSettledByItsLastPoint(t *testing.T) {
	b, _ := smallBench(t)
	batches, small := cut(b.points), ofClass(b.probes, "small")
	settled := settledBy(batches, small)
	if n := len(slices.Concat(settled...)); n != len(small) {
		t.Fatalf("%d of %d queries are settled", n, len(small))
	}
	for i, probes := range settled {
		for _, p := range probes {
			var before int64
			for _, batch := range batches[:i] {
				before += bruteForce(batch, p).rows
			}
			if before == p.want.rows || before+bruteForce(batches[i], p).rows != p.want.rows {
				t.Fatalf("%+v is not settled by batch %d", p, i)
			}
		}
	}
}

func TestZRangesCoverEveryCellOfABox(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	for range 100 {
		var low, high zCell
		cells := uint64(1)
		for axis := range low {
			low[axis] = r.Uint32N(1<<zBits - 12)
			high[axis] = low[axis] + r.Uint32N(12)
			cells *= uint64(high[axis] - low[axis] + 1)
		}
		ranges := zRanges(low, high, 16)
		for x := low[0]; x <= high[0]; x++ {
			for y := low[1]; y <= high[1]; y++ {
				for s := low[2]; s <= high[2]; s++ {
					z := zCell{x, y, s}.z()
					if !slices.ContainsFunc(ranges, func(r zRange) bool { return r.from <= z && z < r.to }) {
						t.Fatalf("%v to %v: cell %d,%d,%d is not covered", low, high, x, y, s)
					}
				}
			}
		}
		var covered uint64
		for _, r := range zRanges(low, high, 1<<20) {
			covered += r.to - r.from
		}
		if covered != cells {
			t.Fatalf("%v to %v: with no limit the ranges cover %d cells, want %d", low, high, covered, cells)
		}
	}
}

func TestPercentilesGoByNearestRank(t *testing.T) {
	var times []time.Duration
	for ms := 200; ms > 0; ms-- {
		times = append(times, time.Duration(ms)*time.Second)
	}
	if got, want := summarize(times), (latency{median: 100_000, p99: 198_000}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestHardLinksCountOnce(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "a"), make([]byte, 1<<20), 0o600))
	must(t, os.Link(filepath.Join(dir, "a"), filepath.Join(dir, "b")))
	if n, err := diskBytes(dir); err != nil || n < 1<<20 || n >= 2<<20 {
		t.Errorf("diskBytes = %d, %v; want about 1 MiB", n, err)
	}
}

func TestGoalsAreJudgedAgainstTheBestPeer(t *testing.T) {
	f := figures{
		points:  10,
		octrail: storeFigures{ingest: 300, bytes: 90, queries: latencies{"small": {median: 2}, "track": {median: 1}}},
		postGIS: storeFigures{ingest: 900, bytes: 10, queries: latencies{"small": {}, "track": {median: 3}}},
		duckDB:  storeFigures{ingest: 200, bytes: 80, queries: latencies{"small": {median: 1}, "track": {median: 4}}},
	}
	var out bytes.Buffer
	f.print(&out)
	if row := "| 3.00× | ≥ 1 **not established** |"; !strings.Contains(out.String(), row) {
		t.Errorf("without ClickHouse, no row has %q in\n%s", row, &out)
	}
	f.clickHouse.queries = latencies{"small": {median: 8}, "track": {median: 8}}
	out.Reset()
	f.print(&out)
	for _, row := range []string{
		"| ingest, points/s, against DuckDB | 300 | 200 | 1.50× | ≥ 1 met | ≥ 2 **missed** |",
		"| bytes a point, against DuckDB's best | 9.00 | 8.00 | 1.12× | ≤ 1 **missed** | ≤ 0.7 **missed** |",
		"| track, ms, against the best peer | 1.00 | 3.00 | 3.00× | ≥ 1 met | ≥ 2 met |",
		"| small, ms, against the best peer | 2.00 | 1.00 | 0.500× | ≥ 1 **missed** | ≥ 2 **missed** |",
		"| peak resident MiB, against --memory 256MiB | – | 256 | not measured | ≤ 1.5 | ≤ 1.25 |",
	} {
		if !strings.Contains(out.String(), row) {
			t.Errorf("no row %q in\n%s", row, &out)
		}
	}
}

func TestTDriveFilesBecomeDistinctRowsInTimeOrder(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"1.txt": "1,2001-01-01 00:00:09,10.5,20\r\n1,2001-01-01 00:00:09,10.50,20\r\n1,2001-01-01 00:00:10,10.5,95\r\n",
		"2.txt": "2,2001-01-01 00:00:03,0.0,0.0\n",
		"3.txt": "",
	} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	var out bytes.Buffer
	must(t, convertTDrive(&out, dir))
	if want := "id,time,lon,lat\n2,2001-01-01 00:00:03,0,0\n1,2001-01-01 00:00:09,10.5,20\n"; out.String() != want {
		t.Errorf("got\n%swant\n%s", &out, want)
	}
}

func TestAPartThatFailsLeavesNoFiguresAndStopsNoOther(t *testing.T) {
	var b bench
	wrong := errors.New("wrong answer")
	err := b.runParts(t.Context(), []part{
		{"first", func(b *bench, _ context.Context, _ string) error { b.figures.duckDB.ingest = 1; return wrong }},
		{"second", func(b *bench, _ context.Context, _ string) error { b.figures.octrail.ingest = 2; return nil }},
	}, t.TempDir())
	if f := b.figures; !errors.Is(err, wrong) || f.duckDB.ingest != 0 || f.octrail.ingest != 2 || len(f.notes) != 1 {
		t.Errorf("got %v and %+v", err, f)
	}
}

func TestADataFileMayHaveAByteOrderMarkAndCapitals(t *testing.T) {
	points, err := readPoints(strings.NewReader("\ufeffID,Time,Lon,Lat\r\na,2024-01-01 00:00:00,1,2\r\n"))
	if err != nil || points.Len() != 1 {
		t.Errorf("got %v and %v", points, err)
	}
	if _, err := readPoints(strings.NewReader("id,time,lat,lon\n")); err == nil || !strings.Contains(err.Error(), `"id,time,lat,lon"`) {
		t.Errorf("with columns swapped: %v", err)
	}
}
