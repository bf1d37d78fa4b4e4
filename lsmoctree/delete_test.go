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

func TestAnIDIndexForgetsTheTimeOfADeletedPoint(t *testing.T) {
	h, b := newHarness(t, 8), newChance(4).batch(300)
	b.AppendFixed("a", 0, 0, 0)
	for micros := range int64(200) { // so that the leaf of the first ends later, and before the delete
		b.AppendFixed("b", micros, 0, 0)
	}
	b.AppendFixed("a", 2998*second, 1e9, 8e8)
	h.write(b)
	h.compact()
	h.delete(query.Selection{IDs: []string{"a"}, From: at(second)})
	h.compact()
	v := verifier{file: tableFile{table: h.tree.runs[0].table, engine: h.engine}}
	defer v.file.close()
	h.ok(v.verify(t.Context().Err))
	for n, want := range v.rebuilt {
		if v.rebuilt.has(n) && v.index.last[n] != want.last {
			t.Errorf("%q was last seen at %d, and the index has %d", v.points.IDs[n], want.last, v.index.last[n])
		}
	}
}
