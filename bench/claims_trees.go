package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/query"
)

// unsplitLeaf is more points than a tree is given, so that its root is its only leaf.
const unsplitLeaf = treeBatches * batchRows

// treeTrials measures trees of one data file, in a program that has the knobs.
type treeTrials struct {
	*bench
	knobs
	out io.Writer
	dir string
}

// compareTrees prints the tables of the claims that are about one tree.
func compareTrees(ctx context.Context, out io.Writer, k knobs, data, dir string) error {
	t := treeTrials{bench: new(bench), knobs: k, out: out, dir: filepath.Join(dir, "trees")}
	if err := t.loadPoints(options{data: data}, dir); err != nil {
		return err
	}
	t.probes = ofRangeClasses(t.scale().drawProbes(t.points, 1))
	if err := t.compareShapes(ctx); err != nil {
		return err
	}
	return t.compareMerges(ctx)
}

func (t treeTrials) fittedShape() lsmoctree.Shape {
	return lsmoctree.FitShape(slices.Min(t.points.Time), slices.Max(t.points.Time)+1, t.batches[0])
}

// withStore runs a store, which is empty or begins as a checkpoint, in an engine of its own.
func (t treeTrials) withStore(checkpoint string, use func(*lsmoctree.Store) error) (err error) {
	engine := lsmoctree.NewEngine(lsmoctree.Options{Memory: defaultMemoryMiB << 20})
	defer func() { err = errors.Join(err, engine.Close()) }()
	store, err := engine.Open(filepath.Join(t.dir, "store"), checkpoint)
	if err != nil {
		return err
	}
	return use(store)
}

// save rolls all that a store holds, and keeps it in dir.
func save(ctx context.Context, store *lsmoctree.Store, dir string) error {
	checkpoint := store.Checkpoint()
	defer checkpoint.Release()
	return checkpoint.Save(ctx, dir)
}

func (t treeTrials) compareShapes(ctx context.Context) error {
	usualLeaf, fitted := *t.leafPoints, t.fittedShape()
	defer func() { *t.leafPoints = usualLeaf }()
	columns := []string{"ingest, points/s", "bytes a point"}
	for _, c := range rangeClasses() {
		columns = append(columns, c.name)
	}
	row := func(name string, shape lsmoctree.Shape) error {
		cells, err := t.measureTree(ctx, shape)
		if err == nil {
			printRow(t.out, append([]string{name}, cells...)...)
		}
		return err
	}

	printHeader(t.out, "Pre-partitioning: median ms (mean points read)", append([]string{"level"}, columns...)...)
	for _, level := range slices.Compact(slices.Sorted(slices.Values([]int{0, 4, 8, 12, fitted.CubeLevel}))) {
		shape, name := fitted, commas(level)
		if shape.CubeLevel = level; shape == fitted {
			name += ", as fitted"
		} else if level == 0 {
			name = "none"
		}
		if err := row(name, shape); err != nil {
			return err
		}
	}

	printHeader(t.out, "Leaf size: median ms (mean points read)", append([]string{"most points in a leaf"}, columns...)...)
	for _, points := range []int{usualLeaf / 16, usualLeaf / 4, usualLeaf, 4 * usualLeaf, 16 * usualLeaf, unsplitLeaf} {
		name := commas(points)
		if *t.leafPoints = points; points == usualLeaf {
			name += ", as built"
		} else if points == unsplitLeaf {
			name = "no limit"
		}
		if err := row(name, fitted); err != nil {
			return err
		}
	}
	return nil
}

// measureTree loads a tree as the part called engine does, and returns its cells of a table.
func (t treeTrials) measureTree(ctx context.Context, shape lsmoctree.Shape) (cells []string, err error) {
	var queried []string
	ingest, err := medianRate(t.dir, func(isLast bool) (perSecond float64, err error) {
		err = t.withStore("", func(store *lsmoctree.Store) error {
			tree, err := store.CreateTree(1, shape)
			if err != nil {
				return err
			}
			perSecond, err = rate(t.points.Len(), func() error {
				return errors.Join(writeAll(ctx, tree, t.batches), save(ctx, store, filepath.Join(t.dir, "loaded")))
			})
			if err == nil && isLast {
				queried, err = t.queryTree(ctx, tree)
			}
			return err
		})
		return perSecond, err
	})
	return append([]string{number(ingest)}, queried...), err
}

func (t treeTrials) queryTree(ctx context.Context, tree *lsmoctree.Tree) (cells []string, err error) {
	if err := tree.Compact(ctx); err != nil {
		return nil, err
	}
	read := make(map[probe]int64)
	times, err := timeClasses(ctx, t.probes, func(ctx context.Context, p probe) (got answer, err error) {
		var stats query.Stats
		if p.class.kind == boxCount {
			got.rows, err = tree.Count(ctx, p.selection(), &stats)
		} else {
			got, err = p.sumUp(tree.Search(ctx, p.selection(), query.Attrs{}, &stats))
		}
		read[p] = stats.PointsRead
		return got, err
	})
	cells = []string{number(t.figures.perPoint(tree.Summary().Bytes))}
	for _, c := range rangeClasses() {
		points := meanOver(ofClass(t.probes, c.name), func(p probe) float64 { return float64(read[p]) })
		cells = append(cells, fmt.Sprintf("%s (%s)", number(times[c.name].median), number(points)))
	}
	return cells, err
}

// meanOver gives 0 for no queries.
func meanOver(probes []probe, of func(probe) float64) (mean float64) {
	for _, p := range probes {
		mean += of(p) / float64(len(probes))
	}
	return mean
}
