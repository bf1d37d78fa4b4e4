package ships

import (
	"math"
	"math/rand/v2"

	"github.com/octrail/octrail/geo"
)

const (
	hour            = 3600 // times are in seconds from the start
	metresPerSecond = 0.5144

	// Every ship sets out this long before the start, so that the fleet has spread out by then.
	headStart = 20 * 24 * hour
)

// The navigational statuses.
const (
	underWay = "under way using engine"
	atAnchor = "at anchor"
	moored   = "moored"
)

// report is what changes from one of a ship's rows to the next.
type report struct {
	ship                   *ship
	second                 int64
	position               geo.Position
	knots, course, heading float64
	draught                float64
	status, destination    string
}

// voyager takes one ship from port to port, and keeps the reports that are heard in [0, end).
type voyager struct {
	report
	sea     *sea
	r       *rand.Rand
	end     int64
	reports []report
}

func (v *voyager) trade() {
	port := v.choosePort(-1)
	v.second, v.position = -headStart, v.sea.position(port)
	for v.second < v.end {
		next := v.choosePort(port)
		v.destination, v.draught = v.sea.places[next].name, v.ship.length/22*(0.6+0.4*v.r.Float64())
		// A lane is some tens of kilometres wide.
		for turn := v.sea.next[port][next]; turn != next; turn = v.sea.next[turn][next] {
			v.sail(v.near(v.sea.position(turn), 12_000))
		}
		harbour := v.sea.position(next)
		if v.r.IntN(2) == 0 {
			v.sail(v.near(moved(harbour, 0, -12_000), 4000))
			v.anchor(v.r.ExpFloat64() * 36 * hour)
		}
		berth := float64(v.r.IntN(40) - 20)
		v.sail(moved(harbour, berth*300, berth*100))
		v.moor((12 + 48*v.r.Float64()) * hour)
		port = next
	}
}

// choosePort favours the busy ports, and those near the one that the ship is in, if any.
func (v *voyager) choosePort(from int) (chosen int) {
	var total float64
	for i, p := range v.sea.places {
		weight := float64(p.traffic)
		if i == from {
			continue
		} else if from >= 0 {
			weight /= 3e6 + v.sea.metres[from][i]
		}
		if total += weight; v.r.Float64()*total < weight {
			chosen = i
		}
	}
	return chosen
}

func (v *voyager) near(p geo.Position, metres float64) geo.Position {
	return moved(p, v.r.NormFloat64()*metres, v.r.NormFloat64()*metres)
}

func (v *voyager) sail(to geo.Position) {
	v.status = underWay
	for v.second < v.end {
		v.knots += (v.ship.knots-v.knots)/2 + 0.2*v.r.NormFloat64()
		seconds := v.silence(hour / 3)
		left, run := geo.Distance(v.position, to), v.knots*metresPerSecond*seconds
		if run >= left {
			v.second, v.position = v.second+1+int64(seconds*left/run), to
			return
		}
		next := v.near(geo.Between(v.position, to, run/left), 60)
		v.course, v.position = bearing(v.position, next), next
		v.heading = v.course + 2*v.r.NormFloat64()
		v.transmit(seconds)
	}
}

func (v *voyager) anchor(seconds float64) {
	anchor := v.position
	v.status = atAnchor
	for until := v.second + int64(seconds); v.second < until; {
		v.heading += 15 * v.r.NormFloat64() // it swings with wind and tide, its bow to the anchor
		east, north := math.Sincos(v.heading * radians)
		v.position, v.knots, v.course = moved(anchor, -200*east, -200*north), 0.3*v.r.Float64(), 360*v.r.Float64()
		v.transmit(v.silence(hour))
	}
}

func (v *voyager) moor(seconds float64) {
	berth := v.position
	v.status, v.knots = moored, 0
	for until := v.second + int64(seconds); v.second < until; {
		v.position = v.near(berth, 3)
		v.transmit(v.silence(hour))
	}
}

// silence is the seconds until the next report is heard. Now and then no satellite is in view for long.
func (v *voyager) silence(usual float64) float64 {
	if v.r.IntN(50) == 0 {
		usual *= 10
	}
	return math.Ceil(usual * (0.5 + v.r.Float64()))
}

func (v *voyager) transmit(afterSeconds float64) {
	if v.second += int64(afterSeconds); v.second >= 0 && v.second < v.end {
		v.reports = append(v.reports, v.report)
	}
}
