package roster

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/octrail/octrail/internal/twin"
	"github.com/octrail/octrail/internal/vfs/memfs"
	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

type Tree = lsmoctree.Tree

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func oneOf[T any](r *rand.Rand, values ...T) T { return values[r.IntN(len(values))] }

func at(micros int64) *time.Time { return new(time.UnixMicro(micros)) }

// forest is a store of trees, each beside its twin. Shard n has the times [10n, 10n+10).
type forest struct {
	*testing.T
	fs    *memfs.FS
	store *lsmoctree.Store
	cache *Cache
	key   Key
	trees []*Tree
	twins map[*Tree]*twin.Store
	ids   map[*Tree]uint64
}

func newForest(t *testing.T) *forest {
	f := &forest{T: t, fs: memfs.New(), cache: NewCache(1 << 20), twins: make(map[*Tree]*twin.Store), ids: make(map[*Tree]uint64)}
	engine := lsmoctree.NewEngine(lsmoctree.Options{FS: f.fs})
	t.Cleanup(func() { f.ok(engine.Close()) })
	f.store = must(engine.Open("/store", ""))
	return f
}

func (f *forest) ok(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *forest) plant(shard int) *Tree {
	id := uint64(len(f.ids))
	tree := must(f.store.CreateTree(id, lsmoctree.Shape{From: 10 * int64(shard), To: 10*int64(shard) + 10}))
	f.trees, f.twins[tree], f.ids[tree] = append(f.trees, tree), new(twin.Store), id
	return tree
}

func (f *forest) put(tree *Tree, id string, offset int64, lon int32) {
	var b point.Batch
	b.AppendFixed(id, tree.Shape().From+offset, lon, int32(f.ids[tree]))
	must(tree.Write(&b))
	f.twins[tree].Write(&b)
}

func (f *forest) erase(tree *Tree, s query.Selection) {
	f.ok(tree.Delete(s))
	f.twins[tree].Delete(s)
}

func (f *forest) follow(trees []*Tree, leads []Lead, s query.Selection) (ends query.Ends, err error) {
	for _, lead := range leads {
		s := s
		if lead.Only != nil {
			s.IDs = lead.Only
		}
		err = errors.Join(err, trees[lead.Tree].Ends(f.Context(), s, &ends, nil))
	}
	return ends, err
}

// latest follows the leads, calling meanwhile before the first, and checks what it finds.
func (f *forest) latest(trees []*Tree, s query.Selection, meanwhile func()) (leads []Lead, err error) {
	var ends query.Ends
	err = f.cache.Search(f.Context(), f.key, trees, s, func(given []Lead) (err error) {
		if leads = given; meanwhile != nil {
			meanwhile()
			meanwhile = nil
		}
		ends, err = f.follow(trees, leads, s)
		return err
	})
	if err != nil {
		return nil, err
	}
	var all twin.Store
	for _, tree := range trees {
		var b point.Batch
		for _, p := range f.twins[tree].Ends(s, false) {
			f.ok(b.Append(p))
		}
		all.Write(&b)
	}
	return leads, twin.Same(twin.Points(ends.Selected(query.Selection{})), all.Ends(s, false))
}

// years has a tree for each shard, all with the same 40 objects. Each of the others is only in the one that it names.
func years(t *testing.T, shards int, others ...int) *forest {
	f := newForest(t)
	f.grow(shards, others...)
	return f
}

func (f *forest) grow(shards int, others ...int) {
	for shard := len(f.trees); shard < shards; shard++ {
		tree := f.plant(shard)
		for n := range 40 {
			f.put(tree, fmt.Sprint(n), 5, 0)
		}
		if slices.Contains(others, shard) {
			f.put(tree, fmt.Sprint("only in ", shard), 5, 0)
		}
		f.ok(tree.Compact(f.Context()))
	}
}

func (f *forest) expect(want string, trees []*Tree, s query.Selection) {
	f.Helper()
	if leads, err := f.latest(trees, s, nil); err != nil || fmt.Sprint(leads) != want {
		f.Errorf("the leads are %v, want %v: %v", leads, want, err)
	}
}

