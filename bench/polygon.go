package main

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

const (
	coastVertices     = 10_000
	coastRadiusMetres = 10_000
)

// countInPolygon times a count of all time in a ring, and in the ring's bounding box.
func (b *bench) countInPolygon(ctx context.Context, s server) (err error) {
	center := busiestPlace(b.points)
	ring := coastAround(center)
	regions, err := geo.NewRegions(geo.Region{Polygons: []geo.Polygon{{ring}}})
	if err != nil {
		return err
	}
	box := boundsOf(ring)
	inRing, inBox := countInRing(b.points, ring)
	b.figures.note("Polygon: %s vertices around %v,%v. It holds %s points, and its bounding box %s.",
		commas(len(ring)), geo.Degrees(center.Lon), geo.Degrees(center.Lat), commas(inRing), commas(inBox))

	timeCount := func(where string, sel query.Selection, want int) (latency, error) {
		return timeRuns(ctx, func() (int64, error) {
			n, _, err := s.Count(ctx, stream, sel, client.ReadOptions{})
			return n, err
		}, func(got int64) error {
			if got != int64(want) {
				return fmt.Errorf("wrong count in %s: got %d, want %d", where, got, want)
			}
			return nil
		})
	}
	if b.figures.polygon, err = timeCount("the polygon", query.Selection{Within: regions}, inRing); err != nil {
		return err
	}
	b.figures.polygonBox, err = timeCount("the polygon's bounding box", query.Selection{Box: &box}, inBox)
	return err
}

// busiestPlace is the middle of the 0.15° square that has the most points, to within a third of that.
func busiestPlace(points *point.Batch) geo.Position {
	const units = geo.UnitsPerDegree / 20
	counts := countByCell(points, units)
	var best bucket
	for _, key := range slices.SortedFunc(maps.Keys(counts), func(a, b bucketKey) int { return slices.Compare(a[:], b[:]) }) {
		var around int64
		for i := range int64(9) {
			around += counts[bucketKey{key[0] + i/3 - 1, key[1] + i%3 - 1}]
		}
		if around > best.points {
			best = bucket{key, around}
		}
	}
	return geo.Position{Lon: int32(min(best.key[0]*units+units/2, geo.MaxLon)), Lat: int32(min(best.key[1]*units+units/2, geo.MaxLat))}
}

// coastAround has bays of several sizes, which take its radius up to 15% from the mean.
// It is cut off at the poles and the antimeridian.
func coastAround(center geo.Position) geo.Ring {
	ring := make(geo.Ring, coastVertices)
	for i := range ring {
		angle := 2 * math.Pi * float64(i) / coastVertices
		waves := 0.08*math.Sin(5*angle) + 0.04*math.Sin(23*angle+1) + 0.02*math.Sin(131*angle+2) + 0.01*math.Sin(701*angle+3)
		radius := coastRadiusMetres * (1 + waves) / metresPerDegree * geo.UnitsPerDegree
		lon := float64(center.Lon) + radius*math.Cos(angle)/math.Cos(float64(center.Lat)*radiansPerUnit)
		lat := float64(center.Lat) + radius*math.Sin(angle)
		ring[i] = geo.Position{Lon: int32(min(max(lon, -geo.MaxLon), geo.MaxLon)), Lat: int32(min(max(lat, -geo.MaxLat), geo.MaxLat))}
	}
	return ring
}

func boundsOf(ring geo.Ring) geo.Box {
	box := geo.Box{West: geo.MaxLon, South: geo.MaxLat, East: -geo.MaxLon, North: -geo.MaxLat}
	for _, v := range ring {
		box = geo.Box{West: min(box.West, v.Lon), South: min(box.South, v.Lat), East: max(box.East, v.Lon), North: max(box.North, v.Lat)}
	}
	return box
}

// countInRing casts a ray from every point in the ring's bounding box, across the edges near its latitude.
func countInRing(points *point.Batch, ring geo.Ring) (inRing, inBox int) {
	const bandUnits = 256
	box := boundsOf(ring)
	band := func(lat int32) int32 { return (lat - box.South) / bandUnits }
	edges := make([][][2]geo.Position, band(box.North)+1)
	for i, low := range ring {
		high := ring[(i+1)%len(ring)]
		if low.Lat > high.Lat {
			low, high = high, low
		}
		for j := band(low.Lat); j <= band(high.Lat); j++ {
			edges[j] = append(edges[j], [2]geo.Position{low, high})
		}
	}
	for row := range points.Len() {
		if p := positionAt(points, row); p.Lon >= box.West && p.Lon <= box.East && p.Lat >= box.South && p.Lat <= box.North {
			if inBox++; encloses(edges[band(p.Lat)], p) {
				inRing++
			}
		}
	}
	return inRing, inBox
}

// encloses takes edges from south to north, and counts a position on one as inside.
func encloses(edges [][2]geo.Position, p geo.Position) (inside bool) {
	for _, edge := range edges {
		low, high := edge[0], edge[1]
		if p.Lat < low.Lat || p.Lat > high.Lat {
			continue
		}
		side := (int64(high.Lon)-int64(low.Lon))*int64(p.Lat-low.Lat) - (int64(p.Lon)-int64(low.Lon))*int64(high.Lat-low.Lat)
		if side == 0 && p.Lon >= min(low.Lon, high.Lon) && p.Lon <= max(low.Lon, high.Lon) {
			return true
		}
		if side > 0 && p.Lat < high.Lat {
			inside = !inside
		}
	}
	return inside
}
