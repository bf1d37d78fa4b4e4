package point

import (
	"cmp"
	"hash/maphash"
	"math/bits"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/gather"
)

// Batch holds points in columns, in their stored precision. The zero Batch is
// empty and ready to use. Row i is the object IDs[ID[i]] at Time[i], Lon[i], Lat[i].
type Batch struct {
	IDs      []string // a dictionary; it may hold an id twice, or one that no row uses
	ID       []uint32
	Time     []int64  // microseconds since 1970-01-01 UTC
	Lon, Lat []int32  // 1e-7 degrees
	Attrs    []Column // ascending by name

	// recent remembers places in IDs, each plus 1. An entry is checked before it is
	// trusted, and one that is lost costs only a repeated id.
	recent []uint32
	seed   maphash.Seed

	spare []Column // from before Reset, for AddAttr to use again
}

const (
	rowBytes    = 4 + 8 + 4 + 4
	stringBytes = 16 // a Go string header

	// maxRecent covers the ids of a full batch while staying in the CPU's cache.
	maxRecent = 1 << 15
)

// Len returns the number of points.
func (b *Batch) Len() int { return len(b.Time) }

// Size estimates the bytes that the points take, in memory or in a message.
func (b *Batch) Size() int {
	size := b.Len()*rowBytes + len(b.IDs)*stringBytes
	for _, id := range b.IDs {
		size += len(id)
	}
	for i := range b.Attrs {
		size += b.Attrs[i].size()
	}
	return size
}

// Reset empties the batch and keeps its memory for reuse, that of its Attrs too.
func (b *Batch) Reset() {
	if len(b.Attrs) > 0 {
		b.spare = b.Attrs
	}
	clear(b.IDs)
	clear(b.recent)
	b.IDs, b.ID, b.Time, b.Lon, b.Lat, b.Attrs = b.IDs[:0], b.ID[:0], b.Time[:0], b.Lon[:0], b.Lat[:0], nil
}

// Point returns one row.
func (b *Batch) Point(row int) Point {
	p := Point{
		ID:   b.IDs[b.ID[row]],
		Time: time.UnixMicro(b.Time[row]).UTC(),
		Lon:  geo.Degrees(b.Lon[row]),
		Lat:  geo.Degrees(b.Lat[row]),
	}
	for i := range b.Attrs {
		if v := b.Attrs[i].Value(row); v.kind != KindAbsent {
			if p.Attrs == nil {
				p.Attrs = make(map[string]Value)
			}
			p.Attrs[b.Attrs[i].Name] = v
		}
	}
	return p
}

// Compare orders row i of a and row j of b by (time, id, lon, lat), with ids
// compared as bytes. It returns 0 if they have the same identity.
func Compare(a *Batch, i int, b *Batch, j int) int {
	if a.Time[i] != b.Time[j] {
		return cmp.Compare(a.Time[i], b.Time[j])
	}
	if c := strings.Compare(a.IDs[a.ID[i]], b.IDs[b.ID[j]]); c != 0 {
		return c
	}
	return cmp.Or(cmp.Compare(a.Lon[i], b.Lon[j]), cmp.Compare(a.Lat[i], b.Lat[j]))
}

// Attr returns the column of an attribute, or nil if the batch has none.
func (b *Batch) Attr(name string) *Column {
	if i, found := b.findAttr(name); found {
		return &b.Attrs[i]
	}
	return nil
}

// AddAttr returns the column of an attribute, adding it if need be. The pointer
// is good until another column is added.
func (b *Batch) AddAttr(name string) *Column {
	i, found := b.findAttr(name)
	if !found {
		column := Column{Name: name}
		if len(b.spare) > 0 {
			column, b.Attrs = b.spare[0].emptied(name), slices.Grow(b.Attrs, len(b.spare))
			b.spare = b.spare[1:]
		}
		b.Attrs = slices.Insert(b.Attrs, i, column)
	}
	return &b.Attrs[i]
}

// findAttr is slices.BinarySearchFunc, which would copy a column at each step.
func (b *Batch) findAttr(name string) (int, bool) {
	return sort.Find(len(b.Attrs), func(i int) int { return strings.Compare(name, b.Attrs[i].Name) })
}

// Append adds a point. If the point cannot be stored, Append returns its Reason
// and leaves the batch as it was.
func (b *Batch) Append(p Point) error {
	lon, lonOK := geo.Lon(p.Lon)
	lat, latOK := geo.Lat(p.Lat)
	micros := Micros(p.Time)
	switch reason := checkID(p.ID); {
	case reason != "":
		return reason
	case micros < MinTime || micros > MaxTime:
		return TimeRange
	case !finite(p.Lon) || !finite(p.Lat):
		return NotFinite
	case !lonOK:
		return LonRange
	case !latOK:
		return LatRange
	}
	if len(p.Attrs) > 0 {
		if reason := checkAttrs(p.Attrs); reason != "" {
			return reason
		}
		for name, v := range p.Attrs {
			if v.kind != KindAbsent {
				b.AddAttr(name).Append(b.Len(), v)
			}
		}
	}
	b.AppendFixed(p.ID, micros, lon, lat)
	return nil
}

