package twin

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// Store holds one stream. The zero Store is empty and ready to use. It is not
// safe for concurrent use.
type Store struct {
	newest map[identity]version
}

type identity struct {
	id       string
	micros   int64
	lon, lat int32
}

type version struct {
	batch *point.Batch
	row   int
}

// Write stores a copy of every row, in order, each replacing the point with its
// identity. It rejects none.
func (s *Store) Write(b *point.Batch) {
	if s.newest == nil {
		s.newest = make(map[identity]version)
	}
	rows := make([]uint32, b.Len())
	for row := range rows {
		rows[row] = uint32(row)
	}
	kept := new(point.Batch)
	kept.AppendRows(b, rows)
	for row := range rows {
		s.newest[identity{b.IDs[b.ID[row]], b.Time[row], b.Lon[row], b.Lat[row]}] = version{kept, row}
	}
}

// Delete removes the selected points.
func (s *Store) Delete(sel query.Selection) {
	maps.DeleteFunc(s.newest, selects(sel))
}

// Count returns the number of selected points.
func (s *Store) Count(sel query.Selection) int64 {
	selected, count := selects(sel), int64(0)
	for key, v := range s.newest {
		if selected(key, v) {
			count++
		}
	}
	return count
}

// Select returns the selected points in order of (time, id, lon, lat).
func (s *Store) Select(sel query.Selection) []point.Point {
	selected := selects(sel)
	var points []point.Point
	for key, v := range s.newest {
		if selected(key, v) {
			points = append(points, v.batch.Point(v.row))
		}
	}
	slices.SortFunc(points, compare)
	return points
}

// Check returns nil if got holds, in any order, exactly the selected points
// with all their attributes. Otherwise it describes the first difference.
func (s *Store) Check(sel query.Selection, got []point.Point) error {
	want := s.Select(sel)
	got = slices.SortedFunc(slices.Values(got), compare)
	differ := func(format string, args ...any) error {
		return fmt.Errorf("got %d points, want %d: %s", len(got), len(want), fmt.Sprintf(format, args...))
	}
	for i := range max(len(got), len(want)) {
		switch {
		case i == len(got) || i < len(want) && compare(want[i], got[i]) < 0:
			return differ("%+v is missing", want[i])
		case i == len(want) || compare(want[i], got[i]) > 0:
			return differ("%+v is extra", got[i])
		case !maps.Equal(got[i].Attrs, want[i].Attrs):
			return differ("%+v should have the attributes %v", got[i], want[i].Attrs)
		}
	}
	return nil
}

func compare(a, b point.Point) int {
	return cmp.Or(a.Time.Compare(b.Time), strings.Compare(a.ID, b.ID), cmp.Compare(a.Lon, b.Lon), cmp.Compare(a.Lat, b.Lat))
}

func selects(sel query.Selection) func(identity, version) bool {
	from, to := sel.Span()
	return func(key identity, v version) bool {
		if key.micros < from || key.micros >= to || !InPlace(sel, key.lon, key.lat) {
			return false
		}
		if len(sel.IDs) > 0 && !slices.Contains(sel.IDs, key.id) {
			return false
		}
		for _, filter := range sel.Where {
			column := v.batch.Attr(filter.Name)
			if column == nil || !filter.Matches(column.Value(v.row)) {
				return false
			}
		}
		return true
	}
}
