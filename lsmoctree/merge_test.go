package lsmoctree

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/octrail/octrail/internal/vfs/memfs"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

func TestMergeDecodesOnlyLeavesThatChange(t *testing.T) {
	h := newHarness(t, 64)
	h.write(grid(60, 0))
	h.roll()
	var late point.Batch
	late.AppendFixed("a newcomer, first in the dictionary", 0, 5, 5)
	h.write(&late)
	h.delete(query.Selection{IDs: []string{"v3000"}})
	h.roll()

	view := must(h.tree.view())
	merged, stats, err := h.tree.writeTable(t.Context(), view.layers)
	h.ok(errors.Join(err, h.tree.replace(view, merged)))
	view.release()
	if stats.LeavesRead != 3 {
		t.Errorf("decoded %d leaves, want the newcomer's, the one that it joins and the one with the delete", stats.LeavesRead)
	}
	h.check(query.Selection{})
	h.check(query.Selection{IDs: []string{"v2999", "v3000"}})
}

func TestDeleteDuringAMergeStillHides(t *testing.T) {
	h := newHarness(t, 8)
	for s := range int64(2) {
		h.write(grid(5, s))
		h.roll()
	}
	h.fs.SetHook(func(call memfs.Call) error {
		if call.Op == "Sync" {
			h.fs.SetHook(nil)
			h.delete(query.Selection{IDs: []string{"v3", "v4"}})
			h.write(grid(2, 0)) // v3 comes back, and v2 gains a place
		}
		return nil
	})
	h.compact()
	h.check(query.Selection{})
	if h.restart(); h.twin.Count(query.Selection{}) != 50-4+2 {
		t.Fatal("the delete did not happen during the merge")
	}
	h.check(query.Selection{})
}

func TestCompactErasesADeletedObjectFromTheFiles(t *testing.T) {
	const secret = "Zq7#xW9@kLm"
	h := newHarness(t, 8)
	b := grid(5, 0)
	b.AppendFixed(secret, 0, 1, 1)
	h.write(b)
	stored := func() bool {
		v := verifier{file: tableFile{table: h.tree.runs[0].table, engine: h.engine}}
		defer v.file.close()
		h.ok(v.readSections())
		return slices.Contains(v.points.IDs, secret) || bytes.Contains(h.contents(h.save()+"/"+manifestName), []byte(secret[:3]))
	}
	if h.roll(); !stored() {
		t.Fatal("the id was never stored")
	}
	h.delete(query.Selection{IDs: []string{secret}})
	if h.compact(); stored() || len(h.tables()) != 1 {
		t.Errorf("the id is still in one of %v, or in the manifest", h.tables())
	}
	h.delete(query.Selection{})
	if h.compact(); len(h.tables()) != 0 || !h.tree.Summary().Empty {
		t.Errorf("an emptied tree has %v", h.tables())
	}
}

func TestPickTier(t *testing.T) {
	for _, c := range []struct {
		sizes    []int64
		from, to int
	}{
		{nil, 0, 0},
		{[]int64{10, 10, 10}, 0, 0},
		{[]int64{10, 10, 10, 10, 500}, 0, 4},
		{[]int64{10, 10, 10, 10, 60}, 0, 5},
		{[]int64{1, 10, 100, 1000, 10000}, 0, 0},
		{[]int64{1, 10, 1, 10, 1}, 1, 5},
		{[]int64{0, 10, 10, 0, 10, 10}, 0, 0},
		{slices.Repeat([]int64{5}, 30), 0, maxTier},
	} {
		if from, to := pickTier(c.sizes); from != c.from || to != c.to {
			t.Errorf("pickTier(%v) = [%d, %d), want [%d, %d)", c.sizes, from, to, c.from, c.to)
		}
	}
}

func startEngine(t *testing.T, fs *memfs.FS, memory int64) *Tree {
	e := NewEngine(Options{FS: fs, Memory: memory})
	t.Cleanup(func() { _ = e.Close() })
	return must(must(e.Open(liveDir, "")).CreateTree(treeID, testShape()))
}

