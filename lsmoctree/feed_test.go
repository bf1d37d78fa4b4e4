package lsmoctree

import (
	"testing"

	"github.com/octrail/octrail/query"
)

// pour writes a feed's next round to another tree, and returns its size.
func pour(h *harness, f *Feed, to *Tree, between func()) (points int) {
	for b, err := range f.Next(h.Context()) {
		h.ok(err)
		must(to.Write(b))
		points += b.Len()
		between()
	}
	return points
}

// churn does something that a tree's owner might, but delete.
func (h *harness) churn(c chance) {
	switch c.IntN(6) {
	case 0:
		h.roll()
	case 1:
		h.engine.mergeNext(h.Context())
	case 2:
		if c.IntN(4) == 0 {
			h.compact()
		}
	default:
		h.write(c.batch(1 + c.IntN(60)))
	}
}

func TestAFeedsRoundsMakeTheSameTreeWhateverHappensMeanwhile(t *testing.T) {
	for seed := range 40 {
		h, c := newHarness(t, 8), newChance(seed)
		h.engine.searchBudget = 0 // so that a round takes several steps
		h.write(c.batch(1500))
		h.delete(c.identities())
		if c.IntN(2) == 0 {
			h.restart()
		}
		to, f := must(h.store.CreateTree(treeID+1, testShape())), h.tree.Feed()
		for range 1 + c.IntN(4) {
			pour(h, f, to, func() { h.churn(c) })
			for range c.IntN(12) {
				h.churn(c)
			}
		}
		pour(h, f, to, func() {})
		if err := agree(t, to, &h.twin, query.Selection{}); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
	}
}

func TestMergesDoNotMakeAFeedRepeatOldPoints(t *testing.T) {
	h := newHarness(t, 8)
	to, f := must(h.store.CreateTree(treeID+1, testShape())), h.tree.Feed()
	for round, tables := range []int{minTier - 1, 2 * minTier} {
		for i := range tables {
			h.write(grid(3, int64(round*100+i)))
			h.roll()
			h.engine.mergeNext(t.Context())
		}
		if got, want := pour(h, f, to, func() {}), tables*grid(3, 0).Len(); got != want {
			t.Errorf("round %d has %d points, want %d", round, got, want)
		}
	}
	if n := h.tree.Summary().Tables; n >= 3*minTier-1 {
		t.Errorf("nothing was merged: there are %d tables", n)
	}
}

func TestAFeedFailsAfterADelete(t *testing.T) {
	h := newHarness(t, 8)
	h.write(grid(3, 0))
	f := h.tree.Feed()
	pour(h, f, must(h.store.CreateTree(treeID+1, testShape())), func() {})
	h.delete(query.Selection{From: at(0)})
	var failure error
	for _, err := range f.Next(t.Context()) {
		failure = err
	}
	if failure == nil {
		t.Error("the round succeeded")
	}
}

func TestARetiredTreeIsReadableUntilDroppedAndInNoCheckpoint(t *testing.T) {
	h := newHarness(t, 8)
	h.write(grid(5, 0))
	h.roll()
	h.write(grid(5, 1))
	drop := h.store.RetireTree(treeID)
	h.check(query.Selection{})
	if must(h.engine.Open("/other", h.save())).Tree(treeID) != nil {
		t.Error("the checkpoint has the tree")
	}
	drop()
	if _, err := find(t, h.tree, query.Selection{}, nil); err == nil || len(h.tables()) > 0 {
		t.Errorf("after the drop: got %v, and the tables %v", err, h.tables())
	}
}
