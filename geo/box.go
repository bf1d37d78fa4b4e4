package geo

import "fmt"

// Box is the region between two meridians and two parallels, in fixed-point
// units. It crosses the antimeridian when West > East.
type Box struct {
	West, South, East, North int32
}

// Relation says how much of a box lies in a region.
type Relation uint8

// The relations, from least to most covered.
const (
	Outside Relation = iota // none of it
	Partly                  // some of it, or it is not known how much
	Inside                  // all of it
)

// World returns the box that holds every position.
func World() Box { return Box{West: -MaxLon, South: -MaxLat, East: MaxLon, North: MaxLat} }

// NewBox makes a box from edges in degrees. They are rounded as positions are,
// so a point written with an edge's coordinate lies on that edge.
func NewBox(west, south, east, north float64) (Box, error) {
	w, westOK := Lon(west)
	s, southOK := Lat(south)
	e, eastOK := Lon(east)
	n, northOK := Lat(north)
	switch {
	case !westOK || !eastOK:
		return Box{}, fmt.Errorf("west %v and east %v must be longitudes, from -180 to 180", west, east)
	case !southOK || !northOK:
		return Box{}, fmt.Errorf("south %v and north %v must be latitudes, from -90 to 90", south, north)
	case s > n:
		return Box{}, fmt.Errorf("south %v is above north %v", south, north)
	}
	return Box{West: w, South: s, East: e, North: n}, nil
}

// Validate reports what is wrong with a box that did not come from NewBox.
func (b Box) Validate() error {
	_, err := NewBox(Degrees(b.West), Degrees(b.South), Degrees(b.East), Degrees(b.North))
	return err
}

// Contains reports whether a position is in the box or on its border.
func (b Box) Contains(lon, lat int32) bool {
	// Unsigned distances east of West wrap around, which is exactly what a box
	// across the antimeridian needs.
	return uint32(lon-b.West) <= uint32(b.East-b.West) && lat >= b.South && lat <= b.North
}

// Relate says how much of other lies in b. Other must not cross the antimeridian.
func (b Box) Relate(other Box) Relation {
	if other.South > b.North || other.North < b.South {
		return Outside
	}
	meets := other.East >= b.West && other.West <= b.East
	within := other.West >= b.West && other.East <= b.East
	if b.West > b.East {
		meets = other.East >= b.West || other.West <= b.East
		within = other.West >= b.West || other.East <= b.East
	}
	switch {
	case !meets:
		return Outside
	case within && other.South >= b.South && other.North <= b.North:
		return Inside
	}
	return Partly
}

// These three are for boxes that do not cross the antimeridian.

func (b Box) meets(other Box) bool {
	return b.West <= other.East && other.West <= b.East && b.South <= other.North && other.South <= b.North
}

func (b Box) covers(other Box) bool {
	return b.West <= other.West && other.East <= b.East && b.South <= other.South && other.North <= b.North
}

func (b Box) union(other Box) Box {
	return Box{
		West: min(b.West, other.West), South: min(b.South, other.South),
		East: max(b.East, other.East), North: max(b.North, other.North),
	}
}
