package importer

import (
	"strconv"
	"strings"

	"github.com/octrail/octrail/point"
)

const (
	lonNotNumber point.Reason = "longitude is not a number"
	latNotNumber point.Reason = "latitude is not a number"
)

func isDigit(c byte) bool { return c-'0' < 10 }

// trim is strings.TrimSpace, at a fraction of its cost where there is nothing to trim.
func trim(cell string) string {
	const first, count = '!', '~' - '!' + 1 // visible ASCII
	if cell == "" || cell[0]-first < count && cell[len(cell)-1]-first < count {
		return cell
	}
	return strings.TrimSpace(cell)
}

// startsNumber reports whether a cell begins as numbers and most dates do.
func startsNumber(cell string) bool {
	if len(cell) > 1 && (isDigit(cell[0]) || cell[0] == '-' && isDigit(cell[1])) {
		return true
	}
	cell = strings.TrimLeft(cell, "+-.,−NSEW \u00a0")
	return cell != "" && isDigit(cell[0])
}

func isNumber(cell string) bool {
	_, ok := parseDecimal(cell, decimalMark(cell))
	return ok
}

// isMissing reports whether a cell that should hold a number or a time says that it holds none.
func isMissing(cell string) bool {
	switch len(cell) {
	case 0:
		return true
	case 2:
		return strings.EqualFold(cell, "NA")
	case 3:
		return strings.EqualFold(cell, "NaN") || strings.EqualFold(cell, "N/A")
	case 4:
		return strings.EqualFold(cell, "null") || cell == "#N/A"
	}
	return false
}

// decimalMark is for cells in which a comma cannot be parting thousands.
func decimalMark(cell string) byte {
	if strings.IndexByte(cell, ',') >= 0 {
		return ','
	}
	return '.'
}

// parseDecimal reads a finite number with the given decimal mark. It gives
// exactly what strconv.ParseFloat does, but takes no hexadecimal, infinity or NaN.
func parseDecimal(text string, mark byte) (float64, bool) {
	if f, ok := parsePlainDecimal(text, mark); ok {
		return f, true
	}
	text = strings.ReplaceAll(text, "−", "-")
	for i := range len(text) {
		if c := text[i]; !isDigit(c) && c != mark && c != '-' && c != '+' && c != 'e' && c != 'E' {
			return 0, false
		}
	}
	f, err := strconv.ParseFloat(strings.Replace(text, string(mark), ".", 1), 64)
	return f, err == nil
}

// exactDigits is how many decimal digits a float64 always holds exactly.
const exactDigits = 15

var powersOfTen = [exactDigits + 1]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}

// parsePlainDecimal is the fast path of parseDecimal. The digits and the power
// of ten are both exact, so their quotient is the correctly rounded result.
func parsePlainDecimal(text string, mark byte) (float64, bool) {
	negative := text != "" && text[0] == '-'
	if negative {
		text = text[1:]
	}
	digits, count := appendDigits(0, text)
	decimals := 0
	if count < len(text) {
		fraction := text[count+1:]
		if digits, decimals = appendDigits(digits, fraction); text[count] != mark || decimals < len(fraction) {
			return 0, false
		}
	}
	if count += decimals; count == 0 || count > exactDigits {
		return 0, false
	}
	f := float64(digits) / powersOfTen[decimals]
	if negative {
		f = -f
	}
	return f, true
}

// appendDigits shifts into n the digits that text begins with, and counts them.
func appendDigits(n int64, text string) (int64, int) {
	for i := range len(text) {
		digit := text[i] - '0'
		if digit > 9 {
			return n, i
		}
		n = n*10 + int64(digit)
	}
	return n, len(text)
}

// An axis is longitude or latitude.
type axis struct {
	positive, negative byte // hemisphere letters
	notNumber          point.Reason
}

var (
	lonAxis = axis{'E', 'W', lonNotNumber}
	latAxis = axis{'N', 'S', latNotNumber}
)

// sign returns 1 or -1 for a hemisphere letter of this axis, and 0 for anything else.
func (a *axis) sign(letter string) float64 {
	const caseBit = 'a' - 'A'
	switch {
	case len(letter) != 1:
		return 0
	case letter[0]&^caseBit == a.positive:
		return 1
	case letter[0]&^caseBit == a.negative:
		return -1
	}
	return 0
}

// parse reads decimal degrees, with a sign or with a hemisphere letter before or
// after them. No valid coordinate reaches a thousand, so either mark is a decimal mark.
func (a *axis) parse(cell string) (float64, point.Reason) {
	cell = trim(cell)
	if isMissing(cell) {
		return 0, point.NoPosition
	}
	sign := a.sign(cell[len(cell)-1:])
	if sign != 0 {
		cell = cell[:len(cell)-1]
	} else if sign = a.sign(cell[:1]); sign != 0 {
		cell = cell[1:]
	}
	cell = strings.TrimSuffix(trim(cell), "°")
	degrees, ok := parseDecimal(cell, decimalMark(cell))
	switch {
	case !ok, sign != 0 && degrees < 0:
		return 0, a.notNumber
	case sign != 0:
		return sign * degrees, ""
	}
	return degrees, ""
}

// parseNumber reads an attribute's cell as an integer or a float. It refuses what
// would not come back as it was meant: 007, and an integer too long for 64 bits.
func parseNumber(cell string, mark byte) (point.Value, bool) {
	unsigned := cell
	if cell == "" || !isDigit(cell[0]) {
		unsigned = strings.TrimLeft(cell, "+-−")
	}
	if unsigned == "" || len(unsigned) > 1 && unsigned[0] == '0' && isDigit(unsigned[1]) {
		return point.Value{}, false
	}
	if countDigits(unsigned) == len(unsigned) {
		i, err := strconv.ParseInt(strings.Replace(cell, "−", "-", 1), 10, 64)
		return point.Int(i), err == nil
	}
	f, ok := parseDecimal(cell, mark)
	return point.Float(f), ok
}

// countDigits returns how many digits text begins with.
func countDigits(text string) int {
	n := 0
	for n < len(text) && isDigit(text[n]) {
		n++
	}
	return n
}

// atoi reads a few characters that are known to be digits.
func atoi(digits string) int {
	n, _ := appendDigits(0, digits)
	return int(n)
}
