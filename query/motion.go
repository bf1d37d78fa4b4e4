package query

import (
	"errors"
	"fmt"
	"math"
	"time"
)

// Track asks for the selected points by id and time, and says which to skip.
type Track struct {
	// MaxSpeed, in metres a second, skips a point that could not be reached from the
	// last one kept. A track begins with the earliest of its first 16 points from which
	// most of those are kept, so a bad start does not erase the rest. 0 skips none.
	MaxSpeed float64
	// Every then keeps only the first point in each interval of this length, counted
	// from 1970-01-01 UTC. 0 keeps all.
	Every time.Duration
}

// Validate reports what is wrong with the options.
func (t Track) Validate() error {
	if !(t.MaxSpeed >= 0) || math.IsInf(t.MaxSpeed, 0) {
		return fmt.Errorf("the speed %v is not a number of metres a second", t.MaxSpeed)
	}
	if t.Every < 0 || t.Every%time.Microsecond != 0 {
		return fmt.Errorf("every %v is not a whole number of microseconds, from 0 up", t.Every)
	}
	return nil
}

// TrackSummary sums up one object's track.
type TrackSummary struct {
	ID       string
	Points   int64
	From, To time.Time // of its first and last point
	Metres   float64   // from each point to the next
}

// Visits asks for the runs of each object's consecutive points inside a region of
// the selection. A point outside the region ends one. The selection's other
// conditions say which points there are: one that fails them is not seen.
type Visits struct {
	Gap time.Duration // a longer silence ends a visit too; 0 stands for DefaultGap
}

// DefaultGap is the longest silence within a visit, unless another is given.
const DefaultGap = 30 * time.Minute

// Validate reports what is wrong with the options.
func (v Visits) Validate() error {
	if v.Gap < 0 {
		return errors.New("the gap is negative")
	}
	return nil
}

// Visit is one stay of an object in a region.
type Visit struct {
	ID       string
	Region   string    // empty for a box or a circle
	From, To time.Time // of its first and last point
	Points   int64
}

// Encounters asks when objects met. Two points meet if they are within both
// limits. Both must be selected, but that only one need have one of the selection's IDs.
type Encounters struct {
	Metres      float64
	Window      time.Duration // a pair's meetings that are no further apart make one encounter
	MinDuration time.Duration // shorter encounters are left out
}

// Validate reports what is wrong with the options.
func (e Encounters) Validate() error {
	if !(e.Metres >= 0) || math.IsInf(e.Metres, 0) {
		return fmt.Errorf("the distance %v is not a number of metres, from 0 up", e.Metres)
	}
	if e.Window < 0 || e.MinDuration < 0 {
		return errors.New("the window or the least duration is negative")
	}
	return nil
}

// Encounter is a time that two objects were together.
type Encounter struct {
	A, B     string    // A < B, as bytes
	From, To time.Time // of its earliest and latest point
	Metres   float64   // the least between two points that met
	Lon, Lat float64   // where A first was at that distance
}
