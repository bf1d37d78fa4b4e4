package importer

import (
	"cmp"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/itchyny/timefmt-go"

	"github.com/octrail/octrail/point"
)

const notInFormat point.Reason = "time does not fit --time-format"

// A timeReader reads the times of one table.
type timeReader struct {
	format      string // strftime; if set, nothing else is tried
	formatZoned bool   // a time in that format gives its own zone
	unit        *epochUnit
	unitGiven   bool
	calendar    calendar
	zone        zone // with no location for UTC
}

var (
	yearDirective = regexp.MustCompile(`%[YyFDxcvGgs]`)
	zoneDirective = regexp.MustCompile(`%:*z|%s|Z$`)
)

// newTimeReader returns a reader that knows what the flags say, and is yet to see a sample.
func newTimeReader(o *Options) (timeReader, error) {
	r := timeReader{calendar: calendar{order: dateOrder(strings.ToLower(o.DateOrder))}}
	if !slices.Contains([]dateOrder{"", dayFirst, monthFirst, yearFirst}, r.calendar.order) {
		return r, fmt.Errorf("--date-order %q: give dmy, mdy or ymd", o.DateOrder)
	}
	if o.TZ != "" {
		var err error
		if r.zone.location, err = loadZone(o.TZ); err != nil {
			return r, err
		}
	}
	unit := slices.IndexFunc(epochUnits[:], func(u epochUnit) bool { return u.flag == o.TimeFormat })
	switch {
	case o.TimeFormat == "":
	case unit >= 0:
		r.unit, r.unitGiven = &epochUnits[unit], true
	case strings.Contains(o.TimeFormat, "%Z"), strings.Contains(o.TimeFormat, "%+"):
		// The library would read an abbreviation that it does not know as UTC.
		return r, fmt.Errorf("--time-format %q: one abbreviation can stand for several zones; write it out in place of %%Z, and pass --tz",
			o.TimeFormat)
	case !yearDirective.MatchString(o.TimeFormat):
		return r, fmt.Errorf("--time-format %q: give s, ms, us, ns, or a strftime format with a year, such as '%%d/%%m/%%y %%H:%%M'",
			o.TimeFormat)
	default:
		r.format, r.formatZoned = o.TimeFormat, zoneDirective.MatchString(o.TimeFormat)
	}
	return r, nil
}

// settle learns from a table's first times what the flags left open.
func (r *timeReader) settle(times iter.Seq[string]) error {
	if r.format != "" || r.unitGiven {
		return nil
	}
	var numbers []string
	var dates dateEvidence
	for text := range times {
		if len(text) > 7 && text[4] == '-' && text[7] == '-' {
			continue // ISO 8601, which leaves nothing to settle
		}
		if isNumber(text) {
			numbers = append(numbers, text)
		} else {
			dates.add(text)
		}
	}
	return cmp.Or(r.settleUnit(numbers, times), r.settleOrder(dates))
}

func (r *timeReader) settleUnit(numbers []string, times iter.Seq[string]) error {
	if len(numbers) == 0 {
		return nil
	}
	filled := 0
	for text := range times {
		if !isMissing(text) {
			filled++
		}
	}
	if 2*len(numbers) <= filled {
		return nil // a few stray numbers among dates
	}
	votes, packed, example := make(map[*epochUnit]int), 0, ""
	for _, text := range numbers {
		number, _ := parseDecimal(text, decimalMark(text))
		votes[likelyUnit(number)]++
		if packedFormat(text) != "" {
			packed, example = packed+1, text
		}
	}
	// Few numbers that truly count from 1970 also have a valid month, day and hour.
	if 10*packed >= 9*len(numbers) {
		return fmt.Errorf("%s could be a date or a number since 1970; pass --time-format %s, or s, ms, us or ns",
			example, packedFormat(example))
	}
	for unit, count := range votes {
		if unit != nil && 2*count > len(numbers) {
			r.unit = unit
			return nil
		}
	}
	return fmt.Errorf("the time %.40s is a number of unknown units; pass --time-format s, ms, us or ns if it counts from 1970, "+
		"save the column as dates if it is a spreadsheet's serial number, or name another with --time", numbers[0])
}

