package lsmoctree

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/octrail/octrail/internal/twin"
	"github.com/octrail/octrail/internal/vfs/memfs"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

func TestTreeAgreesWithItsTwin(t *testing.T) {
	seeds := 40
	if testing.Short() {
		seeds = 8
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			c := newChance(seed)
			h := newHarness(t, oneOf(c, 1, 4, 16, 100))
			for range 60 {
				switch n := c.IntN(20); {
				case n < 9:
					h.write(c.batch(oneOf(c, 1, 5, 40, 150)))
				case n < 11:
					h.delete(c.identities())
				case n < 15:
					h.roll()
				case n < 18:
					h.mergeSome(c)
				case n < 19:
					h.compact()
				default:
					h.restart()
				}
				h.check(c.selection())
				h.check(c.selection())
			}
			h.check(query.Selection{})
			if report := must(h.tree.Verify(t.Context())); len(report.Problems) > 0 {
				t.Error(report.Problems)
			}
		})
	}
}

// mergeSome merges any stretch of tables, not only those that the merger would choose.
func (h *harness) mergeSome(c chance) {
	h.ok(h.tree.merge(h.Context(), func() []*run {
		runs := h.tree.runs[c.IntN(len(h.tree.runs)+1):]
		n := 0
		for n < len(runs) && runs[n].table != nil && (n < 2 || c.IntN(2) == 0) {
			n++
		}
		return runs[:n]
	}))
}

// history is a fixed series of changes with a checkpoint after every few.
type history struct {
	steps []func(*Tree) error
	saved []*twin.Store // what each checkpoint must hold
}

func checkpointDir(n int) string { return fmt.Sprint("/checkpoints/", n) }

func newHistory(t *testing.T) (h history) {
	c := newChance(1)
	var changes []func(*twin.Store)
	for n := range 4 {
		for range 2 {
			b, s := c.batch(60), query.Selection{IDs: []string{c.id()}}
			h.steps = append(h.steps,
				func(tree *Tree) error { _, err := tree.Write(b); return err },
				func(tree *Tree) error { return tree.Delete(s) })
			changes = append(changes, func(w *twin.Store) { w.Write(b); w.Delete(s) })
		}
		if n%2 == 1 {
			h.steps = append(h.steps, func(tree *Tree) error { return tree.Compact(t.Context()) })
		}
		h.steps = append(h.steps, func(tree *Tree) error {
			checkpoint := tree.store.Checkpoint()
			defer checkpoint.Release()
			return checkpoint.Save(t.Context(), checkpointDir(n))
		}, nil)
		h.saved = append(h.saved, new(twin.Store))
		for _, change := range changes {
			change(h.saved[n])
		}
	}
	return h
}

// play runs the steps until one fails, and counts the checkpoints that were saved.
func (h history) play(fs *memfs.FS, saves *int) (err error) {
	e := newEngine(Options{FS: fs})
	e.leafPoints = 16
	defer func() { err = errors.Join(err, e.Close()) }()
	store, err := e.Open(liveDir, "")
	if err != nil {
		return err
	}
	tree := must(store.CreateTree(treeID, testShape()))
	for _, step := range h.steps {
		if step == nil {
			*saves++
		} else if err := step(tree); err != nil {
			return err
		}
	}
	return nil
}

// checkRecovery requires each finished checkpoint to open whole, and the next one
// to open whole or not at all.
func (h history) checkRecovery(t *testing.T, fs *memfs.FS, saves int) error {
	for n := max(0, saves-1); n < min(saves+1, len(h.saved)); n++ {
		e := newEngine(Options{FS: fs})
		store, err := e.Open(liveDir, checkpointDir(n))
		if err == nil {
			err = agree(t, store.Tree(treeID), h.saved[n], query.Selection{})
		} else if _, missing := fs.Open(checkpointDir(n) + "/" + manifestName); n == saves && missing != nil {
			err = nil
		}
		if err = errors.Join(err, e.Close()); err != nil {
			return fmt.Errorf("checkpoint %d: %w", n, err)
		}
	}
	return nil
}

