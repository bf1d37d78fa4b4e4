//go:build duckdb

package main

import (
	"context"
	"fmt"
	"math"

	duckdb "github.com/duckdb/duckdb-go/v2/mapping"

	"github.com/octrail/octrail/geo"
)

func (d duckTable[T]) answerer(table string) answerer {
	return func(_ context.Context, p probe) (a answer, err error) {
		from := fmt.Sprintf("%s WHERE t >= %d AND t < %d", table, ceilDiv(p.from, d.microsPer), ceilDiv(p.to, d.microsPer))
		switch p.class.kind {
		case boxCount:
			a.rows, err = d.count(from + " AND " + d.inBox(p.box))
			return a, err
		case track:
			return d.read(p, fmt.Sprintf("%s AND id = %d ORDER BY t", from, p.object))
		case nearest:
			return d.nearest(p, from)
		case latest:
			return d.read(p, d.lastPoints(p, from)+" WHERE "+d.inBox(p.box))
		}
		return d.read(p, from+" AND "+d.inBox(p.box))
	}
}

func ceilDiv(n, divisor int64) int64 { return -floorDiv(-n, divisor) }

func (d duckTable[T]) inBox(box geo.Box) string {
	return fmt.Sprintf("lon BETWEEN %d AND %d AND lat BETWEEN %d AND %d",
		ceilDiv(int64(box.West), d.positionsPer), floorDiv(int64(box.East), d.positionsPer),
		ceilDiv(int64(box.South), d.positionsPer), floorDiv(int64(box.North), d.positionsPer))
}

func (d duckTable[T]) read(p probe, from string) (answer, error) {
	r := reading{of: &p}
	err := d.query("SELECT id, t, lon, lat FROM "+from, func(chunk duckdb.DataChunk, rows int) {
		times := duckColumn[T](chunk, 1, rows)
		if p.class.kind == boxRows {
			for _, t := range times {
				r.add(int64(t) * d.microsPer)
			}
			return
		}
		lons, lats, unit := duckColumn[int32](chunk, 2, rows), duckColumn[int32](chunk, 3, rows), int32(d.positionsPer)
		for row, t := range times {
			r.addRow(int64(t)*d.microsPer, lons[row]*unit, lats[row]*unit)
		}
	})
	return r.answer, err
}

// nearest looks close by first. That mostly settles it, and spares DuckDB the
// distance of every point in the time range.
func (d duckTable[T]) nearest(p probe, from string) (answer, error) {
	radians := func(units int32) string { return fmt.Sprintf("(%.17e)", float64(units)*radiansPerUnit) }
	order := fmt.Sprintf(" ORDER BY %s LIMIT %d", haversineSQL(d.positionsPer, radians(p.near.Lon), radians(p.near.Lat)), nearestK)
	const closeMetres = 2000
	a, err := d.read(p, from+" AND "+d.inBox(boxOfCircle(p.near, closeMetres))+order)
	if err != nil || a.rows == nearestK && a.farthestMetres <= closeMetres {
		return a, err
	}
	return d.read(p, from+order)
}

// lastPoints packs (t, lon, lat) into one integer, whose maximum takes one scan
// and is cheaper than that of a struct.
func (d duckTable[T]) lastPoints(p probe, from string) string {
	first := ceilDiv(p.from, d.microsPer)
	width, height := d.lon.high-d.lon.low+1, d.lat.high-d.lat.low+1
	packedType := "BIGINT"
	if ceilDiv(p.to, d.microsPer)-first >= math.MaxInt64/(width*height) {
		packedType = "HUGEINT"
	}
	return fmt.Sprintf(`(SELECT id, (k // %[1]d + %[3]d)::%[6]s AS t,
			(k %% %[1]d // %[2]d + %[4]d)::INTEGER AS lon, (k %% %[2]d + %[5]d)::INTEGER AS lat
		FROM (SELECT id, max((t::BIGINT - (%[3]d))::%[7]s * %[1]d + ((lon::BIGINT - (%[4]d)) * %[2]d + (lat::BIGINT - (%[5]d)))) AS k
			FROM %[8]s GROUP BY id))`,
		width*height, height, first, d.lon.low, d.lat.low, d.timeType, packedType, from)
}

func (d duckTable[T]) grouper(table string) grouper {
	return func(_ context.Context, g grouping) ([]bucket, error) {
		x, y, rest := "id", "0", fmt.Sprintf("x ORDER BY n DESC LIMIT %d", g.Top)
		switch g.name {
		case byHour:
			x, rest = floorDivSQL("t", d.t, hourMicros/d.microsPer), "x"
		case byCell:
			x, y, rest = floorDivSQL("lon", d.lon, cellUnits/d.positionsPer), floorDivSQL("lat", d.lat, cellUnits/d.positionsPer), "x, y"
		}
		return d.buckets(fmt.Sprintf("SELECT %s AS x, %s AS y, count(*) AS n FROM %s GROUP BY %s", x, y, table, rest))
	}
}

// cellCounter only counts a tile's cells, and encodes no tile.
func (d duckTable[T]) cellCounter(table string) func(geo.Tile) ([]bucket, error) {
	return func(t geo.Tile) ([]bucket, error) {
		side := int64(1) << (t.Zoom + cellBits)
		x := fmt.Sprintf("least((lon::BIGINT * %d + %d) * %d // %d, %d)", d.positionsPer, geo.MaxLon, side, 2*geo.MaxLon, side-1)
		y := fmt.Sprintf("floor((0.5 - asinh(tan(lat * %.17e)) / (2 * pi())) * %d)::BIGINT", float64(d.positionsPer)*radiansPerUnit, side)
		return d.buckets(fmt.Sprintf("SELECT x - %d AS x, least(greatest(y, 0), %d) - %d AS y, n FROM (SELECT %s AS x, %s AS y, count(*) AS n FROM %s WHERE %s GROUP BY x, y)",
			t.X<<cellBits, side-1, t.Y<<cellBits, x, y, table, d.inBox(t.Box())))
	}
}

// buckets reads a query's columns x, y and n.
func (d duckTable[T]) buckets(sql string) (buckets []bucket, err error) {
	err = d.query("SELECT x::BIGINT, y::BIGINT, n FROM ("+sql+")", func(chunk duckdb.DataChunk, rows int) {
		xs, ys := duckColumn[int64](chunk, 0, rows), duckColumn[int64](chunk, 1, rows)
		for row, n := range duckColumn[int64](chunk, 2, rows) {
			buckets = append(buckets, bucket{bucketKey{xs[row], ys[row]}, n})
		}
	})
	return buckets, err
}

// floorDivSQL pays for rounding down, where // rounds toward zero, only if the column has negative values.
func floorDivSQL(column string, values extent, divisor int64) string {
	if values.low >= 0 {
		return fmt.Sprintf("%s // %d", column, divisor)
	}
	shift := ceilDiv(-values.low, divisor)
	return fmt.Sprintf("(%s::BIGINT + %d) // %d - %d", column, shift*divisor, divisor, shift)
}
