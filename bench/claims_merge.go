package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// mergeCase divides the data between an older table and a newer one, or deletes some of it.
type mergeCase struct {
	name    string
	isNewer func(row int) bool
	deleted []string // ids
}

func (t treeTrials) mergeCases() []mergeCase {
	p := t.points
	rows, one := p.Len(), p.ID[p.Len()/2]
	return []mergeCase{
		{name: "the last quarter of the stream", isNewer: func(row int) bool { return row >= rows/4*3 }},
		{name: "its last hundredth", isNewer: func(row int) bool { return row >= rows/100*99 }},
		{name: "one object's points", isNewer: func(row int) bool { return p.ID[row] == one }},
		{name: "one point in 100, from all over", isNewer: func(row int) bool { return row%100 == 0 }},
		{name: "a quarter of the objects", isNewer: func(row int) bool { return p.ID[row]%4 == 0 }},
		{name: "a delete of one object", isNewer: func(int) bool { return false }, deleted: []string{p.IDs[one]}},
	}
}

func (t treeTrials) compareMerges(ctx context.Context) error {
	defer func() { *t.rewrite = false }()
	printHeader(t.out, "Merging", "into a table of the rest", "incremental, ms", "MB decoded", "full rewrite, ms", "MB decoded", "times as fast")
	for _, c := range t.mergeCases() {
		before := filepath.Join(t.dir, "before")
		*t.rewrite = false
		if err := os.RemoveAll(before); err != nil {
			return err
		}
		if err := t.withStore("", func(store *lsmoctree.Store) error { return t.prepareMerge(ctx, store, c, before) }); err != nil {
			return err
		}
		cells := []string{c.name}
		var medians []float64
		for _, *t.rewrite = range []bool{false, true} {
			ms, decoded, err := t.timeMerge(ctx, before, c)
			if err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
			cells, medians = append(cells, number(ms), number(float64(decoded)/1e6)), append(medians, ms)
		}
		printRow(t.out, append(cells, number(medians[1]/medians[0]))...)
	}
	return nil
}

// prepareMerge saves a checkpoint whose tree has just the case's merge to do.
func (t treeTrials) prepareMerge(ctx context.Context, store *lsmoctree.Store, c mergeCase, dir string) error {
	tree, err := store.CreateTree(1, t.fittedShape())
	if err != nil {
		return err
	}
	if err := errors.Join(writeAll(ctx, tree, t.where(func(row int) bool { return !c.isNewer(row) })), tree.Compact(ctx)); err != nil {
		return err
	}
	if c.deleted != nil {
		err = tree.Delete(query.Selection{IDs: c.deleted})
	}
	return errors.Join(err, writeAll(ctx, tree, t.where(c.isNewer)), save(ctx, store, dir))
}

func (t treeTrials) where(keep func(row int) bool) []*point.Batch {
	var rows []uint32
	for row := range t.points.Len() {
		if keep(row) {
			rows = append(rows, uint32(row))
		}
	}
	var kept point.Batch
	kept.AppendRows(t.points, rows)
	return cut(&kept)
}

// timeMerge merges a checkpoint's tree again and again, and checks how many points that leaves.
func (t treeTrials) timeMerge(ctx context.Context, checkpoint string, c mergeCase) (medianMs float64, decodedBytes int64, err error) {
	want := int64(t.points.Len())
	for _, id := range c.deleted {
		want -= bruteForce(t.points, probe{class: class{kind: track}, id: id, from: point.MinTime, to: point.MaxTime}).rows
	}
	merges, err := medianRate(filepath.Join(t.dir, "store"), func(bool) (perSecond float64, err error) {
		err = t.withStore(checkpoint, func(store *lsmoctree.Store) error {
			tree := store.Tree(1)
			t.decodedBytes.Store(0)
			if perSecond, err = rate(1, func() error { return tree.Compact(ctx) }); err != nil {
				return err
			}
			if got := tree.Summary(); got.Tables != 1 || got.Rows != want {
				return fmt.Errorf("the merge left %d points in %d tables, not %d in one", got.Rows, got.Tables, want)
			}
			return nil
		})
		return perSecond, err
	})
	return 1000 / merges, t.decodedBytes.Load(), err
}
