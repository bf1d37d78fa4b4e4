package scheduler

import (
	"math"
	"math/rand/v2"
	"slices"
)

// sampleValues puts a cut within about a hundredth of its quantile.
const sampleValues = 2048

// Sample is Hilbert values drawn evenly from those of Seen points.
type Sample struct {
	Seen   int64
	Values []uint64
}

// Reservoir keeps a Sample of all that it is shown. It works out how many points
// to skip before the next that it keeps (Li's Algorithm L), so most cost nothing.
type Reservoir struct {
	sample    Sample
	chance    *rand.Rand
	threshold float64 // the largest of the random keys that the kept points stand for
	next      int64   // the number of the next point to keep
}

// NewReservoir returns an empty reservoir, whose choices follow from the seed.
func NewReservoir(seed uint64) *Reservoir {
	return &Reservoir{chance: rand.New(rand.NewPCG(seed, 0)), threshold: 1}
}

// Show offers n more points, and calls value for those that are kept.
func (r *Reservoir) Show(n int, value func(i int) uint64) {
	s := &r.sample
	for r.next < s.Seen+int64(n) {
		if kept := value(int(r.next - s.Seen)); len(s.Values) < sampleValues {
			s.Values = append(s.Values, kept)
		} else {
			s.Values[r.chance.IntN(sampleValues)] = kept
		}
		if r.next++; len(s.Values) == sampleValues {
			r.threshold *= math.Exp(-r.chance.ExpFloat64() / sampleValues)
			r.next += int64(r.chance.ExpFloat64() / -math.Log1p(-r.threshold))
		}
	}
	s.Seen += int64(n)
}

// Sample returns a copy of the sample.
func (r *Reservoir) Sample() Sample {
	return Sample{Seen: r.sample.Seen, Values: slices.Clone(r.sample.Values)}
}

// Seen returns how many points it has been shown.
func (r *Reservoir) Seen() int64 { return r.sample.Seen }
