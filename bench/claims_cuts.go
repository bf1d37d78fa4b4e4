package main

import (
	"io"
	"slices"
	"time"

	"github.com/octrail/octrail/point"
)

// partition is a way to spread points over groups, which are numbered from 0.
type partition interface {
	groupOf(b *point.Batch, row int) int
	// ask marks the groups that may hold some of a query's answer.
	ask(p probe, asked []bool)
}

// compareCuts spreads all of the data over groups in several ways, and stores nothing.
func (b *bench) compareCuts(out io.Writer) {
	classes := []string{"small", "medium", "large", "thin", "track"}
	printHeader(out, "Cuts: the busiest group against the mean, and the mean of the groups that a query asks",
		append([]string{"groups, and how points are spread", "skew of all", "skew by the hour"}, classes...)...)
	bulk := bulkOf(b.points)
	for _, side := range []int{2, 4, 8} {
		groups := side * side
		for _, way := range []struct {
			name string
			partition
		}{
			{"sampled Hilbert cuts", newHilbertCuts(b.batches, groups)},
			{"a grid with a cell for each", grid{bulk, side, side}},
			{"a grid with 64 cells for each", grid{bulk, 8 * side, side}},
			{"a hash of the id", idHash(groups)},
		} {
			all, hourly := skews(b.batches, way, groups)
			cells := []string{commas(groups) + ", " + way.name, number(all), number(hourly)}
			for _, name := range classes {
				cells = append(cells, number(meanOver(ofClass(b.probes, name), func(p probe) float64 { return groupsAsked(way, p, groups) })))
			}
			printRow(out, cells...)
		}
	}
}

// skews returns the busiest group's points against the mean: of all times, and of each hour,
// where an hour weighs as much as it has points.
func skews(batches []*point.Batch, way partition, groups int) (all, hourly float64) {
	totals, byHour := make([]int, groups), make(map[int64][]int)
	var points, busiest int
	for _, b := range batches {
		points += b.Len()
		for row, micros := range b.Time {
			group, hour := way.groupOf(b, row), floorDiv(micros, time.Hour.Microseconds())
			counts := byHour[hour]
			if counts == nil {
				counts = make([]int, groups)
				byHour[hour] = counts
			}
			totals[group]++
			counts[group]++
		}
	}
	for _, counts := range byHour {
		busiest += slices.Max(counts)
	}
	mean := float64(points) / float64(groups)
	return float64(slices.Max(totals)) / mean, float64(busiest) / mean
}

func groupsAsked(way partition, p probe, groups int) float64 {
	asked := make([]bool, groups)
	way.ask(p, asked)
	return float64(len(slices.DeleteFunc(asked, func(is bool) bool { return !is })))
}
