package query

import (
	"errors"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/point"
)

// Selection picks the points that meet all of its conditions. The zero
// Selection picks every point.
type Selection struct {
	// A point must be in each of these that is not nil.
	Box    *geo.Box
	Circle *geo.Circle
	Within *geo.Regions // in any one of them

	// From and To bound the half-open range [From, To); nil leaves an end open.
	// They are cut to microseconds, as points' times are.
	From, To *time.Time

	IDs   []string // any of these objects; empty: all objects
	Where []Filter // applied to a point's newest attributes
}

// Span returns the selection's time range [from, to) in microseconds.
func (s Selection) Span() (from, to int64) {
	from, to = point.MinTime, point.MaxTime+1
	if s.From != nil {
		from = max(from, point.Micros(*s.From))
	}
	if s.To != nil {
		to = max(point.MinTime, point.Micros(*s.To))
	}
	return from, to
}

// Region returns the selection's box, or the whole world if it has none. Circle
// and Within may leave out more.
func (s Selection) Region() geo.Box {
	if s.Box == nil {
		return geo.World()
	}
	return *s.Box
}

// Relate says how much of a box meets the selection's conditions on position. The
// box must not cross the antimeridian.
func (s Selection) Relate(b geo.Box) geo.Relation {
	relation := s.Region().Relate(b)
	if s.Circle != nil && relation != geo.Outside {
		relation = min(relation, s.Circle.Relate(b))
	}
	if s.Within != nil && relation != geo.Outside {
		relation = min(relation, s.Within.Relate(b))
	}
	return relation
}

// Contains reports whether a position meets the selection's conditions on position.
func (s Selection) Contains(lon, lat int32) bool {
	return s.Region().Contains(lon, lat) && (s.Circle == nil || s.Circle.Contains(lon, lat)) && (s.Within == nil || s.Within.Contains(lon, lat))
}

// Rows returns the rows of a batch that the selection picks, in order.
func (s Selection) Rows(b *point.Batch) (rows []uint32) {
	from, to := s.Span()
	wanted := make(map[string]bool, len(s.IDs))
	for _, id := range s.IDs {
		wanted[id] = true
	}
	for row, micros := range b.Time {
		if from <= micros && micros < to && s.Contains(b.Lon[row], b.Lat[row]) && (len(wanted) == 0 || wanted[b.IDs[b.ID[row]]]) {
			rows = append(rows, uint32(row))
		}
	}
	for _, f := range s.Where {
		column := b.Attr(f.Name)
		rows = slices.DeleteFunc(rows, func(row uint32) bool { return column == nil || !f.Matches(column.Value(int(row))) })
	}
	return rows
}

// Validate reports what is wrong with the selection.
func (s Selection) Validate() error {
	if err := s.validatePlace(); err != nil {
		return err
	}
	if s.From != nil && s.To != nil && s.From.After(*s.To) {
		return fmt.Errorf("from %s is after to %s",
			s.From.UTC().Format(time.RFC3339Nano), s.To.UTC().Format(time.RFC3339Nano))
	}
	for _, id := range s.IDs {
		switch {
		case id == "":
			return errors.New("an id is empty")
		case len(id) > point.MaxIDBytes:
			return point.IDTooLong
		case !utf8.ValidString(id):
			return fmt.Errorf("id %q: %w", id, point.NotUTF8)
		}
	}
	for _, f := range s.Where {
		if err := f.validate(); err != nil {
			return err
		}
	}
	return nil
}

func (s Selection) validatePlace() error {
	if err := s.Region().Validate(); err != nil {
		return fmt.Errorf("box: %w", err)
	}
	if s.Circle != nil {
		if err := s.Circle.Validate(); err != nil {
			return fmt.Errorf("circle: %w", err)
		}
	}
	if s.Within != nil && len(s.Within.List()) == 0 {
		return errors.New("within: there are no regions; make them with geo.NewRegions")
	}
	return nil
}

// Attrs chooses the attributes that come back with each point. The zero Attrs
// chooses all of them.
type Attrs struct {
	Only  bool // return only Names, which may be none
	Names []string
}

// Stats counts the work behind an answer.
type Stats struct {
	Subdomains     int64 // met by the selection
	Groups         int64 // asked
	LeavesRead     int64 // decoded, or scanned in memory
	PointsRead     int64 // in those leaves
	PointsCounted  int64 // taken from stored counts, without reading
	PointsReturned int64 // or, by a count, counted in all
}

// Add adds the work of another part of the same answer.
func (s *Stats) Add(part Stats) {
	s.Subdomains += part.Subdomains
	s.Groups += part.Groups
	s.LeavesRead += part.LeavesRead
	s.PointsRead += part.PointsRead
	s.PointsCounted += part.PointsCounted
	s.PointsReturned += part.PointsReturned
}
