package point

import (
	"time"
	"unicode/utf8"
)

// Point is one position of one object. No field has an "unset" value: 0,0 and
// the zero time are a place and a time like any other.
type Point struct {
	ID       string
	Time     time.Time
	Lon, Lat float64 // WGS 84 degrees
	Attrs    map[string]Value
}

// The range of times, in microseconds since 1970-01-01 UTC: years 1 to 9999.
const (
	MinTime int64 = -62_135_596_800_000_000
	MaxTime int64 = 253_402_300_799_999_999
)

// Limits on one point.
const (
	MaxIDBytes   = 256
	MaxNameBytes = 256
	MaxTextBytes = 64 << 10
	MaxAttrs     = 256
)

// Micros cuts t to microseconds since 1970-01-01 UTC. A time before year 1
// gives MinTime-1 and one after year 9999 gives MaxTime+1, however far out it is.
func Micros(t time.Time) int64 {
	switch seconds := t.Unix(); {
	case seconds < MinTime/1e6:
		return MinTime - 1
	case seconds > MaxTime/1e6:
		return MaxTime + 1
	}
	return t.UnixMicro()
}

// Reason is why a point was rejected. It is an error, and its text is stable:
// programs may compare it.
type Reason string

// The reasons for rejecting a point.
const (
	NoID          Reason = "no id"
	IDTooLong     Reason = "id over the limit of 256 bytes"
	NoTime        Reason = "no time"
	NoPosition    Reason = "no position"
	TimeRange     Reason = "time outside years 1 to 9999"
	InFuture      Reason = "time further in the future than max-future allows"
	Expired       Reason = "time older than the stream's retention, or than its cutoff from an earlier one"
	NotFinite     Reason = "position is not a finite number"
	LonRange      Reason = "longitude out of range (-180 to 180)"
	LatRange      Reason = "latitude out of range (-90 to 90)"
	NotUTF8       Reason = "text is not UTF-8"
	NoAttrName    Reason = "attribute with no name"
	NameTooLong   Reason = "attribute name over the limit of 256 bytes"
	TextTooLong   Reason = "text value over the limit of 64 KiB"
	AttrNotFinite Reason = "attribute is not a finite number"
	TooManyAttrs  Reason = "attributes over the limit of 256 in a point"
	TooManyNames  Reason = "attribute names over the limit of 1,024 in a subdomain"
	TooLarge      Reason = "point over the limit of 16 MiB for a request"
)

func (r Reason) Error() string { return string(r) }

// Rejection names a row of a batch that was not stored.
type Rejection struct {
	Row    int
	Reason Reason
}

func checkID(id string) Reason { return checkLabel(id, MaxIDBytes, NoID, IDTooLong) }

func checkName(name string) Reason { return checkLabel(name, MaxNameBytes, NoAttrName, NameTooLong) }

func checkLabel(label string, maxBytes int, empty, tooLong Reason) Reason {
	switch {
	case label == "":
		return empty
	case len(label) > maxBytes:
		return tooLong
	case !utf8.ValidString(label):
		return NotUTF8
	}
	return ""
}
