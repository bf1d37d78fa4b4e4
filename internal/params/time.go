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
	// A date, then perhaps hours and minutes, seconds, and a zone.
	timeSyntax = regexp.MustCompile(
		`^(\d{4}-\d\d-\d\d)(?:(?:T|\s+)(\d\d?:\d\d)(:\d\d(?:[.,]\d+)?)?)?\s*(?:Z|UTC|([-+]\d\d)(?::?(\d\d))?)?$`)
)

// Duration reads a length of time such as 90s, 1h30m or 7d. A day is 24 hours.
func Duration(text string) (time.Duration, error) {
	bad := fmt.Errorf("%q is not a length of time like 90s, 1h or 7d, up to 290 years", text)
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
	switch offset := strings.TrimPrefix(upper, "NOW"); {
	case upper == "NOW":
		return now, nil
	case strings.HasPrefix(offset, "-"):
		d, err := Duration(strings.ToLower(offset[1:]))
		return now.Add(-d), err
	case strings.HasPrefix(offset, "+"):
		d, err := Duration(strings.ToLower(offset[1:]))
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
