package lsmoctree

import "testing"

func TestMergeDebtIsTheTablesThatAreDue(t *testing.T) {
	h := newHarness(t, 64)
	engine := h.tree.store.engine
	for tables := range int64(minTier) {
		if a := engine.Activity(); a.MergeDebt != 0 {
			t.Errorf("with %d tables: %+v", tables, a)
		}
		h.write(grid(5, tables))
		h.roll()
	}
	if a := engine.Activity(); a.MergeDebt != h.tree.Summary().Bytes || a.MergeDebt != a.RolledBytes || a.MaxRuns != minTier {
		t.Errorf("with a tier: %+v", a)
	}
	engine.mergeNext(t.Context())
	if a := engine.Activity(); a.MergeDebt != 0 || a.Merges != 1 || a.MaxRuns != 0 {
		t.Errorf("after its merge: %+v", a)
	}
}
