package twin

import (
	"strings"
	"testing"
	"time"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

func at(id string, seconds int64, lon float64, speed int64) point.Point {
	return point.Point{ID: id, Time: time.Unix(seconds, 0), Lon: lon, Attrs: map[string]point.Value{"speed": point.Int(speed)}}
}

func storeOf(t *testing.T, points ...point.Point) *Store {
	t.Helper()
	var b point.Batch
	for _, p := range points {
		if err := b.Append(p); err != nil {
			t.Fatal(err)
		}
	}
	s := new(Store)
	s.Write(&b)
	b.Reset() // the store must not depend on it
	return s
}

func TestSelectionsPickTheirPoints(t *testing.T) {
	s := storeOf(t, at("c", 3, -179, 1), at("a", 1, 0, 1), at("b", 2, 179, 1), at("a", 1, 0, 9))
	for name, c := range map[string]struct {
		sel  query.Selection
		want string
	}{
		"all, in time order":     {query.Selection{}, "abc"},
		"half-open time":         {query.Selection{From: new(time.Unix(2, 0)), To: new(time.Unix(3, 0))}, "b"},
		"borders included":       {query.Selection{Box: &geo.Box{East: 179e7}}, "ab"},
		"across 180":             {query.Selection{Box: &geo.Box{West: 179e7, East: -179e7}}, "bc"},
		"ids":                    {query.Selection{IDs: []string{"c", "a"}}, "ac"},
		"newest attributes only": {query.Selection{Where: []query.Filter{{Name: "speed", Op: query.Equal, Values: []point.Value{point.Int(1)}}}}, "bc"},
	} {
		var got strings.Builder
		for _, p := range s.Select(c.sel) {
			got.WriteString(p.ID)
		}
		if count := s.Count(c.sel); got.String() != c.want || count != int64(len(c.want)) {
			t.Errorf("%s: selected %q and counted %d, want %q", name, got.String(), count, c.want)
		}
	}
}

func TestDeleteRemovesOnlyTheSelected(t *testing.T) {
	s := storeOf(t, at("a", 1, 0, 1), at("b", 1, 0, 1))
	s.Delete(query.Selection{IDs: []string{"a"}})
	if got := s.Select(query.Selection{}); len(got) != 1 || got[0].ID != "b" {
		t.Errorf("left %v, want b alone", got)
	}
}

func TestCheckNamesEachKindOfDifference(t *testing.T) {
	a, b := at("a", 1, 0, 1), at("b", 2, 0, 1)
	s := storeOf(t, a, b)
	if err := s.Check(query.Selection{}, []point.Point{b, a}); err != nil {
		t.Errorf("the right points in another order: %v", err)
	}
	for _, c := range []struct {
		got  []point.Point
		want string
	}{
		{[]point.Point{a}, "missing"},
		{[]point.Point{b}, "missing"},
		{[]point.Point{a, a, b}, "extra"},
		{[]point.Point{a, b, b}, "extra"},
		{[]point.Point{a, at("b", 2, 0, 5)}, "attributes"},
	} {
		if err := s.Check(query.Selection{}, c.got); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("Check(%v) = %v, want it to say %q", c.got, err, c.want)
		}
	}
}
