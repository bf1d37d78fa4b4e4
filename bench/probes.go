package main

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// class is a kind of query, and how to draw some.
type class struct {
	name       string
	kind       kind
	drawn      int
	sideMetres float64       // 0: no box
	window     time.Duration // 0: all time
}

// kind is what a query asks of the points in its time range.
type kind int

const (
	boxRows  kind = iota // those in a box
	boxCount             // their number
	track                // those of one object, in time order
	nearest              // the nearestK to a position, nearest first
	latest               // each object's last, by (time, lon, lat), if that is in a box
)

const nearestK = 10

// allClasses are sized for a city.
func allClasses() []class {
	return append(rangeClasses(),
		class{name: "track", kind: track, drawn: 100, window: 24 * time.Hour},
		class{name: "nearest", kind: nearest, drawn: 100, window: time.Hour},
		class{name: "latest", kind: latest, drawn: 50, sideMetres: 5000, window: time.Hour},
	)
}

// rangeClasses need no more of a store than a search of a box and a time range.
func rangeClasses() []class {
	return []class{
		{name: "small", drawn: 200, sideMetres: 1000, window: time.Hour},
		{name: "medium", drawn: 100, sideMetres: 5000, window: 6 * time.Hour},
		{name: "large", drawn: 20, sideMetres: 20_000, window: 24 * time.Hour},
		{name: "thin", drawn: 100, sideMetres: 200},
		{name: "count", kind: boxCount, drawn: 20, sideMetres: 20_000, window: 24 * time.Hour},
	}
}

// probe is a query with its right answer.
type probe struct {
	class    class
	box      geo.Box      // if the class has one; never across the antimeridian
	from, to int64        // microseconds, half-open
	id       string       // of a track
	object   int          // the same as the peers' integer; -1 if no point has it
	near     geo.Position // of a nearest query
	want     answer
}

func (p probe) selection() query.Selection {
	sel := query.Selection{From: new(time.UnixMicro(p.from)), To: new(time.UnixMicro(p.to))}
	if p.class.sideMetres > 0 {
		sel.Box = &p.box
	}
	if p.class.kind == track {
		sel.IDs = []string{p.id}
	}
	return sel
}

func (p probe) holds(micros int64, lon, lat int32) bool {
	return micros >= p.from && micros < p.to &&
		lon >= p.box.West && lon <= p.box.East && lat >= p.box.South && lat <= p.box.North
}

// String gives the query in the flags of the command line.
func (p probe) String() string {
	where := fmt.Sprintf("--bbox %v,%v,%v,%v", geo.Degrees(p.box.West), geo.Degrees(p.box.South), geo.Degrees(p.box.East), geo.Degrees(p.box.North))
	switch p.class.kind {
	case track:
		where = "--id " + p.id
	case nearest:
		where = fmt.Sprintf("--near %v,%v -k %d", geo.Degrees(p.near.Lon), geo.Degrees(p.near.Lat), nearestK)
	}
	return fmt.Sprintf("%s query %s --from %s --to %s", p.class.name, where, timeText(p.from), timeText(p.to))
}

func timeText(micros int64) string { return time.UnixMicro(micros).UTC().Format(time.RFC3339Nano) }

func ofRangeClasses(probes []probe) []probe {
	return slices.DeleteFunc(slices.Clone(probes), func(p probe) bool { return p.class.kind != boxRows && p.class.kind != boxCount })
}

func ofClass(probes []probe, name string) []probe {
	return slices.DeleteFunc(slices.Clone(probes), func(p probe) bool { return p.class.name != name })
}

func (b *bench) loadProbes(o options) error {
	if o.queries == "" {
		b.probes = b.scale().drawProbes(b.points, o.seed)
		b.figures.note("Queries: %d, drawn with seed %d and answered by brute force.", len(b.probes), o.seed)
		return nil
	}
	file, err := os.Open(o.queries)
	if err != nil {
		return err
	}
	defer file.Close()
	probes, skipped, err := readProbes(file, b.points.IDs)
	if err != nil {
		return fmt.Errorf("%s: %w", o.queries, err)
	}
	if b.probes = probes; len(b.points.Attrs) > 0 { // of which the file says nothing
		for i, p := range probes {
			probes[i].want.attrsSum = bruteForce(b.points, p).attrsSum
		}
	}
	if err := probes[0].check(bruteForce(b.points, probes[0])); err != nil {
		return fmt.Errorf("%s may be for other data, as brute force disagrees with its first query: %w", o.queries, err)
	}
	b.figures.note("Queries: %d from %s.", len(probes), filepath.Base(o.queries))
	for _, name := range slices.Sorted(maps.Keys(skipped)) {
		b.figures.note("Skipped: %d queries of the class %s, which the benchmark does not measure.", skipped[name], name)
	}
	return nil
}

// drawProbes centres each query on a stored point, so that busy places and
// times are asked about as often as they are written.
func (s scale) drawProbes(points *point.Batch, seed uint64) []probe {
	r := rand.New(rand.NewPCG(seed, 0))
	first, last := slices.Min(points.Time), slices.Max(points.Time)
	var probes []probe
	for _, c := range s.classes {
		for range c.drawn {
			row := r.IntN(points.Len())
			p := probe{class: c, box: squareAround(points.Lon[row], points.Lat[row], c.sideMetres), from: first, to: last + 1}
			if half := c.window.Microseconds() / 2; half > 0 {
				p.from, p.to = points.Time[row]-half, points.Time[row]+half
			}
			p.object, p.id = int(points.ID[row]), points.IDs[points.ID[row]]
			p.near = geo.Position{Lon: points.Lon[row], Lat: points.Lat[row]}
			p.want = bruteForce(points, p)
			probes = append(probes, p)
		}
	}
	return probes
}