// AppendFixed adds a row that is already in stored precision, without checking
// it. Its attributes are then added to their columns, at row Len()-1.
func (b *Batch) AppendFixed(id string, micros int64, lon, lat int32) {
	if b.seed == (maphash.Seed{}) {
		b.seed = maphash.MakeSeed()
	}
	b.growRecent(8 * (len(b.IDs) + 1))
	b.ID = append(b.ID, b.intern(id, uint32(maphash.String(b.seed, id))))
	b.Time = append(b.Time, micros)
	b.Lon = append(b.Lon, lon)
	b.Lat = append(b.Lat, lat)
}

// AppendRows adds the given rows of another batch, in the given order.
func (b *Batch) AppendRows(from *Batch, rows []uint32) {
	first := b.Len()
	b.Time = gather.Rows(b.Time, from.Time, rows)
	b.Lon = gather.Rows(b.Lon, from.Lon, rows)
	b.Lat = gather.Rows(b.Lat, from.Lat, rows)
	b.ID = gather.Rows(b.ID, from.ID, rows)
	b.growRecent(min(len(from.IDs), 8*b.Len()))
	added := b.ID[first:]
	for i := 0; i < len(added); {
		n := added[i]
		for place := b.intern(from.IDs[n], n); i < len(added) && added[i] == n; i++ {
			added[i] = place
		}
	}
	// Going by rows for every one of many sparse columns would take quadratic time.
	const sparse = 16
	ascending := len(from.Attrs) > sparse && isAscending(rows)
	for i := range from.Attrs {
		column := &from.Attrs[i]
		if !ascending || column.Len()*sparse > len(rows) {
			b.AppendValues(first, column, rows)
			continue
		}
		for j := range column.Len() {
			row, v := column.At(j)
			if place, found := slices.BinarySearch(rows, uint32(row)); found {
				b.AddAttr(column.Name).Append(first+place, v)
			}
		}
	}
}

// AppendBatch adds all of another batch, and its whole dictionary. That is faster than
// AppendRows, which keeps most ids once.
func (b *Batch) AppendBatch(from *Batch) {
	first, firstID := b.Len(), uint32(len(b.IDs))
	b.IDs, b.ID = append(b.IDs, from.IDs...), append(b.ID, from.ID...)
	b.Time, b.Lon, b.Lat = append(b.Time, from.Time...), append(b.Lon, from.Lon...), append(b.Lat, from.Lat...)
	for i := range b.ID[first:] {
		b.ID[first+i] += firstID
	}
	for i := range from.Attrs {
		if column := &from.Attrs[i]; column.Len() > 0 {
			b.AddAttr(column.Name).AppendColumn(first, column)
		}
	}
}

func isAscending(rows []uint32) bool {
	for i := 1; i < len(rows); i++ {
		if rows[i-1] >= rows[i] {
			return false
		}
	}
	return true
}

// AppendValues gives the rows from first on the values that another batch's column
// has at the given rows.
func (b *Batch) AppendValues(first int, from *Column, rows []uint32) {
	if places, ok := from.values.places(rows); ok {
		b.AddAttr(from.Name).appendPlaces(first, &from.values, places)
		return
	}
	var to *Column
	for i, row := range rows {
		if v := from.Value(int(row)); v.kind != KindAbsent {
			if to == nil {
				to = b.AddAttr(from.Name)
			}
			to.Append(first+i, v)
		}
	}
}

// intern returns a place of id in the dictionary. Equal ids should come with equal hints.
func (b *Batch) intern(id string, hint uint32) uint32 {
	const tries = 3
	var slot *uint32
	for try := range uint32(tries) {
		if slot = &b.recent[(hint+try)&uint32(len(b.recent)-1)]; *slot == 0 {
			break
		}
		if place := *slot - 1; int(place) < len(b.IDs) && b.IDs[place] == id {
			return place
		}
	}
	b.IDs = append(b.IDs, id)
	*slot = uint32(len(b.IDs))
	return *slot - 1
}

func (b *Batch) growRecent(want int) {
	if want = min(want, maxRecent); len(b.recent) < want {
		// Repeating the old entries keeps each where its hint will look for it.
		size := 1 << bits.Len(uint(want-1))
		if len(b.recent) == 0 {
			b.recent = make([]uint32, size)
		} else {
			b.recent = slices.Repeat(b.recent, size/len(b.recent))
		}
	}
}