// dateEvidence keeps an example of each kind of date that ends in its year.
type dateEvidence struct{ dayFirst, monthFirst, either string }

func (e *dateEvidence) add(text string) {
	d, rest, ok := scanDate(text)
	if !ok || !d.needsOrder() {
		return
	}
	text = text[:len(text)-len(rest)]
	_, asDayFirst := d.midnight(dayFirst)
	_, asMonthFirst := d.midnight(monthFirst)
	switch {
	case asDayFirst == "" && asMonthFirst == "":
		if e.either == "" || d[0].value != d[1].value {
			e.either = text
		}
	case asDayFirst == "":
		e.dayFirst = text
	case asMonthFirst == "":
		e.monthFirst = text
	}
}

func (r *timeReader) settleOrder(e dateEvidence) error {
	switch {
	case r.calendar.order != "":
	case e.dayFirst != "" && e.monthFirst != "":
		return fmt.Errorf("%s has the day first and %s the month; mend the file, or pass --date-order dmy or mdy", e.dayFirst, e.monthFirst)
	case e.dayFirst != "":
		r.calendar.order = dayFirst
	case e.monthFirst != "":
		r.calendar.order = monthFirst
	case e.either != "":
		return ambiguous{fmt.Errorf("%s could have the day or the month first; pass --date-order dmy or mdy", e.either)}
	}
	return nil
}

// parse returns a time in microseconds since 1970 UTC.
func (r *timeReader) parse(text string) (micros int64, reason point.Reason) {
	zoned := true
	switch {
	case isMissing(text):
		return 0, point.NoTime
	case r.format != "":
		micros, reason = parseFormatted(text, r.format)
		zoned = r.formatZoned
	case r.unit != nil:
		micros, reason = r.parseEpoch(text)
	default:
		micros, zoned, reason = r.calendar.parse(text)
	}
	if reason == "" && !zoned && r.zone.location != nil {
		micros, reason = r.zone.toUTC(micros)
	}
	if reason == "" && (micros < point.MinTime || micros > point.MaxTime) {
		reason = point.TimeRange
	}
	return micros, reason
}

func (r *timeReader) parseEpoch(text string) (int64, point.Reason) {
	micros, ok := r.unit.parse(text)
	if !ok {
		return 0, unreadableTime
	}
	if !r.unitGiven {
		number := float64(micros) / microsPerSecond * powersOfTen[r.unit.places]
		if unit := likelyUnit(number); unit != nil && unit != r.unit {
			return 0, otherUnit
		}
	}
	return micros, ""
}

func parseFormatted(text, format string) (int64, point.Reason) {
	t, err := timefmt.Parse(text, format)
	if err != nil {
		return 0, notInFormat
	}
	// The library carries 30 February over into March. Written out again, such a
	// date has other digits; zeros are left out, since padding may differ.
	if t.Day() <= 3 && nonZeroDigits(timefmt.Format(t, format)) != nonZeroDigits(text) {
		return 0, noSuchDate
	}
	return point.Micros(t), ""
}

func nonZeroDigits(text string) string {
	return strings.Map(func(r rune) rune {
		if r < '1' || r > '9' {
			return -1
		}
		return r
	}, text)
}

func (r *timeReader) String() string {
	if r.unit != nil {
		return r.unit.name + " since 1970"
	}
	var form string
	switch {
	case r.format != "":
		form = printable(r.format) + "; "
	case r.calendar.order == dayFirst:
		form = "day first; "
	case r.calendar.order == monthFirst:
		form = "month first; "
	}
	return form + cmp.Or(r.zone.location, time.UTC).String() + " unless it gives a zone"
}
