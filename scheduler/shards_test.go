package scheduler

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/octrail/octrail/point"
)

const (
	second = int64(1_000_000)
	hour   = 3600 * second
	day    = 24 * hour
	year   = 365 * day
)

func date(year int, month time.Month, day int) int64 {
	return time.Date(year, month, day, 13, 30, 0, 0, time.UTC).UnixMicro()
}

// stream keeps shards as a node would, and checks every plan.
type stream struct {
	t      *testing.T
	r      *rand.Rand
	shards []Shard
}

func (s *stream) find(t int64) int {
	return slices.IndexFunc(s.shards, func(shard Shard) bool { return shard.From <= t && t < shard.To })
}

// write stores a batch in which each time stands for weight points.
func (s *stream) write(weight int64, times ...int64) {
	var planned []Shard
	if slices.ContainsFunc(times, func(t int64) bool { return s.find(t) < 0 }) {
		planned = PlanShards(s.shards, times)
	}
	for _, shard := range planned {
		length, clipped := shard.To-shard.From, shard.From == point.MinTime || shard.To == point.MaxTime+1
		if shard.From < point.MinTime || shard.To > point.MaxTime+1 || !clipped && (bits.OnesCount64(uint64(length)) != 1 || shard.From%length != 0) {
			s.t.Fatalf("%+v is not an aligned interval of valid times", shard)
		}
		if slices.ContainsFunc(s.shards, func(other Shard) bool { return other.From < shard.To && shard.From < other.To }) {
			s.t.Fatalf("%+v overlaps one of %+v", shard, s.shards)
		}
		s.shards = append(s.shards, Shard{From: shard.From, To: shard.To, First: shard.To, Last: shard.From})
	}
	for _, t := range times {
		i := s.find(t)
		if i < 0 {
			s.t.Fatalf("%d is in none of %+v", t, s.shards)
		}
		shard := &s.shards[i]
		shard.Points, shard.First, shard.Last = shard.Points+weight, min(shard.First, t), max(shard.Last, t)
	}
	for _, shard := range planned {
		got := s.shards[s.find(shard.From)]
		got.Expected = shard.Expected
		if shard.Points *= weight; got != shard || got.Points == 0 {
			s.t.Fatalf("planned %+v, which got %+v", shard, got)
		}
	}
}

func (s *stream) random(n int, from, span int64) []int64 {
	times := make([]int64, n)
	for i := range times {
		times[i] = from + s.r.Int64N(span)
	}
	return times
}

// steady writes points in time order, at whole seconds, in batches of 10,000.
func (s *stream) steady(points int, from, span int64) {
	batch := make([]int64, 10_000)
	for i := 0; i < points; i += len(batch) {
		for j := range batch {
			batch[j] = from + int64(i+j)*(span/second)/int64(points)*second
		}
		s.write(1, batch...)
	}
}

// storms returns 10,000 fixes over 180 years, in order: 50 a storm, six hours apart.
func (s *stream) storms() (times []int64) {
	for _, start := range s.random(200, date(1846, 1, 1), 180*year) {
		for fix := range int64(50) {
			times = append(times, start+fix*6*hour)
		}
	}
	slices.Sort(times)
	return times
}

func (s *stream) inBatches(size int, times []int64) {
	for batch := range slices.Chunk(times, size) {
		s.write(1, batch...)
	}
}

