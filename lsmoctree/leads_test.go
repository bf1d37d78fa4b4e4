package lsmoctree

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/octrail/octrail/internal/twin"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// forest is a store of trees, each beside its twin. Shard n has the times [10n, 10n+10).
type forest struct {
	*harness
	trees []*Tree
	twins map[*Tree]*twin.Store
}

func newForest(t *testing.T) *forest {
	return &forest{harness: newHarness(t, 4), twins: make(map[*Tree]*twin.Store)}
}

func (f *forest) plant(shard int) *Tree {
	tree := must(f.store.CreateTree(uint64(100+len(f.twins)), Shape{From: 10 * int64(shard), To: 10*int64(shard) + 10}))
	f.trees, f.twins[tree] = append(f.trees, tree), new(twin.Store)
	return tree
}

func (f *forest) put(tree *Tree, id string, offset int64, lon int32) {
	var b point.Batch
	b.AppendFixed(id, tree.shape.From+offset, lon, int32(tree.id))
	must(tree.Write(&b))
	f.twins[tree].Write(&b)
}

func (f *forest) erase(tree *Tree, s query.Selection) {
	f.ok(tree.Delete(s))
	f.twins[tree].Delete(s)
}

// latest follows the leads, calling meanwhile before the first, and checks what it finds.
func (f *forest) latest(trees []*Tree, s query.Selection, meanwhile func()) (leads []Lead, err error) {
	var ends query.Ends
	err = f.store.WithLeads(f.Context(), 1, trees, s, func(given []Lead) (err error) {
		if ends, leads = (query.Ends{}), given; meanwhile != nil {
			meanwhile()
			meanwhile = nil
		}
		for _, lead := range leads {
			s := s
			if len(lead.IDs) > 0 {
				s.IDs = lead.IDs
			}
			err = errors.Join(err, trees[lead.Tree].Ends(f.Context(), s, &ends, nil))
		}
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
	for shard := range shards {
		tree := f.plant(shard)
		for n := range 40 {
			f.put(tree, fmt.Sprint(n), 5, 0)
		}
		if slices.Contains(others, shard) {
			f.put(tree, fmt.Sprint("only in ", shard), 5, 0)
		}
		f.ok(tree.Compact(t.Context()))
	}
	return f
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
	f.store.RetireTree(f.trees[0].id)()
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
	f := years(t, 10)
	f.flip(f.trees[2].runs[0].table.path, 0)
	if _, err := f.latest(f.trees, query.Selection{}, nil); !errors.Is(err, ErrDamaged) {
		t.Errorf("the search ended with %v", err)
	}
}

func TestARosterKeepsWithinItsShareOfTheCache(t *testing.T) {
	f := years(t, 10)
	f.engine.sections.limit = 6000
	if leads, err := f.latest(f.trees, query.Selection{}, nil); err != nil || len(leads) != len(f.trees) {
		t.Errorf("a roster with no room for a tree's objects gave %v: %v", leads, err)
	}
}

func TestLeadsAgreeWithTheTwin(t *testing.T) {
	const shards = 14
	narrowed := 0
	for seed := range 60 {
		f, c := newForest(t), newChance(seed)
		id := func() string { return fmt.Sprint(c.IntN(1 + c.IntN(30))) }
		fill := func(tree *Tree) {
			for range c.IntN(25) {
				f.put(tree, id(), int64(c.IntN(10)), int32(c.IntN(3)))
			}
			if c.IntN(8) > 0 {
				f.ok(tree.rollAll(t.Context()))
			}
		}
		for range 16 {
			fill(f.plant(c.IntN(shards))) // some share their times, as subdomains do
		}
		for step := range 40 {
			switch i := c.IntN(len(f.trees)); c.IntN(12) {
			case 0:
				f.erase(f.trees[i], query.Selection{IDs: []string{id(), id(), id()}})
			case 1:
				f.store.RetireTree(f.trees[i].id)()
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
				return tree.shape.To <= from || to <= tree.shape.From || isGappy && c.IntN(8) == 0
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
	if narrowed < 500 {
		t.Errorf("only %d searches left a tree out", narrowed)
	}
}
