package twin

import (
	"math"
	"slices"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/query"
)

// InPlace reports whether a position meets a selection's box, circle and polygons.
func InPlace(sel query.Selection, lon, lat int32) bool {
	p := geo.Position{Lon: lon, Lat: lat}
	inRegion := func(region geo.Region) bool {
		return slices.ContainsFunc(region.Polygons, func(polygon geo.Polygon) bool { return inPolygon(polygon, p) })
	}
	const borderMetres = 1e-6
	return (sel.Box == nil || inBox(*sel.Box, p)) &&
		(sel.Circle == nil || metresBetween(sel.Circle.Center, p) <= sel.Circle.Metres+borderMetres) &&
		(sel.Within == nil || slices.ContainsFunc(sel.Within.List(), inRegion))
}

func inBox(b geo.Box, p geo.Position) bool {
	if p.Lat < b.South || p.Lat > b.North {
		return false
	}
	if b.West > b.East {
		return p.Lon >= b.West || p.Lon <= b.East
	}
	return p.Lon >= b.West && p.Lon <= b.East
}

// metresBetween measures the angle between two vectors from the middle of the earth.
func metresBetween(a, b geo.Position) float64 {
	vector := func(p geo.Position) (x, y, z float64) {
		lon, lat := float64(p.Lon)/1e7*math.Pi/180, float64(p.Lat)/1e7*math.Pi/180
		return math.Cos(lat) * math.Cos(lon), math.Cos(lat) * math.Sin(lon), math.Sin(lat)
	}
	ax, ay, az := vector(a)
	bx, by, bz := vector(b)
	cross := math.Hypot(math.Hypot(ay*bz-az*by, az*bx-ax*bz), ax*by-ay*bx)
	return 6_371_008.8 * math.Atan2(cross, ax*bx+ay*by+az*bz)
}

// inPolygon counts the edges that pass north of a position.
func inPolygon(polygon geo.Polygon, p geo.Position) bool {
	inside := false
	for _, ring := range polygon {
		for i, a := range ring {
			b := ring[(i+1)%len(ring)]
			if a.Lon > b.Lon {
				a, b = b, a
			}
			if p.Lon < a.Lon || p.Lon > b.Lon {
				continue
			}
			// How far north of a the edge and the position are, both times the edge's width.
			edge := (int64(b.Lat) - int64(a.Lat)) * (int64(p.Lon) - int64(a.Lon))
			position := (int64(p.Lat) - int64(a.Lat)) * (int64(b.Lon) - int64(a.Lon))
			if edge == position && min(a.Lat, b.Lat) <= p.Lat && p.Lat <= max(a.Lat, b.Lat) {
				return true
			}
			if edge > position && p.Lon < b.Lon {
				inside = !inside
			}
		}
	}
	return inside
}
