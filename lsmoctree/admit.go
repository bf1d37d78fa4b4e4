package lsmoctree

import (
	"maps"
	"slices"

	"github.com/octrail/octrail/internal/kernel"
	"github.com/octrail/octrail/point"
)

// OutsideShape is the reason for rejecting a point whose time the tree does not cover.
const OutsideShape point.Reason = "time outside the tree's range"

// maxNames bounds the distinct attribute names in a tree, and so the columns in a leaf.
const maxNames = 1024

// admit returns the rows of a batch that a tree cannot take, in order, and the
// attribute names that the tree has once it takes the others.
func admit(b *point.Batch, shape Shape, names []string) ([]point.Rejection, []string) {
	reasons := make(map[int]point.Reason)
	if !kernel.AllWithin(b.Time, shape.From, shape.To-1) {
		for row, time := range b.Time {
			if time < shape.From || time >= shape.To {
				reasons[row] = OutsideShape
			}
		}
	}
	for _, r := range b.Check() {
		reasons[r.Row] = r.Reason
	}
	names = admitNames(b, names, reasons)

	var rejected []point.Rejection
	for _, row := range slices.Sorted(maps.Keys(reasons)) {
		rejected = append(rejected, point.Rejection{Row: row, Reason: reasons[row]})
	}
	return rejected, names
}

// admitNames gives out the room for new names row by row, and rejects the rows
// that come too late for it. It does not change names.
func admitNames(b *point.Batch, names []string, reasons map[int]point.Reason) []string {
	unknown := make(map[int][]string)
	for i := range b.Attrs {
		column := &b.Attrs[i]
		if _, known := slices.BinarySearch(names, column.Name); known {
			continue
		}
		for j := range column.Len() {
			if row, _ := column.At(j); reasons[row] == "" {
				unknown[row] = append(unknown[row], column.Name)
			}
		}
	}
	added := make(map[string]bool)
	for _, row := range slices.Sorted(maps.Keys(unknown)) {
		fresh := slices.DeleteFunc(unknown[row], func(name string) bool { return added[name] })
		if len(names)+len(added)+len(fresh) > maxNames {
			reasons[row] = point.TooManyNames
			continue
		}
		for _, name := range fresh {
			added[name] = true
		}
	}
	if len(added) > 0 {
		names = slices.AppendSeq(slices.Clone(names), maps.Keys(added))
		slices.Sort(names)
	}
	return names
}
