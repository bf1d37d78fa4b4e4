package query

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/octrail/octrail/point"
)

// Latest asks for each object's last point, if that point meets a selection. Only
// At and the selection's To say which point is the last.
type Latest struct {
	At     *time.Time    // the last at or before this; nil: the last of all
	MaxAge time.Duration // and no older than this, counted from At or else from now; 0: any age

	// Interpolate gives the time At, and the position that the object then had on
	// the great circle to its next point. One with no next point stays as it is.
	Interpolate bool
}

// Validate reports what is wrong with asking this of a selection.
func (l Latest) Validate(s Selection) error {
	switch {
	case l.MaxAge < 0:
		return errors.New("the greatest age is negative")
	case l.Interpolate && l.At == nil:
		return errors.New("interpolate needs the time to interpolate at")
	case l.Interpolate && s.To != nil && !s.To.After(*l.At):
		return errors.New("interpolate needs to see the points up to at, and to is not after that")
	}
	return nil
}

// Ends keeps each object's last point or, if First, its first, in the order of
// point.Compare. The zero Ends is empty.
type Ends struct {
	First   bool
	Budget  Budget    // which only Reserve asks
	AttrsIn Selection // a point outside its regions may be given without its attributes

	idBytes int64          // of held's rows. Its dictionary may be a table's, and far larger.
	held    point.Batch    // with points that have been beaten since
	known   map[string]end // nil while held has one point for each of its objects, and no other
}

type end struct {
	time     int64
	lon, lat int32
	row      uint32
}

// Reserve asks the Budget for what is kept and a copy of it, as Selected makes, and for some bytes more.
func (e *Ends) Reserve(bytes int64) error {
	const rowBytes, knownBytes = 48, 80
	attrs := point.Batch{Attrs: e.held.Attrs}
	return e.Budget.Hold(bytes + e.idBytes + 2*int64(rowBytes*e.held.Len()+attrs.Size()) + knownBytes*int64(len(e.known)))
}

func (e *Ends) hold(b *point.Batch) {
	e.held, e.known, e.idBytes = *b, nil, 0
	for _, n := range b.ID {
		e.idBytes += int64(len(b.IDs[n]))
	}
}

// Time returns that of the point which is kept for an object.
func (e *Ends) Time(id string) (micros int64, found bool) {
	if e.held.Len() == 0 {
		return 0, false
	}
	kept, found := e.index()[id]
	return kept.time, found
}

// index is put off because many answers come from one table, and never need it.
func (e *Ends) index() map[string]end {
	if e.known == nil {
		e.known = make(map[string]end, e.held.Len())
		for row, micros := range e.held.Time {
			e.known[e.held.IDs[e.held.ID[row]]] = end{micros, e.held.Lon[row], e.held.Lat[row], uint32(row)}
		}
	}
	return e.known
}

// Take is Add for a batch with one point for each of its objects. It keeps the batch,
// whose dictionary it does not change.
func (e *Ends) Take(b *point.Batch) {
	if e.held.Len() > 0 {
		e.Add(b)
		return
	}
	e.hold(b)
	e.held.IDs = slices.Clip(b.IDs)
}

// Add takes what it needs of a batch. Of two points with one identity it keeps the first that it was given.
func (e *Ends) Add(b *point.Batch) {
	e.index()
	var rows []uint32
	for row, micros := range b.Time {
		id, next := b.IDs[b.ID[row]], end{micros, b.Lon[row], b.Lat[row], uint32(e.held.Len() + len(rows))}
		if kept, found := e.known[id]; !found || e.beats(next, kept) {
			e.known[id], rows, e.idBytes = next, append(rows, uint32(row)), e.idBytes+int64(len(id))
		}
	}
	if e.held.AppendRows(b, rows); e.held.Len() > 2*len(e.known) {
		rows = rows[:0]
		for kept := range maps.Values(e.known) {
			rows = append(rows, kept.row)
		}
		current := new(point.Batch)
		current.AppendRows(&e.held, rows)
		e.hold(current)
	}
}

func (e *Ends) beats(a, b end) bool {
	order := cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(a.lon, b.lon), cmp.Compare(a.lat, b.lat))
	return order != 0 && order < 0 == e.First
}

// Selected returns, by id, those of the kept points that a selection picks.
func (e *Ends) Selected(s Selection) *point.Batch {
	id := func(row uint32) string { return e.held.IDs[e.held.ID[row]] }
	rows := slices.DeleteFunc(s.Rows(&e.held), func(row uint32) bool { return e.known != nil && e.known[id(row)].row != row })
	slices.SortFunc(rows, func(a, b uint32) int { return strings.Compare(id(a), id(b)) })
	selected := new(point.Batch)
	selected.AppendRows(&e.held, rows)
	return selected
}
