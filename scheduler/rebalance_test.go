package scheduler

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/octrail/octrail/hilbert"
	"github.com/octrail/octrail/point"
)

const mib = 1 << 20

func capacities(n int) (groups []Capacity) {
	for g := range uint64(n) {
		groups = append(groups, Capacity{Group: g + 1})
	}
	return groups
}

// numbered gives the subdomains ids from 1, and makes them neighbours in one shard.
func numbered(subdomains ...Usage) []Usage {
	for i := range subdomains {
		subdomains[i].ID, subdomains[i].Extent = uint64(i+1), Extent{0, 1, hilbert.Range{From: uint64(i), To: uint64(i + 1)}}
	}
	return subdomains
}

func summarise(steps []Step) string {
	var lines []string
	for _, s := range steps {
		words := []string{fmt.Sprint(s.Sources, " by ", s.By, " to")}
		for _, share := range s.Shares {
			words = append(words, fmt.Sprintf("%d:%.2f", share.Group, share.Fraction))
		}
		lines = append(lines, strings.Join(words, " "))
	}
	return strings.Join(lines, "; ")
}

func TestRebalancePlans(t *testing.T) {
	retiring, full := capacities(3), capacities(3)
	retiring[2].Retiring, full[1].Full = true, true
	for name, c := range map[string]struct {
		groups     []Capacity
		subdomains []Usage
		eager      Cause
		want, note string
	}{
		"a hot spot is cut by where its writes go": {
			groups: capacities(3), subdomains: numbered(Usage{Group: 1, Writes: 9000}, Usage{Group: 2}, Usage{Group: 3}),
			want: "[1] by 1 to 2:0.33 3:0.33 1:0.33",
		},
		"a whole subdomain is moved rather than one cut": {
			groups: capacities(2), subdomains: numbered(Usage{Group: 1, Writes: 5000}, Usage{Group: 1, Writes: 4000}, Usage{Group: 2, Writes: 1000}),
			want: "[2] by 1 to 2:1.00",
		},
		"a small gap is left":    {groups: capacities(2), subdomains: numbered(Usage{Group: 1, Writes: 6000}, Usage{Group: 2, Writes: 4000})},
		"a trickle is left":      {groups: capacities(2), subdomains: numbered(Usage{Group: 1, Writes: 300, Reads: 1e6, Bytes: mib / 2})},
		"what is held is left":   {groups: capacities(2), subdomains: numbered(Usage{Group: 1, Writes: 9000, Held: true})},
		"one group is left":      {groups: capacities(1), subdomains: numbered(Usage{Group: 1, Writes: 9000})},
		"bytes near even, begun": {groups: capacities(2), subdomains: numbered(Usage{Group: 1, Bytes: 55 * mib}, Usage{Group: 2, Bytes: 45 * mib}), eager: Bytes, want: "[1] by 0 to 2:0.09 1:0.91"},
		"bytes near even":        {groups: capacities(2), subdomains: numbered(Usage{Group: 1, Bytes: 55 * mib}, Usage{Group: 2, Bytes: 45 * mib})},
		"one spot is named and left": {
			groups: capacities(3), subdomains: numbered(Usage{Group: 1, Writes: 9000, Indivisible: true}), note: "subdomain 1 is on one spot",
		},
		"costly queries are spread": {
			groups: capacities(2), subdomains: numbered(Usage{Group: 1, Reads: 4e7}), want: "[1] by 0 to 2:0.50 1:0.50",
		},
		"bytes are not evened at the cost of writes": {
			groups: capacities(2), subdomains: numbered(Usage{Group: 1, Writes: 5000, Bytes: 90 * mib}, Usage{Group: 2, Writes: 5000}),
		},
		"a full group is given nothing": {
			groups: full, subdomains: numbered(Usage{Group: 1, Bytes: 90 * mib}), want: "[1] by 0 to 3:0.33 1:0.67",
		},
		"a retiring group is emptied evenly": {
			groups: retiring, subdomains: numbered(Usage{Group: 3, Bytes: 9}, Usage{Group: 3, Bytes: 8}), want: "[1] by 0 to 1:1.00; [2] by 0 to 2:1.00",
		},
		"a large one is cut in time": {
			groups: capacities(1), subdomains: numbered(Usage{Group: 1, Points: largePoints + 1}), want: "[1] by 2 to 1:0.25 1:0.25 1:0.25 1:0.25",
		},
		"only cold, small neighbours are merged": {
			groups: capacities(1), want: "[2 1] by 0 to 1:1.00",
			subdomains: numbered(Usage{Group: 1, Cold: true, Bytes: 1}, Usage{Group: 1, Cold: true, Bytes: 2}, Usage{Group: 1},
				Usage{Group: 1, Cold: true, Bytes: 1}, Usage{Group: 1, Cold: true, Bytes: smallBytes}),
		},
		"a merge does not make groups uneven": {
			groups: capacities(2), subdomains: numbered(Usage{Group: 1, Cold: true, Bytes: 1000}, Usage{Group: 2, Cold: true, Bytes: 1000}),
		},
	} {
		steps, notes := Rebalance(c.groups, c.subdomains, Limits{Steps: 10, Only: ^Cause(0), Eager: c.eager})
		if got := summarise(steps); got != c.want || (c.note == "") != (notes == nil) || !strings.Contains(fmt.Sprint(notes), c.note) {
			t.Errorf("%s: got %q and %q, want %q and %q", name, got, notes, c.want, c.note)
		}
		if slices.ContainsFunc(steps, func(s Step) bool { return s.Reason == "" }) {
			t.Errorf("%s: a step has no reason", name)
		}
	}
}

