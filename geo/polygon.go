package geo

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
)

// Ring is a loop of three or more vertices, in either direction. The first may be
// repeated at the end. Its edges are straight in longitude and latitude, so none
// crosses the antimeridian: a region that does is a polygon on each side.
type Ring []Position

// Polygon is an outer ring, and then its holes. It contains what lies on any ring,
// or inside an odd number of them, which also gives rings that cross a meaning.
type Polygon []Ring

// open returns the ring without a repeat of its first vertex.
func (r Ring) open() Ring {
	if len(r) > 1 && r[0] == r[len(r)-1] {
		return r[:len(r)-1]
	}
	return r
}

// outline is a polygon that answers questions. It makes its grid when first asked
// one that its bounds do not settle, so one that is only sent somewhere, or has
// no points near it, costs a copy of its vertices.
type outline struct {
	rings    Polygon    // each closed, and a part of vertices
	vertices []Position // edge i goes from vertex i to the next
	bounds   Box

	cells      int           // the most that its grid may have
	spareBytes *atomic.Int64 // for the grids of crowded cells

	once sync.Once
	top  *grid
}

// set checks and copies a polygon.
func (o *outline) set(p Polygon) error {
	if len(p) == 0 {
		return errors.New("a polygon has no rings")
	}
	size := 0
	for _, ring := range p {
		if n := len(ring.open()); n < 3 {
			return fmt.Errorf("a ring needs 3 vertices or more, and one has %d", n)
		}
		size += len(ring.open()) + 1
	}
	o.rings, o.vertices = make(Polygon, len(p)), make([]Position, 0, size)
	for i, ring := range p {
		first := len(o.vertices)
		o.vertices = append(append(o.vertices, ring.open()...), ring[0])
		o.rings[i] = o.vertices[first:len(o.vertices):len(o.vertices)]
	}
	bounds := o.vertices[0].box()
	for _, v := range o.vertices {
		bounds = bounds.union(v.box())
	}
	o.bounds = bounds
	if err := (Position{bounds.West, bounds.South}).validate(); err != nil {
		return err
	}
	return Position{bounds.East, bounds.North}.validate()
}

func (o *outline) edge(i uint32) edge { return edge{o.vertices[i], o.vertices[i+1]} }

func (o *outline) grid() *grid {
	o.once.Do(func() {
		edges := make([]uint32, 0, len(o.vertices))
		corner := Position{o.bounds.West, o.bounds.South}
		beyond, inside := Position{corner.Lon - 1, corner.Lat}, false
		var i uint32
		for _, ring := range o.rings {
			for range len(ring) - 1 {
				inside = inside != o.edge(i).cutsParallel(beyond, corner)
				edges = append(edges, i)
				i++
			}
			i++ // no edge joins one ring to the next
		}
		o.top = newGrid(o, o.bounds, edges, inside, o.cells)
	})
	return o.top
}

func (o *outline) contains(p Position) bool { return o.bounds.covers(p.box()) && o.grid().contains(p) }

// relate says Partly only of a box that an edge touches.
func (o *outline) relate(b Box) Relation {
	switch {
	case b.covers(o.bounds) || o.grid().touches(b):
		return Partly
	case o.contains(Position{b.West, b.South}):
		return Inside
	}
	return Outside
}
