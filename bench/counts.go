package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// The groupings.
const (
	byHour = "by hour"
	byCell = "by 0.01° cell"
	topIDs = "by id, top 10"
)

const (
	hourMicros = 3600 * 1_000_000
	cellUnits  = geo.UnitsPerDegree / 100
)

// grouping is a count of all points in buckets, with its right answer.
type grouping struct {
	name string
	query.Grouping
	want map[bucketKey]int64 // every bucket, even where only the top are asked for
}

// bucketKey is the number of an hour or of an object, or those of a cell's column and row.
type bucketKey [2]int64

type bucket struct {
	key    bucketKey
	points int64
}

// grouper asks a store for one count and reads all of its result.
type grouper func(context.Context, grouping) ([]bucket, error)

func allGroupings(points *point.Batch) []grouping {
	return []grouping{
		{byHour, query.Grouping{By: query.ByTime, Interval: time.Hour}, countByTime(points, hourMicros)},
		{byCell, query.Grouping{By: query.ByCell, Degrees: geo.Degrees(cellUnits)}, countByCell(points, cellUnits)},
		{topIDs, query.Grouping{By: query.ByID, Top: 10}, countBy(points, func(row int) bucketKey { return bucketKey{int64(points.ID[row])} })},
	}
}

func countBy(points *point.Batch, keyOf func(row int) bucketKey) map[bucketKey]int64 {
	counts := make(map[bucketKey]int64)
	for row := range points.Len() {
		counts[keyOf(row)]++
	}
	return counts
}

func countByTime(points *point.Batch, micros int64) map[bucketKey]int64 {
	return countBy(points, func(row int) bucketKey { return bucketKey{floorDiv(points.Time[row], micros)} })
}

func countByCell(points *point.Batch, units int64) map[bucketKey]int64 {
	return countBy(points, func(row int) bucketKey {
		return bucketKey{floorDiv(int64(points.Lon[row]), units), floorDiv(int64(points.Lat[row]), units)}
	})
}

// check lets buckets that tie for a place in the top come in any order.
func (g grouping) check(got []bucket) error {
	sizes := slices.Sorted(maps.Values(g.want))
	slices.Reverse(sizes)
	if g.Top > 0 {
		sizes = sizes[:min(g.Top, len(sizes))]
	}
	if len(got) != len(sizes) {
		return fmt.Errorf("wrong count %s: got %d buckets, want %d", g.name, len(got), len(sizes))
	}
	left := maps.Clone(g.want)
	for i, b := range got {
		if want, found := left[b.key]; !found || b.points != want {
			return fmt.Errorf("wrong count %s: bucket %v has %d points, want %d", g.name, b.key, b.points, want)
		}
		if g.Top > 0 && b.points != sizes[i] {
			return fmt.Errorf("wrong count %s: place %d has %d points, want %d", g.name, i+1, b.points, sizes[i])
		}
		delete(left, b.key)
	}
	return nil
}

func timeGroupings(ctx context.Context, groupings []grouping, ask grouper) (_ latencies, err error) {
	result := make(latencies)
	for _, g := range groupings {
		if result[g.name], err = timeRuns(ctx, func() ([]bucket, error) { return ask(ctx, g) }, g.check); err != nil {
			return nil, err
		}
	}
	return result, nil
}

// counts times Octrail's counts in buckets and in a polygon.
func (b *bench) counts(ctx context.Context, dir string) error {
	return b.serve(ctx, dir, defaultMemoryMiB, func(s server) (err error) {
		if err := s.fill(ctx, b); err != nil {
			return err
		}
		if b.figures.octrail.grouped, err = timeGroupings(ctx, allGroupings(b.points), s.grouper(b.points.IDs)); err != nil {
			return err
		}
		return b.countInPolygon(ctx, s)
	})
}

// fill stores the points and compacts them.
func (s server) fill(ctx context.Context, b *bench) error {
	if _, err := s.ingest(ctx, b); err != nil {
		return err
	}
	_, err := s.Compact(ctx, "")
	return errors.Join(err, s.checkHolds(ctx, b.points.Len()))
}

func (s server) grouper(ids []string) grouper {
	numbers := make(map[string]int64)
	for number, id := range ids {
		numbers[id] = int64(number)
	}
	return func(ctx context.Context, g grouping) (buckets []bucket, err error) {
		rows, err := s.CountBy(ctx, stream, query.Selection{}, g.Grouping, client.ReadOptions{})
		if err != nil {
			return nil, err
		}
		for row, err := range rows.All() {
			if err != nil {
				return nil, err
			}
			var key bucketKey
			switch g.name {
			case byHour:
				key[0] = floorDiv(row.Time.UnixMicro(), hourMicros)
			case byCell:
				key = bucketKey{int64(math.Round(row.Lon / g.Degrees)), int64(math.Round(row.Lat / g.Degrees))}
			case topIDs:
				key[0] = numbers[row.Value.Text()]
			}
			buckets = append(buckets, bucket{key, row.Count})
		}
		return buckets, nil
	}
}
