package watch

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// fenced is a selection, and for the twin a box for each of its regions.
type fenced struct {
	query.Selection
	boxes map[string]geo.Box
	dwell int64
}

func randomBox(r *rand.Rand) geo.Box {
	west, south := r.Int32N(20)-10, r.Int32N(20)-10
	return geo.Box{West: west, South: south, East: west + 1 + r.Int32N(10), North: south + 1 + r.Int32N(10)}
}

func randomFenced(r *rand.Rand) (f fenced) {
	f.boxes, f.dwell = make(map[string]geo.Box), r.Int64N(3)*r.Int64N(40)
	if r.IntN(2) == 0 {
		f.Box = new(randomBox(r))
		f.boxes[""] = *f.Box
	} else {
		var regions []geo.Region
		for _, name := range []string{"a", "b", "c"} {
			b := randomBox(r)
			ring := geo.Ring{{Lon: b.West, Lat: b.South}, {Lon: b.East, Lat: b.South}, {Lon: b.East, Lat: b.North}, {Lon: b.West, Lat: b.North}}
			f.boxes[name], regions = b, append(regions, geo.Region{Name: name, Polygons: []geo.Polygon{{ring}}})
		}
		f.Within = must(geo.NewRegions(regions...))
	}
	if r.IntN(4) == 0 {
		f.IDs = []string{"0", "2"}
	}
	if r.IntN(4) == 0 {
		f.Where = []query.Filter{must(query.ParseFilter("speed > 0"))}
	}
	return f
}

// wander returns objects' walks, a point every microsecond, of which about one in lateEvery is late.
func wander(r *rand.Rand, rows, lateEvery int) *point.Batch {
	b := new(point.Batch)
	var at [4]geo.Position
	for row := range rows {
		id, micros := r.IntN(len(at)), int64(row)
		at[id] = geo.Position{Lon: min(max(at[id].Lon+r.Int32N(7)-3, -12), 12), Lat: min(max(at[id].Lat+r.Int32N(7)-3, -12), 12)}
		if r.IntN(lateEvery) == 0 {
			micros -= r.Int64N(30)
		}
		b.AppendFixed(fmt.Sprint(id), micros, at[id].Lon, at[id].Lat)
		b.AddAttr("speed").Append(row, point.Int(r.Int64N(10)))
	}
	return b
}

// twinEvents cuts each object's timely points into stretches on one side of a border.
// One that lasts for the dwell is an event, unless the last such was on the same side.
func twinEvents(f fenced, b *point.Batch) (events []string) {
	timely := make(map[string][]int)
	for row := range b.Len() {
		id := b.IDs[b.ID[row]]
		if rows := timely[id]; len(rows) == 0 || point.Compare(b, rows[len(rows)-1], b, row) < 0 {
			timely[id] = append(rows, row)
		}
	}
	picked := f.Rows(b)
	for id, rows := range timely {
		for name, box := range f.boxes {
			isInside := func(row int) bool {
				return box.Contains(b.Lon[row], b.Lat[row]) && slices.Contains(picked, uint32(row))
			}
			wasInside := false
			for first, end := 0, 0; first < len(rows); first = end {
				row := rows[first]
				for end < len(rows) && isInside(rows[end]) == isInside(row) {
					end++
				}
				if isInside(row) != wasInside && b.Time[rows[end-1]]-b.Time[row] >= f.dwell {
					events = append(events, fmt.Sprint(Event{wasInside, name, id, b.Time[row], b.Lon[row], b.Lat[row]}))
					wasInside = !wasInside
				}
			}
		}
	}
	slices.Sort(events)
	return events
}

func stepAll(f *fence, b *point.Batch) (events []string) {
	for row := range b.Len() {
		for _, e := range f.step(nil, b, uint32(row)) {
			events = append(events, fmt.Sprint(e))
		}
	}
	return events
}

func TestAFenceAgreesWithTheTwin(t *testing.T) {
	total := 0
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 0))
		f, b := randomFenced(r), wander(r, 400, 10)
		got, want := stepAll(newFence(newFilter(f.Selection), f.dwell), b), twinEvents(f, b)
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Fatalf("seed %d: got %v, want %v", seed, got, want)
		}
		total += len(want)
	}
	if total < 1000 {
		t.Errorf("only %d events were compared", total)
	}
}

func rowsOf(b *point.Batch, rows ...uint32) *point.Batch {
	part := new(point.Batch)
	part.AppendRows(b, rows)
	return part
}

func newQueue(h *Hub, f fenced, forEvents bool) *queue {
	return h.newQueue(Request{Selection: f.Selection, Events: forEvents, Dwell: time.Duration(f.dwell) * time.Microsecond})
}

func drained(q *queue) *point.Batch {
	held, b := q.swap(heldRows{}), new(point.Batch)
	held.moveTo(b)
	return b
}

// Three groups give the points at their own paces, and each fence sees only those that the lane deals it.
func TestFencesBehindALaneAgreeWithTheTwinThoughGroupsLag(t *testing.T) {
	const rows, rowsInWrite, groups = 400, 5, 3
	for seed := range uint64(50) {
		r := rand.New(rand.NewPCG(seed, 0))
		b, h := wander(r, rows, 1<<30), NewHub(nil, nil, nil, 1<<30)
		var l lane
		var all []fenced
		for range 8 {
			all = append(all, randomFenced(r))
			q := newQueue(h, all[len(all)-1], true)
			l.add(q)
			l.narrow(q)
		}
		type timed struct {
			write
			at time.Time
		}
		var writes []timed
		for i, chunk := range slices.Collect(slices.Chunk(allRows(b), rowsInWrite)) {
			for id := range uint64(groups) {
				part := slices.DeleteFunc(slices.Clone(chunk), func(row uint32) bool { return uint64(b.Lon[row]+12)%groups != id })
				at := time.Unix(0, 0).Add(time.Duration(i)*holdFor/10 + time.Duration(id)*holdFor/4)
				writes = append(writes, timed{write{place: place{id + 1, uint64(i + 1)}, parts: []group.Part{{Points: rowsOf(b, part...)}}}, at})
			}
		}
		slices.SortStableFunc(writes, func(a, b timed) int { return a.at.Compare(b.at) })
		var o ordering
		var known objects
		release := func(now time.Time) {
			runs, _, _ := o.release(now)
			for _, run := range runs {
				l.dealInOrder(run, &known)
			}
		}
		for _, w := range writes {
			o.hold([]write{w.write}, cursor{places: make([]place, groups)}, w.at)
			release(w.at)
		}
		release(time.Now())
		for i, f := range all {
			got, want := stepAll(newFence(l.queues[i].filter, f.dwell), drained(l.queues[i])), twinEvents(f, b)
			if slices.Sort(got); !slices.Equal(got, want) {
				t.Fatalf("seed %d, fence %d: got %v, want %v", seed, i, got, want)
			}
		}
	}
}
