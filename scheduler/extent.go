package scheduler

import (
	"math/big"

	"github.com/octrail/octrail/hilbert"
)

// Extent is what a subdomain covers: the times [From, To) by a range of Hilbert values.
type Extent struct {
	From, To int64
	Hilbert  hilbert.Range
}

// Contains reports whether a time and a Hilbert value are in the extent.
func (e Extent) Contains(micros int64, value uint64) bool {
	return e.From <= micros && micros < e.To && e.Hilbert.Contains(value)
}

// Intersect returns what two extents share, and whether that is anything.
func (e Extent) Intersect(other Extent) (Extent, bool) {
	shared := Extent{max(e.From, other.From), min(e.To, other.To), hilbert.Range{
		From: max(e.Hilbert.From, other.Hilbert.From), To: min(e.Hilbert.To, other.Hilbert.To),
	}}
	return shared, shared.From < shared.To && shared.Hilbert.From < shared.Hilbert.To
}

// Join returns the one extent that some others make up. It reports false if they
// overlap or leave a gap, or if any is empty.
func Join(parts ...Extent) (whole Extent, ok bool) {
	covered := new(big.Int)
	for i, p := range parts {
		for _, earlier := range parts[:i] {
			if _, overlaps := p.Intersect(earlier); overlaps {
				return whole, false
			}
		}
		if _, isSome := p.Intersect(p); !isSome {
			return whole, false
		}
		if i == 0 {
			whole = p
		}
		whole = Extent{min(whole.From, p.From), max(whole.To, p.To), hilbert.Range{
			From: min(whole.Hilbert.From, p.Hilbert.From), To: max(whole.Hilbert.To, p.Hilbert.To),
		}}
		covered.Add(covered, p.area())
	}
	return whole, len(parts) > 0 && covered.Cmp(whole.area()) == 0
}

func (e Extent) area() *big.Int {
	area := new(big.Int).SetUint64(e.Hilbert.To - e.Hilbert.From)
	return area.Mul(area, new(big.Int).SetUint64(uint64(e.To-e.From)))
}
