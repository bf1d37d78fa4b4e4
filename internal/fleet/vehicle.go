package fleet

import (
	"math/rand/v2"
	"strconv"

	"github.com/octrail/octrail/geo"
)

// Distances are in steps of 1e-5 degrees, the precision of a usual receiver. A
// step is taken for a metre, which is near enough.
const (
	stepUnits = geo.UnitsPerDegree / 100_000

	blockSteps   = 150   // between streets
	citySteps    = 8_000 // standard deviation of places around the centre
	hotSpotSteps = 500   // and around a hot spot
	noiseSteps   = 4     // greatest error of a moving receiver
)

// place is a position, in steps east and north of the centre.
type place struct{ east, north int64 }

func (p place) lon() int32 { return CentreLon*geo.UnitsPerDegree + int32(p.east)*stepUnits }
func (p place) lat() int32 { return CentreLat*geo.UnitsPerDegree + int32(p.north)*stepUnits }

// crossingNear draws a street crossing from a bell curve around p.
func (p place) crossingNear(deviation float64, r *rand.Rand) place {
	draw := func(middle int64) int64 {
		return (middle + int64(r.NormFloat64()*deviation)) / blockSteps * blockSteps
	}
	return place{draw(p.east), draw(p.north)}
}

// city is its hot spots, the busiest first. That one is the centre.
type city [12]place

func newCity(r *rand.Rand) city {
	var c city
	for i := 1; i < len(c); i++ {
		c[i] = place{}.crossingNear(citySteps, r)
	}
	return c
}

func (c *city) destination(r *rand.Rand) place {
	if r.IntN(3) == 0 {
		return place{}.crossingNear(citySteps, r)
	}
	return c[r.IntN(1+r.IntN(len(c)))].crossingNear(hotSpotSteps, r)
}

// vehicle drives to a destination, waits there, and picks another.
type vehicle struct {
	id, kind    string
	at, to      place
	northFirst  bool
	waitSeconds int64
}

func newVehicle(number int, c *city, r *rand.Rand) vehicle {
	kinds := [...]string{"taxi", "taxi", "taxi", "van", "van", "bus"}
	return vehicle{
		id:   strconv.Itoa(number),
		kind: kinds[r.IntN(len(kinds))],
		at:   c.destination(r),
		to:   c.destination(r),
	}
}

// advance lets some seconds pass and returns the vehicle's fix, less its time.
func (v *vehicle) advance(seconds int64, c *city, r *rand.Rand) fix {
	if v.waitSeconds > 0 {
		v.waitSeconds -= seconds
		return fix{vehicle: v, at: v.at}
	}
	tenths := 20 + r.Int64N(160) // of a metre a second
	heading := v.drive(tenths * seconds / 10)
	if v.at == v.to {
		const meanWaitSeconds = 600
		v.waitSeconds = int64(r.ExpFloat64() * meanWaitSeconds)
		v.to, v.northFirst = c.destination(r), r.IntN(2) == 0
	}
	noise := func() int64 { return r.Int64N(2*noiseSteps+1) - noiseSteps }
	return fix{
		vehicle: v,
		at:      place{v.at.east + noise(), v.at.north + noise()},
		speed:   float64(tenths) / 10,
		heading: heading,
	}
}

// drive goes up to so many steps along one street and then along another, and
// returns the compass heading that it ends on.
func (v *vehicle) drive(steps int64) (heading int64) {
	along := func(at *int64, to, forward int64) {
		moved := max(-steps, min(steps, to-*at))
		*at += moved
		switch {
		case moved > 0:
			steps, heading = steps-moved, forward
		case moved < 0:
			steps, heading = steps+moved, forward+180
		}
	}
	if v.northFirst {
		along(&v.at.north, v.to.north, 0)
	}
	along(&v.at.east, v.to.east, 90)
	along(&v.at.north, v.to.north, 0)
	return heading
}
