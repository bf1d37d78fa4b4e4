package query

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/point"
)

// MaxK is the most points that Nearest may ask for.
const MaxK = 100_000

// Nearest asks for the K selected points that are nearest to a position, by
// great-circle distance. Ties are broken by (time, id, lon, lat).
type Nearest struct {
	Near geo.Position
	K    int

	Objects bool    // each object once, by its nearest point
	Latest  *Latest // only among the points that this gives
}

// Validate reports what is wrong with asking this of a selection.
func (n Nearest) Validate(s Selection) error {
	switch {
	case n.K < 1:
		return fmt.Errorf("k is %d, and must be at least 1", n.K)
	case n.K > MaxK:
		return fmt.Errorf("k is %d, which is over the limit of 100,000", n.K)
	case n.Objects && n.Latest != nil:
		return errors.New("ask for objects or for latest, not both: latest has each object once already")
	case n.Latest != nil:
		return errors.Join(geo.Circle{Center: n.Near}.Validate(), n.Latest.Validate(s))
	}
	return geo.Circle{Center: n.Near}.Validate()
}

// Neighbors keeps the nearest of the points that it is given, each once.
type Neighbors struct {
	Budget Budget

	want  Nearest
	reach float64

	held    point.Batch
	metres  []float64          // for each row of held
	sorted  int                // so many rows were left by the last trim
	objects map[string]float64 // the least metres of each that is held, if objects are wanted
}

// NewNeighbors returns Neighbors that take nothing beyond some metres, which may be infinite.
func NewNeighbors(want Nearest, metres float64) *Neighbors {
	return &Neighbors{want: want, reach: metres, objects: make(map[string]float64)}
}

// Reach returns the circle outside which no point can be kept any more. It only ever shrinks.
func (n *Neighbors) Reach() geo.Circle { return geo.Circle{Center: n.want.Near, Metres: n.reach} }

// maxGuessed is the largest K for which Sift guesses at the nearest.
const maxGuessed = 64

// Sift returns, in the memory of rows, those that Add may want, and narrows the reach as
// if they had been added: so all of them must be. It looks only at
// positions, which must be of distinct points in a box that does not cross the antimeridian.
func (n *Neighbors) Sift(rows []uint32, lon, lat []int32, box geo.Box) []uint32 {
	if k := n.want.K; !n.want.Objects && k <= maxGuessed && len(rows) > 2*k {
		var farthest float64 // of any K, so a poor guess costs only time
		for _, row := range guessNearest(n.want.Near, k, rows, lon, lat) {
			farthest = max(farthest, geo.Distance(n.want.Near, geo.Position{Lon: lon[row], Lat: lat[row]}))
		}
		n.reach = min(n.reach, farthest)
	}
	if math.IsInf(n.reach, 1) {
		return rows
	}
	return n.Reach().Keep(rows, lon, lat, box)
}

// guessNearest returns k of more rows, the nearest on a flat map.
func guessNearest(near geo.Position, k int, rows []uint32, lon, lat []int32) []uint32 {
	narrowing := math.Cos(geo.Degrees(near.Lat) * math.Pi / 180)
	best, squares := make([]uint32, 0, k+1), make([]float64, 0, k+1)
	for _, row := range rows {
		x, y := (float64(lon[row])-float64(near.Lon))*narrowing, float64(lat[row])-float64(near.Lat)
		if square := x*x + y*y; len(best) < k || square < squares[k-1] {
			place, _ := slices.BinarySearch(squares, square)
			best, squares = slices.Insert(best, place, row), slices.Insert(squares, place, square)
			best, squares = best[:min(len(best), k)], squares[:min(len(best), k)]
		}
	}
	return best
}

// Add takes what it needs of some rows of a batch. It fails only if the Budget does.
func (n *Neighbors) Add(b *point.Batch, rows []uint32) error {
	metres := make([]float64, len(rows))
	for i, row := range rows {
		metres[i] = geo.Distance(n.want.Near, geo.Position{Lon: b.Lon[row], Lat: b.Lat[row]})
	}
	if !n.want.Objects && len(rows) > n.want.K { // which spares copying the rest
		n.reach = min(n.reach, slices.Sorted(slices.Values(metres))[n.want.K-1])
	}
	var taken []uint32
	for i, row := range rows {
		if metres[i] <= n.reach && (!n.want.Objects || n.improves(b.IDs[b.ID[row]], metres[i])) {
			taken, n.metres = append(taken, row), append(n.metres, metres[i])
		}
	}
	if n.held.AppendRows(b, taken); len(taken) > 0 {
		const rowBytes, objectBytes = 32, 48
		if err := n.Budget.Hold(int64(2*n.held.Size() + rowBytes*n.held.Len() + objectBytes*len(n.objects))); err != nil { // trim makes a copy
			return err
		}
	}
	if added := n.held.Len() - n.sorted; added > n.sorted/2 || math.IsInf(n.reach, 1) && max(len(n.objects), n.sorted) >= n.want.K {
		n.trim()
	}
	return nil
}

func (n *Neighbors) improves(id string, metres float64) bool {
	if least, found := n.objects[id]; found && least < metres {
		return false
	}
	n.objects[id] = metres
	return true
}

// trim leaves only the answer so far, in order.
func (n *Neighbors) trim() {
	if n.sorted == n.held.Len() {
		return
	}
	old, oldMetres, rows := n.held, n.metres, make([]uint32, n.held.Len())
	for row := range rows {
		rows[row] = uint32(row)
	}
	compare := func(i, j uint32) int {
		if order := cmp.Compare(oldMetres[i], oldMetres[j]); order != 0 {
			return order
		}
		return point.Compare(&old, int(i), &old, int(j))
	}
	slices.SortFunc(rows, compare)
	n.held, n.metres = point.Batch{}, nil
	clear(n.objects)
	var kept []uint32
	for _, row := range slices.CompactFunc(rows, func(i, j uint32) bool { return compare(i, j) == 0 }) {
		if id := old.IDs[old.ID[row]]; n.want.Objects {
			if _, found := n.objects[id]; found {
				continue
			}
			n.objects[id] = oldMetres[row]
		}
		if kept, n.metres = append(kept, row), append(n.metres, oldMetres[row]); len(kept) == n.want.K {
			n.reach = oldMetres[row]
			break
		}
	}
	if len(kept) == old.Len() && slices.IsSorted(kept) { // as another's answer is
		n.held = old
	} else {
		n.held.AppendRows(&old, kept)
	}
	n.sorted = len(kept)
}

// Points returns the points, the nearest first. They are good until the next Add.
func (n *Neighbors) Points() *point.Batch {
	n.trim()
	return &n.held
}
