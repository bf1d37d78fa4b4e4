package motion

import (
	"cmp"
	"slices"
	"strings"

	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// VisitFinder passes on visits by id, time and region. It takes objects' points by id
// and time, those outside the regions too.
type VisitFinder struct {
	query.Visits
	Place query.Selection // of which only the conditions on position count
	Emit  func(query.Visit) error

	last   fix
	open   []stay
	ended  []query.Visit // which an open one may yet come before
	inside []int
}

// stay is a visit that has not ended. Its last point is the finder's.
type stay struct {
	region       int
	from, points int64
}

// Add takes the next points.
func (v *VisitFinder) Add(b *point.Batch) error {
	gap, outline := cmp.Or(v.Gap, query.DefaultGap).Microseconds(), query.Selection{Box: v.Place.Box, Circle: v.Place.Circle}
	for row := range b.Len() {
		next := fixAt(b, row)
		switch v.inside = v.inside[:0]; {
		case !outline.Contains(next.Lon, next.Lat):
		case v.Place.Within == nil:
			v.inside = append(v.inside, 0)
		default:
			v.inside = v.Place.Within.Locate(v.inside, next.Lon, next.Lat)
		}
		if next.id != v.last.id || next.micros-v.last.micros > gap {
			v.endAllBut(nil)
		} else {
			v.endAllBut(v.inside)
		}
		// A visit that begins at the time of the last point may come before those.
		if len(v.open) == 0 && (next.id != v.last.id || next.micros > v.last.micros) {
			if err := v.flush(); err != nil {
				return err
			}
		}
		for _, region := range v.inside {
			if i := slices.IndexFunc(v.open, func(s stay) bool { return s.region == region }); i >= 0 {
				v.open[i].points++
			} else {
				v.open = append(v.open, stay{region: region, from: next.micros, points: 1})
			}
		}
		v.last = next
	}
	return nil
}

func (v *VisitFinder) endAllBut(regions []int) {
	v.open = slices.DeleteFunc(v.open, func(s stay) bool {
		if slices.Contains(regions, s.region) {
			return false
		}
		visit := query.Visit{ID: v.last.id, From: timeOf(s.from), To: timeOf(v.last.micros), Points: s.points}
		if v.Place.Within != nil {
			visit.Region = v.Place.Within.List()[s.region].Name
		}
		v.ended = append(v.ended, visit)
		return true
	})
}

func (v *VisitFinder) flush() error {
	slices.SortStableFunc(v.ended, func(a, b query.Visit) int { return cmp.Or(a.From.Compare(b.From), strings.Compare(a.Region, b.Region)) })
	for _, visit := range v.ended {
		if err := v.Emit(visit); err != nil {
			return err
		}
	}
	v.ended = v.ended[:0]
	return nil
}

// Finish passes on the last object's visits.
func (v *VisitFinder) Finish() error {
	v.endAllBut(nil)
	return v.flush()
}
