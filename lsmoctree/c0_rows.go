package lsmoctree

import "github.com/octrail/octrail/point"

// c0Rows holds a C0's identities in the order that they came, in blocks that are
// never moved. A copy is a stable view: appending changes nothing that it holds.
//
// A leaf's rows lie far apart, so an identity is kept in one piece: reading it
// misses the processor's cache once, where four columns would miss it four times.
type c0Rows struct {
	blocks []*[c0BlockRows]c0Row
	count  int
}

type c0Row struct {
	time     int64
	lon, lat int32
	id       uint32
}

const (
	c0BlockRows = 512
	c0RowBytes  = 24 + 6 // and its number in a leaf, with room to grow
)

func (r *c0Rows) bytes() int64 { return int64(len(r.blocks)) * c0BlockRows * c0RowBytes }

func (r *c0Rows) append(b *point.Batch) {
	for done := 0; done < b.Len(); {
		if r.count%c0BlockRows == 0 {
			r.blocks = append(r.blocks, new([c0BlockRows]c0Row))
		}
		room := r.blocks[len(r.blocks)-1][r.count%c0BlockRows:]
		room = room[:min(len(room), b.Len()-done)]
		times, lons, lats, ids := b.Time[done:][:len(room)], b.Lon[done:][:len(room)], b.Lat[done:][:len(room)], b.ID[done:][:len(room)]
		for i := range room {
			room[i] = c0Row{times[i], lons[i], lats[i], ids[i]}
		}
		done, r.count = done+len(room), r.count+len(room)
	}
}

// gather sets the columns of b to the given rows.
func (r *c0Rows) gather(b *point.Batch, rows []uint32) {
	n, blocks := len(rows), r.blocks
	b.Time, b.Lon, b.Lat, b.ID = resize(b.Time, n), resize(b.Lon, n), resize(b.Lat, n), resize(b.ID, n)
	times, lons, lats, ids := b.Time[:n], b.Lon[:n], b.Lat[:n], b.ID[:n]
	for i, row := range rows {
		from := &blocks[row/c0BlockRows][row%c0BlockRows]
		times[i], lons[i], lats[i], ids[i] = from.time, from.lon, from.lat, from.id
	}
}
