package lsmoctree

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/octrail/octrail/internal/vfs/memfs"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

func TestARepairedTreeAgreesWithTheTwinWhateverHappensMeanwhile(t *testing.T) {
	for seed := range 40 {
		h, sound, c := newHarness(t, 8), newHarness(t, 5), newChance(seed)
		both := func() {
			if b, s := c.batch(1+c.IntN(80)), c.identities(); c.IntN(5) == 0 && len(s.IDs) > 0 {
				h.delete(s)
				sound.delete(s)
			} else {
				h.write(b)
				sound.write(b)
			}
			if c.IntN(2) == 0 {
				h.roll()
				h.engine.mergeNext(t.Context())
			}
		}
		for range 8 {
			both()
		}
		h.roll()
		bad := oneOf(c, h.tables()...)
		h.flip(bad, 8*headerBytes+3)
		if must(h.tree.Verify(t.Context())); !slices.Equal(h.store.Damaged(), []uint64{treeID}) {
			t.Fatalf("seed %d: the damaged trees are %v", seed, h.store.Damaged())
		}
		both()
		sound.engine.searchBudget = 0
		h.ok(h.tree.Repair(t.Context(), func(write func(*point.Batch) error) error {
			both()
			for b, err := range sound.tree.Search(t.Context(), query.Selection{}, query.Attrs{}, nil) {
				h.ok(errors.Join(err, write(b)))
				both()
			}
			return nil
		}))
		if len(h.store.Damaged()) > 0 || slices.Contains(h.tables(), bad) {
			t.Fatalf("seed %d: the damaged table is still there", seed)
		}
		for _, step := range []func(){func() {}, h.restart, h.compact} {
			step()
			if err := agree(t, h.tree, &h.twin, query.Selection{}); err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
		}
	}
}

func TestARepairThatFailsChangesNothing(t *testing.T) {
	h, errFetch := newHarness(t, 8), errors.New("no copy")
	h.write(grid(5, 0))
	err := h.tree.Repair(t.Context(), func(write func(*point.Batch) error) error { return errors.Join(write(grid(5, 1)), errFetch) })
	if h.check(query.Selection{}); !errors.Is(err, errFetch) {
		t.Errorf("got %v", err)
	}
}

func TestALostTableFailsOnlyTheSearchesThatMeetIt(t *testing.T) {
	h := newHarness(t, 8)
	h.write(grid(5, 0))
	h.roll()
	lost := strings.TrimPrefix(h.tables()[0], liveDir)
	h.write(grid(5, 100))
	dir := h.save()
	h.ok(h.fs.RemoveAll(dir + lost))
	store := must(h.engine.Open("/other", dir))
	h.ok(agree(t, store.Tree(treeID), &h.twin, query.Selection{From: at(100 * second)}))
	if _, err := find(t, store.Tree(treeID), query.Selection{}, nil); !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), lost) || len(store.Damaged()) != 1 {
		t.Errorf("got %v", err)
	}
}

func TestACursorMeansTheSameInATreeWithOtherRuns(t *testing.T) {
	for seed := range 20 {
		a, b, c := newHarness(t, 8), newHarness(t, 300), newChance(seed)
		for range 6 {
			batch := c.batch(500)
			a.write(batch)
			b.write(batch)
			a.roll()
			if c.IntN(2) == 0 {
				b.compact()
			}
		}
		a.engine.searchBudget, b.engine.searchBudget = 0, 0
		var cursor Cursor
		var got []point.Point
		steps := 0
		for ; !cursor.Done; steps++ {
			for batch, err := range oneOf(c, a, b).tree.SearchFrom(t.Context(), query.Selection{}, query.Attrs{}, nil, &cursor) {
				a.ok(err)
				for row := range batch.Len() {
					got = append(got, batch.Point(row))
				}
				break
			}
		}
		if err := a.twin.Check(query.Selection{}, got); err != nil || steps < 3 {
			t.Fatalf("seed %d: after %d steps: %v", seed, steps, err)
		}
	}
}

func TestARollWaitsForRoomOnAFullDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fsys := memfs.New()
		e := NewEngine(Options{FS: fsys})
		defer e.Close()
		tree := must(must(e.Open(liveDir, "")).CreateTree(treeID, testShape()))
		fsys.SetSize(1)
		must(tree.Write(grid(5, 0)))
		tree.store.Checkpoint().Release()
		time.Sleep(3 * fullRetry)
		if _, err := tree.Write(grid(5, 1)); err != nil || tree.Summary().Tables > 0 {
			t.Fatalf("while full: got %v and %+v", err, tree.Summary())
		}
		fsys.SetSize(0)
		if time.Sleep(2 * fullRetry); tree.Summary().Tables != 1 {
			t.Errorf("with room again: %+v", tree.Summary())
		}
	})
}
