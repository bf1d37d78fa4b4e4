package geo

import "math"

// The scale and range of fixed-point coordinates. Both ends of each range are
// valid, and -180 and 180 are different longitudes: nothing is wrapped.
const (
	UnitsPerDegree = 10_000_000
	MaxLon         = 180 * UnitsPerDegree
	MaxLat         = 90 * UnitsPerDegree
)

// Lon rounds a longitude in degrees to the nearest unit. It reports false for
// one that is not finite or lies outside [-180, 180].
func Lon(degrees float64) (int32, bool) { return toUnits(degrees, MaxLon) }

// Lat rounds a latitude in degrees to the nearest unit. It reports false for
// one that is not finite or lies outside [-90, 90].
func Lat(degrees float64) (int32, bool) { return toUnits(degrees, MaxLat) }

func toUnits(degrees, limit float64) (int32, bool) {
	units := math.Round(degrees * UnitsPerDegree)
	if math.Abs(units) <= limit { // false for NaN
		return int32(units), true
	}
	return 0, false
}

// Degrees returns the float64 nearest to a fixed-point coordinate.
func Degrees(units int32) float64 { return float64(units) / UnitsPerDegree }
