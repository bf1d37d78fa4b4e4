package lsmoctree

import (
	"math"
	"math/bits"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/kernel"
	"github.com/octrail/octrail/query"
)

const (
	// maxWindowCells keeps a window in the processor's cache, and has room for a map tile's cells.
	maxWindowCells = 1 << 15
	// maxAxisSteps bounds an axis whose cells differ much in width.
	maxAxisSteps = 1 << 12
	// cellsPerPoint is the most that a window may have: each is looked at when it closes.
	cellsPerPoint = 4
	// maxMaskedCells is where testing every point against each cell's end, a vector at a time, stops being faster.
	maxMaskedCells = 64
)

// window counts the points of one octant by cell or by tile, in an array. A point costs
// two look-ups and an increment, where working out its cell takes divisions or a logarithm.
type window struct {
	isOpen   bool
	lon, lat axis
	counts   []uint32 // column by column, each from the south; all 0 while it is closed
	masks    []uint64
}

// axis gives a coordinate its place among a window's columns or rows. It goes in steps
// that are no wider than a cell, so that at most one cell ends in each.
type axis struct {
	least  int32
	shift  uint
	steps  []axisStep
	ends   []int32 // of each cell: its last coordinate
	number []int64 // of each cell, as the coder has it
}

type axisStep struct {
	place uint32 // of the step's first coordinate
	end   int32  // of that cell
}

// open makes the window cover a box, unless that is not worth it for so many points.
func (w *window) open(c *coder, box geo.Box, points int64) bool {
	west, south := splitCell(c.cell(box.West, box.South))
	east, north := splitCell(c.cell(box.East, box.North))
	cells := (east - west + 1) * (max(north-south, south-north) + 1)
	if cells <= 1 || cells > min(maxWindowCells, cellsPerPoint*points) || points > math.MaxUint32 {
		return false
	}
	w.isOpen = w.lon.cover(box.West, box.East, func(lon int32) (int64, int32) {
		column, _ := splitCell(c.cell(lon, box.South))
		return column, c.northEast(lon, box.South).Lon
	}) && w.lat.cover(box.South, box.North, func(lat int32) (int64, int32) {
		_, row := splitCell(c.cell(box.West, lat))
		return row, c.northEast(box.West, lat).Lat
	})
	if n := len(w.lon.ends) * len(w.lat.ends); w.isOpen && n > len(w.counts) {
		w.counts = make([]uint32, n)
	}
	return w.isOpen
}

// cover takes the number and the last coordinate of the cell that a coordinate lies in.
func (a *axis) cover(least, most int32, cellOf func(int32) (number int64, end int32)) bool {
	a.least, a.steps, a.ends, a.number = least, a.steps[:0], a.ends[:0], a.number[:0]
	span := uint32(most - least)
	narrowest := max(span, 1)
	for v := least; ; v = a.ends[len(a.ends)-1] + 1 {
		number, end := cellOf(v)
		if a.ends, a.number = append(a.ends, end), append(a.number, number); end >= most {
			break
		}
		if v > least { // the first cell may be cut short
			narrowest = min(narrowest, uint32(end-v)+1)
		}
	}
	if a.shift = uint(bits.Len32(narrowest) - 1); span>>a.shift >= maxAxisSteps {
		return false
	}
	var place uint32
	for step := range span>>a.shift + 1 {
		for a.ends[place] < least+int32(step<<a.shift) {
			place++
		}
		a.steps = append(a.steps, axisStep{place, a.ends[place]})
	}
	return true
}

// add counts some rows, which lie in the window's box.
func (w *window) add(lons, lats []int32, rows []uint32) {
	west, lonShift, lonSteps := w.lon.least, w.lon.shift&31, w.lon.steps
	south, latShift, latSteps := w.lat.least, w.lat.shift&31, w.lat.steps
	counts, height, lats := w.counts, uint32(len(w.lat.ends)), lats[:len(lons)]
	for _, row := range rows {
		lon, lat := lons[row], lats[row]
		x, y := lonSteps[uint32(lon-west)>>lonShift], latSteps[uint32(lat-south)>>latShift]
		column, line := x.place+uint32(uint64(int64(x.end)-int64(lon))>>63), y.place+uint32(uint64(int64(y.end)-int64(lat))>>63)
		counts[column*height+line]++
	}
}

func (a *axis) place(v int32) int {
	step := a.steps[uint32(v-a.least)>>a.shift]
	if v > step.end {
		return int(step.place) + 1
	}
	return int(step.place)
}

// addWhole counts all of a leaf that lies in the window's box, unless it spans too many cells.
func (w *window) addWhole(lons, lats []int32, leaf geo.Box) bool {
	west, south := w.lon.place(leaf.West), w.lat.place(leaf.South)
	columns, rows := w.lon.place(leaf.East)-west+1, w.lat.place(leaf.North)-south+1
	if columns*rows > maxMaskedCells {
		return false
	}
	words := (len(lons) + 63) / 64
	w.masks = resize(w.masks, (columns+rows)*words)
	inColumn, inRow := w.masks[:columns*words], w.masks[columns*words:]
	markCells(inColumn, lons, w.lon.ends[west:][:columns])
	markCells(inRow, lats, w.lat.ends[south:][:rows])
	for x := range columns {
		counts, column := w.counts[(west+x)*len(w.lat.ends)+south:], inColumn[x*words:][:words]
		for y := range rows {
			n := 0
			for i, word := range inRow[y*words:][:words] {
				n += bits.OnesCount64(word & column[i])
			}
			counts[y] += uint32(n)
		}
	}
	return true
}

// markCells fills a mask for each of some cells, in turn, with a bit for each value that lies in it.
func markCells(masks []uint64, values, ends []int32) {
	words := len(masks) / len(ends)
	for i := range words {
		masks[i] = math.MaxUint64 >> max(64*(i+1)-len(values), 0)
	}
	for _, end := range ends[:len(ends)-1] {
		kernel.Above(masks[words:], values, end)
		for i, above := range masks[words:][:words] {
			masks[i] &^= above
		}
		masks = masks[words:]
	}
}

// close hands the counts over.
func (w *window) close(c *coder, into *query.Tally) error {
	w.isOpen = false
	for x, column := range w.lon.number {
		counts := w.counts[x*len(w.lat.number):]
		for y, row := range w.lat.number {
			if counts[y] == 0 {
				continue
			}
			if err := into.Add(query.Bucket{Key: c.key(column<<32 + row), Count: int64(counts[y])}); err != nil {
				return err
			}
			counts[y] = 0
		}
	}
	return nil
}
