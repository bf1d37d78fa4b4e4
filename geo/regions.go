package geo

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"unicode/utf8"
)

// MaxVertices is the most that the polygons of one Regions have in all. A ring's
// first vertex counts once.
const MaxVertices = 500_000

// ErrTooManyVertices means more than MaxVertices.
var ErrTooManyVertices = errors.New("the polygons are over the limit of 500,000 vertices")

const (
	// The polygons share so many cells, each by its vertices. A lone triangle gets a
	// fine grid too, and the most vertices allowed get some 12 MiB of cells.
	minSharedCells = 1 << 15
	maxSharedCells = 1 << 21

	// The grids of crowded cells stop being made at about this size. Cells past it
	// have their edges tested, which is slower and as exact.
	spareBytes          = 8 << 20
	spareBytesPerVertex = 64

	// fewPolygons is how many it is faster to ask in turn than to look up.
	fewPolygons = 8
)

// Region is the area of some polygons, under a name. They may overlap.
type Region struct {
	Name     string
	Polygons []Polygon
}

// Regions is one or more regions, indexed. It contains what any of them does.
// What it holds never changes, and it is safe for concurrent use. Its index grows
// where it is used, so make it once and share it.
type Regions struct {
	list       []Region
	outlines   []outline // of every polygon, in the order of list
	owners     []int     // for each outline, the place in list of the first region with its region's name
	tree       boxTree   // of their bounds
	spareBytes atomic.Int64
}

// NewRegions checks and copies a list of regions. Names need not differ.
func NewRegions(list ...Region) (*Regions, error) {
	polygons, vertices := measure(list)
	switch {
	case len(list) == 0:
		return nil, errors.New("there are no regions")
	case vertices > MaxVertices || polygons > MaxVertices/3:
		return nil, ErrTooManyVertices
	}
	r := &Regions{list: make([]Region, len(list)), outlines: make([]outline, polygons)}
	r.spareBytes.Store(spareBytes + spareBytesPerVertex*int64(vertices))
	cells := min(max(cellsPerEdge*int64(vertices), minSharedCells), maxSharedCells)
	bounds, named := make([]Box, 0, polygons), make(map[string]int, len(list))
	for i, region := range list {
		if _, found := named[region.Name]; !found {
			named[region.Name] = i
		}
		if !utf8.ValidString(region.Name) {
			return nil, fmt.Errorf("the name of region %q is not UTF-8", region.Name)
		}
		if len(region.Polygons) == 0 {
			return nil, fmt.Errorf("region %q has no polygons", region.Name)
		}
		r.list[i] = Region{Name: region.Name, Polygons: make([]Polygon, len(region.Polygons))}
		for j, polygon := range region.Polygons {
			o := &r.outlines[len(bounds)]
			if err := o.set(polygon); err != nil {
				return nil, fmt.Errorf("region %q: %w", region.Name, err)
			}
			o.cells, o.spareBytes = int(cells*int64(len(o.vertices))/int64(vertices)), &r.spareBytes
			r.list[i].Polygons[j], bounds, r.owners = o.rings, append(bounds, o.bounds), append(r.owners, named[region.Name])
		}
	}
	r.tree = newBoxTree(bounds)
	return r, nil
}

func measure(list []Region) (polygons, vertices int) {
	for _, region := range list {
		polygons += len(region.Polygons)
		for _, polygon := range region.Polygons {
			for _, ring := range polygon {
				vertices += len(ring.open())
			}
		}
	}
	return polygons, vertices
}

// List returns the regions in the order given, with every ring closed. The caller must not change them.
func (r *Regions) List() []Region { return r.list }

// Contains reports whether a position is in some region or on its border.
func (r *Regions) Contains(lon, lat int32) bool {
	p := Position{lon, lat}
	return r.tree.any(p.box().meets, func(i int) bool { return r.outlines[i].contains(p) })
}

// Locate returns, in order and in the memory of places, the places in List of the
// regions that contain a position. Those that share a name count as the first of them.
func (r *Regions) Locate(places []int, lon, lat int32) []int {
	p, places := Position{lon, lat}, places[:0]
	r.tree.any(p.box().meets, func(i int) bool {
		if r.outlines[i].contains(p) {
			places = append(places, r.owners[i])
		}
		return false
	})
	slices.Sort(places)
	return slices.Compact(places)
}

// LocateBox is Locate for every position of a box, and reports false if they may not
// all have the same answer. The box must not cross the antimeridian.
func (r *Regions) LocateBox(places []int, b Box) (_ []int, alike bool) {
	places = places[:0]
	differ := r.tree.any(b.meets, func(i int) bool {
		relation := r.outlines[i].relate(b)
		if relation == Inside {
			places = append(places, r.owners[i])
		}
		return relation == Partly
	})
	slices.Sort(places)
	return slices.Compact(places), !differ
}

// Relate says how much of a box lies in the regions. It is Inside only if one
// polygon holds all of it. The box must not cross the antimeridian.
func (r *Regions) Relate(b Box) Relation {
	relation := Outside
	r.tree.any(
		// Once part of the box is in, only a polygon that may hold it all can add anything.
		func(bounds Box) bool { return bounds.covers(b) || relation == Outside && bounds.meets(b) },
		func(i int) bool {
			relation = max(relation, r.outlines[i].relate(b))
			return relation == Inside
		})
	return relation
}

// Keep returns, in order and in the memory of rows, those rows of two columns that
// the regions contain. They must all lie in bounds, which must not cross the
// antimeridian. The tighter it is, the faster this is.
func (r *Regions) Keep(rows []uint32, lon, lat []int32, bounds Box) []uint32 {
	near := make([]*outline, 0, fewPolygons+1)
	many := r.tree.any(bounds.meets, func(i int) bool {
		near = append(near, &r.outlines[i])
		return len(near) > fewPolygons
	})
	switch {
	case many:
		return slices.DeleteFunc(rows, func(row uint32) bool { return !r.Contains(lon[row], lat[row]) })
	case len(near) == 1:
		return near[0].grid().keep(rows, lon, lat)
	}
	return slices.DeleteFunc(rows, func(row uint32) bool {
		return !slices.ContainsFunc(near, func(o *outline) bool { return o.contains(Position{lon[row], lat[row]}) })
	})
}
