package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// engine measures one tree in this process, with no log and no network, to set
// beside the Pebble stand-in. Both end their ingest with everything on disk.
func (b *bench) engine(ctx context.Context, dir string) (err error) {
	engine := lsmoctree.NewEngine(lsmoctree.Options{Memory: defaultMemoryMiB << 20})
	defer func() { err = errors.Join(err, engine.Close()) }()
	store, err := engine.Open(filepath.Join(dir, "store"), "")
	if err != nil {
		return err
	}
	tree, err := store.CreateTree(1, lsmoctree.FitShape(slices.Min(b.points.Time), slices.Max(b.points.Time)+1, b.batches[0]))
	if err != nil {
		return err
	}

	f := &b.figures.engine
	f.ingest, err = rate(b.points.Len(), func() error {
		if err := writeAll(ctx, tree, b.batches); err != nil {
			return err
		}
		checkpoint := store.Checkpoint()
		defer checkpoint.Release()
		return checkpoint.Save(ctx, filepath.Join(dir, "checkpoint"))
	})
	if err != nil {
		return err
	}
	if err := tree.Compact(ctx); err != nil {
		return err
	}
	f.bytes = tree.Summary().Bytes
	f.queries, err = timeClasses(ctx, ofRangeClasses(b.probes), func(ctx context.Context, p probe) (answer, error) {
		var stats query.Stats
		if p.class.kind == boxCount {
			n, err := tree.Count(ctx, p.selection(), &stats)
			return answer{rows: n}, err
		}
		return p.sumUp(tree.Search(ctx, p.selection(), query.Attrs{}, &stats))
	})
	return err
}

func writeAll(ctx context.Context, tree *lsmoctree.Tree, batches []*point.Batch) error {
	for _, batch := range batches {
		rejected, err := tree.Write(batch)
		if err := errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		if len(rejected) > 0 {
			return fmt.Errorf("a point was rejected: %w", rejected[0].Reason)
		}
	}
	return nil
}
