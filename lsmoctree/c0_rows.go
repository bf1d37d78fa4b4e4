package lsmoctree

import (
	"github.com/octrail/octrail/internal/kernel"
	"github.com/octrail/octrail/point"
)

// c0Rows holds a C0's identities, in blocks that are never moved. A copy is a stable
// view: growing changes nothing that it holds.
//
// Batches lie in the order that they came, and the rows of each by leaf. So a leaf's
// rows lie in stretches, and reading it seldom misses the processor's cache.
type c0Rows struct {
	blocks [][]c0Row // of c0BlockRows each
	count  int
}

type c0Row struct {
	time     int64
	lon, lat int32
	id       uint32
	arrival  uint32 // its row in the C0's attributes, which are in the order that they came
}

const (
	c0BlockRows = 512
	c0RowBytes  = 24 + 6 // and its number in a leaf, with room to grow
)

func (r *c0Rows) bytes() int64 { return int64(len(r.blocks)) * c0BlockRows * c0RowBytes }

func (r *c0Rows) grow(n int) {
	for r.count += n; len(r.blocks)*c0BlockRows < r.count; {
		r.blocks = append(r.blocks, make([]c0Row, c0BlockRows))
	}
}

func (r c0Rows) at(row uint32) *c0Row { return &r.blocks[row/c0BlockRows][row%c0BlockRows] }

// gather sets the columns of b to the given rows.
func (r c0Rows) gather(b *point.Batch, rows []uint32) {
	n := len(rows)
	for i := 0; i < n; i += 2 {
		kernel.Prefetch(r.at(rows[i]))
	}
	b.Time, b.Lon, b.Lat, b.ID = resize(b.Time, n), resize(b.Lon, n), resize(b.Lat, n), resize(b.ID, n)
	times, lons, lats, ids := b.Time[:n], b.Lon[:n], b.Lat[:n], b.ID[:n]
	for i, row := range rows {
		from := r.at(row)
		times[i], lons[i], lats[i], ids[i] = from.time, from.lon, from.lat, from.id
	}
}

// arrivals returns those of the given rows, in the memory of dst.
func (r c0Rows) arrivals(dst, rows []uint32) []uint32 {
	dst = resize(dst, len(rows))
	for i, row := range rows {
		dst[i] = r.at(row).arrival
	}
	return dst
}

// include widens some bounds to hold the rows [from, to). It works in registers.
func (r c0Rows) include(b *bounds, from, to uint32) {
	west, south, east, north, first, last := b.box.West, b.box.South, b.box.East, b.box.North, b.first, b.last
	for from < to {
		some := r.blocks[from/c0BlockRows][from%c0BlockRows:]
		some = some[:min(len(some), int(to-from))]
		for i := range some {
			p := &some[i]
			west, east = min(west, p.lon), max(east, p.lon)
			south, north = min(south, p.lat), max(north, p.lat)
			first, last = min(first, p.time), max(last, p.time)
		}
		from += uint32(len(some))
	}
	b.box.West, b.box.South, b.box.East, b.box.North, b.first, b.last = west, south, east, north, first, last
}
