package sorter

import (
	"context"
	"fmt"
	"slices"
	"sort"

	"google.golang.org/protobuf/proto"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/internal/vfs"
	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/point"
	pb "github.com/octrail/octrail/proto/octrail/v1"
)

// spillFile holds blocks of points, one after another. It never outlives its
// sorter, so it is not synced, and where its blocks lie is kept only in memory.
type spillFile struct {
	space *Space
	path  string
	file  vfs.File
	size  int64
}

// run is a sorted sequence of points: its blocks, in order.
type run []extent

type extent struct {
	offset int64
	bytes  int
}

func blockFormat() envelope.Format { return envelope.Format{Magic: "OCTSPILL", Version: 1} }

func (f *spillFile) appendBlock(r *run, block *point.Batch) error {
	payload, err := proto.Marshal(wire.EncodeColumns(block))
	if err != nil {
		return err
	}
	data := blockFormat().Seal(payload)
	if _, err := f.file.WriteAt(data, f.size); err != nil {
		return fmt.Errorf("spill sorted points: %w", err)
	}
	*r = append(*r, extent{offset: f.size, bytes: len(data)})
	f.size += int64(len(data))
	return nil
}

func (f *spillFile) readBlock(at extent) (*point.Batch, error) {
	data := make([]byte, at.bytes)
	if _, err := f.file.ReadAt(data, at.offset); err != nil {
		return nil, fmt.Errorf("read sorted points: %w", err)
	}
	payload, err := blockFormat().Open(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.path, err)
	}
	var columns pb.Columns
	if err := proto.Unmarshal(payload, &columns); err != nil {
		return nil, fmt.Errorf("%s: %w", f.path, err)
	}
	return wire.DecodeColumns(&columns)
}

// remove does not report failure: the answer does not depend on it, and the
// next start empties the directory.
func (f *spillFile) remove() {
	_ = f.file.Close()
	_ = f.space.fs.RemoveAll(f.path)
}

// cursor is a place in a run.
type cursor struct {
	block *point.Batch
	row   int // the first of block not yet taken
	rest  run
}

func (c *cursor) lastRow() int { return c.block.Len() - 1 }

// merge calls emit with the first limit points of the runs, in order.
//
// It works a block at a time rather than a row at a time. Nothing still on disk
// can come before the earliest end of the blocks in memory, so each step takes
// from every block the rows up to that bound, and sorts them.
func (f *spillFile) merge(ctx context.Context, orderer *orderer, runs []run, limit int64, maxBytes int, emit func(*point.Batch) error) error {
	cursors := make([]*cursor, len(runs))
	for i, r := range runs {
		cursors[i] = &cursor{block: new(point.Batch), rest: r}
	}
	var step point.Batch
	var taken []uint32
	for limit > 0 {
		var err error
		if cursors, err = f.refill(ctx, cursors); err != nil || len(cursors) == 0 {
			return err
		}
		bound := slices.MinFunc(cursors, func(a, b *cursor) int {
			return orderer.compare(a.block, a.lastRow(), b.block, b.lastRow())
		})
		step.Reset()
		for _, c := range cursors {
			end := sort.Search(c.block.Len(), func(row int) bool {
				return orderer.compare(c.block, row, bound.block, bound.lastRow()) > 0
			})
			for taken = taken[:0]; c.row < end; c.row++ {
				taken = append(taken, uint32(c.row))
			}
			step.AppendRows(c.block, taken)
		}
		rows := orderer.order(&step)
		rows = rows[:min(limit, int64(len(rows)))]
		limit -= int64(len(rows))
		if err := emitRows(&step, rows, new(point.Batch), maxBytes, emit); err != nil {
			return err
		}
	}
	return nil
}

// refill reads the next block for each cursor that has used up its own, and
// returns the cursors that have rows left.
func (f *spillFile) refill(ctx context.Context, cursors []*cursor) ([]*cursor, error) {
	for _, c := range cursors {
		if c.row == c.block.Len() && len(c.rest) > 0 {
			block, err := f.readBlock(c.rest[0])
			if err != nil {
				return nil, err
			}
			*c = cursor{block: block, rest: c.rest[1:]}
		}
	}
	return slices.DeleteFunc(cursors, func(c *cursor) bool { return c.row == c.block.Len() }), ctx.Err()
}
