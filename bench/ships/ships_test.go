package ships

import (
	"math"
	"reflect"
	"slices"
	"testing"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/point"
)

func rowsOf(c Config, batchRows int) (rows []point.Point) {
	for b := range c.Batches(batchRows) {
		for row := range b.Len() {
			rows = append(rows, b.Point(row))
		}
	}
	return rows
}

func TestLanesJoinAllPlaces(t *testing.T) {
	s := chartSea()
	if i := slices.Index(s.metres[0], math.Inf(1)); i >= 0 {
		t.Errorf("no lane leads to %s", s.places[i].name)
	}
}

func TestOnlyTheSeedChangesTheRows(t *testing.T) {
	first := rowsOf(Config{1, 5, 2}, 7)
	if !reflect.DeepEqual(first, rowsOf(Config{1, 5, 2}, 1000)) || reflect.DeepEqual(first, rowsOf(Config{2, 5, 2}, 7)) {
		t.Error("the rows do not follow from the seed")
	}
}

func TestShipsSailAnchorMoorAndCrossTheAntimeridian(t *testing.T) {
	rows := rowsOf(Config{Seed: 1, Ships: 50, Days: 14}, 1000)
	if !slices.IsSortedFunc(rows, func(a, b point.Point) int { return a.Time.Compare(b.Time) }) {
		t.Error("the rows are not in time order")
	}
	last, statuses, crossings := make(map[string]point.Point), make(map[string]int), 0
	for _, p := range rows {
		statuses[p.Attrs["status"].Text()]++
		if before, seen := last[p.ID]; seen {
			knots := geo.Distance(at(before.Lon, before.Lat), at(p.Lon, p.Lat)) / p.Time.Sub(before.Time).Seconds() / metresPerSecond
			if !(knots < 25) || len(p.Attrs) != 12 || p.Attrs["name"] != before.Attrs["name"] {
				t.Fatalf("%v follows %v, at %.0f knots", p, before, knots)
			}
			if math.Abs(p.Lon-before.Lon) > 180 {
				crossings++
			}
		}
		last[p.ID] = p
	}
	if len(last) != 50 || len(statuses) != 3 || crossings == 0 {
		t.Errorf("%d ships made %d crossings, and reported %v", len(last), crossings, statuses)
	}
}
