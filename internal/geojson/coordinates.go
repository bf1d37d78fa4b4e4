package geojson

import (
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/octrail/octrail/geo"
)

var errNesting = errors.New("its coordinates do not fit its type: a position is [lon, lat], " +
	"a Polygon is [[position, …], …] and a MultiPolygon is a list of those")

// scanner reads the coordinates of geometries, which must be valid JSON. It is
// several times as fast as decoding into slices of floats, does not take null for
// 0, and stops at the limit on vertices.
type scanner struct {
	rest     []byte
	vertices int // in all that it has read
}

// polygons reads the coordinates of a Polygon or a MultiPolygon, and leaves out empty ones.
func (s *scanner) polygons(coordinates []byte, multi bool) (polygons []geo.Polygon, err error) {
	if s.rest = coordinates; len(coordinates) == 0 || string(coordinates) == "null" {
		return nil, nil
	}
	one := func() error {
		var polygon geo.Polygon
		err := s.list(func() error {
			ring, err := s.ring()
			if len(ring) > 0 {
				polygon = append(polygon, ring)
			}
			return err
		})
		if len(polygon) > 0 {
			polygons = append(polygons, polygon)
		}
		return err
	}
	if multi {
		err = s.list(one)
	} else {
		err = one()
	}
	return polygons, err
}

func (s *scanner) ring() (ring geo.Ring, err error) {
	err = s.list(func() error {
		if s.vertices+len(ring) > geo.MaxVertices {
			return geo.ErrTooManyVertices
		}
		p, err := s.position()
		ring = append(ring, p)
		return err
	})
	s.vertices += max(len(ring)-1, 0) // the last may close it; geo counts exactly
	return ring, err
}

func (s *scanner) position() (geo.Position, error) {
	var degrees [2]float64
	count := 0
	err := s.list(func() (err error) {
		switch word := s.word(); {
		case len(word) == 0:
			return errNesting
		case count < len(degrees): // a height or a measure may be anything
			if degrees[count], err = strconv.ParseFloat(string(word), 64); err != nil {
				return fmt.Errorf("the coordinate %.30s is not a number", word)
			}
		}
		count++
		return nil
	})
	if err != nil {
		return geo.Position{}, err
	}
	if count < len(degrees) {
		return geo.Position{}, errNesting
	}
	p, err := geo.NewPosition(degrees[0], degrees[1])
	if err != nil {
		return p, fmt.Errorf("%w; %s", err, likelyCause(math.Abs(degrees[0]), math.Abs(degrees[1])))
	}
	return p, nil
}

func likelyCause(lon, lat float64) string {
	switch {
	case lon > 720 || lat > 180:
		return "it looks projected, in metres or feet: convert it to degrees, as with ogr2ogr -t_srs EPSG:4326"
	case lat > 90:
		return "GeoJSON has the longitude first"
	}
	return "cut the polygon in two at the antimeridian, as with ogr2ogr -wrapdateline"
}

// list calls item at the start of each item of a list.
func (s *scanner) list(item func() error) error {
	if !s.take('[') {
		return errNesting
	}
	if s.take(']') {
		return nil
	}
	for {
		if err := item(); err != nil {
			return err
		}
		if s.take(']') {
			return nil
		}
		if !s.take(',') {
			return errNesting
		}
	}
}

// take passes a byte, and the spaces around it, if it comes next.
func (s *scanner) take(b byte) bool {
	s.skipSpaces()
	if len(s.rest) == 0 || s.rest[0] != b {
		return false
	}
	s.rest = s.rest[1:]
	s.skipSpaces()
	return true
}

func (s *scanner) skipSpaces() {
	for len(s.rest) > 0 && s.rest[0] <= ' ' {
		s.rest = s.rest[1:]
	}
}

// word passes and returns all before the next space, comma or bracket.
func (s *scanner) word() (word []byte) {
	n := 0
	for n < len(s.rest) && s.rest[n] > ' ' && s.rest[n] != ',' && s.rest[n] != '[' && s.rest[n] != ']' {
		n++
	}
	word, s.rest = s.rest[:n], s.rest[n:]
	return word
}
