package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/octrail/octrail/geo"
)

// The SQL that DuckDB and ClickHouse have in common.

func ceilDiv(n, divisor int64) int64 { return -floorDiv(-n, divisor) }

// times returns the first and the last value of t in a query's range.
func (t *peerTable) times(p probe) (first, last int64) {
	return ceilDiv(p.from, t.microsPer), ceilDiv(p.to, t.microsPer) - 1
}

func (t *peerTable) during(p probe) string {
	first, last := t.times(p)
	return fmt.Sprintf("t BETWEEN %d AND %d", first, last)
}

func (t *peerTable) inBox(box geo.Box) string {
	return fmt.Sprintf("lon BETWEEN %d AND %d AND lat BETWEEN %d AND %d",
		ceilDiv(int64(box.West), t.positionsPer), floorDiv(int64(box.East), t.positionsPer),
		ceilDiv(int64(box.South), t.positionsPer), floorDiv(int64(box.North), t.positionsPer))
}

// listSQL joins what is said of each column with commas.
func listSQL(columns []peerColumn, of func(peerColumn) string) string {
	var list []string
	for _, c := range columns {
		list = append(list, of(c))
	}
	return strings.Join(list, ", ")
}

func namesSQL(columns []peerColumn) string {
	return listSQL(columns, func(c peerColumn) string { return c.name })
}

// closeMetres is the radius that settles nine in ten of the nearest queries.
func closeMetres(probes []probe) float64 {
	var metres []float64
	for _, p := range ofClass(probes, "nearest") {
		metres = append(metres, p.want.farthestMetres+1)
	}
	if len(metres) == 0 {
		return 0
	}
	slices.Sort(metres)
	return metres[len(metres)*9/10]
}

// nearest looks close by first. That mostly settles it, and spares the peer the
// distance of every point in the time range.
func (t *peerTable) nearest(p probe, closeMetres float64, read func(box geo.Box, order string) (answer, error)) (answer, error) {
	radians := func(units int64) string { return fmt.Sprintf("(%.17e)", float64(units)*radiansPerUnit) }
	order := fmt.Sprintf(" ORDER BY %s LIMIT %d", haversineSQL(radians(t.positionsPer), radians(int64(p.near.Lon)), radians(int64(p.near.Lat))), nearestK)
	a, err := read(boxOfCircle(p.near, closeMetres), order)
	if err != nil || a.rows == nearestK && a.farthestMetres <= closeMetres {
		return a, err
	}
	return read(geo.World(), order)
}
