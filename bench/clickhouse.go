package main

import (
	"context"
	"fmt"
	"time"

	"github.com/ClickHouse/ch-go/proto"

	"github.com/octrail/octrail/internal/wait"
)

// clickHouse is a connection by the native protocol, which moves data in blocks of columns.
type clickHouse struct {
	*chConn
	*peerTable
	cell        int64 // in the unit of lon and lat
	closeMetres float64

	selected string        // all columns
	block    proto.Results // takes them, and is used again by every query
}

// chLayout is a table of all points.
type chLayout struct {
	order       string // in words
	key         string
	period      int64 // in the unit of t, if the key begins with that
	byCell      bool
	granularity int
	table       string
}

func (l chLayout) String() string { return fmt.Sprintf("%s; granules of %d", l.order, l.granularity) }

// The rows for each entry of the index: ClickHouse's default, and fewer for small answers.
const coarseGranule, fineGranule = 8192, 512

func (b *bench) clickHouse(ctx context.Context, dir string) error {
	program, err := findClickHouse(b.clickHouseBin)
	if err != nil {
		b.figures.note("ClickHouse is missing: %v. Put clickhouse-server in PATH, or name it in CLICKHOUSE.", err)
		return nil
	}
	table, err := newPeerTable(b.points) // before the clock starts, as Octrail's batches are
	if err != nil {
		return err
	}
	return serveClickHouse(ctx, program, dir, func(conn *chConn) (err error) {
		v := conn.server
		b.figures.note("ClickHouse %d.%d.%d, on loopback, through ch-go %s. It does not sync what it writes.",
			v.Major, v.Minor, v.Patch, moduleVersion("github.com/ClickHouse/ch-go"))
		c := &clickHouse{chConn: conn, peerTable: table, cell: b.scale().cellUnits / table.positionsPer, closeMetres: closeMetres(b.probes)}
		c.prepareReads()
		if err := c.answerAfresh(); err != nil {
			return err
		}
		f, layouts := &b.figures.clickHouse, c.layouts(b.scale())
		if f.ingest, err = c.ingest(layouts[0]); err != nil {
			return err
		}
		var ways []way
		for i, l := range layouts {
			if i > 0 {
				if err := c.copy(l, layouts[i-1]); err != nil {
					return err
				}
			}
			bytes, err := c.compact(ctx, l)
			if err != nil {
				return err
			}
			f.sawLayout(l.String(), bytes)
			ways = append(ways, c.ways(l)...)
		}
		return f.timeBestWays(ctx, b.probes, ways)
	})
}

// chQuotient gives the divisor a sign, or version 18 would take a negative dividend for unsigned.
func chQuotient(column string, divisor int64) string {
	return fmt.Sprintf("intDiv(%s, toInt64(%d))", column, divisor)
}

// layouts begins with the one that takes the ingest.
func (c *clickHouse) layouts(s scale) (layouts []chLayout) {
	cell := chQuotient("lon", c.cell) + ", " + chQuotient("lat", c.cell) + ", t"
	orders := []chLayout{{order: "by time", key: "t"}}
	for _, p := range s.periods {
		length := p.length.Microseconds() / c.microsPer
		orders = append(orders, chLayout{order: "by " + p.name + ", cell, time", key: chQuotient("t", length) + ", " + cell, period: length, byCell: true})
	}
	orders = append(orders, chLayout{order: "by cell, time", key: cell, byCell: true}, chLayout{order: "by id, time", key: "id, t"})
	for _, l := range orders {
		for _, l.granularity = range []int{coarseGranule, fineGranule} {
			l.table = fmt.Sprint("points", len(layouts))
			layouts = append(layouts, l)
		}
	}
	return layouts
}

func (c *clickHouse) exec(statements ...string) error {
	for _, sql := range statements {
		if err := c.query(sql, nil, nil); err != nil {
			return err
		}
	}
	return nil
}

// answerAfresh turns off, in the versions that have them, the holding back of inserts and the cache of rows that a condition chose.
func (c *clickHouse) answerAfresh() error {
	for _, setting := range []string{"async_insert", "use_query_condition_cache"} {
		n, err := c.number("SELECT count() FROM system.settings WHERE name = '" + setting + "'")
		if err == nil && n > 0 {
			err = c.exec("SET " + setting + " = 0")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func chType(column peerColumn) proto.ColumnType {
	if column.texts != nil {
		return proto.ColumnTypeLowCardinality.Sub(proto.ColumnTypeString)
	}
	return proto.ColumnType(fmt.Sprint("Int", 8*column.values.width))
}

func (c *clickHouse) createSQL(l chLayout) string {
	columns := listSQL(c.columns(), func(column peerColumn) string { return column.name + " " + chType(column).String() })
	return fmt.Sprintf("CREATE TABLE %s (%s) ENGINE = MergeTree ORDER BY (%s) SETTINGS index_granularity = %d", l.table, columns, l.key, l.granularity)
}

// ingest makes each batch an INSERT of one block.
func (c *clickHouse) ingest(l chLayout) (float64, error) {
	if err := c.exec(c.createSQL(l)); err != nil {
		return 0, err
	}
	var blocks []proto.Input
	for first := 0; first < c.rows; first += batchRows {
		var block proto.Input
		for _, column := range c.columns() {
			block = append(block, proto.InputColumn{Name: column.name, Data: chInput(column, first, min(batchRows, c.rows-first))})
		}
		blocks = append(blocks, block)
	}
	return rate(c.rows, func() error {
		for _, block := range blocks {
			if err := c.insert(l.table, block); err != nil {
				return err
			}
		}
		return nil
	})
}

// chIntegers is a column that is sent as it is.
type chIntegers struct{ proto.ColRaw }

func (c chIntegers) WriteColumn(w *proto.Writer) { w.ChainWrite(c.Data) }

func chInput(column peerColumn, first, rows int) proto.ColInput {
	if column.texts == nil {
		return chIntegers{proto.ColRaw{T: chType(column), Size: column.values.width, Data: column.values.slice(first, rows), Count: rows}}
	}
	texts := new(proto.ColStr)
	texts.AppendArr(column.texts)
	input := &proto.ColLowCardinalityRaw{Index: texts, Key: proto.KeyUInt16}
	for row := range rows {
		input.AppendKey(int(column.values.at(first + row)))
	}
	return input
}

// copy takes all rows in order and as one block, so that nothing is merged and a second granularity needs no sort.
func (c *clickHouse) copy(to, from chLayout) error {
	return c.exec(c.createSQL(to), fmt.Sprintf(`INSERT INTO %s SELECT * FROM %s
		SETTINGS max_threads = 1, use_uncompressed_cache = 0, min_insert_block_size_rows = %d, min_insert_block_size_bytes = 0`, to.table, from.table, c.rows))
}

// compact leaves a table as one part, and returns its bytes.
func (c *clickHouse) compact(ctx context.Context, l chLayout) (bytes int64, err error) {
	parts := "FROM system.parts WHERE active AND table = '" + l.table + "'"
	for deadline := time.Now().Add(10 * time.Minute); time.Now().Before(deadline); {
		n, err := c.number("SELECT count() " + parts)
		if err != nil {
			return 0, err
		}
		if n == 1 {
			return c.number("SELECT sum(bytes_on_disk) " + parts)
		}
		if err := c.exec("OPTIMIZE TABLE " + l.table + " FINAL"); err != nil {
			return 0, err
		}
		wait.For(ctx, 100*time.Millisecond) // it does nothing while some of the parts are being merged
	}
	return 0, fmt.Errorf("the table %s was not merged into one part", l)
}
