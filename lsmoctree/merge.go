package lsmoctree

import (
	"context"
	"errors"
	"slices"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/codec"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// merge writes some runs as one table. It is incremental: a leaf that has its
// octant to itself, and that no delete touches, is copied still encoded. Only
// where runs meet are points decoded, and of each only the newest version is kept.
//
// A roll is the merge of one C0.
type merge struct {
	walk
	out     *tableWriter
	numbers map[*reader][]uint32 // from each run's dictionary to the table's

	gathered point.Batch // the points of one octant, oldest first
	sorter   leafSorter
}

// writeTable merges layers, which are adjacent in age, and returns nil if no
// point is left. It changes nothing in the tree.
func (t *Tree) writeTable(ctx context.Context, layers []layer) (*table, query.Stats, error) {
	m := merge{walk: walk{ctx: ctx, tree: t}, numbers: make(map[*reader][]uint32)}
	defer m.close()
	roots, err := m.start(layers, new(predicateOf(query.Selection{})), func(string) bool { return true })
	if err != nil {
		return nil, m.stats, err
	}
	ids, err := m.numberIDs(roots)
	if err != nil {
		return nil, m.stats, err
	}
	if m.out, err = newTableWriter(t.store.engine, t.store.dir, ids); err != nil {
		return nil, m.stats, err
	}
	root, err := m.visit(0, roots)
	if err != nil || root == nil {
		return nil, m.stats, errors.Join(err, m.out.discard())
	}
	merged, err := m.out.finish(root)
	return merged, m.stats, err
}

func (m *merge) numberIDs(roots []part) (dictionary, error) {
	lists := make([][]string, len(roots))
	for i, p := range roots {
		if err := p.reader.loadIDs(); err != nil {
			return nil, err
		}
		lists[i] = p.reader.points.IDs
	}
	ids, numbers := unite(lists)
	for i, p := range roots {
		m.numbers[p.reader] = numbers[i]
	}
	return ids, nil
}

// visit writes an octant's points, and returns its octant in the new table, or
// nil if it has none.
func (m *merge) visit(level int, parts []part) (*octant, error) {
	if !allLeaves(parts) {
		var children [8]*octant
		err := m.descend(level, parts, func(digit int, parts []part) (err error) {
			children[digit], err = m.visit(level+1, parts)
			return err
		})
		return newParent(children), err
	}
	if len(parts) == 1 {
		if p := parts[0]; !p.read && p.reader.c0 == nil && p.relation == geo.Inside {
			if err := m.stopped(); err != nil {
				return nil, err
			}
			return m.out.copyLeaf(p.reader, p.octant, m.numbers[p.reader])
		}
	}
	if err := m.gather(parts); err != nil {
		return nil, err
	}
	return m.write(level, m.sorter.newestInOrder(&m.gathered)), nil
}

func (m *merge) gather(parts []part) error {
	to := &m.gathered
	to.IDs = nil // which is the table's
	to.Reset()
	to.IDs = m.out.ids
	for i := range slices.Backward(parts) {
		p := &parts[i]
		if err := m.read(p, codec.All|withAttrs); err != nil {
			return err
		}
		first, numbers := to.Len(), m.numbers[p.reader]
		p.appendTo(to, nil)
		for row := first; row < len(to.ID); row++ {
			to.ID[row] = numbers[to.ID[row]]
		}
	}
	return nil
}

// write writes sorted rows of m.gathered as one leaf or, if they are too much, as several.
func (m *merge) write(level int, rows []uint32) *octant {
	if len(rows) == 0 {
		return nil
	}
	if level == maxLevel || len(rows) <= m.out.engine.leafPoints && !m.tooHeavy(rows) {
		return m.out.writeLeaf(&m.gathered, rows)
	}
	var children [8]*octant
	for digit, rows := range m.splitter.split(level, &m.gathered, rows) {
		children[digit] = m.write(level+1, rows)
	}
	return newParent(children)
}

func (m *merge) tooHeavy(rows []uint32) bool {
	if len(rows) == 1 || attrBytes(&m.gathered) <= leafAttrBytes {
		return false
	}
	var these point.Batch
	these.AppendRows(&m.gathered, rows)
	return attrBytes(&these) > leafAttrBytes
}
