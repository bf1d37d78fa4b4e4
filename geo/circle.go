package geo

import (
	"fmt"
	"math"
)

const (
	// borderMetres is how far outside a circle still counts as its border. It is a
	// hundred times the rounding in Distance, so a position whose distance was worked
	// out by another formula, or on another processor, is in a circle of that radius.
	borderMetres = 1e-6

	// doubtMetres is how near the border the short cuts leave a position to Contains.
	doubtMetres = 1e-3

	halfTurnMetres = math.Pi * earthRadiusMetres
)

// Circle is the region within a great-circle distance of a position. It may
// cross the antimeridian, cover a pole, or cover the whole world.
type Circle struct {
	Center Position
	Metres float64
}

// Validate reports what is wrong with a circle.
func (c Circle) Validate() error {
	if !(c.Metres >= 0) || math.IsInf(c.Metres, 0) {
		return fmt.Errorf("the radius %v is not a number of metres, from 0 up", c.Metres)
	}
	return c.Center.validate()
}

// Contains reports whether a position is in the circle or on its border.
func (c Circle) Contains(lon, lat int32) bool {
	return Distance(c.Center, Position{lon, lat}) <= c.Metres+borderMetres
}

// Relate says how much of a box lies in the circle. The box must not cross the antimeridian.
func (c Circle) Relate(b Box) Relation {
	switch {
	case distanceToBox(c.Center, b) > c.Metres+doubtMetres:
		return Outside
	case halfTurnMetres-distanceToBox(c.Center.antipode(), b) < c.Metres-doubtMetres:
		return Inside
	}
	return Partly
}

// Keep returns, in order and in the memory of rows, those rows of two columns that
// the circle contains. They must all lie in bounds, which must not cross the
// antimeridian. The tighter it is, the faster this is.
func (c Circle) Keep(rows []uint32, lon, lat []int32, bounds Box) []uint32 {
	// The haversine is sin²(y) + cos(lat₀) cos(lat) sin²(x), for half-angles x and y.
	// Bounds on the cosine, and x² - x⁴/3 ≤ sin²(x) ≤ x², settle nearly every
	// position of a small circle with no trigonometry.
	center := cosLat(c.Center.Lat)
	least := center * min(cosLat(bounds.South), cosLat(bounds.North))
	most := center * cosLat(min(max(0, bounds.South), bounds.North))
	surelyIn, surelyOut := haversine(c.Metres-doubtMetres), haversine(c.Metres+doubtMetres)
	kept := 0
	for _, row := range rows {
		xx := square(halfAngle(lonGap(lon[row], c.Center.Lon)))
		yy := square(halfAngle(int64(lat[row]) - int64(c.Center.Lat)))
		in := bit(yy+most*xx < surelyIn)
		out := bit(yy*(1-yy*(1.0/3))+least*xx*(1-xx*(1.0/3)) > surelyOut)
		if in == out {
			in = bit(c.Contains(lon[row], lat[row]))
		}
		rows[kept] = row
		kept += int(in)
	}
	return rows[:kept]
}

// haversine is flat near half a turn, where rounding would hide doubtMetres. The
// bounds in Keep are far too loose there to settle anything wrongly.
func haversine(metres float64) float64 {
	return square(math.Sin(min(max(metres, 0), halfTurnMetres) / (2 * earthRadiusMetres)))
}

// bit lets a loop count without a branch, which would be taken at random.
func bit(b bool) uint8 {
	if b {
		return 1
	}
	return 0
}
