package motion

import (
	"iter"
	"math"
)

// slackMetres covers the rounding in a vector, and what counts as a circle's border.
const slackMetres = 1e-3

// grid holds the fixes of a sliding span of time, and finds those near a place. Its
// cells are cubes around the globe, so the poles and the antimeridian are nothing special.
type grid struct {
	reach, side float64 // metres

	queue  []gridFix        // oldest first
	first  int64            // the number of queue[0]; the first of all is 1
	newest map[uint64]int64 // the number of the last fix in each cell that has one
}

type gridFix struct {
	fix
	vector [3]float64
	cell   uint64

	// The numbers of the fix before it in its cell, and of the last there of another
	// object. By that one, a parked object passes over all its own fixes at once.
	previous, foreign int64
}

func newGrid(metres float64) *grid {
	// Larger cells mean fewer to look in, and more fixes to turn down.
	const sidePerReach = 4
	reach := metres + slackMetres
	return &grid{reach: reach, side: sidePerReach * reach, first: 1, newest: make(map[uint64]int64)}
}

func (g *grid) index(metres float64) int64 { return int64(math.Floor(metres / g.side)) }

// cellOf may give two cells one name, which then share their fixes.
func cellOf(x, y, z int64) uint64 {
	return uint64(x)*0x9e3779b97f4a7c15 + uint64(y)*0xc2b2ae3d27d4eb4f + uint64(z)*0x165667b19e3779f9
}

func (g *grid) add(f fix, v [3]float64) {
	cell := cellOf(g.index(v[0]), g.index(v[1]), g.index(v[2]))
	added := gridFix{fix: f, vector: v, cell: cell, previous: g.newest[cell], foreign: g.newest[cell]}
	if added.previous >= g.first && g.queue[added.previous-g.first].id == f.id {
		added.foreign = g.queue[added.previous-g.first].foreign
	}
	g.queue = append(g.queue, added)
	g.newest[cell] = g.first + int64(len(g.queue)) - 1
}

func (g *grid) dropBefore(micros int64) {
	for ; len(g.queue) > 0 && g.queue[0].micros < micros; g.queue, g.first = g.queue[1:], g.first+1 {
		if cell := g.queue[0].cell; g.newest[cell] == g.first {
			delete(g.newest, cell)
		}
	}
}

// near yields, at least once, each other object's fix that is within reach of a place in a straight line.
func (g *grid) near(id string, v [3]float64) iter.Seq[fix] {
	return func(yield func(fix) bool) {
		var low, high [3]int64
		for axis := range v {
			low[axis], high[axis] = g.index(v[axis]-g.reach), g.index(v[axis]+g.reach)
		}
		for x := low[0]; x <= high[0]; x++ {
			for y := low[1]; y <= high[1]; y++ {
				for z := low[2]; z <= high[2]; z++ {
					for n := g.newest[cellOf(x, y, z)]; n >= g.first; {
						other := &g.queue[n-g.first]
						if other.id == id {
							n = other.foreign
							continue
						}
						dx, dy, dz := other.vector[0]-v[0], other.vector[1]-v[1], other.vector[2]-v[2]
						if n = other.previous; dx*dx+dy*dy+dz*dz <= g.reach*g.reach && !yield(other.fix) {
							return
						}
					}
				}
			}
		}
	}
}
