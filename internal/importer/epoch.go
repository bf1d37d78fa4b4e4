package importer

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/octrail/octrail/point"
)

const otherUnit point.Reason = "time in another unit than the file's first rows"

// An epochUnit is what a number since 1970 counts.
type epochUnit struct {
	flag, name string
	places     int // the decimal places of a second that one unit stands for
}

var epochUnits = [...]epochUnit{
	{"s", "seconds", 0},
	{"ms", "milliseconds", 3},
	{"us", "microseconds", 6},
	{"ns", "nanoseconds", 9},
}

// likelyUnit returns the unit in which a number is between 3 and 130 years from
// 1970, or nil. Those ranges are far enough apart for at most one to hold.
func likelyUnit(number float64) *epochUnit {
	for i := range epochUnits {
		if seconds := math.Abs(number) / powersOfTen[epochUnits[i].places]; 1e8 <= seconds && seconds < 4.1e9 {
			return &epochUnits[i]
		}
	}
	return nil
}

// parse cuts a number of units to microseconds. It works on the digits, because
// a float64 holds too few of them.
func (u *epochUnit) parse(text string) (int64, bool) {
	unsigned, negative := strings.CutPrefix(text, "-")
	n := countDigits(unsigned)
	whole, fraction := unsigned[:n], unsigned[n:]
	if fraction != "" && (fraction[0] == '.' || fraction[0] == ',') {
		fraction = fraction[1:]
	}
	if n == 0 || countDigits(fraction) < len(fraction) {
		f, ok := parseDecimal(text, decimalMark(text))
		if !ok {
			return 0, false
		}
		return u.parse(strconv.FormatFloat(f, 'f', -1, 64))
	}
	var micros int64
	kept := len(whole) + 6 - u.places // the digits that count whole microseconds
	cut := false
	for i := range max(kept, len(whole)+len(fraction)) {
		digit := byte('0')
		if i < len(whole) {
			digit = whole[i]
		} else if i-len(whole) < len(fraction) {
			digit = fraction[i-len(whole)]
		}
		if i < kept {
			micros = min(micros*10+int64(digit-'0'), point.MaxTime+1)
		} else if digit != '0' {
			cut = true
		}
	}
	if negative && cut {
		micros++ // times are cut towards the past
	}
	if negative {
		micros = -micros
	}
	return micros, true
}

// packedFormat returns the format under which a number is also a date of this
// century or the last, such as 202104030815, or "".
func packedFormat(number string) string {
	const layout, format = "20060102150405", "%Y%m%d%H%M%S"
	n := len(number)
	if n < 8 || n > len(layout) || n%2 != 0 {
		return ""
	}
	if _, err := time.Parse(layout[:n], number); err == nil && (number[:2] == "19" || number[:2] == "20") {
		return format[:n-2]
	}
	if _, err := time.Parse(layout[2:], number); err == nil { // which as milliseconds would be before 2002
		return "%y" + format[2:]
	}
	return ""
}
