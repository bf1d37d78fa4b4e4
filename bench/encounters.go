package main

import (
	"cmp"
	"context"
	"io"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

const (
	meetMetres = 50
	meetMicros = 30 * 1_000_000

	// sweptMicros is as much as the plain sweep gets through in a second or so.
	sweptMicros = 10 * 60 * 1_000_000
)

// span is the times [from, to), in microseconds.
type span struct{ from, to int64 }

func (s span) String() string { return "--from " + timeText(s.from) + " --to " + timeText(s.to) }

func (s span) count(points *point.Batch) (n int) {
	for range rowsDuring(points, s.from, s.to) {
		n++
	}
	return n
}

type encounterFigures struct {
	day, long, short encounterRun
	peakMiB          float64
}

type encounterRun struct {
	span
	points, rows int
	seconds      float64
}

func (r encounterRun) microsPer(n int) float64 {
	if n == 0 {
		return 0
	}
	return r.seconds * 1e6 / float64(n)
}

func (e encounterFigures) print(w io.Writer) {
	if e.day.seconds == 0 {
		return
	}
	printHeader(w, "Encounters", "from", "hours", "points selected", "rows returned", "s", "µs a point", "µs a row")
	for _, r := range []encounterRun{e.day, e.long, e.short} {
		printRow(w, timeText(r.from), commas(int((r.to-r.from)/hourMicros)), commas(r.points), commas(r.rows),
			number(r.seconds), number(r.microsPer(r.points)), number(r.microsPer(r.rows)))
	}
}

// encounters asks a server that was started after the ingest, so that the peak of its memory is the query's.
func (b *bench) encounters(ctx context.Context, dir string) error {
	if err := b.serve(ctx, dir, defaultMemoryMiB, func(s server) error { return s.fill(ctx, b) }); err != nil {
		return err
	}
	e := &b.figures.encounters
	var swept span
	e.day.span, e.long.span, e.short.span, swept = encounterSpans(b.points)
	want := sweep(b.points, swept)
	b.figures.note("Encounters: checked against the %s that a plain sweep finds in `%v`.", commas(len(want)), swept)

	return b.serve(ctx, dir, defaultMemoryMiB, func(s server) error {
		if _, got, err := s.findEncounters(ctx, swept, swept); err != nil {
			return err
		} else if err := sameEncounters(swept, got, want); err != nil {
			return err
		}
		// What lies this far inside the swept span cannot be joined by a meeting outside it.
		inner := span{swept.from + 2*meetMicros + 1, swept.to - 2*meetMicros}
		want = slices.DeleteFunc(want, func(e query.Encounter) bool { return !inner.holds(e) })
		for _, r := range []*encounterRun{&e.day, &e.long, &e.short} {
			took, err := timeRuns(ctx, func() (got []query.Encounter, err error) {
				r.rows, got, err = s.findEncounters(ctx, r.span, inner)
				return got, err
			}, func(got []query.Encounter) error { return sameEncounters(r.span, got, want) })
			if err != nil {
				return err
			}
			r.points, r.seconds = r.count(b.points), took.median/1000
		}
		e.peakMiB = peakResidentMiB(s.process.PID())
		return nil
	})
}

// encounterSpans returns spans that each lie in the one before: the busiest day, its first or last
// 20 hours, the 2 of those whose points are nearest to a tenth of them, and a span to sweep.
func encounterSpans(points *point.Batch) (day, long, short, swept span) {
	day = busiestDay(points)
	long = span{day.from, day.from + 20*hourMicros}
	if late := (span{day.to - 20*hourMicros, day.to}); late.count(points) > long.count(points) {
		long = late
	}
	tenth, least := float64(long.count(points))/10, math.Inf(1)
	for from := long.from; from < long.to; from += 2 * hourMicros {
		s := span{from, from + 2*hourMicros}
		if n := s.count(points); n > 0 && math.Abs(float64(n)-tenth) < least {
			short, least = s, math.Abs(float64(n)-tenth)
		}
	}
	first := short.to
	for row := range rowsDuring(points, short.from, short.to) {
		first = min(first, points.Time[row])
	}
	return day, long, short, span{first, min(first+sweptMicros, short.to)}
}

// busiestDay leaves out the data's first and last day, which are not whole, if there are others.
func busiestDay(points *point.Batch) span {
	counts := countByTime(points, dayMicros)
	days := slices.SortedFunc(maps.Keys(counts), func(a, b bucketKey) int { return cmp.Compare(a[0], b[0]) })
	if len(days) > 2 {
		days = days[1 : len(days)-1]
	}
	day := slices.MaxFunc(days, func(a, b bucketKey) int { return cmp.Compare(counts[a], counts[b]) })[0]
	return span{day * dayMicros, (day + 1) * dayMicros}
}

func (s span) holds(e query.Encounter) bool {
	return e.From.UnixMicro() >= s.from && e.To.UnixMicro() < s.to
}

// findEncounters reads all those of one span, and keeps those that lie in another.
func (s server) findEncounters(ctx context.Context, during, keep span) (rows int, kept []query.Encounter, err error) {
	sel := query.Selection{From: new(time.UnixMicro(during.from)), To: new(time.UnixMicro(during.to))}
	result, err := s.Encounters(ctx, stream, sel, query.Encounters{Metres: meetMetres, Window: meetMicros * time.Microsecond}, client.ReadOptions{})
	if err != nil {
		return 0, nil, err
	}
	for e, err := range result.All() {
		if err != nil {
			return 0, nil, err
		}
		if rows++; keep.holds(e) {
			kept = append(kept, e)
		}
	}
	return rows, kept, nil
}
