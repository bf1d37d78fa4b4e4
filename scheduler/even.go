package scheduler

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"
)

// How far from the mean a group may be, as a fraction of it.
const (
	evenWithin = 0.05 // evening out ends here
	unevenPast = 0.25 // and begins here,
	// or here, for the bytes of a cluster that is at rest. Those of one that is not
	// swing with every merge.
	restingUnevenPast = 0.15
	// A step may take a more pressing measure this far, which leaves it room to wander.
	harmlessWithin = unevenPast / 2
)

// restingBytes is how much a group holds for each point written a second, if it is at
// rest: at some 5 bytes a point, ten minutes then add a tenth.
const restingBytes = 30_000

// measure is something that groups should have equal shares of.
type measure int

// The measures, the most pressing first.
const (
	writes measure = iota
	reads
	bytes
	measures
)

func (m measure) of(u Usage) float64 { return [...]float64{u.Writes, u.Reads, float64(u.Bytes)}[m] }
func (m measure) cause() Cause       { return [...]Cause{Writes, Reads, Bytes}[m] }

// least is the smallest gap that is worth a transfer. That for reads is about a tenth of a core.
func (m measure) least(eager bool) float64 {
	if eager {
		return [...]float64{50, 1e6, 32 << 10}[m]
	}
	return [...]float64{200, 5e6, 512 << 10}[m]
}

func (m measure) describe(group uint64, total, mean float64) string {
	what := [...]string{
		fmt.Sprintf("takes %s points a second", humanize.Comma(int64(total))),
		fmt.Sprintf("reads %s points a second", humanize.Comma(int64(total))),
		"holds " + humanize.IBytes(uint64(max(total, 0))),
	}[m]
	return fmt.Sprintf("group %d %s, %.2f times the mean", group, what, total/mean)
}

func heaviestFirst(m measure) func(a, b Usage) int {
	return func(a, b Usage) int { return cmp.Compare(m.of(b), m.of(a)) }
}

// evenOut takes from the most loaded group, again and again.
func (p *planner) evenOut(m measure) {
	eager := p.limits.Eager&m.cause() != 0
	band := unevenPast
	switch {
	case len(p.totals) < 2:
		return
	case eager:
		band = evenWithin
	case m == bytes && p.mean(writes)*restingBytes < p.mean(bytes):
		band = restingUnevenPast
	}
	mean, donors := p.mean(m), slices.Clone(p.groups)
	for len(donors) > 0 && p.mayPlan(m.cause()) {
		donor := slices.MaxFunc(donors, func(a, b uint64) int { return cmp.Compare(p.totals[a].of[m], p.totals[b].of[m]) })
		to := p.receivers(m)
		if len(to) == 0 {
			return
		}
		gap, reason := p.totals[donor].of[m]-mean, m.describe(donor, p.totals[donor].of[m], mean)
		if lack := mean - p.totals[to[0]].of[m]; m == bytes && gap > 0 && lack > gap { // as a new node's group does
			gap, reason = lack, m.describe(to[0], p.totals[to[0]].of[m], mean)
		}
		if gap <= band*mean || gap < m.least(eager) {
			return
		}
		if u, shares := p.relieve(donor, to, m, mean); shares != nil {
			step := Step{Shares: shares, Cause: m.cause(), Reason: reason}
			if m == writes {
				step.By = ByWrites
			}
			p.take(step, u)
			band, eager = evenWithin, true
			continue
		}
		donors = slices.DeleteFunc(donors, func(g uint64) bool { return g == donor })
		if i := slices.IndexFunc(p.free[donor], func(u Usage) bool { return u.Indivisible && m.of(u) > mean }); i >= 0 {
			p.notes = append(p.notes, fmt.Sprintf("%s, but the load of subdomain %d is on one spot, and cannot be spread",
				m.describe(donor, p.totals[donor].of[m], mean), p.free[donor][i].ID))
		}
	}
}

// relieve chooses a subdomain for a group to part with, and where it is to go. In
// order it prefers to move a fair part of the excess whole, to split off all of it,
// and to move anything that helps.
func (p *planner) relieve(donor uint64, to []uint64, m measure, mean float64) (Usage, []Share) {
	const slack, fair, trifle = 1.1, 4, 1000
	excess, lack := p.totals[donor].of[m]-mean, mean-p.totals[to[0]].of[m]
	wanted, whole := min(excess, lack), []Share{{to[0], 1}}
	if wanted <= 0 {
		return Usage{}, nil
	}
	all := slices.SortedStableFunc(slices.Values(p.free[donor]), heaviestFirst(m))
	for _, u := range all {
		if m.of(u) <= wanted*slack && m.of(u) >= wanted/fair && p.harmless(u, whole, m) {
			return u, whole
		}
	}
	for _, u := range slices.Backward(all) {
		if m.of(u) > wanted*slack && !u.Indivisible {
			if shares := p.share(u, to, m, mean); p.harmless(u, shares, m) {
				return u, shares
			}
		}
	}
	for _, u := range all { // in a long history, every subdomain is a trifle
		if m.of(u) >= wanted/float64(max(trifle, len(all))) && m.of(u)*slack < excess+lack && p.harmless(u, whole, m) {
			return u, whole
		}
	}
	return Usage{}, nil
}

// share divides a subdomain among the groups that are below the mean, and leaves its own the rest.
func (p *planner) share(u Usage, to []uint64, m measure, mean float64) (shares []Share) {
	const sliver = 0.02
	left, spare := 1.0, (p.totals[u.Group].of[m]-mean)/m.of(u)
	for _, g := range to[:min(len(to), maxShares-1)] {
		if fraction := min((mean-p.totals[g].of[m])/m.of(u), spare, left); fraction > sliver || shares == nil {
			shares, left, spare = append(shares, Share{g, fraction}), left-fraction, spare-fraction
		}
	}
	if left > sliver {
		return append(shares, Share{u.Group, left})
	}
	shares[0].Fraction += left
	return shares
}

// harmless reports whether shares of a subdomain would leave their groups even in every more pressing measure.
func (p *planner) harmless(u Usage, shares []Share, than measure) bool {
	for m := range than {
		mean := p.mean(m)
		for _, share := range shares {
			added := share.Fraction * m.of(u)
			gap := p.totals[share.Group].of[m] + added - mean
			if share.Group != u.Group && added > 0 && gap > harmlessWithin*mean && gap >= m.least(false)/2 {
				return false
			}
		}
	}
	return true
}
