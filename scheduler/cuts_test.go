package scheduler

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/octrail/octrail/hilbert"
)

// showCounting shows the values from 0 up to n, in batches of random sizes.
func showCounting(seed uint64, n int) (sample Sample, computed int) {
	reservoir, r := NewReservoir(seed), rand.New(rand.NewPCG(seed, 1))
	for from := 0; from < n; from = int(reservoir.Sample().Seen) {
		reservoir.Show(min(r.IntN(3000), n-from), func(i int) uint64 { computed++; return uint64(from + i) })
	}
	return reservoir.Sample(), computed
}

func TestReservoirKeepsAllUntilItIsFull(t *testing.T) {
	sample, _ := showCounting(1, sampleValues)
	if sample.Seen != sampleValues || len(slices.Compact(sample.Values)) != sampleValues {
		t.Errorf("kept %d values of %d", len(sample.Values), sample.Seen)
	}
}

func TestReservoirKeepsEarlyAndLatePointsAlikeAndSkipsMost(t *testing.T) {
	const seeds, parts = 50, 20
	for _, n := range []int{3000, 1_000_000} {
		var kept [parts]float64
		for seed := range uint64(seeds) {
			sample, computed := showCounting(seed, n)
			slices.Sort(sample.Values)
			if sample.Seen != int64(n) || len(slices.Compact(sample.Values)) != sampleValues || computed > 8*sampleValues {
				t.Fatalf("seed %d: saw %d of %d points, computed %d, or kept one twice", seed, sample.Seen, n, computed)
			}
			for _, value := range sample.Values {
				kept[int(value)*parts/n]++
			}
		}
		const want = float64(seeds*sampleValues) / parts
		if math.Max(slices.Max(kept[:])-want, want-slices.Min(kept[:])) > 4*math.Sqrt(want) {
			t.Errorf("of %d points the parts kept %v, want about %v each", n, kept, want)
		}
	}
}

// spread returns a sample of n values from a range that stands for so many points.
func spread(seen int64, n int, from, width uint64) Sample {
	s, r := Sample{Seen: seen}, rand.New(rand.NewPCG(from, width))
	for range n {
		s.Values = append(s.Values, from+r.Uint64N(width))
	}
	return s
}

// shares checks that ranges tile the curve, and returns the percentage of the points in each.
func shares(t *testing.T, ranges []hilbert.Range, samples []Sample) (percents []float64) {
	t.Helper()
	var total float64
	for _, s := range samples {
		total += float64(s.Seen)
	}
	next := hilbert.All().From
	for i, r := range ranges {
		if r.From != next || r.To <= r.From || (r.To == hilbert.All().To) != (i == len(ranges)-1) {
			t.Fatalf("%v do not tile the curve", ranges)
		}
		next, percents = r.To, append(percents, 0)
		for _, s := range samples {
			for _, value := range s.Values {
				if r.Contains(value) {
					percents[i] += 100 * float64(s.Seen) / float64(len(s.Values)) / total
				}
			}
		}
	}
	return percents
}

func TestCutGivesEqualSharesOfThePoints(t *testing.T) {
	const wide = 1 << 40
	even := []Sample{spread(1e6, 2000, 0, wide)}
	for _, c := range []struct {
		name    string
		samples []Sample
		n       int
		want    []float64
	}{
		{"no sample", nil, 4, []float64{0}},
		{"no range asked for", even, 0, []float64{100}},
		{"one sample", even, 50, slices.Repeat([]float64{2}, 50)},
		{"a busy, a quiet and an idle node", []Sample{spread(9e6, 500, 0, 1000), spread(1e6, 2000, wide, wide), {}}, 5, []float64{20, 20, 20, 20, 20}},
		{"a small sample", []Sample{spread(1e6, 2*valuesPerRange, 0, wide)}, 5, []float64{50, 50}},
		{"one value", []Sample{spread(1e6, 2000, 7, 1)}, 5, []float64{100}},
		{"a heavy value first", []Sample{spread(7e6, 700, 0, 1), spread(3e6, 900, 1, wide)}, 4, []float64{70, 10, 10, 10}},
		{"a heavy value within", []Sample{spread(1e6, 500, 0, wide), spread(7e6, 700, wide, 1), spread(2e6, 900, 2*wide, wide)}, 4, []float64{10, 70, 10, 10}},
		{"a heavy value last", []Sample{spread(3e6, 900, 0, wide), spread(7e6, 700, hilbert.All().To-1, 1)}, 4, []float64{25, 5, 70}},
	} {
		got := shares(t, Cut(c.samples, c.n), c.samples)
		if !slices.EqualFunc(got, c.want, func(a, b float64) bool { return math.Abs(a-b) < 0.5 }) {
			t.Errorf("%s: shares of %.1f, want %v", c.name, got, c.want)
		}
	}
}

func TestShardIsCutAsFarAsItsSizeIsWorthForTheLeastLoadedGroups(t *testing.T) {
	sample := []Sample{spread(1e6, 2000, 0, 1<<40)}
	loads := []Load{{1, 900}, {3, 100}, {2, 100}, {4, 0}}
	for _, c := range []struct {
		shard   Shard
		samples []Sample
		want    []uint64
	}{
		{Shard{}, sample, []uint64{4}},
		{Shard{Points: 2 * subdomainPoints}, sample, []uint64{4, 2}},
		{Shard{Points: 10, Expected: 3 * subdomainPoints}, sample, []uint64{4, 2, 3}},
		{Shard{Expected: shardPoints}, sample, []uint64{4, 2, 3, 1}},
		{Shard{Expected: shardPoints}, nil, []uint64{4}},
		{PlanTrial(0), []Sample{spread(100, 3*valuesPerRange, 0, 1<<40)}, []uint64{4, 2, 3}},
	} {
		subdomains, _ := PlanSubdomains(c.shard, c.samples, loads)
		var groups []uint64
		var ranges []hilbert.Range
		for _, s := range subdomains {
			groups, ranges = append(groups, s.Group), append(ranges, s.Hilbert)
		}
		if shares(t, ranges, nil); !slices.Equal(groups, c.want) || loads[0] != (Load{1, 900}) {
			t.Errorf("%+v went to %v, want %v; the caller's loads are %v", c.shard, groups, c.want, loads)
		}
	}
}

func TestSmallShardsGoToEachGroupInTurn(t *testing.T) {
	loads := []Load{{Group: 1}, {Group: 2}, {Group: 3}}
	for i := range uint64(9) {
		var subdomains []Subdomain
		if subdomains, loads = PlanSubdomains(Shard{}, nil, loads); subdomains[0].Group != 1+i%3 {
			t.Errorf("shard %d went to %+v", i, subdomains)
		}
	}
}