// carryOut returns the subdomains after some steps whose cuts are exact.
func carryOut(subdomains []Usage, steps []Step, lastID *uint64) []Usage {
	for _, s := range steps {
		i := slices.IndexFunc(subdomains, func(u Usage) bool { return u.ID == s.Sources[0] })
		u := subdomains[i]
		subdomains = slices.Delete(subdomains, i, i+1)
		for _, share := range s.Shares {
			*lastID++
			f := share.Fraction
			subdomains = append(subdomains, Usage{ID: *lastID, Group: share.Group, Writes: f * u.Writes, Reads: f * u.Reads, Bytes: int64(f * float64(u.Bytes))})
		}
	}
	return subdomains
}

func TestPlansComeToAnEndWithTheWritesEven(t *testing.T) {
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 0))
		groups, lastID := capacities(2+r.IntN(10)), uint64(0)
		var subdomains []Usage
		for range 1 + r.IntN(60) {
			lastID++
			u := Usage{ID: lastID, Group: 1 + r.Uint64N(1+r.Uint64N(uint64(len(groups)))), Bytes: r.Int64N(50 * mib)}
			if seed%3 > 0 && r.IntN(3) == 0 {
				u.Writes, u.Reads = 1e5*r.ExpFloat64(), float64(seed%3-1)*1e8*r.ExpFloat64()
			}
			subdomains = append(subdomains, u)
		}
		limits := Limits{Steps: 4, Only: Writes | Reads | Bytes}
		for plans := 0; ; plans++ {
			steps, _ := Rebalance(groups, subdomains, limits)
			if len(steps) == 0 {
				break
			}
			if len(steps) > limits.Steps || plans == 100 {
				t.Fatalf("seed %d: plan %d is %s", seed, plans, summarise(steps))
			}
			subdomains, limits.Eager = carryOut(subdomains, steps, &lastID), steps[len(steps)-1].Cause&Bytes
		}
		m := map[bool]measure{true: bytes, false: writes}[seed%3 == 0]
		totals, sum := make([]float64, len(groups)), 0.0
		for _, u := range subdomains {
			totals[u.Group-1], sum = totals[u.Group-1]+m.of(u), sum+m.of(u)
		}
		if mean := sum / float64(len(groups)); slices.Max(totals)-mean > max(unevenPast*mean, m.least(false)) {
			t.Fatalf("seed %d: the groups end with %.0f", seed, totals)
		}
	}
}

func TestASplitCutsItsSampleInItsShares(t *testing.T) {
	values := func(n int, value func(int) uint64) []Sample {
		s := Sample{Seen: 1e6}
		for i := range n {
			s.Values = append(s.Values, value(i))
		}
		return []Sample{s}
	}
	whole := Extent{point.MinTime + 100, point.MinTime + 200, hilbert.Range{From: 100, To: 200}}
	even := values(300, func(i int) uint64 { return uint64(i) }) // a third of it is outside
	step := Step{Shares: []Share{{1, 0.2}, {2, 0.8}}}
	byValue, _ := step.Cut(whole, even)
	if want := []Target{{Extent{whole.From, whole.To, hilbert.Range{From: 120, To: 200}}, 2}, {Extent{whole.From, whole.To, hilbert.Range{From: 100, To: 120}}, 1}}; !slices.Equal(byValue, want) {
		t.Errorf("got %v, want %v", byValue, want)
	}
	for _, nearlyOne := range [][]Sample{nil, values(100, func(i int) uint64 { return uint64(100 + min(i, 2)) })} {
		if targets, ok := step.Cut(whole, nearlyOne); ok {
			t.Errorf("one spot was cut into %v", targets)
		}
	}
	step.By = ByTime
	byTime, ok := step.Cut(whole, even)
	if joined, _ := Join(byTime[0].Extent, byTime[1].Extent); !ok || joined != whole || byTime[1].Extent.To != point.MinTime+120 {
		t.Errorf("got %v", byTime)
	}
}

func TestJoinAgreesWithCountingCells(t *testing.T) {
	r, joined := rand.New(rand.NewPCG(1, 0)), 0
	for range 20_000 {
		parts := make([]Extent, 1+r.IntN(3))
		for i := range parts {
			from, value := r.Int64N(2), r.Uint64N(2)
			parts[i] = Extent{from, from + 1 + r.Int64N(2), hilbert.Range{From: value, To: value + 1 + r.Uint64N(2)}}
		}
		whole, got := Join(parts...)
		hull := parts[0]
		for _, p := range parts {
			hull = Extent{min(hull.From, p.From), max(hull.To, p.To), hilbert.Range{From: min(hull.Hilbert.From, p.Hilbert.From), To: max(hull.Hilbert.To, p.Hilbert.To)}}
		}
		want := true
		for cell := range 9 {
			holders := slices.DeleteFunc(slices.Clone(parts), func(e Extent) bool { return !e.Contains(int64(cell/3), uint64(cell%3)) })
			want = want && (len(holders) == 1 || !hull.Contains(int64(cell/3), uint64(cell%3)))
		}
		if got != want || got && whole != hull {
			t.Fatalf("%v joins to %v: %v", parts, whole, got)
		}
		if got && len(parts) > 1 {
			joined++
		}
	}
	if joined == 0 {
		t.Error("nothing joined")
	}
}

func TestANewGroupGetsItsShareOfALongHistory(t *testing.T) {
	var subdomains []Usage
	for i := range uint64(3 * 5000) {
		subdomains = append(subdomains, Usage{ID: i + 1, Group: 1 + i%3, Bytes: 2 * mib})
	}
	steps, _ := Rebalance(capacities(4), subdomains, Limits{Steps: 2, Only: Bytes})
	if got, want := summarise(steps), "[1] by 0 to 4:1.00; [2] by 0 to 4:1.00"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
