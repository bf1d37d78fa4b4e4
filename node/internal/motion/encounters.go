package motion

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// maxHeld bounds the points in one window, and the pairs that are together in one.
// Either takes about heldBytes.
const (
	maxHeld   = 1_000_000
	heldBytes = 150
)

// ErrCrowded means more than maxHeld.
var ErrCrowded = errors.New("over the limit of 1,000,000 points, or pairs of objects that meet, within one window: " +
	"use a shorter window or distance, or select less")

// EncounterFinder sweeps through time, and passes on encounters by their end, then by
// their ids. It takes points by time, and holds only those of one window.
type EncounterFinder struct {
	Budget query.Budget

	want query.Encounters
	emit func(query.Encounter) error

	// If some objects are named, the others are in a grid of their own, where only those look.
	named        map[string]bool
	grid, others *grid

	// A meeting reaches back a window from the sweep, and joins an encounter that ended
	// a window before that. So a pair can have several that are not sure to be over.
	open      map[[2]string][]meeting
	nextCheck int64
}

// meeting is one, or several that have been joined.
type meeting struct {
	from, to int64
	metres   float64
	closest  fix // of the first of the pair
}

// NewEncounterFinder returns a finder of the encounters in which one of some objects
// takes part, or of all if none is named.
func NewEncounterFinder(want query.Encounters, ids []string, emit func(query.Encounter) error) *EncounterFinder {
	e := &EncounterFinder{
		want: want, emit: emit, named: make(map[string]bool), grid: newGrid(want.Metres), others: newGrid(want.Metres),
		open: make(map[[2]string][]meeting), nextCheck: math.MinInt64,
	}
	for _, id := range ids {
		e.named[id] = true
	}
	return e
}

// Add takes the next points.
func (e *EncounterFinder) Add(ctx context.Context, b *point.Batch) error {
	window := e.want.Window.Microseconds()
	for row := range b.Len() {
		next := fixAt(b, row)
		if next.micros >= e.nextCheck {
			if err := e.closeBefore(next.micros - 2*window); err != nil {
				return err
			}
			e.nextCheck = next.micros + window + 1
		}
		e.grid.dropBefore(next.micros - window)
		e.others.dropBefore(next.micros - window)
		vector, own := next.Vector(), e.others
		if e.meetNear(e.grid, next, vector); len(e.named) == 0 || e.named[next.id] {
			e.meetNear(e.others, next, vector)
			own = e.grid
		}
		if own.add(next, vector); len(e.grid.queue)+len(e.others.queue) > maxHeld || len(e.open) > maxHeld {
			return ErrCrowded
		}
		if err := e.Budget.Hold(heldBytes * int64(len(e.grid.queue)+len(e.others.queue)+len(e.open))); err != nil {
			return err
		}
		if row%64 == 0 && ctx.Err() != nil { // in a crowd, a batch takes long
			return ctx.Err()
		}
	}
	return nil
}

func (e *EncounterFinder) meetNear(g *grid, next fix, vector [3]float64) {
	const borderMetres = 1e-6 // as for a circle
	if len(g.queue) == 0 {
		return
	}
	for earlier := range g.near(next.id, vector) {
		a, b := earlier, next
		if a.id > b.id {
			a, b = b, a
		}
		if metres := geo.Distance(a.Position, b.Position); metres <= e.want.Metres+borderMetres {
			e.join([2]string{a.id, b.id}, meeting{earlier.micros, next.micros, metres, a})
		}
	}
}

// join adds a meeting that ends no earlier than any before it.
func (e *EncounterFinder) join(pair [2]string, m meeting) {
	list := e.open[pair]
	for ; len(list) > 0 && m.from-list[len(list)-1].to <= e.want.Window.Microseconds(); list = list[:len(list)-1] {
		old := list[len(list)-1]
		m.from = min(m.from, old.from)
		if cmp.Or(cmp.Compare(old.metres, m.metres), cmp.Compare(old.closest.micros, m.closest.micros),
			cmp.Compare(old.closest.Lon, m.closest.Lon), cmp.Compare(old.closest.Lat, m.closest.Lat)) < 0 {
			m.metres, m.closest = old.metres, old.closest
		}
	}
	e.open[pair] = append(list, m)
}

func (e *EncounterFinder) closeBefore(micros int64) error {
	var over []query.Encounter
	for pair, list := range e.open {
		if list[0].to >= micros {
			continue
		}
		for ; len(list) > 0 && list[0].to < micros; list = list[1:] {
			if m := list[0]; m.to-m.from >= e.want.MinDuration.Microseconds() {
				over = append(over, query.Encounter{
					A: pair[0], B: pair[1], From: timeOf(m.from), To: timeOf(m.to),
					Metres: m.metres, Lon: geo.Degrees(m.closest.Lon), Lat: geo.Degrees(m.closest.Lat),
				})
			}
		}
		if e.open[pair] = list; len(list) == 0 {
			delete(e.open, pair)
		}
	}
	slices.SortFunc(over, func(a, b query.Encounter) int {
		if order := a.To.Compare(b.To); order != 0 {
			return order
		}
		return cmp.Or(strings.Compare(a.A, b.A), strings.Compare(a.B, b.B))
	})
	for _, encounter := range over {
		if err := e.emit(encounter); err != nil {
			return err
		}
	}
	return nil
}

// Finish passes on the encounters that are left.
func (e *EncounterFinder) Finish() error { return e.closeBefore(math.MaxInt64) }
