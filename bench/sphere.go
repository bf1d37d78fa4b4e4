package main

import (
	"fmt"
	"math"

	"github.com/octrail/octrail/geo"
)

const (
	earthRadiusMetres = 6_371_008.8
	metresPerDegree   = earthRadiusMetres * math.Pi / 180
	radiansPerUnit    = math.Pi / 180 / geo.UnitsPerDegree
)

// metresBetween does not use geo.Distance, which is one of the things checked against it.
func metresBetween(a, b geo.Position) float64 {
	north := math.Sin((float64(a.Lat) - float64(b.Lat)) * radiansPerUnit / 2)
	east := math.Sin((float64(a.Lon) - float64(b.Lon)) * radiansPerUnit / 2)
	haversine := north*north + math.Cos(float64(a.Lat)*radiansPerUnit)*math.Cos(float64(b.Lat)*radiansPerUnit)*east*east
	return 2 * earthRadiusMetres * math.Asin(math.Sqrt(min(haversine, 1)))
}

// haversineSQL grows with the distance of the columns lon and lat from a position. That and their unit are in radians.
func haversineSQL(unit, nearLon, nearLat string) string {
	return fmt.Sprintf("pow(sin((lat * %[1]s - %[3]s) / 2), 2) + cos(lat * %[1]s) * cos(%[3]s) * pow(sin((lon * %[1]s - %[2]s) / 2), 2)", unit, nearLon, nearLat)
}

// squareAround is cut off at the poles and the antimeridian.
func squareAround(lon, lat int32, sideMetres float64) geo.Box {
	north := sideMetres / 2 / metresPerDegree * geo.UnitsPerDegree
	east := north / math.Cos(geo.Degrees(lat)*math.Pi/180)
	return geo.Box{
		West: int32(max(float64(lon)-east, -geo.MaxLon)), South: int32(max(float64(lat)-north, -geo.MaxLat)),
		East: int32(min(float64(lon)+east, geo.MaxLon)), North: int32(min(float64(lat)+north, geo.MaxLat)),
	}
}

// boxOfCircle returns a box that holds all that is within some metres of a position.
func boxOfCircle(center geo.Position, metres float64) geo.Box {
	north := (metres + 1) / earthRadiusMetres / radiansPerUnit // the metre is for rounding
	lon, lat := float64(center.Lon), float64(center.Lat)
	box := geo.World()
	box.South, box.North = int32(max(lat-north, -geo.MaxLat)), int32(min(lat+north, geo.MaxLat))
	if math.Abs(lat)+north >= geo.MaxLat {
		return box
	}
	if east := math.Asin(math.Sin(north*radiansPerUnit)/math.Cos(lat*radiansPerUnit)) / radiansPerUnit; math.Abs(lon)+east < geo.MaxLon {
		box.West, box.East = int32(lon-east), int32(lon+east)
	}
	return box
}