func TestCheckpointsSurviveACrashAtEveryCall(t *testing.T) {
	h, fs, saves, crashes := newHistory(t), memfs.New(), 0, 0
	fs.SetHook(func(call memfs.Call) error {
		if !call.Mutates {
			return nil
		}
		crashes++
		for _, luck := range []*rand.Rand{nil, newChance(call.N).Rand} {
			if err := h.checkRecovery(t, fs.Crash(luck), saves); err != nil {
				t.Fatalf("crash before %+v: %v", call, err)
			}
		}
		return nil
	})
	if err := h.play(fs, &saves); err != nil || saves != len(h.saved) || crashes < 50 {
		t.Fatalf("%d checkpoints and %d crashes: %v", saves, crashes, err)
	}
}

func TestAFailureAtAnyCallIsReportedAndLosesNothing(t *testing.T) {
	h, broken := newHistory(t), errors.New("the disk broke")
	for n, reached := 0, true; reached; n++ {
		fs, saves, calls := memfs.New(), 0, 0
		var failed memfs.Call
		fs.SetHook(func(call memfs.Call) error {
			if call.Op == "Close" || call.Op == "ReadAt" && call.N%16 != 0 {
				return nil
			}
			if calls++; calls-1 != n {
				return nil
			}
			failed = call
			return broken
		})
		err := h.play(fs, &saves)
		fs.SetHook(nil)
		harmless := failed.Op == "RemoveAll" // failing to clean up loses nothing
		if reached = calls > n; reached && !harmless && !errors.Is(err, broken) {
			t.Fatalf("%+v failed, and the error was %v", failed, err)
		}
		if err := h.checkRecovery(t, fs.Crash(nil), saves); err != nil {
			t.Fatalf("after %+v failed: %v", failed, err)
		}
	}
}

// One writer numbers its points in order and rewrites old ones, under a budget so
// small that it rolls, merges and waits all the time.
func TestReadersSeeEachAcknowledgedPointOnceDuringRollsAndMerges(t *testing.T) {
	const batches, rows, memory = 200, 100, 256 << 10
	fs := memfs.New()
	e := NewEngine(Options{FS: fs, Memory: memory})
	defer e.Close()
	store := must(e.Open(liveDir, ""))
	tree := must(store.CreateTree(treeID, testShape()))
	numbered := func(first int) *point.Batch {
		b := new(point.Batch)
		for n := first; n < first+rows; n++ {
			b.AppendFixed(fmt.Sprint(n%37), int64(n), int32(n*7919%1000)*1e4, int32(n%13)*1e5)
		}
		return b
	}

	var acknowledged atomic.Int64
	var readers sync.WaitGroup
	for range 2 {
		readers.Go(func() {
			for before := int64(0); before < batches*rows && !t.Failed(); {
				before = acknowledged.Load()
				found, err := find(t, tree, query.Selection{To: at(before)}, nil)
				seen := make(map[int64]bool)
				for _, p := range found {
					seen[p.Time.UnixMicro()] = true
				}
				n, countErr := tree.Count(t.Context(), query.Selection{To: at(before)}, nil)
				if err != nil || countErr != nil || int64(len(found)) != before || len(seen) != len(found) || n != before {
					t.Errorf("after %d points: found %d, %d distinct, counted %d: %v, %v", before, len(found), len(seen), n, err, countErr)
				}
			}
		})
	}
	for i := range batches {
		must(tree.Write(numbered(i * rows)))
		must(tree.Write(numbered(i / 2 * rows)))
		acknowledged.Store(int64(i+1) * rows)
		e.mu.Lock()
		if e.c0Bytes > memory {
			t.Errorf("C0s take %d bytes, of a whole budget of %d", e.c0Bytes, memory)
		}
		e.mu.Unlock()
	}
	readers.Wait()
	if tables := tree.Summary().Tables; tables == 0 || tables > 2*stallRuns {
		t.Errorf("%d tables: rolls or merges did not keep up", tables)
	}
}
