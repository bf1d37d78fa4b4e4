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
	if r.IntN(2) == 0 {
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
