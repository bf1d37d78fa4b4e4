package point

import "slices"

// Column holds one attribute for the rows of a batch that have it. It is
// sparse, so a batch costs what its values cost however many names it uses.
//
// A copy of a Column is a stable view: Append never changes what it holds.
type Column struct {
	Name string

	rows      []uint32 // ascending
	kinds     []Kind
	bits      []uint64 // the value, or for text its place in texts
	texts     []string
	textBytes int
}

// Len returns the number of values.
func (c *Column) Len() int { return len(c.rows) }

// At returns the i'th value, in row order, and the row that it belongs to.
func (c *Column) At(i int) (row int, v Value) {
	if c.kinds[i] == KindText {
		return int(c.rows[i]), Text(c.texts[c.bits[i]])
	}
	return int(c.rows[i]), Value{kind: c.kinds[i], bits: c.bits[i]}
}

// Value returns a row's value, which is absent if the row has none.
func (c *Column) Value(row int) Value {
	i := row
	if row >= len(c.rows) || c.rows[row] != uint32(row) { // an earlier row has no value
		var found bool
		if i, found = slices.BinarySearch(c.rows[:min(row, len(c.rows))], uint32(row)); !found {
			return Value{}
		}
	}
	_, v := c.At(i)
	return v
}

// Append gives a value to a row, which must come after every row that has one.
// An absent value is skipped.
func (c *Column) Append(row int, v Value) {
	if v.kind == KindAbsent {
		return
	}
	if v.kind == KindText {
		if n := len(c.texts); n == 0 || c.texts[n-1] != v.text {
			c.texts = append(c.texts, v.text)
		}
		c.textBytes += len(v.text)
		v.bits = uint64(len(c.texts) - 1)
	}
	c.rows = append(c.rows, uint32(row))
	c.kinds = append(c.kinds, v.kind)
	c.bits = append(c.bits, v.bits)
}

// AppendColumn gives the rows from first on the values that another column has from its row 0 on.
func (c *Column) AppendColumn(first int, from *Column) {
	old, oldTexts := len(c.rows), uint64(len(c.texts))
	c.rows, c.kinds, c.bits = append(c.rows, from.rows...), append(c.kinds, from.kinds...), append(c.bits, from.bits...)
	c.texts, c.textBytes = append(c.texts, from.texts...), c.textBytes+from.textBytes
	for i := old; i < len(c.rows); i++ {
		if c.rows[i] += uint32(first); c.kinds[i] == KindText {
			c.bits[i] += oldTexts
		}
	}
}

func (c *Column) size() int {
	const valueBytes = 4 + 1 + 8
	return len(c.Name) + len(c.rows)*valueBytes + len(c.texts)*stringBytes + c.textBytes
}
