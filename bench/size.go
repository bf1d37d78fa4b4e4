package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
)

// sizeCase is one way for a store to be large.
type sizeCase struct {
	name, title string
	stores      func(*bench) pair[sizedStore]
	classes     []string // that are timed
	isCold      bool     // they are also timed from a cold cache, with little memory

	leastIngest, mostSmall float64 // targets for the ratios; 0: none
}

// pair is something of a small store, and the same of its large twin.
type pair[T any] [2]T

func sizeCases() []sizeCase {
	var all []string
	for _, c := range allClasses() {
		all = append(all, c.name)
	}
	few := []string{"small", "track", "latest"}
	return []sizeCase{
		{name: "data", title: "Ten times the data", stores: (*bench).tenTimes, classes: all, isCold: true, leastIngest: 0.8, mostSmall: 1.3},
		{name: "ids", title: "A million ids", stores: (*bench).millionIDs, classes: few},
		{name: "streams", title: "A thousand streams", stores: (*bench).thousandStreams, classes: few},
		{name: "years", title: "Ten years of shards", stores: (*bench).tenYears, classes: few},
	}
}

// sizeParts are one that has every case, and one for each.
func sizeParts() []part {
	of := func(name string, cases ...sizeCase) part {
		return part{name, func(b *bench, ctx context.Context, dir string) error {
			for _, c := range cases {
				run := func(b *bench, ctx context.Context, dir string) error { return c.run(ctx, b, dir) }
				if err := b.runPart(ctx, part{c.title, run}, dir); err != nil {
					return fmt.Errorf("%s: %w", c.title, err)
				}
			}
			return nil
		}}
	}
	parts := []part{of("size", sizeCases()...)}
	for _, c := range sizeCases() {
		parts = append(parts, of("size-"+c.name, c))
	}
	return parts
}

// sizeRun is a case while it is measured.
type sizeRun struct {
	*bench
	sizeCase
	stores pair[sizedStore]
	dirs   pair[string]
	points pair[int] // in the stream that is queried
	table  *sizeTable
}

func (c sizeCase) run(ctx context.Context, b *bench, dir string) error {
	r := sizeRun{bench: b, sizeCase: c, stores: c.stores(b), dirs: pair[string]{filepath.Join(dir, "small"), filepath.Join(dir, "large")}}
	r.newTable(c.title)
	if err := r.load(ctx); err != nil {
		return err
	}
	if err := r.warm(ctx); err != nil || !c.isCold {
		return err
	}
	r.newTable(fmt.Sprintf("%s, with --memory %dMiB, from a cold cache", c.title, smallMemoryMiB))
	err := r.cold(ctx)
	if errors.Is(err, errors.ErrUnsupported) {
		b.figures.note("Size: this system cannot be told to drop a file from its cache, so nothing was measured cold.")
		return nil
	}
	return err
}

func (r *sizeRun) newTable(title string) {
	r.table = &sizeTable{title: title, stores: pair[string]{r.stores[0].name, r.stores[1].name}}
	r.figures.sizes = append(r.figures.sizes, r.table)
}

// sizeTable sets the figures of a large store beside those of a small one.
type sizeTable struct {
	title  string
	stores pair[string]
	rows   []goal // ours is the large store's
}

// row returns the one with a name, which it adds if need be.
func (t *sizeTable) row(what string) *goal {
	i := slices.IndexFunc(t.rows, func(g goal) bool { return g.what == what })
	if i < 0 {
		i, t.rows = len(t.rows), append(t.rows, goal{what: what, sense: atMost})
	}
	return &t.rows[i]
}

// set records a figure of one store of the pair. Of several under one name, the greatest counts.
func (t *sizeTable) set(store int, what string, figure float64) {
	g := t.row(what)
	cell := pair[*float64]{&g.theirs, &g.ours}[store]
	*cell = max(*cell, figure)
}

func (t *sizeTable) print(w io.Writer) {
	printHeader(w, t.title, "what", t.stores[0], t.stores[1], "ratio", "target")
	for _, g := range t.rows {
		printRow(w, g.what, number(g.theirs), number(g.ours), g.ratioText(), g.verdict(g.target))
	}
}
