package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/dustin/go-humanize"
)

const (
	// A subdomain past either of these is split: merging it, or moving it, takes too long.
	largePoints = 4 * shardPoints
	largeBytes  = 256 << 20
	// smallBytes is the most that cold neighbours may hold together, and be merged.
	smallBytes = 1 << 20

	// maxShares bounds the targets of one transfer.
	maxShares = 8
)

// Usage is a subdomain, what it holds and how it is used.
type Usage struct {
	ID, Shard, Group uint64
	Extent           Extent
	Points, Bytes    int64
	Writes, Reads    float64 // points a second

	Cold        bool // it has had no write for long, and expects none
	Indivisible bool // a split of it has been found not to help
	Held        bool // it counts, but is to be left alone
}

// Capacity is what a group can be asked to do.
type Capacity struct {
	Group    uint64
	Retiring bool // it is to be emptied
	Full     bool // it is to be given nothing
}

// Limits bounds a plan.
type Limits struct {
	Steps int
	// Only causes are acted on. Eager ones are acted on even if the groups are nearly
	// even, as is right once evening them out has begun.
	Only, Eager Cause
}

// Rebalance returns transfers that leave no group with much more than the mean of
// the writes, of the cost of queries, or of the bytes; no retiring group with
// anything; and no subdomain too large, or needlessly small. No two share a source.
// The notes tell of what it must leave uneven.
//
// A step for one cause never makes work for a more pressing one, and evening out
// begins at a wider gap than it ends at. So under a steady load, plans come to an end.
func Rebalance(groups []Capacity, subdomains []Usage, limits Limits) (steps []Step, notes []string) {
	p := planner{limits: limits, free: make(map[uint64][]Usage), totals: make(map[uint64]*totals)}
	for _, g := range groups {
		if !g.Retiring {
			p.totals[g.Group] = &totals{full: g.Full}
		}
	}
	p.groups = slices.Sorted(maps.Keys(p.totals))
	for _, u := range subdomains {
		p.add(u.Group, u, 1)
		if !u.Held {
			p.free[u.Group] = append(p.free[u.Group], u)
		}
	}
	for _, g := range groups {
		if g.Retiring {
			p.empty(g.Group)
		}
	}
	p.splitLarge()
	for m := range measures {
		p.evenOut(m)
	}
	p.mergeCold()
	return p.steps, p.notes
}

// planner keeps the groups' totals as they will be after its steps.
type planner struct {
	limits Limits
	free   map[uint64][]Usage // by group: those that no step has taken
	totals map[uint64]*totals // of the groups that stay
	groups []uint64           // those, in order
	sums   [measures]float64  // of their totals
	steps  []Step
	notes  []string
}

type totals struct {
	of   [measures]float64
	full bool
}

func (p *planner) add(group uint64, u Usage, fraction float64) {
	if t := p.totals[group]; t != nil {
		for m := range measures {
			t.of[m] += fraction * m.of(u)
			p.sums[m] += fraction * m.of(u)
		}
	}
}

func (p *planner) mean(m measure) float64 { return p.sums[m] / float64(len(p.groups)) }

// receivers returns the groups that have room, the least loaded first.
func (p *planner) receivers(m measure) []uint64 {
	groups := slices.DeleteFunc(slices.Clone(p.groups), func(g uint64) bool { return p.totals[g].full })
	slices.SortStableFunc(groups, func(a, b uint64) int { return cmp.Compare(p.totals[a].of[m], p.totals[b].of[m]) })
	return groups
}

func (p *planner) mayPlan(cause Cause) bool {
	return p.limits.Only&cause != 0 && len(p.steps) < p.limits.Steps
}

func (p *planner) take(step Step, sources ...Usage) {
	for _, u := range sources {
		step.Sources = append(step.Sources, u.ID)
		p.free[u.Group] = slices.DeleteFunc(slices.Clone(p.free[u.Group]), func(other Usage) bool { return other.ID == u.ID })
		p.add(u.Group, u, -1)
		for _, share := range step.Shares {
			p.add(share.Group, u, share.Fraction)
		}
	}
	p.steps = append(p.steps, step)
}

func (p *planner) empty(group uint64) {
	for _, u := range slices.SortedStableFunc(slices.Values(p.free[group]), heaviestFirst(bytes)) {
		if !p.mayPlan(Retiring) {
			return
		}
		m := bytes
		if u.Writes >= writes.least(false) {
			m = writes
		}
		to := p.receivers(m)
		if len(to) == 0 {
			p.notes = append(p.notes, fmt.Sprintf("group %d is to go, but no other has room for its subdomains", group))
			return
		}
		p.take(Step{Shares: []Share{{to[0], 1}}, Cause: Retiring, Reason: fmt.Sprintf("group %d is to go", group)}, u)
	}
}

// splitLarge cuts in time, since it is a shard that was too long that makes one so large.
func (p *planner) splitLarge() {
	for _, g := range p.groups {
		for _, u := range p.free[g] {
			if u.Points <= largePoints && u.Bytes <= largeBytes || u.Indivisible || p.totals[g].full || !p.mayPlan(TooLarge) {
				continue
			}
			n := min(max(4*u.Points/largePoints, 4*u.Bytes/largeBytes), maxShares)
			p.take(Step{
				Shares: slices.Repeat([]Share{{g, 1 / float64(n)}}, int(n)), By: ByTime, Cause: TooLarge,
				Reason: fmt.Sprintf("it has grown to %s points in %s", humanize.Comma(u.Points), humanize.IBytes(uint64(u.Bytes))),
			}, u)
		}
	}
}

func (p *planner) mergeCold() {
	byShard := make(map[uint64][]Usage)
	for _, g := range p.groups {
		for _, u := range p.free[g] {
			if u.Cold && u.Bytes <= smallBytes {
				byShard[u.Shard] = append(byShard[u.Shard], u)
			}
		}
	}
	for _, shard := range slices.Sorted(maps.Keys(byShard)) {
		left := slices.SortedStableFunc(slices.Values(byShard[shard]), heaviestFirst(bytes))
		for ; len(left) > 1 && p.mayPlan(Cold); left = left[1:] {
			if i := slices.IndexFunc(left, func(u Usage) bool { return p.mayMerge(left[0], u) }); i > 0 {
				reason := fmt.Sprintf("they are cold, and hold %s together", humanize.IBytes(uint64(left[0].Bytes+left[i].Bytes)))
				p.take(Step{Shares: []Share{{left[0].Group, 1}}, Cause: Cold, Reason: reason}, left[0], left[i])
				left = slices.Delete(left, i, i+1)
			}
		}
	}
}

// mayMerge reports whether a subdomain's group should take in another.
func (p *planner) mayMerge(into, u Usage) bool {
	if _, joins := Join(into.Extent, u.Extent); !joins || into.Bytes+u.Bytes > smallBytes || p.totals[into.Group].full ||
		into.Reads+u.Reads >= reads.least(true) {
		return false
	}
	mean, moved := p.mean(bytes), float64(u.Bytes)
	return u.Group == into.Group || moved == 0 ||
		p.totals[into.Group].of[bytes]+moved <= mean*(1+evenWithin) && p.totals[u.Group].of[bytes]-moved >= mean*(1-evenWithin)
}
