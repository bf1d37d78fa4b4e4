package motion

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/twin"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// crowd is a few objects that mill about within some 200 m of a place.
func crowd(r *rand.Rand, around geo.Position) (plain twin.Store) {
	b := new(point.Batch)
	for row := range 150 {
		lon, lat := int64(around.Lon)+r.Int64N(20)*1000-10_000, min(around.Lat+r.Int32N(20)*1000-10_000, geo.MaxLat)
		if around.Lat == geo.MaxLat {
			lon = r.Int64N(2 * geo.MaxLon)
		}
		b.AppendFixed(fmt.Sprint(r.IntN(6)), (r.Int64N(200)-100)*1e6, int32((lon+geo.MaxLon)%(2*geo.MaxLon)-geo.MaxLon), lat)
		b.AddAttr("row").Append(row, point.Int(int64(row)))
	}
	plain.Write(b)
	return plain
}

// feed gives points in batches of any size, which it spoils afterwards.
func feed(r *rand.Rand, points []point.Point, add func(*point.Batch) error, finish func() error) error {
	for b := new(point.Batch); len(points) > 0; b.Reset() {
		n := 1 + r.IntN(min(len(points), 20))
		for _, p := range points[:n] {
			if err := b.Append(p); err != nil {
				return err
			}
		}
		if err := add(b); err != nil {
			return err
		}
		points = points[n:]
	}
	return finish()
}

func into[T any](rows *[]T) func(T) error {
	return func(row T) error {
		*rows = append(*rows, row)
		return nil
	}
}

func TestEveryReaderAgreesWithTheTwin(t *testing.T) {
	for seed := range uint64(120) {
		r := rand.New(rand.NewPCG(seed, 0))
		around := []geo.Position{{}, {Lon: geo.MaxLon, Lat: 5e8}, {Lat: geo.MaxLat}}[seed%3]
		plain, seconds := crowd(r, around), func(n int) time.Duration { return time.Duration(r.IntN(n)) * time.Second }
		byObject, _ := plain.Tracks(query.Selection{}, query.Track{})

		var thinned []point.Point
		var summaries []query.TrackSummary
		track, summarizer := query.Track{MaxSpeed: []float64{0, 0.01, 2, 20}[r.IntN(4)], Every: seconds(3) * 7}, Summarizer{Emit: into(&summaries)}
		thinner := Thinner{Track: track, Emit: func(b *point.Batch) error {
			thinned = append(thinned, twin.Points(b)...)
			return summarizer.Add(b)
		}}
		trackErr := errors.Join(feed(r, byObject, thinner.Add, thinner.Finish), summarizer.Finish())
		wantThinned, wantSummaries := plain.Tracks(query.Selection{}, track)

		var visits []query.Visit
		position := func() geo.Position { return fixOf(byObject[r.IntN(len(byObject))]) }
		visitFinder := VisitFinder{Visits: query.Visits{Gap: time.Second + seconds(20)}, Emit: into(&visits)}
		visitFinder.Place.Within = twin.RandomRegions(r, position)
		visitErr := feed(r, byObject, visitFinder.Add, visitFinder.Finish)

		var encounters []query.Encounter
		limits, named := query.Encounters{Metres: r.Float64() * 120, Window: seconds(12), MinDuration: seconds(2)}, []string{"1", "4"}[:r.IntN(3)]
		finder := NewEncounterFinder(limits, named, into(&encounters))
		encounterErr := feed(r, plain.Select(query.Selection{}), func(b *point.Batch) error { return finder.Add(t.Context(), b) }, finder.Finish)

		if err := errors.Join(trackErr, visitErr, encounterErr, twin.Same(thinned, wantThinned), twin.Same(summaries, wantSummaries),
			twin.Same(visits, plain.Visits(visitFinder.Place, visitFinder.Visits)),
			twin.Same(encounters, plain.Encounters(query.Selection{IDs: named}, limits)),
		); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
	}
}

func fixOf(p point.Point) geo.Position {
	position, _ := geo.NewPosition(p.Lon, p.Lat)
	return position
}

func TestTheSweepHoldsOnlyOneWindow(t *testing.T) {
	found := 0
	finder := NewEncounterFinder(query.Encounters{Metres: 1, Window: 10 * time.Second}, nil, func(query.Encounter) error {
		found++
		return nil
	})
	b := new(point.Batch)
	for second := range 5000 {
		b.AppendFixed(fmt.Sprint(second), int64(second)*1e6, int32(second/2)*1000, 0)
	}
	if err := finder.Add(t.Context(), b); err != nil || found < 2480 || len(finder.grid.queue) > 11 || len(finder.grid.newest) > 11 || len(finder.open) > 20 {
		t.Errorf("found %d, and holds %d points in %d cells and %d pairs: %v", found, len(finder.grid.queue), len(finder.grid.newest), len(finder.open), err)
	}
}

func TestACrowdPastTheLimitIsRefused(t *testing.T) {
	b := new(point.Batch)
	for n := range 1500 {
		b.AppendFixed(fmt.Sprint(n), 0, 0, 0)
	}
	if err := NewEncounterFinder(query.Encounters{}, nil, nil).Add(t.Context(), b); !errors.Is(err, ErrCrowded) {
		t.Error("over a million pairs gave", err)
	}
	stopped, cancel := context.WithCancel(t.Context())
	cancel()
	if err := NewEncounterFinder(query.Encounters{}, nil, nil).Add(stopped, b); !errors.Is(err, context.Canceled) {
		t.Error("a sweep that was called off gave", err)
	}
}
