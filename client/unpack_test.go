package client_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// These points have so many attributes that two goroutines decode their packs.
func TestEveryPointOfAHeavyAnswerComesOnceAndWhole(t *testing.T) {
	const rows, attrs = 40_000, 20
	_, c := startStore(t)
	var b point.Batch
	for row := range rows {
		b.AppendFixed(fmt.Sprint(row%50), 1e15+int64(row), int32(row%200)*1e4, int32(row/200)*1e4)
		for attr := range attrs {
			b.AddAttr(fmt.Sprintf("%02d", attr)).Append(row, point.Int(int64(row%50*attr)))
		}
	}
	w := c.NewWriter(t.Context(), "s", client.WriterOptions{})
	must(t, w.WriteBatch(&b, nil), w.Close())
	_, err := c.Compact(t.Context(), "s")
	must(t, err)

	for _, way := range []struct {
		lend    bool
		batches int // after which the loop is left
	}{{true, 2}, {true, rows}, {false, rows}} {
		result, err := c.Query(t.Context(), "s", query.Selection{}, client.QueryOptions{})
		must(t, err)
		all, seen, taken := result.Batches(), make([]int, rows), 0
		if way.lend {
			all = result.BorrowBatches()
		}
		for b, err := range all {
			must(t, err)
			for i, micros := range b.Time {
				row := int(micros - 1e15)
				if seen[row]++; b.IDs[b.ID[i]] != fmt.Sprint(row%50) || b.Attrs[attrs-1].Value(i).Int() != int64(row%50*(attrs-1)) {
					t.Fatalf("row %d came as %v", row, b.Point(i))
				}
			}
			if taken++; taken == way.batches {
				break
			}
		}
		if slices.Max(seen) != 1 || taken < way.batches && slices.Min(seen) != 1 {
			t.Errorf("%+v: points came from %d to %d times", way, slices.Min(seen), slices.Max(seen))
		}
	}
}
