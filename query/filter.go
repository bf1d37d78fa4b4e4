package query

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/octrail/octrail/point"
)

// Op is the comparison that a Filter makes.
type Op uint8

// The comparisons. The ordering ones take one value.
const (
	Equal    Op = iota + 1 // to any of the values
	NotEqual               // to all of the values
	Less
	LessOrEqual
	Greater
	GreaterOrEqual
)

// Filter is a condition on one attribute. Integers and floats compare as
// numbers, text as bytes, and false is less than true. Values of other pairs of
// kinds are unequal and unordered. An absent value never matches.
type Filter struct {
	Name   string
	Op     Op
	Values []point.Value
}

// Matches reports whether a point whose attribute is v meets the filter.
func (f Filter) Matches(v point.Value) bool {
	if v.Kind() == point.KindAbsent {
		return false
	}
	if f.Op == Equal || f.Op == NotEqual {
		found := slices.ContainsFunc(f.Values, func(want point.Value) bool {
			order, ok := compare(v, want)
			return ok && order == 0
		})
		return found == (f.Op == Equal)
	}
	switch order, ok := compare(v, f.Values[0]); {
	case !ok:
		return false
	case order < 0:
		return f.Op == Less || f.Op == LessOrEqual
	case order > 0:
		return f.Op == Greater || f.Op == GreaterOrEqual
	default:
		return f.Op == LessOrEqual || f.Op == GreaterOrEqual
	}
}

func compare(a, b point.Value) (order int, ok bool) {
	switch ka, kb := a.Kind(), b.Kind(); {
	case ka == point.KindInt && kb == point.KindFloat:
		return compareIntFloat(a.Int(), b.Float()), true
	case ka == point.KindFloat && kb == point.KindInt:
		return -compareIntFloat(b.Int(), a.Float()), true
	case ka != kb:
		return 0, false
	case ka == point.KindInt:
		return cmp.Compare(a.Int(), b.Int()), true
	case ka == point.KindFloat:
		return cmp.Compare(a.Float(), b.Float()), true
	default:
		return strings.Compare(a.String(), b.String()), true // "false" < "true"
	}
}

// compareIntFloat is exact also past 2^53, where converting i would round it.
func compareIntFloat(i int64, f float64) int {
	if order := cmp.Compare(float64(i), f); order != 0 {
		return order
	}
	if f >= 1<<63 {
		return -1
	}
	return cmp.Compare(i, int64(f))
}

func (f Filter) validate() error {
	switch {
	case f.Name == "":
		return errors.New("a filter names no attribute")
	case len(f.Name) > point.MaxNameBytes:
		return point.NameTooLong
	case !utf8.ValidString(f.Name):
		return fmt.Errorf("the filter on %q: %w", f.Name, point.NotUTF8)
	case f.Op < Equal || f.Op > GreaterOrEqual:
		return fmt.Errorf("the filter on %q has no known comparison", f.Name)
	case len(f.Values) == 0 || f.Op > NotEqual && len(f.Values) > 1:
		return fmt.Errorf("the filter on %q has %d values: = and != take one or more, the others one", f.Name, len(f.Values))
	}
	for _, v := range f.Values {
		if v.Kind() == point.KindAbsent || math.IsNaN(v.Float()) {
			return fmt.Errorf("the filter on %q compares with an absent value or NaN, which nothing matches", f.Name)
		}
		if !utf8.ValidString(v.Text()) {
			return fmt.Errorf("the filter on %q: %w", f.Name, point.NotUTF8)
		}
	}
	return nil
}
