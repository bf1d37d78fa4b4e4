package main

import (
	"context"
	"fmt"
	"math"
	"runtime"

	"github.com/ClickHouse/ch-go/proto"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/point"
)

// chWay is a layout with the settings of its queries.
type chWay struct {
	*clickHouse
	chLayout
	settings string
}

// ways has one with a single thread, since a small query takes less than starting another.
func (c *clickHouse) ways(l chLayout) []way {
	return []way{
		{l.String() + "; one thread", chWay{c, l, " SETTINGS max_threads = 1"}.answer},
		{l.String() + "; all cores", chWay{c, l, fmt.Sprint(" SETTINGS max_threads = ", runtime.NumCPU())}.answer},
	}
}

func (w chWay) answer(_ context.Context, p probe) (a answer, err error) {
	switch p.class.kind {
	case boxCount:
		a.rows, err = w.number("SELECT count() FROM " + w.search(p, p.box) + w.settings)
		return a, err
	case track:
		return w.read(p, fmt.Sprintf("%s AND id = %d ORDER BY t", w.search(p, geo.World()), p.object))
	case nearest:
		return w.nearest(p, w.closeMetres, func(box geo.Box, order string) (answer, error) { return w.read(p, w.search(p, box)+order) })
	case latest:
		return w.read(p, w.lastPoints(p))
	}
	return w.read(p, w.search(p, p.box))
}

// search tells the index which periods and cells to read, which ClickHouse does not work out from the columns.
func (w chWay) search(p probe, box geo.Box) string {
	sql := w.table + " WHERE " + w.during(p)
	hint := func(column string, low, high, divisor int64) {
		sql += fmt.Sprintf(" AND indexHint(%s BETWEEN %d AND %d)", chQuotient(column, divisor), low/divisor, high/divisor)
	}
	if first, last := w.times(p); w.period > 0 {
		hint("t", first, last, w.period)
	}
	if box == geo.World() {
		return sql
	}
	if w.byCell {
		hint("lon", int64(box.West)/w.positionsPer, int64(box.East)/w.positionsPer, w.cell)
		hint("lat", int64(box.South)/w.positionsPer, int64(box.North)/w.positionsPer, w.cell)
	}
	return sql + " AND " + w.inBox(box)
}

// lastPoints takes one scan, for each object's maximum of (t, lon, lat) packed into an integer.
// If that would not fit, or not give the attributes, it sorts the points of the objects that were in the box.
func (w chWay) lastPoints(p probe) string {
	first, last := w.times(p)
	width, height, during := w.lon.high-w.lon.low+1, w.lat.high-w.lat.low+1, w.search(p, geo.World())
	if len(w.attrs) > 0 || last-first+1 >= math.MaxInt64/(width*height) {
		return fmt.Sprintf("(SELECT * FROM %s AND id IN (SELECT id FROM %s) ORDER BY t DESC, lon DESC, lat DESC LIMIT 1 BY id) WHERE %s",
			during, w.search(p, p.box), w.inBox(p.box))
	}
	// A remainder is as wide as its divisor and has the dividend's sign, so a divisor that just fits 16 or 32 bits would overflow it.
	return fmt.Sprintf(`(SELECT id, to%[6]s(intDiv(k, %[1]d) + %[3]d) AS t,
		toInt32(intDiv(k %% toInt64(%[1]d), %[2]d) + %[4]d) AS lon, toInt32(k %% toInt64(%[2]d) + %[5]d) AS lat
		FROM (SELECT id, max((t - (%[3]d)) * %[1]d + (lon - (%[4]d)) * %[2]d + (lat - (%[5]d))) AS k FROM %[7]s GROUP BY id)) WHERE %[8]s`,
		width*height, height, first, w.lon.low, w.lat.low, chType(w.t), during, w.inBox(p.box))
}

func (c *clickHouse) prepareReads() {
	c.selected = namesSQL(c.columns())
	for _, column := range c.columns() {
		var data proto.ColResult = &proto.ColRaw{T: chType(column), Size: column.values.width}
		if column.texts != nil {
			data = &proto.ColLowCardinalityRaw{Index: new(proto.ColStr)}
		}
		c.block = append(c.block, proto.ResultColumn{Name: column.name, Data: data})
	}
}

func (w chWay) read(p probe, from string) (answer, error) {
	r := reading{of: &p}
	err := w.query("SELECT "+w.selected+" FROM "+from+w.settings, w.block, func(rows int) { w.addBlock(&r, rows, w.integers, w.attr) })
	return r.answer, err
}

// integers is a column of the block last read.
func (c *clickHouse) integers(column int) integers {
	raw := c.block[column].Data.(*proto.ColRaw)
	return integers{raw.Size, raw.Data}
}

func (c *clickHouse) attr(attr, row int) point.Value {
	texts, isText := c.block[firstAttr+attr].Data.(*proto.ColLowCardinalityRaw)
	if !isText {
		return c.attrs[attr].value(c.integers(firstAttr + attr).at(row))
	}
	if texts.Key == proto.KeyUInt8 {
		return point.Text(texts.Index.(*proto.ColStr).Row(int(texts.Keys8[row])))
	}
	return point.Text(texts.Index.(*proto.ColStr).Row(int(texts.Keys16[row])))
}

// number reads the result of a query that has one, unsigned.
func (c *clickHouse) number(sql string) (n int64, err error) {
	var column proto.ColUInt64
	err = c.query(sql, proto.Results{{Data: &column}}, func(int) { n = int64(column[0]) })
	return n, err
}
