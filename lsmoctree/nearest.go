package lsmoctree

import (
	"container/heap"
	"context"
	"math"
	"slices"

	"github.com/octrail/octrail/internal/codec"
	"github.com/octrail/octrail/query"
)

// Nearest offers neighbors those selected points that it may keep. It visits octants
// nearest first, and ends at the first that is out of reach. The work done is added
// to stats, which may be nil.
func (t *Tree) Nearest(ctx context.Context, s query.Selection, neighbors *query.Neighbors, stats *query.Stats) error {
	if err := s.Validate(); err != nil {
		return err
	}
	n := nearest{selector: newSelector(s, query.Attrs{}), neighbors: neighbors}
	n.reads = readsNone
	return n.run(ctx, t, t.view, stats, func(roots []part) error {
		for n.enqueue(0, roots); len(n.queue) > 0; {
			next := heap.Pop(&n.queue).(waiting)
			if next.metres > neighbors.Reach().Metres {
				break
			}
			if err := n.visit(next.level, next.parts); err != nil {
				return err
			}
		}
		return nil
	})
}

type nearest struct {
	selector
	neighbors *query.Neighbors
	queue     octantQueue
}

func (n *nearest) metresTo(p part) float64 {
	return p.octant.box.DistanceFrom(n.neighbors.Reach().Center)
}

func (n *nearest) enqueue(level int, parts []part) {
	next := waiting{level: level, metres: math.Inf(1)}
	for _, p := range parts {
		next.metres = min(next.metres, n.metresTo(p))
	}
	if len(parts) > 0 && next.metres <= n.neighbors.Reach().Metres {
		next.parts = slices.Clone(parts)
		heap.Push(&n.queue, next)
	}
}

// visit queues an octant's children, unless some run has a leaf there. A reader holds
// one leaf at a time, so all that lies under that is then searched at once.
func (n *nearest) visit(level int, parts []part) error {
	if !slices.ContainsFunc(parts, func(p part) bool { return p.octant.isLeaf() }) {
		return n.descend(level, parts, func(_ int, parts []part) error {
			n.enqueue(level+1, parts)
			return nil
		})
	}
	parts = slices.DeleteFunc(parts, func(p part) bool { return n.metresTo(p) > n.neighbors.Reach().Metres })
	if !allLeaves(parts) {
		return n.descend(level, parts, func(_ int, parts []part) error { return n.visit(level+1, parts) })
	}
	if err := n.choose(parts); err != nil {
		return err
	}
	for i := range parts {
		p := &parts[i]
		if err := n.read(p, codec.Lon|codec.Lat); err != nil {
			return err
		}
		if len(p.rows) > 0 {
			p.rows = n.neighbors.Sift(p.rows, p.reader.points.Lon, p.reader.points.Lat, p.octant.box)
		}
		if err := n.read(p, codec.All|withAttrs); err != nil {
			return err
		}
		if len(p.rows) == 0 {
			continue
		}
		if err := n.neighbors.Add(&p.reader.points, p.rows); err != nil {
			return err
		}
	}
	return nil
}

// waiting is an octant none of whose parts has been read.
type waiting struct {
	metres float64
	level  int
	parts  []part
}

// octantQueue is a heap, with the nearest first.
type octantQueue []waiting

func (q *octantQueue) Len() int           { return len(*q) }
func (q *octantQueue) Less(i, j int) bool { return (*q)[i].metres < (*q)[j].metres }
func (q *octantQueue) Swap(i, j int)      { (*q)[i], (*q)[j] = (*q)[j], (*q)[i] }
func (q *octantQueue) Push(x any)         { *q = append(*q, x.(waiting)) }

func (q *octantQueue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
