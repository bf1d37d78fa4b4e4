package main

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// class is a kind of query, and how to draw some.
type class struct {
	name       string
	drawn      int
	sideMetres float64
	window     time.Duration // 0: all time
	countOnly  bool
}

func allClasses() []class {
	return []class{
		{name: "small", drawn: 200, sideMetres: 1000, window: time.Hour},
		{name: "medium", drawn: 100, sideMetres: 5000, window: 6 * time.Hour},
		{name: "large", drawn: 20, sideMetres: 20_000, window: 24 * time.Hour},
		{name: "thin", drawn: 100, sideMetres: 200},
		{name: "count", drawn: 20, sideMetres: 20_000, window: 24 * time.Hour, countOnly: true},
	}
}

// probe is a query with its right answer.
type probe struct {
	class    class
	box      geo.Box // never across the antimeridian
	from, to int64   // microseconds, half-open
	want     answer
}

// answer sums up a result.
type answer struct {
	rows       int64
	secondsSum int64 // of the rows' Unix times; a count has none
}

func (a *answer) add(micros ...int64) {
	a.rows += int64(len(micros))
	for _, t := range micros {
		a.secondsSum += floorDiv(t, 1e6)
	}
}

func (p probe) selection() query.Selection {
	return query.Selection{Box: &p.box, From: new(time.UnixMicro(p.from)), To: new(time.UnixMicro(p.to))}
}

func (p probe) holds(micros int64, lon, lat int32) bool {
	return micros >= p.from && micros < p.to &&
		lon >= p.box.West && lon <= p.box.East && lat >= p.box.South && lat <= p.box.North
}

func (p probe) check(got answer) error {
	if got.rows == p.want.rows && (p.class.countOnly || got.secondsSum == p.want.secondsSum) {
		return nil
	}
	return fmt.Errorf("wrong answer to the %s query --bbox %v,%v,%v,%v --from %s --to %s: got %+v, want %+v", p.class.name,
		geo.Degrees(p.box.West), geo.Degrees(p.box.South), geo.Degrees(p.box.East), geo.Degrees(p.box.North),
		time.UnixMicro(p.from).UTC().Format(time.RFC3339Nano), time.UnixMicro(p.to).UTC().Format(time.RFC3339Nano), got, p.want)
}

func ofClass(probes []probe, name string) []probe {
	return slices.DeleteFunc(slices.Clone(probes), func(p probe) bool { return p.class.name != name })
}

func (b *bench) loadProbes(o options) error {
	if o.queries == "" {
		b.probes = drawProbes(b.points, o.seed)
		b.figures.note("Queries: %d, drawn with seed %d and answered by brute force.", len(b.probes), o.seed)
		return nil
	}
	file, err := os.Open(o.queries)
	if err != nil {
		return err
	}
	defer file.Close()
	probes, skipped, err := readProbes(file)
	if err != nil {
		return fmt.Errorf("%s: %w", o.queries, err)
	}
	b.probes = probes
	b.figures.note("Queries: %d from %s.", len(probes), filepath.Base(o.queries))
	for _, name := range slices.Sorted(maps.Keys(skipped)) {
		b.figures.note("Skipped: %d queries of the class %s, which the benchmark does not measure.", skipped[name], name)
	}
	return nil
}

// drawProbes centres each query on a stored point, so that busy places and
// times are asked about as often as they are written.
func drawProbes(points *point.Batch, seed uint64) []probe {
	r := rand.New(rand.NewPCG(seed, 0))
	first, last := slices.Min(points.Time), slices.Max(points.Time)
	var probes []probe
	for _, c := range allClasses() {
		for range c.drawn {
			row := r.IntN(points.Len())
			p := probe{class: c, box: squareAround(points.Lon[row], points.Lat[row], c.sideMetres), from: first, to: last + 1}
			if half := c.window.Microseconds() / 2; half > 0 {
				p.from, p.to = points.Time[row]-half, points.Time[row]+half
			}
			p.want = bruteForce(points, p)
			probes = append(probes, p)
		}
	}
	return probes
}

// squareAround is cut off at the poles and the antimeridian.
func squareAround(lon, lat int32, sideMetres float64) geo.Box {
	const metresPerDegree = 6_371_008.8 * math.Pi / 180
	north := sideMetres / 2 / metresPerDegree * geo.UnitsPerDegree
	east := north / math.Cos(geo.Degrees(lat)*math.Pi/180)
	return geo.Box{
		West: int32(max(float64(lon)-east, -geo.MaxLon)), South: int32(max(float64(lat)-north, -geo.MaxLat)),
		East: int32(min(float64(lon)+east, geo.MaxLon)), North: int32(min(float64(lat)+north, geo.MaxLat)),
	}
}

func bruteForce(points *point.Batch, p probe) answer {
	var a answer
	for row, micros := range points.Time {
		if p.holds(micros, points.Lon[row], points.Lat[row]) {
			a.add(micros)
		}
	}
	return a
}

// readProbes parses a file of queries, and counts by name those of other classes.
func readProbes(r io.Reader) (probes []probe, skipped map[string]int, err error) {
	records, err := csv.NewReader(r).ReadAll()
	if err != nil {
		return nil, nil, err
	}
	needed := []string{"class", "west", "south", "east", "north", "from", "to", "rows", "seconds_sum"}
	if len(records) == 0 || slices.ContainsFunc(needed, func(name string) bool { return !slices.Contains(records[0], name) }) {
		return nil, nil, errors.New("the first line must name the columns " + strings.Join(needed, ", "))
	}
	classes, skipped := allClasses(), make(map[string]int)
	for i, record := range records[1:] {
		field := func(name string) string { return record[slices.Index(records[0], name)] }
		c := slices.IndexFunc(classes, func(c class) bool { return c.name == field("class") })
		if c < 0 {
			skipped[field("class")]++
			continue
		}
		p, err := parseProbe(classes[c], field)
		if err != nil {
			return nil, nil, fmt.Errorf("line %d: %w", i+2, err)
		}
		probes = append(probes, p)
	}
	if len(probes) == 0 {
		return nil, nil, errors.New("no query is of a class that the benchmark measures")
	}
	return probes, skipped, nil
}

func parseProbe(c class, field func(name string) string) (probe, error) {
	var edges [4]float64
	for i, name := range []string{"west", "south", "east", "north"} {
		var err error
		if edges[i], err = strconv.ParseFloat(field(name), 64); err != nil {
			return probe{}, fmt.Errorf("%s: %w", name, err)
		}
	}
	box, boxErr := geo.NewBox(edges[0], edges[1], edges[2], edges[3])
	if box.West > box.East {
		boxErr = errors.New("the box crosses the antimeridian, which the peers' queries cannot")
	}
	from, fromErr := parseTime(field("from"))
	to, toErr := parseTime(field("to"))
	p := probe{class: c, box: box, from: from.UnixMicro(), to: to.UnixMicro()}
	var rowsErr, sumErr error
	p.want.rows, rowsErr = strconv.ParseInt(field("rows"), 10, 64)
	if !c.countOnly {
		p.want.secondsSum, sumErr = strconv.ParseInt(field("seconds_sum"), 10, 64)
	}
	return p, errors.Join(boxErr, fromErr, toErr, rowsErr, sumErr)
}
