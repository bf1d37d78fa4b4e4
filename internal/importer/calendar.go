package importer

import (
	"strings"
	"time"

	"github.com/octrail/octrail/point"
)

const (
	unreadableTime point.Reason = "time in an unknown form (pass --time-format)"
	noSuchDate     point.Reason = "no such date"
	twoDigitYear   point.Reason = "two-digit year (pass --time-format)"
	unknownOrder   point.Reason = "day and month cannot be told apart (pass --date-order)"
)

const microsPerSecond = 1_000_000

// dateOrder says how to read 03/04/2021. A date that begins with its year, or
// names its month, is read the same under all of them.
type dateOrder string

const (
	dayFirst   dateOrder = "dmy"
	monthFirst dateOrder = "mdy"
	yearFirst  dateOrder = "ymd"
)

// A date is the three parts of one, as they were written.
type date [3]struct {
	value  int
	digits int // 0 for the name of a month
}

// scanDate reads 2021-04-03, 3/4/2021, 3 Apr 2021, April 3, 2021 and the like.
func scanDate(text string) (d date, rest string, ok bool) {
	if name, after, found := strings.Cut(text, ", "); found && isWeekday(name) {
		text = after
	}
	for i := range d {
		if i > 0 {
			after := strings.TrimLeft(text, "-/., ")
			if gap := len(text) - len(after); gap == 0 || gap > 2 {
				return d, "", false
			}
			text = after
		}
		n := countDigits(text)
		if n > 0 {
			d[i].value, d[i].digits = atoi(text[:min(n, 4)]), n
		} else if d[i].value, n = scanMonth(text); n == 0 {
			return d, "", false
		}
		text = text[n:]
	}
	return d, text, true
}

func isWeekday(name string) bool {
	for day := range time.Weekday(7) {
		if abbreviates(name, day.String()) {
			return true
		}
	}
	return false
}

func scanMonth(text string) (month, length int) {
	for length < len(text) && text[length]|0x20-'a' < 26 {
		length++
	}
	for m := time.January; m <= time.December; m++ {
		if abbreviates(text[:length], m.String()) {
			return int(m), length
		}
	}
	return 0, 0
}

func abbreviates(short, name string) bool {
	return len(short) >= 3 && len(short) <= len(name) && strings.EqualFold(short, name[:len(short)])
}

// needsOrder reports whether the date is two small numbers and then a year.
func (d date) needsOrder() bool {
	return d[2].digits == 4 && isShort(d[0].digits) && isShort(d[1].digits)
}

func isShort(digits int) bool { return digits == 1 || digits == 2 }

// midnight returns the start of the date, in microseconds as if it were in UTC.
func (d date) midnight(order dateOrder) (int64, point.Reason) {
	year, month, day := d[2], d[1], d[0]
	switch {
	case d[0].digits == 4:
		year, day = d[0], d[2]
	case d[2].digits == 2:
		return 0, twoDigitYear
	case d[0].digits == 0, d.needsOrder() && order == monthFirst:
		month, day = d[0], d[1]
	case d.needsOrder() && order != dayFirst:
		return 0, unknownOrder
	}
	if year.digits != 4 || month.digits > 2 || !isShort(day.digits) {
		return 0, unreadableTime
	}
	t := time.Date(year.value, time.Month(month.value), day.value, 0, 0, 0, 0, time.UTC)
	if _, m, dd := t.Date(); int(m) != month.value || dd != day.value {
		return 0, noSuchDate
	}
	return t.UnixMicro(), ""
}

// A calendar reads a date with, optionally, a time of day and a zone.
type calendar struct {
	order dateOrder

	// Most rows have the date of the row before.
	lastDate     string
	lastMidnight int64
}

// parse returns microseconds since 1970: in UTC if the text has a zone, and on
// the wall clock otherwise.
func (c *calendar) parse(text string) (micros int64, zoned bool, reason point.Reason) {
	n := len(c.lastDate)
	if n == 0 || len(text) <= n || text[:n] != c.lastDate || isDigit(text[n]) {
		d, rest, ok := scanDate(text)
		if !ok {
			return c.parseBasic(text)
		}
		midnight, reason := d.midnight(c.order)
		if reason != "" {
			return 0, false, reason
		}
		n = len(text) - len(rest)
		c.lastDate, c.lastMidnight = text[:n], midnight
	}
	clock := text[n:]
	switch {
	case clock == "":
		return c.lastMidnight, false, ""
	case clock[0] != ' ' && clock[0] != 'T' && clock[0] != 't' && clock[0] != ',' && clock[0] != '_':
		return 0, false, unreadableTime
	}
	for clock = clock[1:]; clock != "" && clock[0] == ' '; {
		clock = clock[1:]
	}
	micros, zoned, ok := parseClock(clock)
	if !ok {
		return 0, false, unreadableTime
	}
	return c.lastMidnight + micros, zoned, ""
}