func TestQuietTreeIsMergedToOneTable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tree := startEngine(t, memfs.New(), 0)
		must(tree.Write(grid(5, 0)))
		if err := tree.Delete(query.Selection{IDs: []string{"v1"}}); err != nil {
			t.Fatal(err)
		}
		must(tree.Write(grid(5, 1)))
		time.Sleep(quietAfter + mergeRetry)
		synctest.Wait()
		tree.store.engine.mu.Lock()
		defer tree.store.engine.mu.Unlock()
		if !tree.tidyLocked() || tree.runs[0].table.points != 49 {
			t.Errorf("%d runs and %d deletes", len(tree.runs), len(tree.deletes))
		}
	})
}

func TestWritesWaitForTheDisk(t *testing.T) {
	// Rolls only write tables and merges also open them, so each can be held up by itself.
	for stuck, behind := range map[string]func(*Tree) bool{
		"Create": func(t *Tree) bool { return t.store.engine.c0Bytes > t.store.engine.c0Budget },
		"Open":   func(t *Tree) bool { return len(t.runs) >= stallRuns },
	} {
		synctest.Test(t, func(t *testing.T) {
			fs, unstuck, written := memfs.New(), make(chan struct{}), make(chan struct{})
			tree := startEngine(t, fs, 64<<10)
			fs.SetHook(func(call memfs.Call) error {
				if call.Op == stuck {
					<-unstuck
				}
				return nil
			})
			go func() {
				defer close(written)
				for s := range int64(100) {
					must(tree.Write(grid(10, s)))
				}
			}()
			synctest.Wait()
			if n := len(tree.runs); !behind(tree) || n > stallRuns {
				t.Errorf("with %s stuck, writes stopped at %d runs", stuck, n)
			}
			close(unstuck)
			<-written
			if n := must(tree.Count(t.Context(), query.Selection{}, nil)); n != 100*100 {
				t.Errorf("with %s stuck for a while, %d points were stored", stuck, n)
			}
		})
	}
}

func TestFailedRollStopsWritesButNotSearches(t *testing.T) {
	fs, full := memfs.New(), errors.New("disk full")
	tree := startEngine(t, fs, 64<<10)
	fs.SetHook(func(call memfs.Call) error {
		if call.Op == "WriteAt" {
			return full
		}
		return nil
	})
	var stored int64
	var err error
	for ; err == nil && stored < 100; stored++ {
		_, err = tree.Write(grid(10, stored))
	}
	if n := must(tree.Count(t.Context(), query.Selection{}, nil)); !errors.Is(err, full) || n != 100*(stored-1) {
		t.Errorf("write %d failed with %v, and %d points are stored", stored, err, n)
	}
}

func TestManyTreesShareOneBudget(t *testing.T) {
	const memory = 256 << 10
	store := startEngine(t, memfs.New(), memory).store
	for id := range uint64(100) {
		must(must(store.CreateTree(100+id, testShape())).Write(grid(10, 0)))
		store.engine.mu.Lock()
		if used := store.engine.c0Bytes; used > memory {
			t.Errorf("%d trees take %d bytes", id+1, used)
		}
		store.engine.mu.Unlock()
	}
}

func TestAttributeNamesPastTheLimitRejectOnlyTheirRows(t *testing.T) {
	h := newHarness(t, 8)
	var b point.Batch
	add := func(firstName, names int) {
		p := point.Point{ID: "a", Time: *at(int64(b.Len())), Attrs: map[string]point.Value{}}
		for n := range names {
			p.Attrs[fmt.Sprint("n", firstName+n)] = point.Int(1)
		}
		h.ok(b.Append(p))
	}
	for row := range 4 {
		add(250*row, 250)
	}
	add(1000, 25) // one too many
	add(2000, 24)
	add(0, 3)
	b.AppendFixed("a", testShape().To, 0, 0)
	b.AppendFixed("", 0, 0, 0)
	want := []point.Rejection{{Row: 4, Reason: point.TooManyNames}, {Row: 7, Reason: OutsideShape}, {Row: 8, Reason: point.NoID}}
	for range 2 {
		if got := must(h.tree.Write(&b)); !slices.Equal(got, want) || len(h.tree.Summary().Attrs) != maxNames {
			t.Errorf("rejected %v, want %v, with %d names", got, want, len(h.tree.Summary().Attrs))
		}
		h.restart()
	}
	h.twin.Write(b.Without(want))
	h.check(query.Selection{})
}
