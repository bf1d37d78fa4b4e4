package main

import (
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/twin"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

func pointsOf(t *testing.T, rows string) *point.Batch {
	t.Helper()
	points, err := readPoints(strings.NewReader(pointsHeader + rows))
	must(t, err)
	return points
}

// awkwardBench has ties for the last point, and nearest points that the plane would misjudge.
// Its answers are worked out without bruteForce.
func awkwardBench(t *testing.T) *bench {
	t.Helper()
	b := &bench{points: pointsOf(t, `
left,1970-01-01 00:00:01,10,60
left,1970-01-01 00:00:02,30,60
tiedOut,1970-01-01 00:00:04,10,60
tiedOut,1970-01-01 00:00:04,10,70
tiedIn,1970-01-01 00:00:08,10,60
tiedIn,1970-01-01 00:00:08,-30,70
leftLater,1970-01-01 00:00:16,10,60
leftLater,1970-01-01 00:01:00,30,60
`)}
	var rows strings.Builder
	for second := range 20 { // ten across the antimeridian, and ten further off on this side
		rows.WriteString("\nship," + time.Unix(int64(100+second), 0).UTC().Format(time.DateTime) + []string{",-179.995,0", ",179.9,0"}[second%2])
	}
	ships := pointsOf(t, rows.String())
	b.points.AppendRows(ships, query.Selection{}.Rows(ships))
	b.dataFile, b.figures.fileRows = filepath.Join(t.TempDir(), "points.csv"), b.points.Len()
	must(t, writeData(b.dataFile, []*point.Batch{b.points}))
	b.probes = []probe{
		{class: classNamed("latest"), to: 60e6, box: geo.Box{West: 9e7, South: 59e7, East: 11e7, North: 61e7}, want: answer{rows: 2, secondsSum: 8 + 16}},
		{class: classNamed("nearest"), to: 200e6, near: geo.Position{Lon: 179.995e7}, want: answer{rows: 10, farthestMetres: 1112}},
		{class: classNamed("nearest"), to: 2e6, near: geo.Position{Lon: 10e7, Lat: 61e7}, want: answer{rows: 1, farthestMetres: 111_195}},
		{class: classNamed("track"), to: 200e6, id: "unknown", object: -1},
	}
	return b
}

func TestBruteForceBreaksTiesAndGoesRoundTheWorld(t *testing.T) {
	b := awkwardBench(t)
	for _, p := range b.probes {
		must(t, p.check(bruteForce(b.points, p)))
	}
}

func TestRowsOutOfOrderAreNoticed(t *testing.T) {
	for _, name := range []string{"track", "nearest"} {
		r := reading{of: &probe{class: classNamed(name)}}
		for i, n := range []int32{-1, 5, 5, 4} {
			if r.addRow(int64(n), n*100, 0); r.outOfOrder != (i == 3) {
				t.Errorf("%s, after row %d: %+v", name, i, r.answer)
			}
		}
	}
}

func TestAWrongBucketFailsTheRun(t *testing.T) {
	a, b, c := bucket{bucketKey{1}, 9}, bucket{bucketKey{2}, 5}, bucket{bucketKey{3}, 5}
	g := grouping{want: map[bucketKey]int64{a.key: 9, b.key: 5, c.key: 5}}
	for _, test := range []struct {
		top   int
		got   []bucket
		right bool
	}{
		{0, []bucket{c, a, b}, true},
		{0, []bucket{a, b}, false},
		{0, []bucket{a, b, b}, false},
		{0, []bucket{a, b, {c.key, 6}}, false},
		{2, []bucket{a, b}, true},
		{2, []bucket{a, c}, true},
		{2, []bucket{b, a}, false},
		{2, []bucket{b, c}, false},
	} {
		if g.Top = test.top; test.right != (g.check(test.got) == nil) {
			t.Errorf("%+v: error %v", test, g.check(test.got))
		}
	}
}

func TestThePolygonHoldsWhatTheTwinFinds(t *testing.T) {
	b, _ := smallBench(t)
	ring := coastAround(busiestPlace(b.points))
	regions, err := geo.NewRegions(geo.Region{Polygons: []geo.Polygon{{ring}}})
	must(t, err)
	some, want := new(point.Batch), 0
	for i := 0; i < len(ring); i += 50 { // on the border, to either side of it, and anywhere
		for _, p := range []geo.Position{ring[i], {Lon: ring[i].Lon + 1, Lat: ring[i].Lat}, {Lon: ring[i].Lon, Lat: ring[i].Lat - 1}, positionAt(b.points, i)} {
			if some.AppendFixed("a", 0, p.Lon, p.Lat); twin.InPlace(query.Selection{Within: regions}, p.Lon, p.Lat) {
				want++
			}
		}
	}
	if inRing, inBox := countInRing(some, ring); inRing != want || inBox <= inRing {
		t.Errorf("%d points are in the ring and %d in its box; the twin has %d in the ring", inRing, inBox, want)
	}
}

func TestTheSweepJoinsMeetingsWithinAWindow(t *testing.T) {
	got := sweep(pointsOf(t, `
b,1970-01-01 00:00:00,0,0
a,1970-01-01 00:00:30,0.0004,0
far,1970-01-01 00:00:30,0,0.0005
a,1970-01-01 00:01:00,1,0
b,1970-01-01 00:01:00,1.0001,0
a,1970-01-01 00:01:31,2,0
b,1970-01-01 00:01:31,2,0
late,1970-01-01 00:02:02,2,0
`), span{0, math.MaxInt64})
	want := []query.Encounter{
		{A: "a", B: "b", From: time.Unix(0, 0), To: time.Unix(60, 0), Metres: 11.12},
		{A: "a", B: "b", From: time.Unix(91, 0), To: time.Unix(91, 0)},
	}
	must(t, sameEncounters(span{}, got, want))
	if sameEncounters(span{}, got[:1], want) == nil || sameEncounters(span{}, slices.Repeat(got[:1], 2), want) == nil {
		t.Error("wrong encounters pass the check")
	}
}

func TestEncounterSpansLieInTheBusiestWholeDay(t *testing.T) {
	points := new(point.Batch)
	for hour, n := range map[int64]int{5: 500, 30: 9, 48 + 7: 10, 48 + 23: 90, 80: 500} {
		for range n {
			points.AppendFixed("a", hour*hourMicros, 0, 0)
		}
	}
	day, long, short, swept := encounterSpans(points)
	hours := func(from, to int64) span { return span{from * hourMicros, to * hourMicros} }
	want := []span{hours(48, 72), hours(52, 72), hours(54, 56), {55 * hourMicros, 55*hourMicros + sweptMicros}}
	if got := []span{day, long, short, swept}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestATileIsRightOnlyWithEveryPointInItsCell(t *testing.T) {
	points := new(point.Batch)
	points.AppendFixed("a", 0, 1, -1)
	points.AppendFixed("b", 0, 2, -2)
	world := tilesOf(points)[0]
	middle := bucketKey{64, 64}
	if err := world.check([]bucket{{middle, 1}, {middle, 1}}); err != nil {
		t.Error(err)
	}
	for _, wrong := range [][]bucket{nil, {{middle, 3}}, {{middle, 1}, {bucketKey{64, 63}, 1}}} {
		if world.check(wrong) == nil {
			t.Errorf("%v passes", wrong)
		}
	}
}