func TestLeadsAreOnlyTheTreesThatHoldTheAnswer(t *testing.T) {
	f := years(t, 30, 3, 20)
	f.expect("[{3 [only in 3]} {20 [only in 20]} {29 []}]", f.trees, query.Selection{})
	f.expect("[{20 [only in 20]} {29 [7]}]", f.trees, query.Selection{IDs: []string{"7", "only in 20", "nobody"}})
	f.expect("[{3 [only in 3]} {14 []}]", f.trees[:15], query.Selection{To: at(150)})

	f.put(f.trees[9], "late", 0, 0)
	f.expect("[{3 [only in 3]} {9 []} {20 [only in 20]} {29 []}]", f.trees, query.Selection{})
	f.ok(f.trees[9].Compact(t.Context()))
	f.expect("[{3 [only in 3]} {9 [late]} {20 [only in 20]} {29 []}]", f.trees, query.Selection{})
}

func TestARosterOutlivesTheExpiryOfItsOldestTrees(t *testing.T) {
	f := years(t, 20, 0, 10)
	must(f.latest(f.trees, query.Selection{}, nil))
	f.store.RetireTree(f.ids[f.trees[0]])()
	f.erase(f.trees[1], query.Selection{To: at(16)})
	f.expect("[{0 []} {9 [only in 10]}]", f.trees[1:], query.Selection{IDs: []string{"only in 0", "only in 10"}}) // which enrolls nothing
}

func TestLeadsAreGivenAgainAfterADelete(t *testing.T) {
	f := years(t, 10)
	if _, err := f.latest(f.trees, query.Selection{}, func() { f.erase(f.trees[9], query.Selection{IDs: []string{"7"}}) }); err != nil {
		t.Error(err)
	}
}

func TestATreeThatCannotBeEnrolledIsALead(t *testing.T) {
	f := years(t, 1)
	f.ok(f.fs.RemoveAll("/store/" + must(f.fs.List("/store"))[0]))
	f.grow(10)
	if _, err := f.latest(f.trees, query.Selection{}, nil); !errors.Is(err, lsmoctree.ErrDamaged) {
		t.Errorf("the search ended with %v", err)
	}
}

func TestARosterThatCameOutOfOrderIsMadeAgainForThePast(t *testing.T) {
	f := years(t, 30)
	f.expect("[{15 []}]", f.trees[14:], query.Selection{From: at(140)})
	f.expect("[{29 []}]", f.trees, query.Selection{})
	f.expect("[{13 []}]", f.trees[:14], query.Selection{To: at(140)})
	f.expect("[{29 [7]}]", f.trees, query.Selection{IDs: []string{"7"}}) // so it has kept the others
}

func TestObjectsThatDoNotFitLeaveRoomForThoseThatDo(t *testing.T) {
	f := years(t, 30)
	for n := range 500 {
		f.put(f.trees[0], fmt.Sprint("old ", n), 0, 0)
	}
	f.ok(f.trees[0].Compact(t.Context()))
	f.cache = NewCache(20_000)
	f.expect("[{9 []}]", f.trees[20:], query.Selection{From: at(200)})
	f.expect(fmt.Sprint(everyLead(30)), f.trees, query.Selection{})
	f.expect("[{9 []}]", f.trees[20:], query.Selection{From: at(200)})
	if leads := must(f.latest(f.trees, query.Selection{}, nil)); len(leads) != 21 {
		t.Errorf("what had not fitted was tried again, leaving the leads %v", leads)
	}
}

func TestRostersShareTheCache(t *testing.T) {
	f := years(t, 10)
	f.cache = NewCache(15_000)
	for f.key.Stream = range 5 {
		f.expect("[{9 []}]", f.trees, query.Selection{})
	}
	if kept := f.cache.entries; len(kept) != 2 || kept[Key{Stream: 3}] == nil || kept[Key{Stream: 4}] == nil {
		t.Errorf("the cache has %v", kept)
	}
}

