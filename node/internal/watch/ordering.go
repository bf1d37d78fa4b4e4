package watch

import (
	"slices"
	"sort"
	"time"

	"github.com/octrail/octrail/point"
)

const (
	// holdFor is how long a write waits for other groups to give earlier points of its objects.
	holdFor = 500 * time.Millisecond
	// maxHeldBytes ends the wait sooner, when a great deal is being written.
	maxHeldBytes = 16 << 20
	// releaseSlack lets writes that are due at almost the same time go together.
	releaseSlack = holdFor / 5
)

// ordering puts an object's points back in order when groups have given them out of
// it. A lone group gives them as they were written, so then nothing waits.
type ordering struct {
	held  []arrival // oldest first
	bytes int
}

type arrival struct {
	writes  []write
	through cursor // of the feed, with these
	due     time.Time
}

func (o *ordering) hold(writes []write, through cursor, now time.Time) {
	if len(through.places) > 1 {
		now = now.Add(holdFor)
	}
	o.held, o.bytes = append(o.held, arrival{writes, through, now}), o.bytes+bytesOf(writes)
}

func bytesOf(writes []write) (bytes int) {
	for _, w := range writes {
		bytes += w.bytes
	}
	return bytes
}

// next returns when there will be something to release.
func (o *ordering) next() (due time.Time, holds bool) {
	if len(o.held) == 0 {
		return due, false
	}
	return o.held[0].due, true
}

// release returns the writes that have waited long enough. With them come the points
// of younger writes that they would make late, and which are then late the second time.
func (o *ordering) release(now time.Time) (runs []run, through cursor, ok bool) {
	if due, holds := o.next(); !holds || due.After(now) && o.bytes <= maxHeldBytes {
		return nil, through, false
	}
	var writes []write
	for len(o.held) > 0 && (!o.held[0].due.After(now.Add(releaseSlack)) || o.bytes > maxHeldBytes/2) {
		a := o.held[0]
		writes, through, o.bytes = append(writes, a.writes...), a.through, o.bytes-bytesOf(a.writes)
		o.held[0], o.held = arrival{}, o.held[1:]
	}
	var younger []write
	for _, a := range o.held {
		younger = append(younger, a.writes...)
	}
	return inOrder(writes, younger), through, true
}

// inOrder merges the writes of several groups, but leaves those of one as they came:
// there, a point that follows a later one is late.
func inOrder(writes, younger []write) (runs []run) {
	if len(writes) == 0 {
		return nil
	}
	isOther := func(w write) bool { return w.group != writes[0].group }
	if slices.ContainsFunc(writes, isOther) || slices.ContainsFunc(younger, isOther) {
		return []run{merge(writes, younger)}
	}
	for i := range writes {
		runs = append(runs, merge(writes[i:i+1], nil))
	}
	return runs
}

// run is the points of some writes, and their order by (time, id, lon, lat).
type run struct {
	points *point.Batch
	order  []uint32
	writes []runWrite
}

type runWrite struct {
	place
	end int // its rows are before this one, and after those of the write before
}

func (r run) writeOf(row uint32) place {
	return r.writes[sort.Search(len(r.writes), func(i int) bool { return r.writes[i].end > int(row) })].place
}

// has reports whether the run has a point with the identity of a row.
func (r run) has(b *point.Batch, row uint32) bool {
	_, found := r.find(b, row)
	return found
}

// find returns the run's own row with the identity of another batch's.
func (r run) find(b *point.Batch, row uint32) (ours uint32, found bool) {
	i, found := slices.BinarySearchFunc(r.order, row, func(ours, row uint32) int { return point.Compare(r.points, int(ours), b, int(row)) })
	if !found {
		return 0, false
	}
	return r.order[i], true
}

// merge takes all of the writes, and from the younger ones each object's earlier points.
func merge(writes, younger []write) run {
	if len(writes) == 1 && len(writes[0].parts) == 1 && len(younger) == 0 { // which needs no copy
		b := writes[0].parts[0].Points
		return run{points: b, writes: []runWrite{{writes[0].place, b.Len()}}}.sorted()
	}
	r := run{points: new(point.Batch)}
	for _, w := range writes {
		r.add(w, func(*point.Batch, uint32) bool { return true })
	}
	if len(younger) > 0 && r.points.Len() > 0 {
		last, end := make(map[string]int64), slices.Max(r.points.Time)
		for row, micros := range r.points.Time {
			if before, found := last[r.points.IDs[r.points.ID[row]]]; !found || micros > before {
				last[r.points.IDs[r.points.ID[row]]] = micros
			}
		}
		for _, w := range younger {
			r.add(w, func(b *point.Batch, row uint32) bool {
				if b.Time[row] > end {
					return false
				}
				micros, found := last[b.IDs[b.ID[row]]]
				return found && b.Time[row] <= micros
			})
		}
	}
	return r.sorted()
}

func (r *run) add(w write, wanted func(*point.Batch, uint32) bool) {
	for _, part := range w.parts {
		r.points.AppendRows(part.Points, slices.DeleteFunc(allRows(part.Points), func(row uint32) bool { return !wanted(part.Points, row) }))
	}
	r.writes = append(r.writes, runWrite{w.place, r.points.Len()})
}

func (r run) sorted() run {
	r.order = allRows(r.points)
	slices.SortFunc(r.order, func(i, j uint32) int { return point.Compare(r.points, int(i), r.points, int(j)) })
	return r
}

func allRows(b *point.Batch) []uint32 {
	rows := make([]uint32, b.Len())
	for row := range rows {
		rows[row] = uint32(row)
	}
	return rows
}
