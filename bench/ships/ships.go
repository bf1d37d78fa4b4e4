package ships

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/octrail/octrail/point"
)

// Config is a fleet and how long it is followed, from 2025-03-01. A ship has some 50 rows a day.
type Config struct {
	Seed        uint64
	Ships, Days int
}

// ship is what never changes.
type ship struct {
	mmsi, name, callSign, kind string
	imo                        int64
	length, knots              float64
}

func launch(number int, r *rand.Rand) *ship {
	kinds := []ship{
		{kind: "container ship", length: 300, knots: 18}, {kind: "bulk carrier", length: 230, knots: 12},
		{kind: "tanker", length: 250, knots: 13}, {kind: "general cargo", length: 130, knots: 11}, {kind: "vehicle carrier", length: 190, knots: 17},
	}
	owners := []string{"AMBER", "ATLANTIC", "BOREAL", "CORAL", "EASTERN", "GOLDEN", "JADE", "NORDIC", "OCEAN", "PACIFIC", "SILVER", "SOUTHERN"}
	virtues := []string{"BREEZE", "COURAGE", "DAWN", "ENDEAVOUR", "FORTUNE", "GRACE", "HARMONY", "HORIZON", "PIONEER", "SPIRIT", "STAR", "TRADER"}
	flags := []int{215, 219, 241, 352, 412, 431, 477, 538, 563, 636}
	letter := func() rune { return 'A' + r.Int32N(26) }

	s := pick(r, kinds)
	s.mmsi = strconv.Itoa(pick(r, flags)*1_000_000 + number)
	s.name = fmt.Sprint(pick(r, owners), " ", pick(r, virtues), " ", 1+r.IntN(30))
	s.callSign = fmt.Sprintf("%c%c%c%c%d", letter(), letter(), letter(), letter(), r.IntN(10))
	s.imo = 9_000_000 + r.Int64N(1_000_000)
	s.length, s.knots = s.length*(0.7+0.6*r.Float64()), s.knots*(0.85+0.3*r.Float64())
	return &s
}

func pick[T any](r *rand.Rand, choices []T) T { return choices[r.IntN(len(choices))] }

// Batches returns the fleet's reports in time order. Every row has all twelve attributes.
func (c Config) Batches(rows int) iter.Seq[*point.Batch] {
	return func(yield func(*point.Batch) bool) {
		v := voyager{sea: chartSea(), r: rand.New(rand.NewPCG(c.Seed, 0)), end: int64(c.Days) * 24 * hour}
		for number := range c.Ships {
			v.report = report{ship: launch(number, v.r)}
			v.trade()
		}
		slices.SortFunc(v.reports, func(a, b report) int {
			if a.second != b.second {
				return cmp.Compare(a.second, b.second)
			}
			return cmp.Compare(a.ship.mmsi, b.ship.mmsi)
		})
		start := time.Date(2025, time.March, 1, 0, 0, 0, 0, time.UTC).Unix()
		for reports := range slices.Chunk(v.reports, rows) {
			b := new(point.Batch)
			for _, r := range reports {
				b.AppendFixed(r.ship.mmsi, (start+r.second)*1e6, r.position.Lon, r.position.Lat)
				r.appendAttrs(b)
			}
			if !yield(b) {
				return
			}
		}
	}
}

func (r report) appendAttrs(b *point.Batch) {
	set := func(name string, v point.Value) { b.AddAttr(name).Append(b.Len()-1, v) }
	set("callsign", point.Text(r.ship.callSign))
	set("cog", point.Float(float64(onCompass(r.course, 10))/10))
	set("destination", point.Text(r.destination))
	set("draught", point.Float(math.Round(r.draught*10)/10))
	set("heading", point.Int(onCompass(r.heading, 1)))
	set("imo", point.Int(r.ship.imo))
	set("length", point.Int(int64(r.ship.length)))
	set("name", point.Text(r.ship.name))
	set("sog", point.Float(math.Round(r.knots*10)/10))
	set("status", point.Text(r.status))
	set("type", point.Text(r.ship.kind))
	set("width", point.Int(int64(r.ship.length/6.5)))
}

// onCompass rounds an angle to steps of a fraction of a degree, from 0 to below 360°.
func onCompass(degrees float64, stepsPerDegree int64) int64 {
	circle := 360 * stepsPerDegree
	return (int64(math.Round(degrees*float64(stepsPerDegree)))%circle + circle) % circle
}
