//go:build !purego

package geo

import "golang.org/x/sys/cpu"

// lookUpVectors is lookUp for eight positions at a time, and returns how many it
// has done. BenchmarkLookUp finds it several times as fast.
func (g *grid) lookUpVectors(states []uint8, lon, lat []int32) int {
	if !cpu.X86.HasAVX2 {
		return 0
	}
	n := len(states) &^ 7
	lookUpAVX2(states[:n], lon[:n], lat[:n], g.states[:(g.columns+1)*(g.rows+1)+statePadding],
		g.box.West, g.box.South, uint32(g.shift), uint32(g.columns), uint32(g.rows))
	return n
}

//go:noescape
func lookUpAVX2(states []uint8, lon, lat []int32, all []uint8, west, south int32, shift, columns, rows uint32)
