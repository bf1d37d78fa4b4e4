package point

import (
	"math"
	"strconv"
	"unicode/utf8"
)

// Kind is the type of an attribute's value. The numbers are stored in files.
type Kind uint8

// The kinds of value.
const (
	KindAbsent Kind = iota
	KindInt
	KindFloat
	KindBool
	KindText
)

// Value is an attribute's value. The zero Value is absent, which differs from
// 0, false and "". Values of one kind can be compared with ==.
type Value struct {
	kind Kind
	bits uint64
	text string
}

// Int returns an integer value.
func Int(v int64) Value { return Value{kind: KindInt, bits: uint64(v)} }

// Float returns a floating-point value.
func Float(v float64) Value { return Value{kind: KindFloat, bits: math.Float64bits(v)} }

// Text returns a text value.
func Text(v string) Value { return Value{kind: KindText, text: v} }

// Bool returns a boolean value.
func Bool(v bool) Value {
	if v {
		return Value{kind: KindBool, bits: 1}
	}
	return Value{kind: KindBool}
}

// Kind says which of Int, Float, Bool and Text returns the value.
func (v Value) Kind() Kind { return v.kind }

// Int returns an integer value, and 0 for any other kind.
func (v Value) Int() int64 {
	if v.kind != KindInt {
		return 0
	}
	return int64(v.bits)
}

// Float returns a float or integer value as a float64, and 0 for any other kind.
func (v Value) Float() float64 {
	if v.kind != KindFloat {
		return float64(v.Int())
	}
	return math.Float64frombits(v.bits)
}

// Bool returns a boolean value, and false for any other kind.
func (v Value) Bool() bool { return v.kind == KindBool && v.bits != 0 }

// Text returns a text value, and "" for any other kind.
func (v Value) Text() string { return v.text }

// String writes any value as text: numbers as the shortest exact decimal, and
// an absent value as "".
func (v Value) String() string {
	switch v.kind {
	case KindInt:
		return strconv.FormatInt(v.Int(), 10)
	case KindFloat:
		if size := math.Abs(v.Float()); size != 0 && (size < 1e-7 || size >= 1e21) {
			return strconv.FormatFloat(v.Float(), 'e', -1, 64)
		}
		return strconv.FormatFloat(v.Float(), 'f', -1, 64)
	case KindBool:
		return strconv.FormatBool(v.Bool())
	default:
		return v.text
	}
}

func (v Value) check() Reason {
	switch {
	case v.kind == KindFloat && !finite(v.Float()):
		return AttrNotFinite
	case len(v.text) > MaxTextBytes:
		return TextTooLong
	case !utf8.ValidString(v.text):
		return NotUTF8
	}
	return ""
}

func finite(f float64) bool { return math.Abs(f) <= math.MaxFloat64 }
