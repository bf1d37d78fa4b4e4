package geo

import (
	"fmt"
	"math"
)

const (
	earthRadiusMetres = 6_371_008.8
	radiansPerUnit    = math.Pi / 180 / UnitsPerDegree
)

// Position is a place, in fixed-point units.
type Position struct {
	Lon, Lat int32
}

// NewPosition makes a position from degrees, which are rounded as a point's are.
func NewPosition(lon, lat float64) (Position, error) {
	x, lonOK := Lon(lon)
	y, latOK := Lat(lat)
	switch {
	case !lonOK:
		return Position{}, fmt.Errorf("longitude %v is not from -180 to 180", lon)
	case !latOK:
		return Position{}, fmt.Errorf("latitude %v is not from -90 to 90", lat)
	}
	return Position{Lon: x, Lat: y}, nil
}

func (p Position) validate() error {
	_, err := NewPosition(Degrees(p.Lon), Degrees(p.Lat))
	return err
}

func (p Position) box() Box { return Box{West: p.Lon, South: p.Lat, East: p.Lon, North: p.Lat} }

func (p Position) antipode() Position {
	if p.Lon > 0 {
		return Position{Lon: p.Lon - MaxLon, Lat: -p.Lat}
	}
	return Position{Lon: p.Lon + MaxLon, Lat: -p.Lat}
}

// Distance returns the great-circle metres between two positions, on a sphere of
// radius 6,371,008.8 m.
func Distance(a, b Position) float64 {
	// The haversine of the angle and that of its supplement. Taking one as 1 minus
	// the other would be decimetres out near the antipode.
	cosines := cosLat(a.Lat) * cosLat(b.Lat)
	sin, cos := math.Sincos(halfAngle(lonGap(a.Lon, b.Lon)))
	near := square(math.Sin(halfAngle(int64(a.Lat)-int64(b.Lat)))) + cosines*square(sin)
	far := square(math.Sin(halfAngle(int64(a.Lat)+int64(b.Lat)))) + cosines*square(cos)
	return 2 * earthRadiusMetres * math.Atan2(math.Sqrt(near), math.Sqrt(far))
}

// Between returns the position at a fraction of the way along the great circle from a to b.
// Between antipodes, which every direction joins, it stays at a.
func Between(a, b Position, fraction float64) Position {
	angle := Distance(a, b) / earthRadiusMetres
	if fraction == 0 || math.Sin(angle) < radiansPerUnit/2 {
		return a
	}
	u, v := a.Vector(), b.Vector()
	for i := range u {
		u[i] = u[i]*math.Sin((1-fraction)*angle) + v[i]*math.Sin(fraction*angle)
	}
	return Position{
		Lon: int32(math.Round(math.Atan2(u[1], u[0]) / radiansPerUnit)),
		Lat: int32(math.Round(math.Atan2(u[2], math.Hypot(u[0], u[1])) / radiansPerUnit)),
	}
}

// Vector returns the position in metres from the middle of the sphere: towards 0,0,
// towards 90,0, and towards the North Pole.
func (p Position) Vector() [3]float64 {
	sin, cos := math.Sincos(float64(p.Lon) * radiansPerUnit)
	across := earthRadiusMetres * cosLat(p.Lat)
	return [3]float64{across * cos, across * sin, earthRadiusMetres * math.Sin(float64(p.Lat)*radiansPerUnit)}
}

// DistanceFrom returns metres that no part of the box is nearer to a position than, even
// by rounding. The box must not cross the antimeridian.
func (b Box) DistanceFrom(p Position) float64 { return max(distanceToBox(p, b)-doubtMetres, 0) }

// distanceToBox returns the metres to the nearest part of a box that does not
// cross the antimeridian.
func distanceToBox(p Position, b Box) float64 {
	if b.West <= p.Lon && p.Lon <= b.East {
		return float64(max(b.South-p.Lat, p.Lat-b.North, 0)) * radiansPerUnit * earthRadiusMetres
	}
	side := b.West
	if lonGap(p.Lon, b.East) < lonGap(p.Lon, b.West) {
		side = b.East
	}
	// The nearer side's meridian comes closest at the foot of the perpendicular from
	// p, which is poleward of p. If the side stops short of that, an end is nearest.
	sinGap, cosGap := math.Sincos(float64(lonGap(p.Lon, side)) * radiansPerUnit)
	sin, cos := math.Sin(float64(p.Lat)*radiansPerUnit), cosLat(p.Lat)
	if foot := math.Atan2(sin, cos*cosGap) / radiansPerUnit; float64(b.South) < foot && foot < float64(b.North) {
		return earthRadiusMetres * math.Atan2(cos*sinGap, math.Hypot(sin, cos*cosGap))
	}
	return min(Distance(p, Position{side, b.South}), Distance(p, Position{side, b.North}))
}

// lonGap returns the units between two longitudes, the short way round.
func lonGap(a, b int32) int64 {
	gap := abs(int64(a) - int64(b))
	return min(gap, 2*MaxLon-gap)
}

// cosLat is exactly 0 at a pole, so that longitude counts for nothing there.
func cosLat(lat int32) float64 { return math.Sin(float64(MaxLat-abs(int64(lat))) * radiansPerUnit) }

func halfAngle(units int64) float64 { return float64(units) * (radiansPerUnit / 2) }
func square(x float64) float64      { return x * x }
func abs(x int64) int64             { return max(x, -x) }
