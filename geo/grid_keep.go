package geo

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

const (
	// batchRows is how many rows are settled at a time. It is as many as a leaf usually has at most.
	batchRows = 2048

	// statePadding is the spare capacity that lets the last state be read as four bytes.
	statePadding = 3
)

// keep is contains for some rows of two columns, whose positions may be anywhere.
func (g *grid) keep(rows []uint32, lon, lat []int32) []uint32 {
	if len(rows) < len(lon) || len(lon) > batchRows {
		return g.keepScattered(rows, lon, lat)
	}
	var states [batchRows]uint8
	g.settle(states[:len(lon)], lon, lat)
	kept := 0
	for _, row := range rows {
		rows[kept] = row
		kept += int(states[row])
	}
	return rows[:kept]
}

func (g *grid) keepScattered(rows []uint32, lon, lat []int32) []uint32 {
	const batch = batchRows / 8 // less to clear, where the rows are few
	var states [batch]uint8
	var lons, lats [batch]int32
	kept := 0
	for some := range slices.Chunk(rows, batch) {
		for i, row := range some {
			lons[i], lats[i] = lon[row], lat[row]
		}
		g.settle(states[:len(some)], lons[:], lats[:])
		for i, row := range some {
			rows[kept] = row
			kept += int(states[i])
		}
	}
	return rows[:kept]
}

// settle sets each state to cellInside or cellOutside, for the position at its index.
func (g *grid) settle(states []uint8, lon, lat []int32) {
	lon, lat = lon[:len(states)], lat[:len(states)]
	done := g.lookUpVectors(states, lon, lat)
	g.lookUp(states[done:], lon[done:], lat[done:])
	test := func(i int) {
		p := Position{lon[i], lat[i]}
		states[i] = bit(g.box.covers(p.box()) && g.contains(p))
	}
	const borders = 0x0101010101010101 * uint64(cellBorder)
	i := 0
	for ; i+8 <= len(states); i += 8 {
		for eight := binary.LittleEndian.Uint64(states[i:]) & borders; eight != 0; eight &= eight - 1 {
			test(i + bits.TrailingZeros64(eight)/8)
		}
	}
	for ; i < len(states); i++ {
		if states[i] == cellBorder {
			test(i)
		}
	}
}

// lookUp finds the states of positions' cells. A position west or south of the grid
// wraps around to beyond its box, where no cell is inside.
func (g *grid) lookUp(states []uint8, lon, lat []int32) {
	west, south, shift := g.box.West, g.box.South, g.shift
	columns, rows, all := g.columns, g.rows, g.states
	for i := range states {
		x := atMost(int64(uint32(lon[i]-west)>>shift), int64(columns))
		y := atMost(int64(uint32(lat[i]-south)>>shift), int64(rows))
		states[i] = all[y*int64(columns+1)+x]
	}
}

// atMost is min without the branch that the compiler gives an index, and that would be taken at random.
func atMost(x, limit int64) int64 { return limit + (x-limit)&((x-limit)>>63) }
