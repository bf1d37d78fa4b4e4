package lsmoctree

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/octrail/octrail/hilbert"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

func TestADeleteAlongTheCurveSparesTheRestThroughRestartAndMerge(t *testing.T) {
	h, b := newHarness(t, 8), newChance(1).batch(500)
	var values []uint64
	for row := range b.Len() {
		values = append(values, hilbert.Value(b.Lon[row], b.Lat[row]))
	}
	sorted := slices.Sorted(slices.Values(values))
	along := hilbert.Range{From: sorted[100], To: sorted[400]}
	var spared []uint32
	for row, value := range values {
		if !along.Contains(value) || b.Time[row] < 0 {
			spared = append(spared, uint32(row))
		}
	}
	left := new(point.Batch)
	left.AppendRows(b, spared)
	h.twin.Write(left)
	must(h.tree.Write(b))
	h.ok(h.tree.DeleteAlong(query.Selection{From: at(0)}, along))
	for _, step := range []func(){func() {}, h.restart, h.compact} {
		step()
		h.check(query.Selection{})
	}
	if left.Len() == b.Len() {
		t.Error("nothing was deleted")
	}
}

func TestExpiryLetsAFeedGoOn(t *testing.T) {
	h := newHarness(t, 8)
	h.write(newChance(2).batch(200))
	f := h.tree.Feed()
	defer f.Close()
	h.ok(h.tree.Expire(second))
	h.twin.Delete(query.Selection{To: at(second)})
	h.check(query.Selection{})
	for _, err := range f.Next(t.Context()) {
		h.ok(err)
	}
}

func TestRemovalsAreAwaitedWhileACheckpointHoldsATable(t *testing.T) {
	h := newHarness(t, 8)
	h.write(newChance(3).batch(200))
	held := h.store.Checkpoint()
	h.delete(query.Selection{From: at(0)})
	h.compact()
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if err := h.store.AwaitRemovals(ended); !errors.Is(err, context.Canceled) {
		t.Errorf("while it is held: got %v", err)
	}
	held.Release()
	if err := h.store.AwaitRemovals(ended); err != nil || len(h.tables()) != 1 {
		t.Errorf("afterwards: got %v and %v", err, h.tables())
	}
}
