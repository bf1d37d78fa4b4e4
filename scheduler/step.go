package scheduler

import (
	"cmp"
	"slices"

	"github.com/octrail/octrail/hilbert"
	"github.com/octrail/octrail/point"
)

// Step is one transfer. With one share it is a move or, from several sources, a
// merge. With several it is a split.
type Step struct {
	Sources []uint64
	Shares  []Share
	By      Axis // of a split
	Cause   Cause
	Reason  string // for people
}

// Share is a group, and how much of a step's sources it is to get.
type Share struct {
	Group    uint64
	Fraction float64
}

// Axis says along what a split cuts, and what its shares are shares of.
type Axis int

// The axes, each with the sample that Cut needs for it.
const (
	ByPoints Axis = iota // Hilbert values of the stored points
	ByWrites             // Hilbert values of the points lately written
	ByTime               // times of the stored points, counted from point.MinTime
)

// Cause is a set of reasons for a transfer.
type Cause uint8

// The causes, the most pressing first.
const (
	Retiring Cause = 1 << iota // its group is to go
	TooLarge
	Writes
	Reads
	Bytes
	Cold
)

// Target is a subdomain that a step makes.
type Target struct {
	Extent Extent
	Group  uint64
}

// Cut returns the targets of a step whose sources make up an extent. For a split it
// needs samples, and fails if too much of them lies on one value for it to help.
func (s Step) Cut(whole Extent, samples []Sample) (targets []Target, ok bool) {
	if len(s.Shares) == 1 {
		return []Target{{whole, s.Shares[0].Group}}, true
	}
	within := whole.Hilbert
	if s.By == ByTime {
		within = hilbert.Range{From: uint64(whole.From - point.MinTime), To: uint64(whole.To - point.MinTime)}
	}
	var fractions []float64
	for _, share := range s.Shares {
		fractions = append(fractions, share.Fraction)
	}
	pieces := cutAt(weigh(samples, within), within, fractions)

	// A heavy value can land in any piece, so the largest goes where the most is wanted.
	shares := slices.SortedStableFunc(slices.Values(s.Shares), func(a, b Share) int { return cmp.Compare(b.Fraction, a.Fraction) })
	slices.SortStableFunc(pieces, func(a, b piece) int { return cmp.Compare(b.fraction, a.fraction) })
	for i, p := range pieces {
		target := Target{whole, shares[i].Group}
		if s.By == ByTime {
			target.Extent.From, target.Extent.To = int64(p.From)+point.MinTime, int64(p.To)+point.MinTime
		} else {
			target.Extent.Hilbert = p.Range
		}
		targets = append(targets, target)
	}
	return targets, len(pieces) > 1 && 1-pieces[0].fraction >= (1-shares[0].Fraction)/4
}
