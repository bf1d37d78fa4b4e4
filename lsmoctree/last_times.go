package lsmoctree

import (
	"cmp"
	"context"
)

// LastTimes gives visit the objects in the tree's tables, a page of an id index at a time, with
// each one's last time in that table. It knows nothing of the points that Summary counts as
// Unrolled, nor of its Deletes. The lists are good until visit returns, and its error ends the call.
//
// It reads no leaf, and leaves the cache as it is.
func (t *Tree) LastTimes(ctx context.Context, visit func(ids []string, micros []int64) error) error {
	view, err := t.view()
	if err != nil {
		return err
	}
	defer view.release()
	for _, l := range view.layers {
		if l.table != nil && err == nil {
			err = (&tableFile{table: l.table, engine: t.store.engine}).lastTimes(ctx, visit)
		}
	}
	t.markDamaged(err)
	return err
}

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
