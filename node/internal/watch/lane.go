package watch

import (
	"maps"
	"slices"
	"strings"

	"github.com/octrail/octrail/point"
)

// lane deals a stream's points to the queues that want them.
type lane struct {
	cursor // it has dealt all up to here
	queues []*queue
	index  *index // nil after the queues have changed
	// wide are the queues for events whose watches are still catching up. They take
	// every point, since nobody knows yet which objects their fences will have inside.
	wide []*queue

	found  []uint16 // scratch
	picked []*queue // those that have rows to flush
}

func (l *lane) add(q *queue) {
	if !slices.Contains(l.queues, q) {
		l.queues, l.index = append(l.queues, q), nil
	}
	if q.forEvents && !slices.Contains(l.wide, q) {
		l.wide = append(l.wide, q)
	}
}

func (l *lane) narrow(q *queue) { l.wide = without(l.wide, q) }

func (l *lane) remove(q *queue) {
	l.queues, l.wide, l.index = without(l.queues, q), without(l.wide, q), nil
}

func without(queues []*queue, q *queue) []*queue {
	return slices.DeleteFunc(queues, func(other *queue) bool { return other == q })
}

// advance tells every watch at once when a group has finished, since an older token is of no more use.
func (l *lane) advance(to cursor) {
	if len(to.places) < len(l.places) {
		for _, q := range l.queues {
			q.wake()
		}
	}
	l.cursor = to
}

// find returns places in queues.
func (l *lane) find(b *point.Batch, row uint32) []uint16 {
	if l.index == nil {
		l.index = newIndex(l.queues)
	}
	l.found = l.index.find(l.found, b, row)
	return l.found
}

func (l *lane) pick(q *queue, row uint32) {
	if len(q.rows) == 0 {
		l.picked = append(l.picked, q)
	}
	q.rows = append(q.rows, row)
}

// flush has each queue copy the rows that were picked for it, if they are new to it.
func (l *lane) flush(b *point.Batch, keepNew func(*queue)) {
	for _, q := range l.picked {
		keepNew(q)
		q.flush(b)
	}
	clear(l.picked)
	l.picked = l.picked[:0]
}

// deal gives each queue the points that it selects.
func (l *lane) deal(w write) {
	if len(l.queues) == 0 {
		return
	}
	for _, part := range w.parts {
		for row := range uint32(part.Points.Len()) {
			for _, i := range l.find(part.Points, row) {
				l.pick(l.queues[i], row)
			}
		}
		l.flush(part.Points, func(q *queue) {
			if w.index <= q.after.index(w.group) {
				q.rows = q.rows[:0]
			}
		})
	}
}

// dealInOrder gives each queue the points that could matter to its fence: those in its
// bounds, and an object's next ones until it has been gone for the dwell. It drops late points.
func (l *lane) dealInOrder(r run, all *objects) {
	b := r.points
	known := make([]*object, len(b.IDs))
	for _, row := range r.order {
		o := known[b.ID[row]]
		if o == nil {
			o = all.find(b.IDs[b.ID[row]])
			known[b.ID[row]] = o
		}
		if !o.last.advance(b, row) {
			continue
		}
		o.prune()
		for i := range o.drawn {
			o.drawn[i].leave(b.Time[row])
		}
		for _, i := range l.find(b, row) {
			o.draw(l.queues[i])
		}
		for _, d := range o.drawn {
			l.pick(d.queue, row)
		}
		for _, q := range l.wide {
			if len(q.rows) == 0 || q.rows[len(q.rows)-1] != row {
				l.pick(q, row)
			}
		}
	}
	l.flush(b, func(q *queue) {
		if slices.ContainsFunc(r.writes, func(w runWrite) bool { return w.index <= q.after.index(w.group) }) {
			q.rows = slices.DeleteFunc(q.rows, func(row uint32) bool { w := r.writeOf(row); return w.index <= q.after.index(w.group) })
		}
	})
	all.trim()
}

// objects is what a feed remembers of each, for all its watches of events.
type objects map[string]*object

type object struct {
	last  fix
	drawn []drawn
}

// drawn is a queue that wants an object's points wherever they are.
type drawn struct {
	queue       *queue
	outside     bool
	since, last int64 // the times of its first and last points outside the queue's bounds
}

func (d *drawn) leave(micros int64) {
	if d.last = micros; !d.outside {
		d.outside, d.since = true, micros
	}
}

func (d drawn) isOver() bool { return d.queue.closed || d.outside && d.last-d.since >= d.queue.dwell }

func (o *object) prune() { o.drawn = slices.DeleteFunc(o.drawn, drawn.isOver) }

func (o *object) draw(q *queue) {
	for i := range o.drawn {
		if o.drawn[i].queue == q {
			o.drawn[i].outside = false
			return
		}
	}
	o.drawn = append(o.drawn, drawn{queue: q})
}

func (all *objects) find(id string) *object {
	if *all == nil {
		*all = make(objects)
	}
	o := (*all)[id]
	if o == nil {
		o = new(object)
		(*all)[strings.Clone(id)] = o
	}
	return o
}

// trim forgets, once there are too many, the objects that no queue wants. All that is
// lost is knowing whether their next points are late. Fences bound the others.
func (all *objects) trim() {
	if len(*all) > 2*maxObjects {
		maps.DeleteFunc(*all, func(_ string, o *object) bool {
			return !slices.ContainsFunc(o.drawn, func(d drawn) bool { return !d.isOver() })
		})
	}
}
