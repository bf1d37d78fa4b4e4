package point

import (
	"errors"
	"slices"

	"github.com/octrail/octrail/internal/gather"
	"github.com/octrail/octrail/internal/kernel"
)

// Column holds one attribute for the rows of a batch that have it. It is
// sparse, so a batch costs what its values cost however many names it uses.
//
// A copy of a Column is a stable view until its batch is reset: appending never changes what it holds.
type Column struct {
	Name string

	values    Values
	textBytes int // of each value, though they may share them
}

// Values is what a Column holds, laid out for reading or making many at once.
type Values struct {
	Rows  []uint32 // ascending; empty if they are 0, 1, 2 and so on
	Kind  Kind     // of every value; or KindAbsent, and Kinds has each one's
	Kinds []Kind
	// Bits has an integer, a float's math.Float64bits, 0 or 1 for a bool, or a text's place in Texts.
	Bits  []uint64
	Texts []string // may hold a text twice, or one that no value uses
}

var (
	errLengths = errors.New("its rows, kinds and values differ in number")
	errValue   = errors.New("a value has no kind, or is no bool or text")
)

// NewColumn returns a column that shares the memory of v. Batch.Validate checks its rows.
func NewColumn(name string, v Values) (Column, error) {
	c, kinds := Column{Name: name, values: v}, 0
	if v.Kind == KindAbsent {
		kinds = len(v.Bits)
	}
	if len(v.Kinds) != kinds || len(v.Rows) > 0 && len(v.Rows) != len(v.Bits) {
		return Column{}, errLengths
	}
	ok := true
	switch v.Kind {
	case KindInt, KindFloat:
	case KindText:
		c.textBytes, ok = lengthOf(v.Texts, v.Bits)
	default:
		for i := 0; i < len(v.Bits) && ok; i++ {
			if kind := v.kindAt(i); kind == KindText {
				var bytes int
				bytes, ok = lengthOf(v.Texts, v.Bits[i:i+1])
				c.textBytes += bytes
			} else {
				ok = kind == KindInt || kind == KindFloat || kind == KindBool && v.Bits[i] <= 1
			}
		}
	}
	if !ok {
		return Column{}, errValue
	}
	return c, nil
}

// lengthOf adds up the texts at some places, unless one is past their end.
func lengthOf(texts []string, places []uint64) (bytes int, ok bool) {
	for _, place := range places {
		if place >= uint64(len(texts)) {
			return 0, false
		}
		bytes += len(texts[place])
	}
	return bytes, true
}

// Values returns the column's own memory, which must not be changed.
func (c *Column) Values() Values { return c.values }

// Len returns the number of values.
func (c *Column) Len() int { return len(c.values.Bits) }

func (v *Values) rowAt(i int) int {
	if len(v.Rows) == 0 {
		return i
	}
	return int(v.Rows[i])
}

func (v *Values) kindAt(i int) Kind {
	if v.Kind != KindAbsent {
		return v.Kind
	}
	return v.Kinds[i]
}

func (v *Values) valueAt(i int) Value {
	kind := v.kindAt(i)
	if kind == KindText {
		return Text(v.Texts[v.Bits[i]])
	}
	return Value{kind: kind, bits: v.Bits[i]}
}

// At returns the i'th value, in row order, and the row that it belongs to.
func (c *Column) At(i int) (row int, v Value) { return c.values.rowAt(i), c.values.valueAt(i) }

// Value returns a row's value, which is absent if the row has none.
func (c *Column) Value(row int) Value {
	v, i := &c.values, row
	if row >= len(v.Bits) || v.rowAt(row) != row { // this or an earlier row has no value
		var found bool
		if i, found = slices.BinarySearch(v.Rows[:min(row, len(v.Rows))], uint32(row)); !found {
			return Value{}
		}
	}
	return v.valueAt(i)
}

// Append gives a value to a row, which must come after every row that has one.
// An absent value is skipped.
func (c *Column) Append(row int, value Value) {
	if value.kind == KindAbsent {
		return
	}
	v := &c.values
	if value.kind == KindText {
		if n := len(v.Texts); n == 0 || v.Texts[n-1] != value.text {
			v.Texts = append(v.Texts, value.text)
		}
		c.textBytes += len(value.text)
		value.bits = uint64(len(v.Texts) - 1)
	}
	v.announce(row, 1, value.kind)
	v.Bits = append(v.Bits, value.bits)
}

