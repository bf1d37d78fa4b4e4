package output

import (
	"fmt"

	"github.com/octrail/octrail/point"
)

// Kinds has the narrowest Type that holds every value seen of each attribute. Parquet
// needs that before its first row, and no schema declares it.
type Kinds map[string]kindsSeen

type kindsSeen uint8

// largeInt is seen with an integer that a float would round. The other bits are 1<<point.Kind.
const largeInt kindsSeen = 1 << 7

func kindOf(v point.Value) kindsSeen {
	const exact = 1 << 53
	if n := v.Int(); n > exact || n < -exact {
		return 1<<point.KindInt | largeInt
	}
	return 1 << v.Kind() &^ (1 << point.KindAbsent)
}

// See takes note of a value.
func (k Kinds) See(name string, v point.Value) { k[name] |= kindOf(v) }

// SeeBatch takes note of every attribute in a batch.
func (k Kinds) SeeBatch(b *point.Batch) {
	for i := range b.Attrs {
		column, seen := &b.Attrs[i], kindsSeen(0)
		for j := range column.Len() {
			_, v := column.At(j)
			seen |= kindOf(v)
		}
		k[column.Name] |= seen
	}
}

// Type widens: integers to floats, if all stay exact, and any other mixture to text.
func (k Kinds) Type(name string) Type {
	switch k[name] {
	case 1 << point.KindInt, 1<<point.KindInt | largeInt:
		return Int
	case 1 << point.KindFloat, 1<<point.KindFloat | 1<<point.KindInt:
		return Float
	case 1 << point.KindBool:
		return Bool
	}
	return Text
}

// check refuses a value that the column would change.
func (c Column) check(v point.Value) error {
	seen := kindOf(v)
	if c.Type == Int && v.Kind() != point.KindInt || c.Type == Bool && v.Kind() != point.KindBool ||
		c.Type == Float && seen != 1<<point.KindFloat && seen != 1<<point.KindInt {
		return fmt.Errorf("%q took a value of another kind after the schema was written: ask again", c.Name)
	}
	return nil
}
