package lsmoctree

import (
	"cmp"
	"context"
	"slices"

	"github.com/octrail/octrail/internal/gather"
	"github.com/octrail/octrail/query"
)

// LastTimes gives visit the tree's objects, in no set order, with the time of each one's last point. An object
// may also come with the times of earlier points. The lists are good until visit returns; its error
// ends the call, and it must not close the store.
//
// It is much faster than Ends for a tree whose Summary has no Unrolled points and no Deletes.
func (t *Tree) LastTimes(ctx context.Context, visit func(ids []string, micros []int64) error) error {
	view, err := t.view()
	if err != nil {
		return err
	}
	defer view.release()
	if slices.ContainsFunc(view.layers, func(l layer) bool { return l.c0 != nil || len(l.deletes) > 0 }) {
		var ends query.Ends
		if err := t.Ends(ctx, query.Selection{}, &ends, nil); err != nil {
			return err
		}
		last := ends.Selected(query.Selection{})
		return visit(gather.Rows(nil, last.IDs, last.ID), last.Time)
	}
	for i := 0; i < len(view.layers) && err == nil; i++ {
		err = (&tableFile{table: view.layers[i].table, engine: t.store.engine}).lastTimes(ctx, visit)
	}
	t.markDamaged(err)
	return err
}

// lastTimes reads past the cache, which years of id indexes would only flush.
func (f *tableFile) lastTimes(ctx context.Context, visit func([]string, []int64) error) error {
	defer f.close()
	d, _, err := readSection(f, idDirectorySection, decodeIDDirectory)
	if err != nil {
		return err
	}
	for n := range d.pages {
		page, _, err := f.readPage(d, n)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		ids, times := page.ids[:0], page.index.last[:0]
		for i, id := range page.ids {
			if len(page.index.list(uint32(i))) > 0 { // or else a delete has left only its place
				ids, times = append(ids, id), append(times, page.index.last[i])
			}
		}
		if err := visit(ids, times); err != nil {
			return err
		}
	}
	return nil
}
