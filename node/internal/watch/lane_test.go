package watch

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/twin"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

func pointsOf(b *point.Batch) (points []point.Point) {
	for row := range b.Len() {
		points = append(points, b.Point(row))
	}
	return points
}

func TestALaneDealsEachQueueWhatItsSelectionPicks(t *testing.T) {
	total := 0
	for seed := range uint64(10) {
		r := rand.New(rand.NewPCG(seed, 0))
		h := NewHub(nil, nil, nil, 1<<30)
		var l lane
		for range 100 {
			l.add(newQueue(h, fenced{Selection: twin.RandomSelection(r)}, false))
		}
		b := twin.RandomBatch(r, 300)
		l.deal(write{place: place{1, 1}, parts: []group.Part{{Points: b}}})
		for _, q := range l.queues {
			got, want := pointsOf(drained(q)), pointsOf(rowsOf(b, q.filter.Rows(b)...))
			if total += len(want); fmt.Sprint(got) != fmt.Sprint(want) {
				t.Fatalf("seed %d: %+v was dealt %d points, want %d", seed, q.filter.Selection, len(got), len(want))
			}
		}
		if left := h.bytes.Load(); left != 0 {
			t.Fatalf("seed %d: empty queues are charged %d bytes", seed, left)
		}
	}
	if total < 1000 {
		t.Errorf("only %d points were compared", total)
	}
}

// A point should cost about the same however many boxes it is not in.
func BenchmarkDeal(b *testing.B) {
	const city, block = 3_000_000, 100_000
	r, h := rand.New(rand.NewPCG(1, 0)), NewHub(nil, nil, nil, 1<<30)
	points := new(point.Batch)
	for row := range 10_000 {
		points.AppendFixed(fmt.Sprint(row), int64(row), r.Int32N(city), r.Int32N(city))
	}
	for _, watches := range []int{1, 1000} {
		var l lane
		for range watches {
			west, south := r.Int32N(city), r.Int32N(city)
			l.add(newQueue(h, fenced{Selection: query.Selection{Box: &geo.Box{West: west, South: south, East: west + block, North: south + block}}}, false))
		}
		b.Run(fmt.Sprint(watches), func(b *testing.B) {
			var rows heldRows
			var given point.Batch
			for i := 1; b.Loop(); i++ {
				l.deal(write{place: place{1, 1}, parts: []group.Part{{Points: points}}})
				for _, q := range l.queues[i%20*watches/20 : (i%20+1)*watches/20] {
					rows = q.swap(rows)
					rows.moveTo(&given)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*points.Len()), "ns/point")
		})
	}
}

func TestASilentObjectDoesNotKeepTheWatchesThatHaveLeft(t *testing.T) {
	f := &feed{hub: NewHub(nil, nil, nil, 1<<30)}
	for range 100 {
		q := newQueue(f.hub, fenced{}, true)
		f.attach(q, cursor{})
		f.narrow(q, []string{"moored"})
		f.detach(q)
	}
	if drawn := f.objects["moored"].drawn; len(drawn) > 1 || drawn[0].queue.filter != nil {
		t.Errorf("it keeps %d queues, the first with the selection %v", len(drawn), drawn[0].queue.filter)
	}
}
