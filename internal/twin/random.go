package twin

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

const today, hour = 1_700_000_000_000_000, 3_600_000_000

func randomMicros(r *rand.Rand) int64 {
	switch r.IntN(20) {
	case 0:
		return point.MinTime + r.Int64N(3)
	case 1:
		return r.Int64N(3) - 1
	}
	return today + r.Int64N(300)*hour
}

func randomPosition(r *rand.Rand) (lon, lat int32) {
	if r.IntN(10) == 0 {
		return geo.MaxLon * (r.Int32N(3) - 1), geo.MaxLat * (r.Int32N(3) - 1)
	}
	return 1e9 + r.Int32N(4)*1e5, 4e8 + r.Int32N(4)*1e5
}

// RandomBatch draws from few enough identities that rewrites are common, with the
// ends of space and time among them. One batch in three is a burst at one time.
func RandomBatch(r *rand.Rand, rows int) *point.Batch {
	b, isBurst := new(point.Batch), r.IntN(3) == 0
	for row := range rows {
		micros := randomMicros(r)
		if isBurst && row > 0 {
			micros = b.Time[0]
		}
		lon, lat := randomPosition(r)
		b.AppendFixed(fmt.Sprint(r.IntN(3)), micros, lon, lat)
		values := []point.Value{{}, point.Int(r.Int64N(10)), point.Float(r.Float64() * 10), point.Bool(true), point.Text(fmt.Sprint(r.Int()))}
		b.AddAttr(fmt.Sprint("a", r.IntN(2))).Append(row, values[r.IntN(len(values))])
	}
	return b
}

// RandomSelection has its edges on the points that RandomBatch draws.
func RandomSelection(r *rand.Rand) (sel query.Selection) {
	position := func() geo.Position {
		lon, lat := randomPosition(r)
		return geo.Position{Lon: lon, Lat: lat}
	}
	if r.IntN(4) == 0 {
		sel.Circle = RandomCircle(r, position)
	}
	if r.IntN(3) == 0 {
		sel.Within = RandomRegions(r, position)
	}
	if r.IntN(3) == 0 {
		west, south := randomPosition(r)
		east, north := randomPosition(r)
		sel.Box = &geo.Box{West: west, South: min(south, north), East: east, North: max(south, north)}
	}
	a, b := randomMicros(r), randomMicros(r)
	if r.IntN(2) == 0 {
		sel.From = new(time.UnixMicro(min(a, b)))
	}
	if r.IntN(2) == 0 {
		sel.To = new(time.UnixMicro(max(a, b)))
	}
	if r.IntN(4) == 0 {
		sel.IDs = []string{"1", "nobody"}
	}
	if r.IntN(4) == 0 {
		filter, _ := query.ParseFilter("a0 >= 5") // which is well formed
		sel.Where = []query.Filter{filter}
	}
	return sel
}

// RandomCircle has its centre on one drawn position, and another on its border or
// a few millimetres outside.
func RandomCircle(r *rand.Rand, position func() geo.Position) *geo.Circle {
	center := position()
	return &geo.Circle{Center: center, Metres: max(0, metresBetween(center, position())-0.003*float64(r.IntN(2)))}
}

// RandomRegions has its vertices on drawn positions. Its rings cross themselves
// and each other, turn back, and may or may not be closed.
func RandomRegions(r *rand.Rand, position func() geo.Position) *geo.Regions {
	list := make([]geo.Region, 1+r.IntN(3))
	for i := range list {
		list[i].Name = fmt.Sprint("region ", r.IntN(3))
		for range 1 + r.IntN(2) {
			polygon := make(geo.Polygon, 1+r.IntN(2))
			for j := range polygon {
				for range 4 + r.IntN(3) {
					polygon[j] = append(polygon[j], position())
				}
			}
			list[i].Polygons = append(list[i].Polygons, polygon)
		}
	}
	regions, err := geo.NewRegions(list...)
	if err != nil {
		panic(fmt.Sprint("twin: a drawn position is off the world: ", err))
	}
	return regions
}

// RandomGrouping counts by any key, and by attr if that is an attribute.
func RandomGrouping(r *rand.Rand, attr string) query.Grouping {
	g := query.Grouping{By: query.By(r.IntN(int(query.ByTile) + 1)), Distinct: r.IntN(3) == 0, Top: r.IntN(2) * r.IntN(6)}
	switch g.By {
	case query.ByTime:
		g.Interval = oneOf(r, time.Microsecond, 7*time.Second, 1000*time.Second, time.Hour, 200*365*24*time.Hour)
	case query.ByCell:
		g.Degrees = oneOf(r, 1e-7, 0.01, 0.03, 7, 360)
	case query.ByTile:
		g.Zoom = oneOf(r, 0, 2, 5, 12, 15, 18, geo.MaxZoom)
	case query.ByAttr:
		g.Attr = attr
	case query.ByNothing, query.ByID, query.ByRegion:
	}
	return g
}

// RandomLatest is at a time that RandomBatch draws, or between two.
func RandomLatest(r *rand.Rand) (l query.Latest) {
	if r.IntN(3) > 0 {
		l.At, l.MaxAge = new(time.UnixMicro(randomMicros(r)+oneOf[int64](r, 0, hour/3))), oneOf(r, 0, 0, time.Hour, 40*time.Hour)
	}
	return l
}

// RandomNearest is near a position that RandomBatch draws.
func RandomNearest(r *rand.Rand) query.Nearest {
	lon, lat := randomPosition(r)
	n := query.Nearest{Near: geo.Position{Lon: lon, Lat: lat}, K: oneOf(r, 1, 2, 10, 200), Objects: r.IntN(3) == 0}
	if !n.Objects && r.IntN(3) == 0 {
		n.Latest = new(RandomLatest(r))
	}
	return n
}

// RandomTrack has a speed that only some of the steps between RandomBatch's points need.
func RandomTrack(r *rand.Rand) query.Track {
	return query.Track{MaxSpeed: oneOf(r, 0, 0.01, 0.3, 100), Every: oneOf(r, 0, time.Hour, 7*time.Hour)}
}

// RandomEncounters has limits that RandomBatch's points lie exactly on.
func RandomEncounters(r *rand.Rand) query.Encounters {
	metres := geo.Distance(geo.Position{Lon: 1e9, Lat: 4e8}, geo.Position{Lon: 1e9, Lat: 4e8 + 1e5})
	return query.Encounters{
		Metres: oneOf(r, 0, metres, metres-0.003, 1.1e7), Window: oneOf(r, 0, time.Hour, 3*time.Hour), MinDuration: oneOf(r, 0, 0, 2*time.Hour),
	}
}

func oneOf[T any](r *rand.Rand, values ...T) T { return values[r.IntN(len(values))] }
