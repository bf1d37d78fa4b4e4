package geo

import (
	"bytes"
	"sync/atomic"
)

// What a grid knows of a cell. The first two are also what they add to a count.
const (
	cellOutside uint8 = iota
	cellInside
	cellBorder // some edge touches it
)

const (
	// A cell with more than crowdEdges gets a grid of its own at its crowdVisits-th
	// visit, when testing its edges has cost about as much as making that grid will.
	crowdEdges  = 16
	crowdVisits = 16
)

// grid divides a box into square cells, so that a position is tested against
// only the edges in its cell, and in most cells against none.
//
// A cell lists at least every edge that touches its square, all four sides
// included. So a path that stays in the square meets no other.
type grid struct {
	*outline
	box           Box
	shift         uint // a cell is 1<<shift units wide
	columns, rows int

	// By cell, in rows from the south-west. A last row and column, always outside,
	// stand for all that is off the grid.
	states       []uint8
	cornerInside []bool   // its south-west corner, nudged
	starts       []uint32 // cell i lists listed[starts[i]:starts[i+1]]

	listed []uint32
	crowds map[int]*crowd
}

// crowd is a cell with many edges. It is all of a grid that changes once made.
type crowd struct {
	visits atomic.Int64
	finer  atomic.Pointer[grid]
}

func (g *grid) cellAt(column, row int) int { return row*(g.columns+1) + column }
func (g *grid) edgesOf(cell int) []uint32  { return g.listed[g.starts[cell]:g.starts[cell+1]] }

// east and north return the units from the grid's corner, which may be negative.
func (g *grid) east(lon int32) int64  { return int64(lon) - int64(g.box.West) }
func (g *grid) north(lat int32) int64 { return int64(lat) - int64(g.box.South) }

func (g *grid) corner(column, row int) Position {
	return Position{
		Lon: int32(int64(g.box.West) + int64(column)<<g.shift),
		Lat: int32(int64(g.box.South) + int64(row)<<g.shift),
	}
}

// contains takes a position in one of the grid's cells.
func (g *grid) contains(p Position) bool {
	column, row := int(g.east(p.Lon)>>g.shift), int(g.north(p.Lat)>>g.shift)
	cell := g.cellAt(column, row)
	if state := g.states[cell]; state != cellBorder {
		return state == cellInside
	}
	edges := g.edgesOf(cell)
	if len(edges) > crowdEdges {
		if finer := g.visit(column, row); finer != nil {
			return finer.box.covers(p.box()) && finer.contains(p)
		}
	}
	// The path goes north from the corner, and then east.
	corner, inside := g.corner(column, row), g.cornerInside[cell]
	bend := Position{corner.Lon, p.Lat}
	for _, i := range edges {
		e := g.edge(i)
		if e.spansLat(p.Lat) {
			if e.contains(p) {
				return true
			}
			inside = inside != e.cutsParallel(bend, p)
		}
		inside = inside != (e.spansLon(corner.Lon) && e.cutsMeridian(corner, bend))
	}
	return inside
}

// touches reports whether an edge touches the part of a box that is on the grid.
func (g *grid) touches(b Box) bool {
	first, last := int(max(g.east(b.West)>>g.shift, 0)), int(min(g.east(b.East)>>g.shift, int64(g.columns-1)))
	lastRow := int(min(g.north(b.North)>>g.shift, int64(g.rows-1)))
	for row := int(max(g.north(b.South)>>g.shift, 0)); row <= lastRow; row++ {
		for column := first; column <= last; column++ {
			skip := bytes.IndexByte(g.states[g.cellAt(column, row):g.cellAt(last+1, row)], cellBorder)
			if skip < 0 {
				break
			}
			if column += skip; g.touchesInCell(b, column, row) {
				return true
			}
		}
	}
	return false
}

func (g *grid) touchesInCell(b Box, column, row int) bool {
	edges := g.edgesOf(g.cellAt(column, row))
	if len(edges) > crowdEdges {
		if finer := g.visit(column, row); finer != nil {
			return finer.touches(b)
		}
	}
	for _, i := range edges {
		if g.edge(i).touches(b) {
			return true
		}
	}
	return false
}

// visit returns a crowded cell's own grid, or nil if it has none.
func (g *grid) visit(column, row int) *grid {
	cell := g.cellAt(column, row)
	c := g.crowds[cell]
	if finer := c.finer.Load(); finer != nil || c.visits.Add(1) != crowdVisits || g.shift == 0 || g.spareBytes.Load() <= 0 {
		return finer
	}
	corner, reach := g.corner(column, row), int64(1)<<g.shift-1
	box := Box{
		West: corner.Lon, East: int32(min(int64(corner.Lon)+reach, int64(g.box.East))),
		South: corner.Lat, North: int32(min(int64(corner.Lat)+reach, int64(g.box.North))),
	}
	edges := g.edgesOf(cell)
	finer := newGrid(g.outline, box, edges, g.cornerInside[cell], cellsPerEdge*len(edges))
	g.spareBytes.Add(-finer.bytes())
	c.finer.Store(finer)
	return finer
}

func (g *grid) bytes() int64 {
	const fixed, perCell, perListed, perCrowd = 256, 6, 4, 48
	return int64(fixed + perCell*len(g.states) + perListed*len(g.listed) + perCrowd*len(g.crowds))
}
