package query

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/point"
)

// By is what a count is broken down by.
type By uint8

// The ways to break a count down.
const (
	ByNothing By = iota // one bucket, even if it is empty
	ByID
	ByRegion // of the selection's Within; a point counts for each name that holds it
	ByTime
	ByCell
	ByAttr
	ByTile // of the Web Mercator map
)

// Grouping asks for the selected points to be counted in buckets. Empty ones are left out.
type Grouping struct {
	By By

	// The lower edge of a bucket is a multiple of its size, from 1970-01-01 UTC or from 0°.
	Interval time.Duration // for ByTime
	Degrees  float64       // for ByCell
	Attr     string        // for ByAttr
	Zoom     int           // for ByTile

	Distinct bool // count objects, not points
	Top      int  // only so many of the largest buckets, largest first; 0: all, by key
}

// Validate reports what is wrong with the grouping.
func (g Grouping) Validate() error {
	const unit = 1.0 / geo.UnitsPerDegree
	switch {
	case g.By > ByTile:
		return errors.New("there is no such way to break a count down")
	case g.Top < 0:
		return fmt.Errorf("top is %d, which is negative", g.Top)
	case g.By != ByTime && g.Interval != 0, g.By != ByCell && g.Degrees != 0, g.By != ByAttr && g.Attr != "", g.By != ByTile && g.Zoom != 0:
		return errors.New("an interval is for a count by time, degrees for one by cell, a name for one by attribute, and a zoom for one by tile")
	case g.By == ByTile:
		return geo.Tile{Zoom: g.Zoom}.Validate()
	case g.By == ByTime && (g.Interval <= 0 || g.Interval%time.Microsecond != 0):
		return fmt.Errorf("the interval %v is not a whole number of microseconds, from 1 up", g.Interval)
	case g.By == ByCell && !(g.Degrees >= unit && g.Degrees <= 360):
		return fmt.Errorf("a cell of %v degrees is not from 0.0000001 to 360", g.Degrees)
	case g.By == ByCell && float64(g.Size())/geo.UnitsPerDegree != g.Degrees:
		return fmt.Errorf("a cell of %v degrees has more than the 7 decimals that positions have", g.Degrees)
	case g.By == ByAttr:
		return Filter{Name: g.Attr, Op: Equal, Values: []point.Value{point.Int(0)}}.validate()
	}
	return nil
}

// Size returns that of a bucket in stored precision: microseconds, or 1e-7 degrees.
func (g Grouping) Size() int64 {
	if g.By == ByCell {
		return int64(math.Round(g.Degrees * geo.UnitsPerDegree))
	}
	return g.Interval.Microseconds()
}

// Key names a bucket. Only the fields that its grouping is by are set.
type Key struct {
	// Value is the id or the region's name, as text, or the attribute's value. That is
	// absent for the points that lack it, and a whole float counts as its integer.
	Value    point.Value
	Time     time.Time
	Lon, Lat float64
	X, Y     int32 // of a geo.Tile
}

// Bucket is one row of a count.
type Bucket struct {
	Key
	Count int64
}
