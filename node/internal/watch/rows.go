package watch

import (
	"encoding/binary"
	"slices"

	"github.com/octrail/octrail/point"
)

// heldRows is points on their way to one watcher. They are copies, or one point would
// keep its whole write in memory. A lane adds a few rows each to a thousand of these,
// so they are records in one buffer, where columns would each miss the processor's cache.
type heldRows struct {
	records []byte // time, lon, lat, the length of the id, and the id
	count   int
	attrs   point.Batch // which has nothing else
	bytes   int64
}

const (
	fixedBytes = 8 + 4 + 4 + 2
	// valueBytes is what an attribute's value costs besides its text.
	valueBytes = 24
	// Buffers are used again, unless they are large and were mostly empty.
	smallRows, mostlyEmpty = 256, 8
)

func (h *heldRows) add(b *point.Batch, rows []uint32) {
	first, records := h.count, h.records
	for _, row := range rows {
		id := b.IDs[b.ID[row]]
		records = binary.LittleEndian.AppendUint64(grow(records, fixedBytes+len(id)), uint64(b.Time[row]))
		records = binary.LittleEndian.AppendUint64(records, uint64(uint32(b.Lon[row]))|uint64(b.Lat[row])<<32)
		records = append(binary.LittleEndian.AppendUint16(records, uint16(len(id))), id...)
	}
	h.records, h.count, h.bytes = records, first+len(rows), h.bytes+int64(len(records)-len(h.records))
	for i := range b.Attrs {
		h.addValues(first, &b.Attrs[i], rows)
	}
}

func (h *heldRows) addValues(first int, from *point.Column, rows []uint32) {
	var to *point.Column
	for i, row := range rows {
		v := from.Value(int(row))
		if v.Kind() == point.KindAbsent {
			continue
		}
		if to == nil {
			to = h.attrs.AddAttr(from.Name)
		}
		to.Append(first+i, v)
		if h.bytes += valueBytes; v.Kind() == point.KindText {
			h.bytes += int64(len(v.Text()))
		}
	}
}

// moveTo replaces a batch's points by these, and leaves none.
func (h *heldRows) moveTo(b *point.Batch) {
	n, text, at := h.count, string(h.records), 0
	if cap(b.Time) > max(smallRows, mostlyEmpty*n) {
		*b = point.Batch{}
	}
	b.IDs, b.ID, b.Time, b.Lon, b.Lat = resize(b.IDs, n), resize(b.ID, n), resize(b.Time, n), resize(b.Lon, n), resize(b.Lat, n)
	for row := range n {
		record := h.records[at:][:fixedBytes]
		end := at + fixedBytes + int(binary.LittleEndian.Uint16(record[16:]))
		b.IDs[row], b.ID[row], at = text[at+fixedBytes:end], uint32(row), end
		b.Time[row] = int64(binary.LittleEndian.Uint64(record))
		b.Lon[row], b.Lat[row] = int32(binary.LittleEndian.Uint32(record[8:])), int32(binary.LittleEndian.Uint32(record[12:]))
	}
	b.Attrs = h.attrs.Attrs
	if *h = (heldRows{records: h.records[:0]}); cap(h.records) > max(smallRows*fixedBytes, mostlyEmpty*at) {
		*h = heldRows{}
	}
}

// grow doubles, where append would add a quarter, and so copy several times as much.
func grow[T any](buffer []T, n int) []T {
	if cap(buffer)-len(buffer) >= n {
		return buffer
	}
	return slices.Grow(buffer, max(n, 2*cap(buffer)-len(buffer)))
}

func resize[T any](column []T, n int) []T { return grow(column[:0], n)[:n] }