func TestACancelledSearchOpensNoMoreTrees(t *testing.T) {
	f := years(t, 10)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	var trees []asked
	for _, tree := range f.trees {
		trees = append(trees, asked{tree, tree.Summary()})
	}
	r := newRoster()
	if r.enrollAll(ctx, trees, 1<<20); len(r.members) != 1 || r.isCurrent(trees[0]) {
		t.Errorf("the members are %+v", r.members)
	}
}

// Each object is deleted from one tree after another, the newest first, so it always has a point in the oldest.
func TestNoObjectGoesMissingWhileTreesChange(t *testing.T) {
	f := years(t, 16)
	var searchers sync.WaitGroup
	var isDone atomic.Bool
	for n := range 3 {
		searchers.Go(func() {
			sel, want := query.Selection{}, 40
			if n == 0 {
				sel.IDs, want = []string{"1", "2"}, 2
			}
			for !isDone.Load() {
				var ends query.Ends
				err := f.cache.Search(t.Context(), Key{Stream: uint64(n / 2)}, f.trees, sel, func(leads []Lead) (err error) {
					ends, err = f.follow(f.trees, leads, sel)
					return err
				})
				if got := ends.Selected(query.Selection{}).Len(); err != nil || got != want {
					t.Errorf("%d objects were found, want %d: %v", got, want, err)
					return
				}
			}
		})
	}
	for _, tree := range slices.Backward(f.trees[1:]) {
		for _, id := range []string{"1", "2", "3"} {
			must(0, errors.Join(tree.Delete(query.Selection{IDs: []string{id}}), tree.Compact(t.Context())))
			time.Sleep(time.Millisecond) // only so that searches get their turn
		}
	}
	isDone.Store(true)
	searchers.Wait()
}

func TestLeadsAgreeWithTheTwin(t *testing.T) {
	const shards = 14
	narrowed := 0
	for seed := range 30 {
		f, c := newForest(t), rand.New(rand.NewPCG(uint64(seed), 1))
		f.cache = NewCache(oneOf[int64](c, 1<<20, 1<<20, 6000))
		id := func() string { return fmt.Sprint(c.IntN(1 + c.IntN(30))) }
		fill := func(tree *Tree) {
			for range c.IntN(25) {
				f.put(tree, id(), int64(c.IntN(10)), int32(c.IntN(3)))
			}
			if c.IntN(8) > 0 {
				f.ok(tree.Compact(t.Context()))
			}
		}
		for range 16 {
			fill(f.plant(c.IntN(shards))) // some share their times, as subdomains do
		}
		for step := range 40 {
			switch i := c.IntN(len(f.trees)); c.IntN(12) {
			case 0:
				f.erase(f.trees[i], oneOf(c, query.Selection{IDs: []string{id(), id(), id()}}, query.Selection{From: at(f.trees[i].Shape().From + 7)}))
			case 1:
				f.store.RetireTree(f.ids[f.trees[i]])()
				f.trees = slices.Delete(f.trees, i, i+1)
			case 2, 3:
				fill(f.plant(c.IntN(shards)))
			case 4, 5:
				fill(f.trees[i])
			case 6, 7:
				f.ok(f.trees[i].Compact(t.Context()))
			}
			s := query.Selection{From: oneOf(c, nil, nil, at(int64(c.IntN(40)))), To: oneOf(c, nil, at(int64(60+c.IntN(80))))}
			s.IDs = oneOf(c, nil, nil, []string{id(), id()})
			isGappy := c.IntN(4) == 0
			asked := slices.DeleteFunc(slices.Clone(f.trees), func(tree *Tree) bool {
				from, to := s.Span()
				return tree.Shape().To <= from || to <= tree.Shape().From || isGappy && c.IntN(8) == 0
			})
			leads, err := f.latest(asked, s, nil)
			if err != nil {
				t.Fatalf("seed %d, step %d: %v", seed, step, err)
			}
			if len(leads) < len(asked) {
				narrowed++
			}
		}
	}
	if narrowed < 250 {
		t.Errorf("only %d searches left a tree out", narrowed)
	}
}