func TestShardsFitTheStream(t *testing.T) {
	taxis, today, week := date(2008, 2, 2), date(2026, 10, 5), 148*hour
	for _, c := range []struct {
		name         string
		write        func(s *stream)
		fewest, most int
		longest      int64 // 0 for any
	}{
		{"a week of taxis in time order", func(s *stream) { s.steady(15e6, taxis, week) }, 4, 8, 0},
		{"a week of taxis, one taxi after another", func(s *stream) {
			for range 100 {
				s.write(1, s.random(1500, taxis, week)...)
			}
		}, 1, 3, 0},
		{"storms in one batch", func(s *stream) { s.write(1, s.storms()...) }, 1, 3, 0},
		{"storms in sorted batches", func(s *stream) { s.inBatches(1000, s.storms()) }, 1, 6, 0},
		// The first shard is a guess, and alignment lets lengths only double from there.
		{"storms one fix at a time", func(s *stream) { s.inBatches(1, s.storms()) }, 1, 16, 0},
		{"storms one fix at a time in no order", func(s *stream) {
			times := s.storms()
			s.r.Shuffle(len(times), func(i, j int) { times[i], times[j] = times[j], times[i] })
			s.inBatches(1, times)
		}, 1, 16, 0},
		{"random times since year 1", func(s *stream) { s.write(1, s.random(10_000, point.MinTime, 2026*year)...) }, 1, 3, 0},
		{"strays in a dense batch", func(s *stream) {
			s.write(1, append(s.random(10_000, today, 300*second), point.MinTime, 0)...)
		}, 3, 3, 1 << blind},
		{"strays, and then a live stream", func(s *stream) { s.inBatches(1, []int64{point.MinTime, 0, today}) }, 3, 3, 1 << blind},
		{"the ends of time", func(s *stream) { s.write(1, point.MinTime, -1, 0, point.MaxTime) }, 4, 4, 0},
		{"100,000 objects at one instant", func(s *stream) { s.inBatches(10_000, slices.Repeat([]int64{today}, 100_000)) }, 1, 1, 0},
		{"100,000 objects at one instant of each day", func(s *stream) {
			for i := range int64(80) {
				s.write(100, slices.Repeat([]int64{today + i*day}, 1000)...)
			}
		}, 2, 8, 0},
		{"one burst, and then a point a week", func(s *stream) {
			s.write(1, slices.Repeat([]int64{today}, 100_000)...)
			for i := range int64(500) {
				s.write(1, today+i*7*day)
			}
		}, 2, 12, 0},
		{"100 producers for a month, a point a second each, one at a time", func(s *stream) {
			for t := today; t < today+30*day; t += 60 * second {
				s.write(6000, t)
			}
		}, 65, 80, 1 << blind},
		{"a million points a second for ten minutes", func(s *stream) {
			for t := today; t < today+600*second; t += second {
				s.write(1000, s.random(1000, t, second/1000)...)
			}
		}, 9, 10, 1 << shortest},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := &stream{t: t, r: rand.New(rand.NewPCG(1, 1))}
			c.write(s)
			if n := len(s.shards); n < c.fewest || n > c.most {
				t.Errorf("%d shards, want %d to %d: %+v", n, c.fewest, c.most, s.shards)
			}
			for _, shard := range s.shards {
				if c.longest > 0 && shard.To-shard.From > c.longest {
					t.Errorf("%+v is longer than %d", shard, c.longest)
				}
			}
		})
	}
}

func TestAnyBatchesAreCoveredByAlignedShardsThatHoldPoints(t *testing.T) {
	for seed := range uint64(200) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			s := &stream{t: t, r: rand.New(rand.NewPCG(seed, 0))}
			centre := []int64{point.MinTime, 0, date(2026, 1, 1), point.MaxTime}[seed%4]
			for range 30 {
				from := centre + (s.r.Int64()-1<<62)>>s.r.IntN(63)
				times := s.random(1+s.r.IntN(300), from, 1<<s.r.IntN(58))
				for i, t := range times {
					times[i] = min(max(t, point.MinTime), point.MaxTime)
				}
				s.write(1<<s.r.IntN(20), times...)
			}
		})
	}
}

func TestNeighboursForceAShortShard(t *testing.T) {
	existing := []Shard{{From: 12, To: 1 << 40}, {From: -5, To: 7}}
	got := PlanShards(existing, []int64{9, 7, 6, 11})
	want := []Shard{{From: 7, To: 8, Points: 1, First: 7, Last: 7}, {From: 8, To: 12, Points: 2, First: 9, Last: 11}}
	if !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestInvalidTimesGetNoShard(t *testing.T) {
	if got := PlanShards(nil, []int64{math.MinInt64, point.MinTime - 1, point.MaxTime + 1, math.MaxInt64}); len(got) > 0 {
		t.Errorf("got %+v", got)
	}
}

func TestTrialShardIsTheShortestThatHoldsItsTime(t *testing.T) {
	for _, at := range []int64{point.MinTime, -1, 0, date(2026, 10, 5), point.MaxTime} {
		s := PlanTrial(at)
		if at < s.From || at >= s.To || s.From != max(at>>shortest<<shortest, point.MinTime) || s.To != min((at>>shortest+1)<<shortest, point.MaxTime+1) {
			t.Errorf("%d got %+v", at, s)
		}
	}
}

func TestShardExpectsItsLengthAtTheRateSeen(t *testing.T) {
	times := make([]int64, 1000)
	for i := range times {
		times[i] = 1<<50 + int64(i)*1000
	}
	if got := PlanShards(nil, times); len(got) != 1 || got[0].Expected != (got[0].To-got[0].From)/1000 {
		t.Errorf("a point a millisecond got %+v", got)
	}
}
