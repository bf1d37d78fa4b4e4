package scheduler

import (
	"math"
	"slices"
)

const (
	// enoughPoints is the fewest from which a rate is believed.
	enoughPoints = 100

	// tickMicros is the span given to points that share one time, since most
	// sources count whole seconds.
	tickMicros = 1_000_000

	// nearMicros is a gap that a stream may leave and still be the same flow: three
	// days, so that one with a burst a day is measured by the day.
	nearMicros = 1 << 38
)

// microsPerPoint estimates the inverse of the stream's rate at the uncovered time
// t, or gives infinity. Shards next to t know best, since a batch may be one
// producer's share, or one burst. Far ones are the last resort.
func microsPerPoint(shards []Shard, uncovered []int64, t int64) float64 {
	near, adjacent := nearest(shards, t)
	switch {
	case near.Points >= enoughPoints && adjacent:
		// The quiet since their last point counts too.
		return perPoint(max(near.Last, t)-min(near.First, t), near.Points)
	case len(uncovered) >= enoughPoints:
		return batchMicrosPerPoint(uncovered)
	case near.Points >= enoughPoints:
		return perPoint(near.Last-near.First, near.Points)
	}
	return math.Inf(1)
}

func perPoint(span, points int64) float64 {
	if span <= 0 {
		span = tickMicros
	}
	return float64(span) / float64(points)
}

// nearest sums the shards nearest to t until they hold enough points. They are
// adjacent if the last one needed is near t, or within its own length of it.
func nearest(shards []Shard, t int64) (sum Shard, adjacent bool) {
	sum = Shard{First: math.MaxInt64, Last: math.MinInt64}
	i := after(shards, t)
	earlier, later := shards[:i], shards[i:]
	for sum.Points < enoughPoints && len(earlier)+len(later) > 0 {
		var s Shard
		if n := len(earlier); n > 0 && (len(later) == 0 || t-earlier[n-1].To <= later[0].From-t) {
			s, earlier = earlier[n-1], earlier[:n-1]
		} else {
			s, later = later[0], later[1:]
		}
		if s.Points > 0 {
			sum = Shard{Points: sum.Points + s.Points, First: min(sum.First, s.First), Last: max(sum.Last, s.Last)}
			adjacent = max(s.From-t, t-s.To) <= max(nearMicros, s.To-s.From)
		}
	}
	return sum, adjacent
}

// batchMicrosPerPoint measures sorted times in windows and takes the median, so
// that strays, which stretch only the outer windows, do not count.
func batchMicrosPerPoint(times []int64) float64 {
	var spans [7]int64
	width := (len(times) - 1) / len(spans)
	for i := range spans {
		spans[i] = times[(i+1)*width] - times[i*width]
	}
	slices.Sort(spans[:])
	if span := spans[len(spans)/2]; span > 0 {
		return perPoint(span, int64(width))
	}
	return perPoint(0, int64(len(times)))
}
