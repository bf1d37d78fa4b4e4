package query

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/octrail/octrail/internal/gather"
	"github.com/octrail/octrail/internal/intern"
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

	idBytes int64       // of held's rows. Its dictionary may be a table's, and far larger.
	held    point.Batch // with points that have been beaten since

	// These are nil while held has one point for each of its objects, and no other.
	objects *intern.Table
	known   []end // by number there
}

type end struct {
	time     int64
	lon, lat int32
	row      uint32
}

// Reserve asks the Budget for what is kept and a copy of it, as Selected makes, and for some bytes more.
func (e *Ends) Reserve(bytes int64) error {
	const rowBytes, knownBytes = 48, 24 + intern.TextBytes
	attrs := point.Batch{Attrs: e.held.Attrs}
	return e.Budget.Hold(bytes + 2*e.idBytes + 2*int64(rowBytes*e.held.Len()+attrs.Size()) + knownBytes*int64(len(e.known)))
}

func (e *Ends) hold(b *point.Batch) {
	e.held, e.objects, e.known, e.idBytes = *b, nil, nil, 0
	for _, n := range b.ID {
		e.idBytes += int64(len(b.IDs[n]))
	}
}

// Time returns that of the point which is kept for an object.
func (e *Ends) Time(id string) (micros int64, found bool) {
	if e.held.Len() == 0 {
		return 0, false
	}
	e.index()
	n, found := e.objects.Find(id)
	if !found {
		return 0, false
	}
	return e.known[n].time, true
}

// index is put off because many answers come from one table, and never need it.
func (e *Ends) index() {
	if e.objects == nil {
		e.objects = intern.New()
		e.choose(&e.held, 0)
	}
}

// choose notes which rows of a batch are to be kept, as the rows of held from first on, and returns them.
func (e *Ends) choose(b *point.Batch, first int) (rows []uint32) {
	const blockRows = 1024
	var ids []string
	var some, numbers []uint32
	for from := 0; from < b.Len(); from += blockRows {
		some, ids = e.contenders(some[:0], b, from, min(from+blockRows, b.Len())), ids[:0]
		for _, row := range some {
			ids = append(ids, b.IDs[b.ID[row]])
		}
		numbers = e.objects.Number(numbers[:0], ids)
		for i, n := range numbers {
			row := some[i]
			next := end{b.Time[row], b.Lon[row], b.Lat[row], uint32(first + len(rows))}
			switch {
			case int(n) == len(e.known):
				e.known, rows = append(e.known, next), append(rows, row)
			case !e.beats(next, e.known[n]):
			case int(e.known[n].row) >= first: // it takes the place of an earlier row of this batch
				next.row = e.known[n].row
				e.known[n], rows[int(next.row)-first] = next, row
			default:
				e.known[n], rows = next, append(rows, row)
			}
		}
	}
	return rows
}

// contenders appends the rows [from, to), but for those that the next row beats. A search gives whole tracks, so most are.
func (e *Ends) contenders(rows []uint32, b *point.Batch, from, to int) []uint32 {
	for row := from; row < to; row++ {
		if e.First || row+1 == to || b.ID[row] != b.ID[row+1] || b.Time[row] >= b.Time[row+1] {
			rows = append(rows, uint32(row))
		}
	}
	return rows
}

// current returns the rows of held that have not been beaten.
func (e *Ends) current() []uint32 {
	rows := make([]uint32, len(e.known))
	for n, kept := range e.known {
		rows[n] = kept.row
	}
	return rows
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
	rows := e.choose(b, e.held.Len())
	for _, row := range rows {
		e.idBytes += int64(len(b.IDs[b.ID[row]]))
	}
	if e.held.AppendRows(b, rows); e.held.Len() > 2*len(e.known) {
		current := new(point.Batch)
		current.AppendRows(&e.held, e.current())
		e.hold(current)
	}
}

func (e *Ends) beats(a, b end) bool {
	order := cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(a.lon, b.lon), cmp.Compare(a.lat, b.lat))
	return order != 0 && order < 0 == e.First
}

// Selected returns, by id, those of the kept points that a selection picks.
func (e *Ends) Selected(s Selection) *point.Batch {
	rows := s.Rows(&e.held)
	if e.objects != nil && len(e.known) < e.held.Len() {
		isCurrent := make([]bool, e.held.Len())
		for _, kept := range e.known {
			isCurrent[kept.row] = true
		}
		rows = slices.DeleteFunc(rows, func(row uint32) bool { return !isCurrent[row] })
	}
	rows = gather.Rows(nil, rows, intern.Order(gather.Rows(nil, e.held.IDs, gather.Rows(nil, e.held.ID, rows))))
	selected := new(point.Batch)
	selected.AppendRows(&e.held, rows)
	return selected
}
