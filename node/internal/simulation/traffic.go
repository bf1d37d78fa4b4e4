package main

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/hilbert"
)

const (
	// placesPerGroup is how finely traffic is modelled: all that writes from one place is one Hilbert value.
	placesPerGroup = 500

	cities         = 20 // the n-th has 1/n of the first's traffic
	cityKilometres = 10 // the standard deviation of its places from its centre

	hotShare      = 0.2 // of all writes
	hotKilometres = 1
)

// kilometres is a position east and north of 0,0, where a degree is as wide as it is high.
type kilometres struct{ x, y float64 }

func (k kilometres) scatter(r *rand.Rand, deviation float64) kilometres {
	return kilometres{k.x + deviation*r.NormFloat64(), k.y + deviation*r.NormFloat64()}
}

func (k kilometres) value() uint64 {
	const perDegree = 111.2
	at := must(geo.NewPosition(k.x/perDegree, k.y/perDegree))
	return hilbert.Value(at.Lon, at.Lat)
}

func city(n int) kilometres { return kilometres{float64(300 + 170*n), float64(300 + 410*(n%5))} }

// path says where in the first city the hot spot is, some time after the start.
type path func(time.Duration) kilometres

const jumpEvery = 5 * time.Minute

func jumping(since time.Duration) kilometres {
	return city(0).scatter(rand.New(rand.NewPCG(uint64(since/jumpEvery), 1)), cityKilometres)
}

// drifting goes around the centre at 30 km/h.
func drifting(since time.Duration) kilometres {
	sin, cos := math.Sincos(30 * since.Hours() / cityKilometres)
	return kilometres{city(0).x + cityKilometres*cos, city(0).y + cityKilometres*sin}
}

// traffic is where points are written from at one moment: sorted places, which all write alike.
type traffic struct {
	cities, hot []uint64
	centre      kilometres // of the hot spot
}

// newTraffic has no hot spot.
func newTraffic(groups int) (t traffic) {
	r, total := rand.New(rand.NewPCG(0, 2)), 0.0
	for n := range cities {
		total += 1 / float64(n+1)
	}
	for n := range cities {
		for range int(float64(groups*placesPerGroup) / float64(n+1) / total) {
			t.cities = append(t.cities, city(n).scatter(r, cityKilometres).value())
		}
	}
	slices.Sort(t.cities)
	return t
}

func (t traffic) withHotSpot(centre kilometres) traffic {
	if centre != t.centre {
		r := rand.New(rand.NewPCG(0, 3))
		t.centre, t.hot = centre, make([]uint64, int(float64(len(t.cities))*hotShare/(1-hotShare)))
		for i := range t.hot {
			t.hot[i] = centre.scatter(r, hotKilometres).value()
		}
		slices.Sort(t.hot)
	}
	return t
}

// share returns the fraction of all writes that fall in a range.
func (t traffic) share(r hilbert.Range) float64 {
	var inside int
	for _, places := range [][]uint64{t.cities, t.hot} {
		from, _ := slices.BinarySearch(places, r.From)
		to, _ := slices.BinarySearch(places, r.To)
		inside += to - from
	}
	return float64(inside) / float64(len(t.cities)+len(t.hot))
}

// draw returns the Hilbert value of a point.
func (t traffic) draw(r *rand.Rand) uint64 {
	i := r.IntN(len(t.cities) + len(t.hot))
	if i < len(t.cities) {
		return t.cities[i]
	}
	return t.hot[i-len(t.cities)]
}