// parseBasic reads ISO 8601 without separators: 20210403T081500Z.
func (c *calendar) parseBasic(t string) (micros int64, zoned bool, reason point.Reason) {
	if countDigits(t) != 8 || len(t) < 15 || t[8] != 'T' || countDigits(t[9:]) != 6 {
		return 0, false, unreadableTime
	}
	return c.parse(t[:4] + "-" + t[4:6] + "-" + t[6:11] + ":" + t[11:13] + ":" + t[13:])
}

// parseClock reads H:MM, then seconds, their fraction, AM or PM and a zone where
// there are any. It returns the microseconds since midnight, less the zone's offset.
func parseClock(text string) (micros int64, zoned, ok bool) {
	var minute, second, fraction int
	digits, n := appendDigits(0, text)
	if !isShort(n) {
		return 0, false, false
	}
	hour := int(digits)
	if minute, ok = sexagesimal(text[n:]); !ok {
		return 0, false, false
	}
	text = text[n+3:]
	if second, ok = sexagesimal(text); ok {
		if text = text[3:]; len(text) > 1 && (text[0] == '.' || text[0] == ',') && isDigit(text[1]) {
			n = 1 + countDigits(text[1:])
			fraction, text = scaleFraction(text[1:n], 6), text[n:]
		}
	}
	offset := 0
	if text != "" && text != "Z" {
		hour, text = halfDay(hour, strings.TrimSpace(text))
		if text == "+0000 UTC" { // as Go prints a time
			text = "Z"
		}
		if offset, ok = parseOffset(text); !ok && text != "" {
			return 0, false, false
		}
	}
	return int64((hour*60+minute)*60+second-offset)*microsPerSecond + int64(fraction), text != "", hour < 24
}

// sexagesimal reads the ":59" that text begins with.
func sexagesimal(text string) (int, bool) {
	if len(text) < 3 || text[0] != ':' || text[1]-'0' > 5 || !isDigit(text[2]) {
		return 0, false
	}
	return int(text[1]-'0')*10 + int(text[2]-'0'), true
}

// scaleFraction returns the first places of a decimal fraction's digits as an integer.
func scaleFraction(digits string, places int) int {
	digits = digits[:min(len(digits), places)]
	return atoi(digits) * int(powersOfTen[places-len(digits)])
}

// halfDay applies the AM or PM that text may begin with.
func halfDay(hour int, text string) (int, string) {
	switch {
	case len(text) < 2 || hour > 12:
		return hour, text
	case strings.EqualFold(text[:2], "AM"):
		return hour % 12, strings.TrimSpace(text[2:])
	case strings.EqualFold(text[:2], "PM"):
		return hour%12 + 12, strings.TrimSpace(text[2:])
	}
	return hour, text
}

// parseOffset reads Z, UTC, +02, -0330, +02:00 or GMT+2 as seconds east. Other
// abbreviations are refused: CST and IST each stand for several zones.
func parseOffset(text string) (seconds int, ok bool) {
	if strings.EqualFold(text, "Z") {
		return 0, true
	}
	if len(text) >= 3 && (strings.EqualFold(text[:3], "UTC") || strings.EqualFold(text[:3], "GMT")) {
		if text = text[3:]; text == "" {
			return 0, true
		}
	}
	if text == "" || text[0] != '+' && text[0] != '-' {
		return 0, false
	}
	hours, minutes, colon := strings.Cut(text[1:], ":")
	if !colon && len(hours) == 4 {
		hours, minutes = hours[:2], hours[2:]
	} else if !colon {
		minutes = "00"
	}
	if !isShort(len(hours)) || countDigits(hours) != len(hours) || len(minutes) != 2 || countDigits(minutes) != 2 {
		return 0, false
	}
	if seconds = (atoi(hours)*60 + atoi(minutes)) * 60; text[0] == '-' {
		seconds = -seconds
	}
	return seconds, atoi(hours) < 24 && atoi(minutes) < 60
}
