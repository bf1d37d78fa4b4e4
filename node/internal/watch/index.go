package watch

import (
	"math/bits"
	"slices"
	"sort"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// index finds the queues that may want a point: by its id, for those that name objects,
// and otherwise by its position.
//
// A queue's bounds are entered in a grid whose cells are at least half as large, so in
// at most nine. All grids share one hash table. So a point costs a look-up for each
// size of region that is in use, however many regions there are, and wherever.
type index struct {
	queues []*queue
	byID   map[string][]uint16
	shifts []uint8 // a grid's cells are 1<<shift units wide

	hashShift uint8
	starts    []uint32 // a bucket's entries are from its start to the next one's
	entries   []entry
}

type entry struct {
	west, south   int32
	width, height uint32
	queue         uint16 // which has room for maxWatches
	shift         uint8
}

// bucketsPerQueue leaves most buckets with one cell or none.
const bucketsPerQueue = 16

func newIndex(queues []*queue) *index {
	x := &index{queues: queues, byID: make(map[string][]uint16)}
	x.hashShift = uint8(bits.LeadingZeros64(uint64(bucketsPerQueue * len(queues))))
	buckets := make([][]entry, 1<<(64-x.hashShift))
	for i, q := range queues {
		for id := range q.filter.ids {
			x.byID[id] = append(x.byID[id], uint16(i))
		}
		if q.filter.ids == nil {
			x.enter(buckets, uint16(i), q.bounds)
		}
	}
	x.starts = make([]uint32, 1, len(buckets)+1)
	for _, bucket := range buckets {
		x.entries = append(x.entries, bucket...)
		x.starts = append(x.starts, uint32(len(x.entries)))
	}
	return x
}

func (x *index) enter(buckets [][]entry, queue uint16, b geo.Box) {
	e := entry{west: b.West, south: b.South, width: uint32(b.East - b.West), height: uint32(b.North - b.South), queue: queue}
	if e.shift = uint8(bits.Len32(max(e.width, e.height, 1)) - 1); !slices.Contains(x.shifts, e.shift) {
		x.shifts = append(x.shifts, e.shift)
	}
	for column := b.West >> e.shift; column <= b.East>>e.shift; column++ {
		for row := b.South >> e.shift; row <= b.North>>e.shift; row++ {
			bucket := &buckets[x.bucket(e.shift, column, row)]
			if len(*bucket) == 0 || (*bucket)[len(*bucket)-1] != e { // two cells may share one
				*bucket = append(*bucket, e)
			}
		}
	}
}

func (x *index) bucket(shift uint8, column, row int32) uint64 {
	const golden = 0x9e3779b97f4a7c15
	return (uint64(uint32(column))<<32 | uint64(uint32(row)) ^ uint64(shift)<<26) * golden >> x.hashShift
}

// find returns, each once and in the memory of found, the numbers of the queues whose bounds and ids have a point.
func (x *index) find(found []uint16, b *point.Batch, row uint32) []uint16 {
	lon, lat, n := b.Lon[row], b.Lat[row], 0
	found = slices.Grow(found[:0], len(x.queues)+1)[:len(x.queues)+1]
	for _, shift := range x.shifts {
		bucket := x.bucket(shift, lon>>shift, lat>>shift)
		for _, e := range x.entries[x.starts[bucket]:x.starts[bucket+1]] {
			// A branch here would be mispredicted about half of the time.
			found[n] = e.queue
			n += count(uint32(lon-e.west) <= e.width) & count(uint32(lat-e.south) <= e.height) & count(e.shift == shift)
		}
	}
	found = found[:n]
	if len(x.byID) > 0 {
		for _, i := range x.byID[b.IDs[b.ID[row]]] {
			if x.queues[i].bounds.Contains(lon, lat) {
				found = append(found, i)
			}
		}
	}
	return found
}

func count(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

// boundsOf returns a box around all that a selection may pick, which does not cross
// the antimeridian. It cuts from each side of the world the widest strip that is outside.
func boundsOf(sel query.Selection) geo.Box {
	b := geo.World()
	trim := func(edge *int32, far int32, step int64, strip func(to int32) geo.Box) {
		at := func(n int) int32 { return int32(int64(*edge) + step*int64(n)) }
		span := int((int64(far) - int64(*edge)) * step)
		// Relate may not know that a strip is outside, but Search returns only just past one that it does.
		*edge = at(sort.Search(span, func(n int) bool { return sel.Relate(strip(at(n))) != geo.Outside }))
	}
	trim(&b.West, b.East, 1, func(to int32) geo.Box { return geo.Box{West: b.West, South: b.South, East: to, North: b.North} })
	trim(&b.East, b.West, -1, func(to int32) geo.Box { return geo.Box{West: to, South: b.South, East: b.East, North: b.North} })
	trim(&b.South, b.North, 1, func(to int32) geo.Box { return geo.Box{West: b.West, South: b.South, East: b.East, North: to} })
	trim(&b.North, b.South, -1, func(to int32) geo.Box { return geo.Box{West: b.West, South: to, East: b.East, North: b.North} })
	return b
}
