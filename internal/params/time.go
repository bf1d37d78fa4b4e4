package params

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
)

var (
	durationSyntax = regexp.MustCompile(`^(?:([\d.]+)d)?(\d.*)?$`)
	monthsSyntax   = regexp.MustCompile(`^\s*[\d.]+M\s*$`)
	offsetSyntax   = regexp.MustCompile(`(?is)^(?:now\s*)?([-+])(.*)$`)
	// A date, then perhaps hours and minutes, seconds, and a zone.
	timeSyntax = regexp.MustCompile(
		`^(\d{4}-\d\d-\d\d)(?:(?:T|\s+)(\d\d?:\d\d)(:\d\d(?:[.,]\d+)?)?)?\s*(?:Z|UTC|([-+]\d\d)(?::?(\d\d))?)?$`)
)

// Duration reads a length of time such as 90s, 1h30m or 7d. A day is 24 hours.
func Duration(text string) (time.Duration, error) {
	if monthsSyntax.MatchString(text) {
		return 0, fmt.Errorf("%q could be minutes or months: write m for minutes, or a number of days like 30d", text)
	}
	bad := fmt.Errorf("%q is not a length of time like 90s, 1h or 7d: the longest unit is d, so a year is 365d, and the most is 290 years", text)
	m := durationSyntax.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if m == nil || m[0] == "" {
		return 0, bad
	}
	hours, daysErr := time.ParseDuration(cmp.Or(m[1], "0") + "h")
	rest, restErr := time.ParseDuration(cmp.Or(m[2], "0"))
	const longest = 290 * 365 * 24 * time.Hour
	if daysErr != nil || restErr != nil || rest > longest || hours > (longest-rest)/24 {
		return 0, bad
	}
	return 24*hours + rest, nil
}

// Time reads RFC 3339, a date, "now", or an offset from now such as -2h. A space
// may stand for the T, and seconds may be left out. A time with no zone is UTC.
func Time(text string, now time.Time) (time.Time, error) {
	upper := strings.ToUpper(strings.TrimSpace(text))
	if upper == "NOW" {
		return now, nil
	}
	if m := offsetSyntax.FindStringSubmatch(strings.TrimSpace(text)); m != nil {
		d, err := Duration(m[2])
		if m[1] == "-" {
			d = -d
		}
		return now.Add(d), err
	}
	m := timeSyntax.FindStringSubmatch(upper)
	if m == nil {
		return time.Time{}, fmt.Errorf("%q is not a time: write 2024-01-31T10:00:00Z, 2024-01-31, now or -2h", text)
	}
	t, err := time.Parse(time.RFC3339,
		m[1]+"T"+cmp.Or(m[2], "00:00")+cmp.Or(m[3], ":00")+cmp.Or(m[4], "+00")+":"+cmp.Or(m[5], "00"))
	if cause, ok := errors.AsType[*time.ParseError](err); ok {
		return time.Time{}, fmt.Errorf("%q is not a time%s", text, cause.Message)
	}
	return t.UTC(), err
}
