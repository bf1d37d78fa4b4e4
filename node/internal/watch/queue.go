package watch

import (
	"slices"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// filter is a selection, made ready to be asked of single rows. query.Selection.Rows
// is for whole batches, and prepares anew for each.
type filter struct {
	query.Selection
	from, to int64
	ids      map[string]bool // nil for all objects
}

func newFilter(sel query.Selection) *filter {
	f := &filter{Selection: sel}
	if f.from, f.to = sel.Span(); len(sel.IDs) > 0 {
		f.ids = make(map[string]bool, len(sel.IDs))
	}
	for _, id := range sel.IDs {
		f.ids[id] = true
	}
	return f
}

// concerns reports whether a row is of a selected object and time.
func (f *filter) concerns(b *point.Batch, row uint32) bool {
	return f.from <= b.Time[row] && b.Time[row] < f.to && (f.ids == nil || f.ids[b.IDs[b.ID[row]]])
}

func (f *filter) picks(b *point.Batch, row uint32) bool {
	return f.concerns(b, row) && f.Contains(b.Lon[row], b.Lat[row]) && f.passes(b, row)
}

// passes reports whether a row's attributes are as selected.
func (f *filter) passes(b *point.Batch, row uint32) bool {
	for _, where := range f.Where {
		if column := b.Attr(where.Name); column == nil || !where.Matches(column.Value(int(row))) {
			return false
		}
	}
	return true
}

// queue holds the points that one watch has yet to take. Its feed's lock guards it.
type queue struct {
	rows []uint32 // picked, and not yet flushed
	held heldRows

	hub       *Hub
	filter    *filter
	bounds    geo.Box
	takesAll  bool // that a lane picks for it
	forEvents bool
	dwell     int64
	ready     chan struct{} // a hint to drain it

	after      cursor // it wants no write up to here
	overflowed bool   // it takes nothing until it is attached again
	closed     bool
}

func (h *Hub) newQueue(req Request) *queue {
	sel := req.Selection
	q := &queue{
		hub: h, filter: newFilter(sel), bounds: boundsOf(sel),
		forEvents: req.Events, dwell: req.Dwell.Microseconds(), ready: make(chan struct{}, 1),
	}
	isBox := q.bounds == sel.Region() && sel.Circle == nil && sel.Within == nil
	q.takesAll = req.Events || isBox && len(sel.Where) == 0 && sel.From == nil && sel.To == nil
	return q
}

// flush copies the rows that a lane has picked from a batch.
func (q *queue) flush(b *point.Batch) {
	rows := q.rows
	if q.rows = q.rows[:0]; !q.takesAll {
		rows = slices.DeleteFunc(rows, func(row uint32) bool { return !q.filter.picks(b, row) })
	}
	if len(rows) == 0 || q.overflowed {
		return
	}
	before := q.held.bytes
	if q.overflowed = !q.hub.hasRoom(before); q.overflowed {
		q.swap(heldRows{})
	} else {
		q.held.add(b, rows)
		q.hub.bytes.Add(q.held.bytes - before)
	}
	if before == 0 { // or else it has been woken
		q.wake()
	}
}

// swap takes an empty heldRows, and returns what the queue had.
func (q *queue) swap(empty heldRows) (held heldRows) {
	held, q.held = q.held, empty
	q.hub.bytes.Add(-held.bytes)
	return held
}

func (q *queue) wake() {
	select {
	case q.ready <- struct{}{}:
	default:
	}
}
