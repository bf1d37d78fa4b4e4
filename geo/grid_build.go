package geo

const (
	// cellsPerEdge is the most cells that a grid has for each edge. More leave fewer
	// positions in border cells, and take longer to fill in.
	cellsPerEdge = 32

	// maxCells keeps a grid's states in the processor's cache.
	maxCells = 1 << 20

	// crossingsPerEdge is how many cells the average edge may pass through. Long
	// edges get a coarser grid, which would otherwise outgrow them many times over.
	crossingsPerEdge = 8
)

// newGrid makes a grid of at most so many cells. Edges must hold all that touch
// the box, and cornerInside is of its south-west corner, nudged.
func newGrid(o *outline, box Box, edges []uint32, cornerInside bool, cells int) *grid {
	g := &grid{outline: o, box: box}
	g.chooseCells(edges, int64(min(cells, maxCells)))
	g.listEdges(edges)
	g.markCells(cornerInside)
	return g
}

func (g *grid) chooseCells(edges []uint32, cells int64) {
	width, height := g.east(g.box.East), g.north(g.box.North)
	var length int64
	for _, i := range edges {
		e := g.edge(i)
		length += min(abs(int64(e.a.Lon)-int64(e.b.Lon)), width) + min(abs(int64(e.a.Lat)-int64(e.b.Lat)), height)
	}
	crossings := max(crossingsPerEdge*int64(len(edges)), cells/8)
	for (width>>g.shift+1)*(height>>g.shift+1) > cells || length>>g.shift > crossings {
		g.shift++
	}
	g.columns, g.rows = int(width>>g.shift)+1, int(height>>g.shift)+1
}

// listEdges is a counting sort: it traces each edge once to size the lists, and again to fill them.
func (g *grid) listEdges(edges []uint32) {
	starts := make([]uint32, (g.columns+1)*(g.rows+1))
	var cells []int
	for _, i := range edges {
		cells = g.appendCells(cells[:0], g.edge(i))
		for _, cell := range cells {
			starts[cell]++
		}
	}
	var total uint32
	for cell, count := range starts {
		total += count
		starts[cell] = total
	}
	g.starts, g.listed = starts, make([]uint32, total)
	for _, i := range edges {
		cells = g.appendCells(cells[:0], g.edge(i))
		for _, cell := range cells {
			starts[cell]--
			g.listed[starts[cell]] = i
		}
	}
}

// appendCells adds the cells that an edge touches, and perhaps some that it comes within a few units of.
func (g *grid) appendCells(cells []int, e edge) []int {
	if e.a.Lat > e.b.Lat {
		e.a, e.b = e.b, e.a
	}
	x0, y0, x1, y1 := g.east(e.a.Lon), g.north(e.a.Lat), g.east(e.b.Lon), g.north(e.b.Lat)
	// Less one, since a cell's south and west sides are its neighbours' too.
	firstRow, lastRow := (y0-1)>>g.shift, y1>>g.shift
	for row := max(firstRow, 0); row <= min(lastRow, int64(g.rows-1)); row++ {
		west, east := min(x0, x1), max(x0, x1)
		if firstRow < lastRow && y0 < y1 {
			slope := float64(x1-x0) / float64(y1-y0)
			enters := x0 + int64(slope*float64(max(row<<g.shift, y0)-y0))
			leaves := x0 + int64(slope*float64(min((row+1)<<g.shift, y1)-y0))
			const rounding = 2
			west, east = min(enters, leaves)-rounding, max(enters, leaves)+rounding
		}
		for column := max((west-1)>>g.shift, 0); column <= min(east>>g.shift, int64(g.columns-1)); column++ {
			cells = append(cells, g.cellAt(int(column), int(row)))
		}
	}
	return cells
}

// markCells goes from corner to corner: north along the grid's west side, and east along each row.
func (g *grid) markCells(inside bool) {
	g.states, g.cornerInside = make([]uint8, len(g.starts), len(g.starts)+statePadding), make([]bool, len(g.starts))
	for row := range g.rows {
		if row > 0 {
			from, to := g.corner(0, row-1), g.corner(0, row)
			for _, i := range g.edgesOf(g.cellAt(0, row-1)) {
				inside = inside != g.edge(i).cutsMeridian(from, to)
			}
		}
		g.markRow(row, inside)
	}
}

func (g *grid) markRow(row int, inside bool) {
	first := g.cellAt(0, row)
	states, starts := g.states[first:][:g.columns], g.starts[first:][:g.columns+1]
	for column := range states {
		if starts[column] == starts[column+1] {
			states[column] = bit(inside)
			continue
		}
		cell := first + column
		states[column], g.cornerInside[cell] = cellBorder, inside
		edges := g.edgesOf(cell)
		if len(edges) > crowdEdges {
			if g.crowds == nil {
				g.crowds = make(map[int]*crowd)
			}
			g.crowds[cell] = new(crowd)
		}
		if column == g.columns-1 { // the next corner may be off the world
			break
		}
		from, to := g.corner(column, row), g.corner(column+1, row)
		for _, i := range edges {
			inside = inside != g.edge(i).cutsParallel(from, to)
		}
	}
}
