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
func Cut(samples []Sample, n int) []hilbert.Range {
	type weighted struct {
		value  uint64
		weight float64
	}
	var all []weighted
	var left float64
	for _, s := range samples {
		for _, value := range s.Values {
			all = append(all, weighted{value, float64(s.Seen) / float64(len(s.Values))})
			left += all[len(all)-1].weight
		}
	}
	slices.SortFunc(all, func(a, b weighted) int { return cmp.Compare(a.value, b.value) })
	n = min(n, len(all)/valuesPerRange)

	ranges := []hilbert.Range{hilbert.All()}
	var held float64 // by the last range
	for i := 0; i < len(all) && len(ranges) < n; {
		value, weight := all[i].value, 0.0
		for ; i < len(all) && all[i].value == value; i++ {
			weight += all[i].weight
		}
		// Each share is of what is left, so a heavy value starves no later range.
		if share := left / float64(n-len(ranges)+1); held > 0 && held+weight/2 > share {
			ranges[len(ranges)-1].To = value
			ranges = append(ranges, hilbert.Range{From: value, To: hilbert.All().To})
			left, held = left-held, 0
		}
		held += weight
	}
	return ranges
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
