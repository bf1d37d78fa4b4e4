package backup

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/cespare/xxhash/v2"

	"github.com/octrail/octrail/point"
)

const (
	// partPoints is where a part is halved. Smaller parts copy less for a small change;
	// larger ones compress better, since each repeats its objects' ids and first positions.
	partPoints = 1 << 18

	// finestBits bounds how often that is, and so the parts of a shard.
	finestBits = 14
)

// Digest sums up some points, in whatever order they come.
type Digest struct {
	Points int64  `json:"points"`
	Sum    uint64 `json:"sum,string"`
}

func (d *Digest) add(other Digest) { d.Points, d.Sum = d.Points+other.Points, d.Sum+other.Sum }

func (d *Digest) addBatch(b *point.Batch) {
	for _, hash := range hashRows(b) {
		d.add(Digest{1, hash})
	}
}

func hashRows(b *point.Batch) []uint64 {
	le := binary.LittleEndian
	hashes := make([]uint64, b.Len())
	var data []byte
	for i := range b.Attrs {
		column := &b.Attrs[i]
		name := xxhash.Sum64String(column.Name)
		for j := range column.Len() {
			row, v := column.At(j)
			data = le.AppendUint64(append(le.AppendUint64(data[:0], name), byte(v.Kind())), hashValue(v))
			hashes[row] += xxhash.Sum64(data)
		}
	}
	for row, attrs := range hashes {
		data = le.AppendUint64(le.AppendUint64(data[:0], xxhash.Sum64String(b.IDs[b.ID[row]])), uint64(b.Time[row]))
		data = le.AppendUint32(le.AppendUint32(data, uint32(b.Lon[row])), uint32(b.Lat[row]))
		hashes[row] = xxhash.Sum64(le.AppendUint64(data, attrs))
	}
	return hashes
}

func hashValue(v point.Value) uint64 {
	switch v.Kind() {
	case point.KindFloat:
		return math.Float64bits(v.Float())
	case point.KindText:
		return xxhash.Sum64String(v.Text())
	}
	return uint64(integerOf(v))
}

// integerOf is for an integer or a bool.
func integerOf(v point.Value) int64 {
	if v.Bool() {
		return 1
	}
	return v.Int()
}

// Cutter cuts a shard into parts by halving its times, so that points which arrive
// in one part move the borders of no other.
type Cutter struct {
	from, to int64
	shift    int      // from a time in the shard to its slot
	slots    []Digest // the finest parts that there can be
}

// NewCutter returns a cutter of the times [from, to), of which there must be some.
func NewCutter(from, to int64) *Cutter {
	width := bits.Len64(uint64(to - from - 1))
	return &Cutter{from: from, to: to, shift: max(width-finestBits, 0), slots: make([]Digest, 1<<min(width, finestBits))}
}

// Add takes points of the shard, each once.
func (c *Cutter) Add(b *point.Batch) {
	for row, hash := range hashRows(b) {
		c.slots[(b.Time[row]-c.from)>>c.shift].add(Digest{1, hash})
	}
}

// Parts returns those that hold points, in time order.
func (c *Cutter) Parts() []Part { return c.halve(nil, 0, len(c.slots), partPoints) }

func (c *Cutter) halve(parts []Part, first, end int, maxPoints int64) []Part {
	part := Part{From: c.from + int64(first)<<c.shift, To: min(c.from+int64(end)<<c.shift, c.to)}
	for _, slot := range c.slots[first:end] {
		part.add(slot)
	}
	switch middle := (first + end) / 2; {
	case part.Points == 0:
		return parts
	case part.Points > maxPoints && middle > first:
		return c.halve(c.halve(parts, first, middle, maxPoints), middle, end, maxPoints)
	}
	return append(parts, part)
}
