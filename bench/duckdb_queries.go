//go:build duckdb

package main

import (
	"context"
	"fmt"
	"math"

	duckdb "github.com/duckdb/duckdb-go/v2/mapping"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/point"
)

func (d duckTable) answerer(table string) answerer {
	return func(_ context.Context, p probe) (a answer, err error) {
		from := table + " WHERE " + d.during(p)
		switch p.class.kind {
		case boxCount:
			a.rows, err = d.count(from + " AND " + d.inBox(p.box))
			return a, err
		case track:
			return d.read(p, fmt.Sprintf("%s AND id = %d ORDER BY t", from, p.object))
		case nearest:
			return d.nearest(p, d.closeMetres, func(box geo.Box, order string) (answer, error) {
				return d.read(p, from+" AND "+d.inBox(box)+order)
			})
		case latest:
			last := d.lastPoints(p, from) + " WHERE " + d.inBox(p.box)
			if len(d.attrs) > 0 { // which a second scan fetches
				last = fmt.Sprintf("(FROM %s AND %s) SEMI JOIN (FROM %s) USING (id, t, lon, lat)", from, d.inBox(p.box), last)
			}
			return d.read(p, last)
		}
		return d.read(p, from+" AND "+d.inBox(p.box))
	}
}

func (d duckTable) read(p probe, from string) (answer, error) {
	r, columns := reading{of: &p}, d.columns()
	block := make([]integers, len(columns))
	err := d.query("SELECT * FROM "+from, func(chunk duckdb.DataChunk, rows int) {
		for i, c := range columns {
			block[i] = integers{c.values.width, duckColumn[byte](chunk, i, rows*c.values.width)}
		}
		d.addBlock(&r, rows, func(i int) integers { return block[i] },
			func(attr, row int) point.Value { return d.attrs[attr].value(block[firstAttr+attr].at(row)) })
	})
	return r.answer, err
}

// lastPoints packs (t, lon, lat) into one integer, whose maximum takes one scan
// and is cheaper than that of a struct.
func (d duckTable) lastPoints(p probe, from string) string {
	first, last := d.times(p)
	width, height := d.lon.high-d.lon.low+1, d.lat.high-d.lat.low+1
	packedType := "BIGINT"
	if last-first+1 >= math.MaxInt64/(width*height) {
		packedType = "HUGEINT"
	}
	return fmt.Sprintf(`(SELECT id, (k // %[1]d + %[3]d)::%[6]s AS t,
			(k %% %[1]d // %[2]d + %[4]d)::INTEGER AS lon, (k %% %[2]d + %[5]d)::INTEGER AS lat
		FROM (SELECT id, max((t::BIGINT - (%[3]d))::%[7]s * %[1]d + ((lon::BIGINT - (%[4]d)) * %[2]d + (lat::BIGINT - (%[5]d)))) AS k
			FROM %[8]s GROUP BY id))`,
		width*height, height, first, d.lon.low, d.lat.low, duckType(d.t), packedType, from)
}

func (d duckTable) grouper(table string) grouper {
	return func(_ context.Context, g grouping) ([]bucket, error) {
		x, y, rest := "id", "0", fmt.Sprintf("x ORDER BY n DESC LIMIT %d", g.Top)
		switch g.name {
		case byHour:
			x, rest = floorDivSQL(d.t, hourMicros/d.microsPer), "x"
		case byCell:
			x, y, rest = floorDivSQL(d.lon, cellUnits/d.positionsPer), floorDivSQL(d.lat, cellUnits/d.positionsPer), "x, y"
		}
		return d.buckets(fmt.Sprintf("SELECT %s AS x, %s AS y, count(*) AS n FROM %s GROUP BY %s", x, y, table, rest))
	}
}

// cellCounter only counts a tile's cells, and encodes no tile.
func (d duckTable) cellCounter(table string) func(geo.Tile) ([]bucket, error) {
	return func(t geo.Tile) ([]bucket, error) {
		side := int64(1) << (t.Zoom + cellBits)
		x := fmt.Sprintf("least((lon::BIGINT * %d + %d) * %d // %d, %d)", d.positionsPer, geo.MaxLon, side, 2*geo.MaxLon, side-1)
		y := fmt.Sprintf("floor((0.5 - asinh(tan(lat * %.17e)) / (2 * pi())) * %d)::BIGINT", float64(d.positionsPer)*radiansPerUnit, side)
		return d.buckets(fmt.Sprintf("SELECT x - %d AS x, least(greatest(y, 0), %d) - %d AS y, n FROM (SELECT %s AS x, %s AS y, count(*) AS n FROM %s WHERE %s GROUP BY x, y)",
			t.X<<cellBits, side-1, t.Y<<cellBits, x, y, table, d.inBox(t.Box())))
	}
}

// buckets reads a query's columns x, y and n.
func (d duckTable) buckets(sql string) (buckets []bucket, err error) {
	err = d.query("SELECT x::BIGINT, y::BIGINT, n FROM ("+sql+")", func(chunk duckdb.DataChunk, rows int) {
		xs, ys := duckColumn[int64](chunk, 0, rows), duckColumn[int64](chunk, 1, rows)
		for row, n := range duckColumn[int64](chunk, 2, rows) {
			buckets = append(buckets, bucket{bucketKey{xs[row], ys[row]}, n})
		}
	})
	return buckets, err
}

// floorDivSQL pays for rounding down, where // rounds toward zero, only if the column has negative values.
func floorDivSQL(column peerColumn, divisor int64) string {
	if column.low >= 0 {
		return fmt.Sprintf("%s // %d", column.name, divisor)
	}
	shift := ceilDiv(-column.low, divisor)
	return fmt.Sprintf("(%s::BIGINT + %d) // %d - %d", column.name, shift*divisor, divisor, shift)
}
