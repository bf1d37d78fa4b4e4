package mover

import (
	"maps"
	"slices"
	"sync/atomic"

	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/scheduler"
)

// Activity is what a node's mover has done, and found.
type Activity struct {
	Finished, Undone atomic.Int64 // transfers that it drove
	Copied           atomic.Int64 // points that it sent to targets

	Skew atomic.Pointer[Skew] // nil unless the node leads the catalog, and its last survey reached all groups
}

// Skew is the most loaded group's load over the mean, for the groups that are to stay. It is 1 if there is no load.
type Skew struct{ Writes, Reads, Bytes float64 }

func skewOf(view *catalog.View, subdomains []scheduler.Usage) *Skew {
	retiring := view.Retiring()
	by := func(measure func(scheduler.Usage) float64) float64 {
		loads, sum := make(map[uint64]float64), 0.0
		for _, u := range subdomains {
			if !slices.Contains(retiring, u.Group) {
				loads[u.Group], sum = loads[u.Group]+measure(u), sum+measure(u)
			}
		}
		if sum <= 0 {
			return 1
		}
		return slices.Max(slices.Collect(maps.Values(loads))) * float64(len(view.Groups)-len(retiring)) / sum
	}
	return &Skew{
		Writes: by(func(u scheduler.Usage) float64 { return u.Writes }),
		Reads:  by(func(u scheduler.Usage) float64 { return u.Reads }),
		Bytes:  by(func(u scheduler.Usage) float64 { return float64(u.Bytes) }),
	}
}
