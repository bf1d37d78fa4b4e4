package watch

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/octrail/octrail/point"
)

// maxObjects is how many objects a fence can have inside its regions, or on their way in.
const maxObjects = 1_000_000

// Event is an object's crossing of a region's border, at its first point on the other side.
type Event struct {
	Exit     bool
	Region   string
	ID       string
	Time     int64
	Lon, Lat int32
}

// fix is an object's time and position. The zero fix is before all others.
type fix struct {
	isSet    bool
	time     int64
	lon, lat int32
}

func fixOf(b *point.Batch, row uint32) fix { return fix{true, b.Time[row], b.Lon[row], b.Lat[row]} }

func (f fix) isBefore(other fix) bool {
	return !f.isSet || cmp.Or(cmp.Compare(f.time, other.time), cmp.Compare(f.lon, other.lon), cmp.Compare(f.lat, other.lat)) < 0
}

// advance moves to a row, unless that is late or a repeat.
func (f *fix) advance(b *point.Batch, row uint32) bool {
	next := fixOf(b, row)
	if !f.isBefore(next) {
		return false
	}
	*f = next
	return true
}

// fence turns each object's points into events. A point is inside a region if it also
// meets the rest of the selection, as it is for `latest`. It uses no clock.
type fence struct {
	filter  *filter
	dwell   int64 // in microseconds
	objects map[string]*tracked
	places  []int // scratch
}

type tracked struct {
	last  fix
	sides []side // by region; it is outside all others
}

// side is how an object stands to a region.
type side struct {
	region int
	inside bool // as the last event has said
	// crossed, if it is set, begins an unbroken series of points on the other side.
	crossed fix
}

func newFence(f *filter, dwell int64) *fence {
	return &fence{filter: f, dwell: dwell, objects: make(map[string]*tracked)}
}

// step takes a point, and appends the events that it settles: exits, and then entries.
func (f *fence) step(events []Event, b *point.Batch, row uint32) []Event {
	o := f.move(b, row)
	if o == nil {
		return events
	}
	for _, exit := range [...]bool{true, false} {
		for i := range o.sides {
			s := &o.sides[i]
			if s.inside == exit && s.crossed.isSet && o.last.time-s.crossed.time >= f.dwell {
				events = append(events, Event{exit, f.name(s.region), strings.Clone(b.IDs[b.ID[row]]), s.crossed.time, s.crossed.lon, s.crossed.lat})
				s.inside, s.crossed = !exit, fix{}
			}
		}
	}
	o.prune()
	return events
}

// settle takes an object to have long been where a point is.
func (f *fence) settle(b *point.Batch, row uint32) {
	if o := f.move(b, row); o != nil {
		for i := range o.sides {
			o.sides[i] = side{region: o.sides[i].region, inside: o.sides[i].inside != o.sides[i].crossed.isSet}
		}
		o.prune()
	}
}

// move notes which borders a point is across, and returns nil if it is late or of no concern.
func (f *fence) move(b *point.Batch, row uint32) *tracked {
	if !f.filter.concerns(b, row) {
		return nil
	}
	id := b.IDs[b.ID[row]]
	o := f.objects[id]
	if o == nil {
		o = new(tracked)
		f.objects[strings.Clone(id)] = o
	}
	if !o.last.advance(b, row) {
		return nil
	}
	f.locate(b, row)
	for _, region := range f.places {
		if i, found := slices.BinarySearchFunc(o.sides, region, func(s side, region int) int { return s.region - region }); !found {
			o.sides = slices.Insert(o.sides, i, side{region: region})
		}
	}
	for i := range o.sides {
		s := &o.sides[i]
		if _, inside := slices.BinarySearch(f.places, s.region); inside == s.inside {
			s.crossed = fix{}
		} else if !s.crossed.isSet {
			s.crossed = o.last
		}
	}
	return o
}

func (o *tracked) prune() {
	o.sides = slices.DeleteFunc(o.sides, func(s side) bool { return !s.inside && !s.crossed.isSet })
}

func (f *fence) locate(b *point.Batch, row uint32) {
	lon, lat := b.Lon[row], b.Lat[row]
	switch f.places = f.places[:0]; {
	case !f.filter.Contains(lon, lat) || !f.filter.passes(b, row):
	case f.filter.Within == nil:
		f.places = append(f.places, 0)
	default:
		f.places = f.filter.Within.Locate(f.places, lon, lat)
	}
}

func (f *fence) name(region int) string {
	if f.filter.Within == nil {
		return ""
	}
	return f.filter.Within.List()[region].Name
}

// open lists the objects whose points matter wherever they are.
func (f *fence) open() (ids []string) {
	for id, o := range f.objects {
		if len(o.sides) > 0 {
			ids = append(ids, id)
		}
	}
	return ids
}

// trim forgets the objects that are outside, once there are too many.
func (f *fence) trim() error {
	if len(f.objects) <= maxObjects+maxObjects/4 {
		return nil
	}
	if maps.DeleteFunc(f.objects, func(_ string, o *tracked) bool { return len(o.sides) == 0 }); len(f.objects) > maxObjects {
		return fmt.Errorf("the objects inside are %w of 1,000,000 in a watch of events; divide its regions among several", ErrLimit)
	}
	return nil
}
