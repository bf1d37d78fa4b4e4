package geo

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestBetweenDividesTheDistance(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	draw := func() Position { return Position{int32(r.Int64N(2*MaxLon) - MaxLon), r.Int32N(2*MaxLat) - MaxLat} }
	for range 1000 {
		a, b, fraction := draw(), draw(), r.Float64()
		p, whole := Between(a, b, fraction), Distance(a, b)
		if math.Abs(Distance(a, p)-fraction*whole) > 0.02 || math.Abs(Distance(p, b)-(1-fraction)*whole) > 0.02 {
			t.Fatalf("%v of the way from %v to %v is not %v", fraction, a, b, p)
		}
		for _, other := range []Position{a, a.antipode()} {
			if p := Between(a, other, fraction); p != a {
				t.Fatalf("between %v and %v lies %v", a, other, p)
			}
		}
	}
}
