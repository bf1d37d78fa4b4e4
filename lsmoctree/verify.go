package lsmoctree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/octrail/octrail/internal/codec"
	"github.com/octrail/octrail/internal/gather"
	"github.com/octrail/octrail/point"
)

// Report is the outcome of Verify.
type Report struct {
	Tables   int
	Bytes    int64
	Problems []error // one for each table that is damaged or cannot be read
}

// Verify reads every byte of the tree's tables from their files, checks it against
// its checksum, and checks the octree and the id index against the points. It fails
// only if it is stopped; what it finds is in the report.
func (t *Tree) Verify(ctx context.Context) (report Report, err error) {
	view, err := t.view()
	if err != nil {
		return report, err
	}
	defer view.release()
	stopped := (&walk{ctx: ctx, tree: t}).stopped
	for _, l := range view.layers {
		if l.table == nil {
			continue
		}
		problem := t.store.engine.verifyTable(l.table, stopped)
		if err := stopped(); err != nil {
			return report, err
		}
		report.Tables++
		report.Bytes += l.table.bytes
		t.setDamaged(func(table *table) bool { return table == l.table }, errors.Is(problem, ErrDamaged))
		if problem != nil {
			report.Problems = append(report.Problems, problem)
		}
	}
	return report, nil
}

func (e *Engine) verifyTable(t *table, stopped func() error) error {
	v := verifier{file: tableFile{table: t, engine: e}}
	defer v.file.close()
	return cmp.Or(v.verify(stopped), v.matchesManifest())
}

// verifier checks one table, without the cache, which may remember better days.
type verifier struct {
	file   tableFile
	layout [sections]extent
	root   *octant
	ids    idDirectory
	index  *idIndex
	filter bloom

	leafBuffers
	rebuilt idIndexWriter
}

func mismatch(what string) error { return fmt.Errorf("%w: %s", ErrDamaged, what) }

func (v *verifier) verify(stopped func() error) error {
	if err := v.readSections(); err != nil {
		return err
	}
	v.rebuilt = newIDIndexWriter(len(v.points.IDs))
	end := int64(headerBytes)
	for leaf := range v.root.leaves() {
		if err := stopped(); err != nil {
			return err
		}
		if err := v.verifyLeaf(leaf); err != nil {
			return v.file.fail(fmt.Sprint("leaf ", leaf.firstLeaf), err)
		}
		end = leaf.attrs.end()
	}
	size, err := v.file.file.Size()
	if pages := v.ids.pages; err == nil && (size != v.file.bytes || end != pages[0].dictionary.offset || pages[len(pages)-1].index.end() != v.layout[0].offset) {
		err = mismatch("there are bytes that belong to nothing")
	}
	return cmp.Or(v.file.fail("file", err), v.file.fail("id index", v.verifyIndex()))
}

func (v *verifier) readSections() (err error) {
	if v.layout, err = v.file.readLayout(); err != nil {
		return err
	}
	var errs [sections]error
	v.root, _, errs[0] = readSection(&v.file, octreeSection, decodeOctree)
	v.ids, _, errs[1] = readSection(&v.file, idDirectorySection, decodeIDDirectory)
	v.filter, _, errs[2] = readSection(&v.file, bloomSection, decodeBloom)
	if err := cmp.Or(errs[:]...); err != nil {
		return err
	}
	if v.points.IDs, _, err = v.file.readDictionary(v.ids); err == nil {
		v.index, _, err = v.file.readIDIndex(v.ids, len(v.points.IDs))
	}
	return err
}

func (v *verifier) decodeLeaf(leaf *octant) (err error) {
	if v.chunk, err = v.file.read(v.chunk, leaf.points.extent); err != nil {
		return err
	}
	if v.attrChunk, err = v.file.read(v.attrChunk, leaf.attrs.extent); err != nil {
		return err
	}
	if err := v.decoder.Open(v.chunk, int(leaf.count)); err != nil {
		return err
	}
	if err := v.decoder.Decode(&v.points, codec.All); err != nil {
		return err
	}
	v.points.Attrs, err = v.decoder.DecodeAttrs(v.attrChunk, nil, func(string) bool { return true })
	return err
}

func (v *verifier) verifyLeaf(leaf *octant) error {
	if err := v.decodeLeaf(leaf); err != nil {
		return err
	}
	b := &v.points
	if v.rows = gather.Range(v.rows[:0], 0, b.Len()); boundsOf(b, v.rows) != leaf.bounds {
		return mismatch("its bounds are not those of its points")
	}
	start := 0
	for row, id := range b.ID {
		if row+1 == b.Len() || id != b.ID[row+1] {
			v.rebuilt.addLeaf(id, leaf.firstLeaf, uint32(row+1-start))
			v.rebuilt.addTime(id, b.Time[row])
			start = row + 1
		} else if point.Compare(b, row, b, row+1) >= 0 {
			return mismatch("its points are repeated or out of order")
		}
	}
	return nil
}

func (v *verifier) verifyIndex() error {
	for n, want := range v.rebuilt {
		id := v.points.IDs[n]
		if !slices.Equal(want.list, v.index.list(uint32(n))) || want.points != v.index.points[n] || want.last > v.index.last[n] || !v.filter.mayHold(id) {
			return mismatch(fmt.Sprintf("it or the Bloom filter is wrong about id %q", id))
		}
	}
	return nil
}

func (v *verifier) matchesManifest() error {
	if v.root != nil && (v.root.bounds != v.file.bounds || v.root.count != v.file.points) {
		return v.file.fail(octreeSection, mismatch("does not match the manifest"))
	}
	return nil
}
