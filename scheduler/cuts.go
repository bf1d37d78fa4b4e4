package scheduler

import (
	"cmp"
	"slices"

	"github.com/octrail/octrail/hilbert"
)

const (
	// subdomainPoints is the least that is worth a tree of its own, and a share of
	// each query that meets the shard.
	subdomainPoints = 5000

	// valuesPerRange is the least of a sample from which a range's share is believed.
	valuesPerRange = 30
)

// Cut divides the curve into at most n ranges with about equal shares of the
// points behind some samples. There are fewer if the samples are small, or one
// value has more than a share.
func Cut(samples []Sample, n int) (ranges []hilbert.Range) {
	all := weigh(samples, hilbert.All())
	n = max(min(n, len(all)/valuesPerRange), 1)
	for _, p := range cutAt(all, hilbert.All(), slices.Repeat([]float64{1}, n)) {
		ranges = append(ranges, p.Range)
	}
	return ranges
}

// weighted is a value of a sample, and the points that it stands for.
type weighted struct {
	value  uint64
	weight float64
}

// weigh returns the samples' values in a range, in order.
func weigh(samples []Sample, within hilbert.Range) (all []weighted) {
	for _, s := range samples {
		for _, value := range s.Values {
			if within.Contains(value) {
				all = append(all, weighted{value, float64(s.Seen) / float64(len(s.Values))})
			}
		}
	}
	slices.SortFunc(all, func(a, b weighted) int { return cmp.Compare(a.value, b.value) })
	return all
}

// piece is a range, and the fraction of the weight that lies in it.
type piece struct {
	hilbert.Range
	fraction float64
}

// cutAt divides a range into at most one piece for each share, in their proportions.
func cutAt(all []weighted, within hilbert.Range, shares []float64) []piece {
	var total, sharesLeft float64
	for _, w := range all {
		total += w.weight
	}
	for _, share := range shares {
		sharesLeft += share
	}
	pieces, left := []piece{{Range: within}}, 1.0
	for i := 0; i < len(all) && total > 0; {
		value, fraction := all[i].value, 0.0
		for ; i < len(all) && all[i].value == value; i++ {
			fraction += all[i].weight / total
		}
		// Each share is of what is left, so a heavy value starves no later piece.
		last, share := &pieces[len(pieces)-1], shares[len(pieces)-1]
		if len(pieces) < len(shares) && last.fraction > 0 && last.fraction+fraction/2 > left*share/sharesLeft {
			last.To, left, sharesLeft = value, left-last.fraction, sharesLeft-share
			pieces = append(pieces, piece{Range: hilbert.Range{From: value, To: within.To}})
		}
		pieces[len(pieces)-1].fraction += fraction
	}
	return pieces
}

// Load is how much a group holds, or has been promised.
type Load struct {
	Group  uint64
	Points int64
}

// Subdomain is a range of a shard, and the group to hold it.
type Subdomain struct {
	Hilbert hilbert.Range
	Group   uint64
}

// PlanSubdomains cuts a new shard into one subdomain for each group or, if it is
// small, for each of the least loaded. There must be a group. It also returns the
// loads with the shard added, for planning the next.
func PlanSubdomains(shard Shard, samples []Sample, loads []Load) ([]Subdomain, []Load) {
	loads = slices.SortedFunc(slices.Values(loads), func(a, b Load) int {
		return cmp.Or(cmp.Compare(a.Points, b.Points), cmp.Compare(a.Group, b.Group))
	})
	expected := max(shard.Expected, shard.Points, 1)
	ranges := Cut(samples, int(min(expected/subdomainPoints, int64(len(loads)))))
	subdomains := make([]Subdomain, len(ranges))
	for i, r := range ranges {
		subdomains[i] = Subdomain{Hilbert: r, Group: loads[i].Group}
		loads[i].Points += expected / int64(len(ranges))
	}
	return subdomains, loads
}
