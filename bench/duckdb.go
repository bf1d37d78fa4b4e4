//go:build duckdb

package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	duckdb "github.com/duckdb/duckdb-go/v2/mapping"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/point"
)

// duckTable is the points, and a database for them.
type duckTable struct {
	*duckConn
	*peerTable
	closeMetres float64
}

func duckType(c peerColumn) string {
	if c.texts == nil {
		return fmt.Sprint("INT", c.values.width)
	}
	var texts []string
	for _, text := range c.texts {
		texts = append(texts, sqlText(text))
	}
	return "ENUM (" + strings.Join(texts, ", ") + ")"
}

func (b *bench) duckDB(ctx context.Context, dir string) error {
	b.figures.note("DuckDB %s, in-process, through duckdb-go %s.", duckdb.LibraryVersion(), moduleVersion("github.com/duckdb/duckdb-go/v2"))
	table, err := newPeerTable(b.points) // before the clock starts, as Octrail's batches are
	if err != nil {
		return err
	}
	d, f := duckTable{peerTable: table, closeMetres: closeMetres(b.probes)}, &b.figures.duckDB
	inNewDatabase := func(load func(isLast bool) (float64, error)) (float64, error) {
		return medianRate(dir, func(isLast bool) (_ float64, err error) {
			if d.duckConn, err = openDuck(filepath.Join(dir, "streamed.db")); err != nil {
				return 0, err
			}
			defer d.close()
			return load(isLast)
		})
	}
	f.ingest, err = inNewDatabase(func(isLast bool) (float64, error) {
		perSecond, err := d.ingest()
		if err == nil && isLast {
			err = d.queryInEachOrder(ctx, b, dir)
		}
		return perSecond, err
	})
	if err != nil {
		return err
	}
	f.imported, err = inNewDatabase(func(bool) (float64, error) { return d.importFile(b, dir) })
	return err
}

// duckOrder is a database with the points in one sort order.
type duckOrder struct{ name, database, by string }

func (d duckTable) orders(s scale) []duckOrder {
	orders := []duckOrder{{"as streamed", "streamed", ""}}
	for _, p := range s.periods {
		by := fmt.Sprintf("t // %d, lon // %d, lat // %[2]d, id, t", p.length.Microseconds()/d.microsPer, s.cellUnits/d.positionsPer)
		orders = append(orders, duckOrder{"by " + p.name + ", cell, id, time", "by_" + p.name, by})
	}
	return append(orders, duckOrder{"by id, time", "tracks", "id, t"})
}

// queryInEachOrder keeps each figure from whichever order does best at it.
func (d duckTable) queryInEachOrder(ctx context.Context, b *bench, dir string) error {
	f := &b.figures.duckDB
	var ways []way
	var tables []string
	for _, order := range d.orders(b.scale()) {
		path := filepath.Join(dir, order.database+".db")
		sql := "CHECKPOINT " + order.database
		if order.by != "" {
			sql = fmt.Sprintf("ATTACH %s; CREATE TABLE %s.points AS FROM points ORDER BY %s; %s", sqlText(path), order.database, order.by, sql)
		}
		if err := d.exec(sql); err != nil {
			return err
		}
		bytes, err := diskBytes(path)
		if err != nil {
			return err
		}
		f.sawLayout(order.name, bytes)
		table := order.database + ".points"
		ways, tables = append(ways, way{order.name, d.answerer(table)}), append(tables, table)
	}
	if err := f.timeBestWays(ctx, b.probes, ways); err != nil {
		return err
	}
	return d.countInEachOrder(ctx, b, tables)
}

// countInEachOrder times the counts and tiles that Octrail was timed on.
func (d duckTable) countInEachOrder(ctx context.Context, b *bench, tables []string) (err error) {
	f := &b.figures.duckDB
	if b.figures.octrail.grouped != nil {
		groupings := allGroupings(b.points)
		for _, table := range tables {
			grouped, err := timeGroupings(ctx, groupings, d.grouper(table))
			if err != nil {
				return fmt.Errorf("%s: %w", table, err)
			}
			f.grouped = fastest(f.grouped, grouped)
		}
	}
	if b.figures.octrail.tiles != nil {
		var counters []func(geo.Tile) ([]bucket, error)
		for _, table := range tables {
			counters = append(counters, d.cellCounter(table))
		}
		f.tiles, err = timeTiles(ctx, b.chooseTiles(), func(_ geo.Tile, cells []bucket) ([]bucket, error) { return cells, nil }, counters...)
	}
	return err
}

func (d duckTable) ingest() (float64, error) {
	columns := d.columns()
	// Raised from 16 MiB, the threshold makes checkpoints rarer and ingest faster.
	err := d.exec("SET checkpoint_threshold = '128MiB'; CREATE TABLE points (" +
		listSQL(columns, func(c peerColumn) string { return c.name + " " + duckType(c) }) + ")")
	if err != nil {
		return 0, err
	}
	return rate(d.rows, func() error {
		return d.appendRows("points", d.rows, func(chunk duckdb.DataChunk, first, rows int) {
			for i, c := range columns {
				copy(duckColumn[byte](chunk, i, rows*c.values.width), c.values.slice(first, rows))
			}
		})
	})
}

// importFile tells read_csv the columns' types, which spares it from guessing them.
func (d duckTable) importFile(b *bench, dir string) (float64, error) {
	idType := "INTEGER"
	if slices.ContainsFunc(b.points.IDs, func(id string) bool { _, err := strconv.ParseInt(id, 10, 32); return err != nil }) {
		idType = "VARCHAR"
	}
	if err := d.exec("ATTACH " + sqlText(filepath.Join(dir, "imported.db"))); err != nil {
		return 0, err
	}
	stored := fmt.Sprintf("id, (epoch_us(time) // %d)::%s AS t, (lon * %d)::INTEGER AS lon, (lat * %[3]d)::INTEGER AS lat",
		d.microsPer, duckType(d.t), geo.UnitsPerDegree/d.positionsPer)
	read := fmt.Sprintf("id: '%s', time: 'TIMESTAMP', lon: 'DOUBLE', lat: 'DOUBLE'", idType)
	header, err := readHeader(b.dataFile)
	if err != nil {
		return 0, err
	}
	for _, name := range header[firstAttr:] {
		attr := d.attrs[slices.IndexFunc(b.points.Attrs, func(c point.Column) bool { return c.Name == name })]
		value, readAs := attr.name, duckType(attr)
		if attr.perOne > 1 {
			value, readAs = fmt.Sprintf("(%s * %.0f)::%s AS %[1]s", attr.name, attr.perOne, readAs), "DOUBLE"
		}
		stored, read = stored+", "+value, read+", "+attr.name+": "+sqlText(readAs)
	}
	perSecond, err := rate(b.figures.fileRows, func() error {
		return d.exec(fmt.Sprintf("CREATE TABLE imported.points AS SELECT %s FROM read_csv(%s, header = true, auto_detect = false, columns = {%s})",
			stored, sqlText(b.dataFile), read))
	})
	if err != nil {
		return 0, err
	}
	n, err := d.count("imported.points")
	if err == nil && n != int64(b.figures.fileRows) {
		err = fmt.Errorf("read_csv stored %d rows, want %d", n, b.figures.fileRows)
	}
	return perSecond, err
}

func readHeader(path string) ([]string, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return newCSVReader(file).Read()
}

func sqlText(s string) string { return "'" + strings.ReplaceAll(s, "'", "''") + "'" }
