package lsmoctree

import (
	"bufio"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"io"
	"path/filepath"
	"strings"

	"github.com/octrail/octrail/internal/codec"
	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/internal/kernel"
	"github.com/octrail/octrail/internal/vfs"
	"github.com/octrail/octrail/point"
)

const writeBufferBytes = 256 << 10

// tableWriter writes a table's leaves, in octant order, and then its pages of ids and its sections.
// A failure to write is remembered by out, and reported by finish.
type tableWriter struct {
	engine *Engine
	path   string
	file   vfs.File
	out    *bufio.Writer
	offset int64

	ids     dictionary
	index   idIndexWriter
	leaves  uint32
	encoder codec.Encoder
	chunk   []byte
}

// newTableWriter starts a table in dir. Its name is random, so tables keep their
// names in any checkpoint and on any machine.
func newTableWriter(e *Engine, dir string, ids dictionary) (*tableWriter, error) {
	path := filepath.Join(dir, strings.ToLower(rand.Text())+tableSuffix)
	file, err := e.fs.Create(path)
	if err != nil {
		return nil, err
	}
	w := &tableWriter{engine: e, path: path, file: file, ids: ids, index: newIDIndexWriter(len(ids))}
	w.out = e.writeBuffers.Get().(*bufio.Writer)
	w.out.Reset(io.NewOffsetWriter(file, 0))
	w.write(tableFormat().Seal(nil))
	return w, nil
}

func (w *tableWriter) write(data []byte) extent {
	written := extent{offset: w.offset, size: uint32(len(data)), checksum: envelope.Checksum(data)}
	_, _ = w.out.Write(data)
	w.offset = written.end()
	return written
}

func (w *tableWriter) writeCompressed(data []byte) extent {
	w.chunk = w.engine.compressor.EncodeAll(data, w.chunk[:0])
	return w.write(w.chunk)
}

func (w *tableWriter) newLeaf(b bounds, count int64) *octant {
	w.leaves++
	return &octant{bounds: b, count: count, firstLeaf: w.leaves - 1, endLeaf: w.leaves}
}

// writeLeaf encodes rows, which are distinct and sorted, of a batch that uses the
// table's dictionary.
func (w *tableWriter) writeLeaf(b *point.Batch, rows []uint32) *octant {
	var e codec.Encoded
	w.chunk, e = w.encoder.AppendPoints(w.chunk[:0], b, rows)
	leaf := w.newLeaf(bounds{e.Box, e.First, e.Last}, int64(len(rows)))
	leaf.points.extent = w.write(w.chunk)
	for _, id := range e.IDs {
		kernel.Prefetch(&w.index[id])
	}
	for i, id := range e.IDs {
		w.index.addLeaf(id, leaf.firstLeaf, e.Starts[i+1]-e.Starts[i])
		w.index.addTime(id, b.Time[rows[e.Starts[i+1]-1]])
	}
	w.chunk = w.encoder.AppendAttrs(w.chunk[:0], b, rows)
	leaf.attrs.extent = w.write(w.chunk)
	return leaf
}

// copyLeaf moves a leaf over from another table with its times, positions and
// attributes still encoded. Numbers maps that table's dictionary to this one's.
func (w *tableWriter) copyLeaf(from *reader, old *octant, numbers []uint32) (*octant, error) {
	var err error
	if from.chunk, err = from.file.read(from.chunk, old.points.extent); err != nil {
		return nil, from.failLeaf(old, err)
	}
	var ids []uint32
	if w.chunk, ids, err = w.encoder.Renumber(w.chunk[:0], from.chunk, numbers); err != nil {
		return nil, from.failLeaf(old, err)
	}
	if err := from.decoder.Open(from.chunk, int(old.count)); err != nil {
		return nil, from.failLeaf(old, err)
	}
	from.rows = from.decoder.AppendTrackRows(from.rows[:0])
	leaf := w.newLeaf(old.bounds, old.count)
	leaf.points.extent = w.write(w.chunk)
	for i, id := range ids {
		w.index.addLeaf(numbers[id], leaf.firstLeaf, from.rows[i])
	}
	if err := w.copyTimes(from, old, ids, numbers); err != nil {
		return nil, err
	}
	if from.chunk, err = from.file.read(from.chunk, old.attrs.extent); err != nil {
		return nil, from.failLeaf(old, err)
	}
	leaf.attrs.extent = w.write(from.chunk)
	return leaf, nil
}

// copyTimes gives the id index the last times of a copied leaf's objects, whose points
// from.decoder has open. The old index has them, but after a delete it may have a deleted point's.
func (w *tableWriter) copyTimes(from *reader, old *octant, ids, numbers []uint32) error {
	if len(from.deleted) == 0 {
		index, err := from.idIndex()
		for i := 0; i < len(ids) && err == nil; i++ {
			w.index.addTime(numbers[ids[i]], min(index.last[ids[i]], old.last))
		}
		return err
	}
	if err := from.decoder.Decode(&from.points, codec.ID|codec.Time); err != nil {
		return from.failLeaf(old, err)
	}
	for row, id := range from.points.ID {
		w.index.addTime(numbers[id], from.points.Time[row])
	}
	return nil
}

// finish completes and syncs the table. Its name is synced by the checkpoint that links it.
func (w *tableWriter) finish(root *octant) (*table, error) {
	previous := ""
	for n := range w.ids {
		if !w.index.has(n) {
			w.ids[n] = previous
		}
		previous = w.ids[n]
	}
	var footer []byte
	for _, data := range [sections][]byte{
		octreeSection:      appendOctree(nil, root),
		idDirectorySection: w.writeIDPages().appendTo(nil),
		bloomSection:       newBloom(w.ids),
	} {
		written := w.writeCompressed(data)
		footer = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(footer, written.size), written.checksum)
	}
	w.write(tableFormat().Seal(footer))
	err := w.out.Flush()
	if w.engine.writeBuffers.Put(w.out); err == nil {
		err = w.file.Sync()
	}
	if err = errors.Join(err, w.file.Close()); err != nil {
		return nil, errors.Join(err, w.engine.fs.RemoveAll(w.path))
	}
	return &table{path: w.path, bytes: w.offset, points: root.count, bounds: root.bounds}, nil
}

// discard removes a table that will not be finished.
func (w *tableWriter) discard() error {
	return errors.Join(w.file.Close(), w.engine.fs.RemoveAll(w.path))
}