// announce gives rows and a kind to the n values that are about to be appended to Bits.
func (v *Values) announce(firstRow, n int, kind Kind) {
	if len(v.Rows) > 0 || firstRow != len(v.Bits) {
		v.listRows()
		v.Rows = gather.Range(v.Rows, firstRow, n)
	}
	if kind != v.Kind {
		v.addKinds(n, kind)
	}
}

func (v *Values) listRows() { v.Rows = gather.Range(v.Rows, len(v.Rows), len(v.Bits)-len(v.Rows)) }

func (v *Values) addKinds(n int, kind Kind) {
	if len(v.Bits) == 0 {
		v.Kind = kind
		return
	}
	for len(v.Kinds) < len(v.Bits) {
		v.Kinds = append(v.Kinds, v.Kind)
	}
	for range n {
		v.Kinds = append(v.Kinds, kind)
	}
	v.Kind = KindAbsent
}

// AppendColumn gives the rows from first on the values that another column has from its row 0 on.
func (c *Column) AppendColumn(first int, from *Column) {
	if from.values.Kind == KindAbsent || len(from.values.Rows) > 0 {
		for i := range from.Len() {
			row, value := from.At(i)
			c.Append(first+row, value)
		}
		return
	}
	c.appendAll(first, from)
}

// appendAll gives consecutive rows all the values of a column, which are of one kind.
func (c *Column) appendAll(first int, from *Column) {
	if from.Len() == 0 {
		return
	}
	v, old := &c.values, c.Len()
	v.announce(first, from.Len(), from.values.Kind)
	v.Bits = appendDoubling(v.Bits, from.values.Bits)
	if from.values.Kind == KindText {
		added, known := v.Bits[old:], uint64(len(v.Texts))
		for i := range added {
			added[i] += known
		}
		v.Texts, c.textBytes = appendDoubling(v.Texts, from.values.Texts), c.textBytes+from.textBytes
	}
}

// appendDoubling is append, which grows a large slice by only a quarter, and so copies it four times as often.
func appendDoubling[T any](to, more []T) []T {
	if len(more) > cap(to)-len(to) {
		to = slices.Grow(to, max(len(more), len(to)))
	}
	return append(to, more...)
}

// places returns where each of some rows has its value, if they all have one of the same kind and that is quick to tell.
func (v *Values) places(rows []uint32) (_ []uint32, ok bool) {
	switch {
	case v.Kind == KindAbsent || len(rows) == 0:
		return nil, false
	case len(v.Rows) > 0:
		return nil, slices.Equal(v.Rows, rows)
	}
	_, last := kernel.Span(rows)
	return rows, int(last) < len(v.Bits)
}

// appendPlaces is appendAll for the values at some places, or nil for all. It takes only the texts that they use.
func (c *Column) appendPlaces(first int, from *Values, places []uint32) {
	v, old := &c.values, c.Len()
	if places == nil {
		v.announce(first, len(from.Bits), from.Kind)
		v.Bits = append(v.Bits, from.Bits...)
	} else {
		v.announce(first, len(places), from.Kind)
		v.Bits = gather.Rows(v.Bits, from.Bits, places)
	}
	if from.Kind != KindText {
		return
	}
	added, texts, textBytes := v.Bits[old:], v.Texts, 0
	previous, text := uint64(len(from.Texts)), ""
	for i, place := range added {
		if place != previous {
			if previous, text = place, from.Texts[place]; len(texts) == 0 || texts[len(texts)-1] != text {
				texts = append(texts, text)
			}
		}
		added[i], textBytes = uint64(len(texts)-1), textBytes+len(text)
	}
	v.Texts, c.textBytes = texts, c.textBytes+textBytes
}

// emptied returns a column with no values, in the memory of c.
func (c *Column) emptied(name string) Column {
	v := &c.values
	return Column{Name: name, values: Values{Rows: v.Rows[:0], Kinds: v.Kinds[:0], Bits: v.Bits[:0], Texts: v.Texts[:0]}}
}

func (c *Column) size() int {
	const valueBytes = 4 + 1 + 8 // at most
	return len(c.Name) + c.Len()*valueBytes + len(c.values.Texts)*stringBytes + c.textBytes
}
