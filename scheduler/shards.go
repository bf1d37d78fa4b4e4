package scheduler

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/octrail/octrail/point"
)

// shardPoints is what a shard should come to hold: enough that a query meets few
// shards, and few enough that merging one is quick.
const shardPoints = 4_000_000

// Lengths of shards are powers of two of microseconds, given by their exponents.
const (
	// shortest is 67 seconds. However fast the stream, shards come no faster.
	shortest = 26

	// blind is 38 hours: the longest shard for a stream that has shown no longer
	// a span. A few first points say little of the rate to come.
	blind = 37

	// longest reaches from 1970 to both ends of time.
	longest = 58
)

// Shard is a range of a stream's time, and what is known of the points in it.
// Times are microseconds since 1970.
type Shard struct {
	From, To    int64 // half-open
	Points      int64 // may be a rough count; 0 if none, or not known
	First, Last int64 // the times of its earliest and latest points, unless Points is 0
	Expected    int64 // of a planned shard: the points that it may come to hold; 0 if not known
}

// PlanShards returns the shards to add so that every valid time of a batch has
// one: in order, each with its count of the batch's points, and overlapping neither
// each other nor the existing ones. The arguments may be in any order.
//
// A new shard is the largest free interval that is a power of two long, aligned
// to its length from 1970, and short enough to hold about four million points at
// the rate seen near it. It is also at most twice the span of the stream's times,
// so a stream that looks sparse earns long shards step by step. The range of
// valid times clips the outermost shards.
func PlanShards(existing []Shard, times []int64) []Shard {
	byTime := func(a, b Shard) int { return cmp.Compare(a.From, b.From) }
	shards := slices.SortedFunc(slices.Values(existing), byTime)
	var uncovered []int64
	for _, t := range times {
		if i := after(shards, t); t >= point.MinTime && t <= point.MaxTime && (i == 0 || shards[i-1].To <= t) {
			uncovered = append(uncovered, t)
		}
	}
	slices.Sort(uncovered)
	limit := max(1<<blind, 2*float64(spanSeen(shards, times)))

	var planned []Shard
	for len(uncovered) > 0 {
		// The bulk of the batch chooses first, and strays take what room is left.
		t := uncovered[len(uncovered)/2]
		perPoint := microsPerPoint(shards, uncovered, t)
		shard := largestFree(shards, t, min(max(math.Ilogb(min(limit, shardPoints*perPoint)), shortest), longest))
		shard.Expected = int64(float64(shard.To-shard.From) / perPoint)

		from, _ := slices.BinarySearch(uncovered, shard.From)
		to, _ := slices.BinarySearch(uncovered, shard.To)
		shard.Points, shard.First, shard.Last = int64(to-from), uncovered[from], uncovered[to-1]
		uncovered = slices.Delete(uncovered, from, to)
		shards = slices.Insert(shards, after(shards, t), shard)
		planned = append(planned, shard)
	}
	slices.SortFunc(planned, byTime)
	return planned
}

// PlanTrial returns the shortest shard that holds a time. It is for a live stream
// that begins with too few points to cut a shard by: while it lasts, a sample
// gathers for the next.
func PlanTrial(t int64) Shard {
	shard := largestFree(nil, t, shortest)
	shard.Expected = shardPoints // so that it is cut as far as its few points allow
	return shard
}

// after returns the place of the first of the sorted shards that begins after t.
func after(shards []Shard, t int64) int {
	return sort.Search(len(shards), func(i int) bool { return shards[i].From > t })
}

// largestFree returns the largest aligned interval around the uncovered time t that
// meets no shard and is at most 2^exponent long.
func largestFree(shards []Shard, t int64, exponent int) Shard {
	i := after(shards, t)
	for ; ; exponent-- {
		from := t >> exponent << exponent // rounds down, before 1970 too
		s := Shard{From: max(from, point.MinTime), To: min(from+1<<exponent, point.MaxTime+1)}
		if (i == 0 || shards[i-1].To <= s.From) && (i == len(shards) || s.To <= shards[i].From) {
			return s
		}
	}
}

// spanSeen returns the time from the stream's earliest point to its latest. It
// leaves out the first days of years 1 and 1970, which is what unset clocks show.
func spanSeen(shards []Shard, times []int64) int64 {
	const day = 24 * 60 * 60 * 1_000_000
	first, last := point.MaxTime, point.MinTime
	see := func(t int64) {
		if t > point.MinTime+day && t <= point.MaxTime && (t < -day || t > day) {
			first, last = min(first, t), max(last, t)
		}
	}
	for _, s := range shards {
		if s.Points > 0 {
			see(s.First)
			see(s.Last)
		}
	}
	for _, t := range times {
		see(t)
	}
	return max(last-first, 0)
}
