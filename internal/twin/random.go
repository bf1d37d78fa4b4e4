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
	list := make([]geo.Region, 1+r.IntN(2))
	for i := range list {
		list[i].Name = fmt.Sprint("region ", i)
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
