package wire

import (
	"fmt"

	"github.com/octrail/octrail/geo"
	pb "github.com/octrail/octrail/proto/octrail/v1"
)

func encodeCircle(c *geo.Circle) *pb.Circle {
	if c == nil {
		return nil
	}
	return &pb.Circle{Lon: geo.Degrees(c.Center.Lon), Lat: geo.Degrees(c.Center.Lat), Metres: c.Metres}
}

func decodeCircle(m *pb.Circle) (*geo.Circle, error) {
	if m == nil {
		return nil, nil
	}
	center, err := geo.NewPosition(m.GetLon(), m.GetLat())
	return &geo.Circle{Center: center, Metres: m.GetMetres()}, err
}

func encodeRegions(regions *geo.Regions) (list []*pb.Region) {
	if regions == nil {
		return nil
	}
	for _, region := range regions.List() {
		m := &pb.Region{Name: region.Name}
		for _, polygon := range region.Polygons {
			m.Polygons = append(m.Polygons, encodePolygon(polygon))
		}
		list = append(list, m)
	}
	return list
}

func encodePolygon(polygon geo.Polygon) *pb.Polygon {
	m := new(pb.Polygon)
	for _, ring := range polygon {
		coordinates := make([]float64, 0, 2*len(ring))
		for _, p := range ring {
			coordinates = append(coordinates, geo.Degrees(p.Lon), geo.Degrees(p.Lat))
		}
		m.Rings = append(m.Rings, &pb.Ring{Coordinates: coordinates})
	}
	return m
}

func decodeRegions(list []*pb.Region) (*geo.Regions, error) {
	if len(list) == 0 {
		return nil, nil
	}
	regions := make([]geo.Region, len(list))
	for i, m := range list {
		regions[i].Name = m.GetName()
		for _, polygon := range m.GetPolygons() {
			decoded, err := decodePolygon(polygon)
			if err != nil {
				return nil, fmt.Errorf("region %q: %w", m.GetName(), err)
			}
			regions[i].Polygons = append(regions[i].Polygons, decoded)
		}
	}
	return geo.NewRegions(regions...)
}

func decodePolygon(m *pb.Polygon) (_ geo.Polygon, err error) {
	polygon := make(geo.Polygon, len(m.GetRings()))
	for i, ring := range m.GetRings() {
		coordinates := ring.GetCoordinates()
		if len(coordinates)%2 != 0 {
			return nil, fmt.Errorf("a ring has %d coordinates, which are not pairs of longitude and latitude", len(coordinates))
		}
		polygon[i] = make(geo.Ring, len(coordinates)/2)
		for j := range polygon[i] {
			if polygon[i][j], err = geo.NewPosition(coordinates[2*j], coordinates[2*j+1]); err != nil {
				return nil, err
			}
		}
	}
	return polygon, nil
}
