package point

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/kernel"
)

// Validate reports whether the columns fit together. A batch that was filled by
// hand or came from outside must pass before any other method is called.
func (b *Batch) Validate() error {
	n := b.Len()
	if len(b.ID) != n || len(b.Lon) != n || len(b.Lat) != n {
		return fmt.Errorf("columns differ in length: %d ids, %d times, %d longitudes, %d latitudes",
			len(b.ID), n, len(b.Lon), len(b.Lat))
	}
	if n > 0 {
		if _, last := kernel.Span(b.ID); int(last) >= len(b.IDs) {
			return fmt.Errorf("id index %d is past the dictionary of %d ids", last, len(b.IDs))
		}
	}
	for i := range b.Attrs {
		c := &b.Attrs[i]
		if i > 0 && c.Name <= b.Attrs[i-1].Name {
			return fmt.Errorf("attribute %.64q is repeated or out of order", c.Name)
		}
		rows := c.values.Rows
		if len(rows) == 0 && c.Len() > n {
			rows = []uint32{uint32(n)}
		}
		for j, row := range rows {
			if int(row) >= n || j > 0 && row <= rows[j-1] {
				return fmt.Errorf("attribute %.64q: row %d is repeated, out of order or past the batch's %d rows", c.Name, row, n)
			}
		}
	}
	return nil
}

// Check returns the rows that cannot be stored, in order, each with one reason.
func (b *Batch) Check() []Rejection {
	reasons := b.checkAttrColumns()
	badIDs := !arePlainIDs(b.IDs) && slices.ContainsFunc(b.IDs, func(id string) bool { return checkID(id) != "" })
	if len(reasons) == 0 && !badIDs && kernel.AllWithin(b.Time, MinTime, MaxTime) &&
		kernel.AllWithin(b.Lon, -geo.MaxLon, geo.MaxLon) && kernel.AllWithin(b.Lat, -geo.MaxLat, geo.MaxLat) {
		return nil
	}
	for row, micros := range b.Time {
		switch {
		case badIDs && checkID(b.IDs[b.ID[row]]) != "":
			reasons[row] = checkID(b.IDs[b.ID[row]])
		case micros < MinTime || micros > MaxTime:
			reasons[row] = TimeRange
		case b.Lon[row] < -geo.MaxLon || b.Lon[row] > geo.MaxLon:
			reasons[row] = LonRange
		case b.Lat[row] < -geo.MaxLat || b.Lat[row] > geo.MaxLat:
			reasons[row] = LatRange
		}
	}
	var rejected []Rejection
	for _, row := range slices.Sorted(maps.Keys(reasons)) {
		rejected = append(rejected, Rejection{Row: row, Reason: reasons[row]})
	}
	return rejected
}

// arePlainIDs is much quicker than checking each, and holds if all are ASCII of a length that is allowed.
func arePlainIDs(ids []string) bool {
	var all uint32
	for _, id := range ids {
		switch n := len(id); {
		case n == 0 || n > MaxIDBytes:
			return false
		case n < 4:
			all |= uint32(id[0] | id[n/2] | id[n-1])
		default:
			all |= binary.LittleEndian.Uint32([]byte(id[:4])) | binary.LittleEndian.Uint32([]byte(id[n-4:]))
			for i := 4; i+4 < n; i += 4 {
				all |= binary.LittleEndian.Uint32([]byte(id[i : i+4]))
			}
		}
	}
	return all&0x80808080 == 0
}

func (b *Batch) checkAttrColumns() map[int]Reason {
	reasons := make(map[int]Reason)
	if len(b.Attrs) <= MaxAttrs && !slices.ContainsFunc(b.Attrs, func(c Column) bool { return c.mayBeBad() }) {
		return reasons
	}
	counts := make([]int32, b.Len())
	for i := range b.Attrs {
		c := &b.Attrs[i]
		badName := checkName(c.Name)
		for j := range c.Len() {
			row, v := c.At(j)
			if reason := cmp.Or(badName, v.check()); reason != "" {
				reasons[row] = reason
			}
			if counts[row]++; counts[row] > MaxAttrs {
				reasons[row] = TooManyAttrs
			}
		}
	}
	return reasons
}

// mayBeBad is much quicker than checking each value.
func (c *Column) mayBeBad() bool {
	v := &c.values
	if checkName(c.Name) != "" || slices.ContainsFunc(v.Texts, func(text string) bool { return Text(text).check() != "" }) {
		return true
	}
	if v.Kind == KindFloat || v.Kind == KindAbsent {
		for i, bits := range v.Bits {
			if !finite(math.Float64frombits(bits)) && v.kindAt(i) == KindFloat {
				return true
			}
		}
	}
	return false
}

func checkAttrs(attrs map[string]Value) Reason {
	present := 0
	for name, v := range attrs {
		if v.kind == KindAbsent {
			continue
		}
		if reason := cmp.Or(checkName(name), v.check()); reason != "" {
			return reason
		}
		present++
	}
	if present > MaxAttrs {
		return TooManyAttrs
	}
	return ""
}

// Without returns the batch less the rejected rows, which must be in order. It
// returns b itself if there are none.
func (b *Batch) Without(rejected []Rejection) *Batch {
	if len(rejected) == 0 {
		return b
	}
	kept := make([]uint32, 0, b.Len())
	for row := range b.Len() {
		if len(rejected) > 0 && rejected[0].Row == row {
			rejected = rejected[1:]
		} else {
			kept = append(kept, uint32(row))
		}
	}
	rest := new(Batch)
	rest.AppendRows(b, kept)
	return rest
}
