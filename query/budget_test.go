package query

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"testing"

	"github.com/octrail/octrail/point"
)

func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestABudgetIsToldAboutWhatIsHeld(t *testing.T) {
	const n, inBatch = 30_000, 1000
	batches := func(add func(*point.Batch) error) (err error) {
		for first := 0; first < n; first += inBatch {
			b := new(point.Batch)
			for i := first; i < first+inBatch; i++ {
				b.AppendFixed(fmt.Sprint("vehicle-", i), int64(i), int32(i), 0)
			}
			err = errors.Join(err, add(b))
		}
		return err
	}
	tallying := func(g Grouping) func(Budget) (any, error) {
		return func(budget Budget) (any, error) {
			tally := NewTally(g)
			tally.Budget = budget
			return tally, batches(func(b *point.Batch) (err error) {
				for row := 0; row < b.Len() && err == nil; row++ {
					if p := b.Point(row); g.Distinct {
						err = tally.Add(Bucket{Key: Key{Lon: p.Lon}}, p.ID)
					} else {
						err = tally.Add(Bucket{Key: Key{Lon: p.Lon, Value: point.Text(p.ID)}, Count: 1})
					}
				}
				return err
			})
		}
	}
	for name, fill := range map[string]func(Budget) (any, error){
		"cells":    tallying(Grouping{By: ByCell, Degrees: 1e-7}),
		"ids":      tallying(Grouping{By: ByID}),
		"distinct": tallying(Grouping{By: ByCell, Degrees: 1e-6, Distinct: true}),
		"ends": func(budget Budget) (any, error) {
			ends := &Ends{Budget: budget}
			err := batches(func(b *point.Batch) error {
				ends.Add(b)
				return ends.Reserve(0)
			})
			return []any{ends, ends.Selected(Selection{})}, err
		},
		"neighbors": func(budget Budget) (any, error) {
			neighbors := NewNeighbors(Nearest{K: n, Objects: true}, math.Inf(1))
			neighbors.Budget = budget
			return neighbors, batches(func(b *point.Batch) error { return neighbors.Add(b, Selection{}.Rows(b)) })
		},
	} {
		var told int64
		errNo, before := errors.New("no"), liveBytes()
		held, err := fill(func(bytes int64) error {
			told = bytes
			return nil
		})
		if taken := liveBytes() - before; err != nil || told < taken*9/10 || told > taken*2 {
			t.Errorf("%s take %d bytes, and the budget was told %d: %v", name, taken, told, err)
		}
		runtime.KeepAlive(held)
		if _, err := fill(func(int64) error { return errNo }); !errors.Is(err, errNo) {
			t.Errorf("%s: past the budget, got %v", name, err)
		}
	}
}
