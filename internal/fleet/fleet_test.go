package fleet

import (
	"reflect"
	"testing"
	"time"

	"github.com/octrail/octrail/point"
)

func pointsOf(t *testing.T, c Config, size int) []point.Point {
	t.Helper()
	var points []point.Point
	for b := range c.Batches(size) {
		if err := b.Validate(); err != nil {
			t.Fatal(err)
		}
		if rejected := b.Check(); len(rejected) > 0 {
			t.Fatalf("seed %d: rows cannot be stored: %v", c.Seed, rejected)
		}
		for row := range b.Len() {
			points = append(points, b.Point(row))
		}
	}
	if len(points) != c.Rows {
		t.Fatalf("got %d rows, want %d", len(points), c.Rows)
	}
	return points
}

func TestRowsDependOnTheSeedAndNotOnTheBatchSize(t *testing.T) {
	c := Config{Seed: 1, Rows: 2500, Objects: 20, Attrs: true}
	first := pointsOf(t, c, 1000)
	if !reflect.DeepEqual(first, pointsOf(t, c, 7)) {
		t.Error("another batch size gave other rows")
	}
	c.Seed++
	if reflect.DeepEqual(first, pointsOf(t, c, 1000)) {
		t.Error("another seed gave the same rows")
	}
}

func TestFixesHaveTheTraitsOfRealOnes(t *testing.T) {
	c := Config{Seed: 1, Rows: 50_000, Objects: 200, Attrs: true}
	type identity struct {
		id       string
		time     time.Time
		lon, lat float64
	}
	seen := make(map[identity]bool)
	var newest time.Time
	var late, repeated, stopped, central int
	for _, p := range pointsOf(t, c, 10_000) {
		key := identity{p.ID, p.Time, p.Lon, p.Lat}
		if seen[key] != p.Attrs["resent"].Bool() {
			t.Fatalf("%v: seen before is %t", p, seen[key])
		}
		switch {
		case seen[key]:
			repeated++
		case newest.Sub(p.Time) > time.Minute:
			late++
		case p.Time.After(newest):
			newest = p.Time
		}
		seen[key] = true
		if p.Attrs["speed"].Float() == 0 {
			stopped++
		}
		if max(p.Lon-CentreLon, CentreLon-p.Lon, p.Lat-CentreLat, CentreLat-p.Lat) < 0.01 {
			central++
		}
	}
	for _, trait := range []struct {
		name               string
		count, least, most int // per mille
	}{
		{"late", late, 5, 15},
		{"repeated", repeated, 2, 8},
		{"at a stop", stopped, 100, 500},
		{"within a kilometre of the centre", central, 50, 300},
	} {
		if got := trait.count * 1000 / c.Rows; got < trait.least || got > trait.most {
			t.Errorf("%d of 1,000 fixes are %s, want %d to %d", got, trait.name, trait.least, trait.most)
		}
	}
}
