package importer

import (
	"fmt"
	"math"
	"time"
	_ "time/tzdata" // --tz must work where the system has no zone files

	"github.com/octrail/octrail/point"
)

const (
	skippedTime  point.Reason = "local time that the clocks skipped (check --tz)"
	repeatedTime point.Reason = "local time that came twice as the clocks went back (add its offset)"
)

func loadZone(name string) (*time.Location, error) {
	if seconds, ok := parseOffset(name); ok {
		return time.FixedZone(name, seconds), nil
	}
	location, err := time.LoadLocation(name)
	if err != nil {
		return nil, fmt.Errorf("--tz %q is not a time zone; give a name such as Europe/Oslo, or an offset such as +08:00", name)
	}
	return location, nil
}

// A zone turns wall-clock times into UTC. All its times are in microseconds.
type zone struct {
	location *time.Location

	// The last stretch of wall-clock time that was far from any change of offset.
	from, to, offset int64
}

// toUTC refuses a time that the zone's clocks never showed, or showed twice,
// where time.Date would pick one side.
func (z *zone) toUTC(wall int64) (int64, point.Reason) {
	if z.from <= wall && wall < z.to {
		return wall - z.offset, ""
	}
	const day = 24 * 3600 * microsPerSecond // more than any offset
	before, after := z.offsetAt(wall-day), z.offsetAt(wall+day)
	if before == after {
		z.from, z.to, z.offset = math.MinInt64, math.MaxInt64, z.offsetAt(wall-before)
		start, end := time.UnixMicro(wall - before).In(z.location).ZoneBounds()
		if !start.IsZero() {
			z.from = start.UnixMicro() + day
		}
		if !end.IsZero() {
			z.to = end.UnixMicro() - day
		}
		return wall - z.offset, ""
	}
	switch early, late := z.offsetAt(wall-before) == before, z.offsetAt(wall-after) == after; {
	case early && late:
		return 0, repeatedTime
	case early:
		return wall - before, ""
	case late:
		return wall - after, ""
	}
	return 0, skippedTime
}

func (z *zone) offsetAt(utc int64) int64 {
	_, seconds := time.UnixMicro(utc).In(z.location).Zone()
	return int64(seconds) * microsPerSecond
}
