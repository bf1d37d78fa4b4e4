//go:build duckdb

package main

import (
	"context"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	duckdb "github.com/duckdb/duckdb-go/v2/mapping"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/point"
)

// duckTable holds points as integers in the coarsest units that lose nothing,
// since DuckDB is smaller and faster the fewer bits they have. T is the type of
// the time column.
type duckTable[T int32 | int64] struct {
	*duckConn
	timeType     string
	microsPer    int64 // unit of t
	positionsPer int64 // unit of lon and lat, in 1e-7 degrees
	t, lon, lat  extent
}

// extent is the least and the greatest value of a column, in its unit.
type extent struct{ low, high int64 }

func extentOf[T int32 | int64](values []T, unit int64) extent {
	return extent{int64(slices.Min(values)) / unit, int64(slices.Max(values)) / unit}
}

func (b *bench) duckDB(ctx context.Context, dir string) error {
	b.figures.note("DuckDB %s, in-process, through duckdb-go %s.", duckdb.LibraryVersion(), moduleVersion("github.com/duckdb/duckdb-go/v2"))

	microsPer := commonUnit(b.points.Time, 1e6)
	positionsPer := commonUnit(b.points.Lat, commonUnit(b.points.Lon, geo.UnitsPerDegree/100))
	t, lon, lat := extentOf(b.points.Time, microsPer), extentOf(b.points.Lon, positionsPer), extentOf(b.points.Lat, positionsPer)
	if max(t.high, -t.low) <= math.MaxInt32 {
		return duckTable[int32]{nil, "INTEGER", microsPer, positionsPer, t, lon, lat}.measure(ctx, b, dir)
	}
	return duckTable[int64]{nil, "BIGINT", microsPer, positionsPer, t, lon, lat}.measure(ctx, b, dir)
}

// commonUnit returns the greatest power of ten, up to unit, that divides all values.
func commonUnit[T int32 | int64](values []T, unit int64) int64 {
	for _, v := range values {
		for int64(v)%unit != 0 {
			unit /= 10
		}
	}
	return unit
}

func (d duckTable[T]) measure(ctx context.Context, b *bench, dir string) error {
	inNewDatabase := func(load func(isLast bool) (float64, error)) (float64, error) {
		return medianRate(dir, func(isLast bool) (_ float64, err error) {
			if d.duckConn, err = openDuck(filepath.Join(dir, "streamed.db")); err != nil {
				return 0, err
			}
			defer d.close()
			return load(isLast)
		})
	}
	columns := d.convert(b.points) // before the clock starts, as Octrail's batches are
	ingest, err := inNewDatabase(func(isLast bool) (float64, error) {
		perSecond, err := d.ingest(columns)
		if err == nil && isLast {
			err = d.queryInEachOrder(ctx, b, dir)
		}
		return perSecond, err
	})
	if err != nil {
		return err
	}
	streamed := &b.figures.duckDB[0]
	streamed.ingest = ingest
	streamed.imported, err = inNewDatabase(func(bool) (float64, error) { return d.importFile(b, dir) })
	return err
}

func (d duckTable[T]) queryInEachOrder(ctx context.Context, b *bench, dir string) (err error) {
	hour, cell := 3600e6/d.microsPer, geo.UnitsPerDegree/50/d.positionsPer
	groupings := allGroupings(b.points)
	for _, order := range []struct{ name, database, by string }{
		{"as streamed", "streamed", ""},
		{"by hour, cell, id, time", "hourly", fmt.Sprintf("t // %d, lon // %d, lat // %[2]d, id, t", hour, cell)},
		{"by day, cell, id, time", "daily", fmt.Sprintf("t // %d, lon // %d, lat // %[2]d, id, t", 24*hour, cell)},
		{"by id, time", "tracks", "id, t"},
	} {
		path := filepath.Join(dir, order.database+".db")
		sql := "CHECKPOINT " + order.database
		if order.by != "" {
			sql = fmt.Sprintf("ATTACH %s; CREATE TABLE %s.points AS FROM points ORDER BY %s; %s", sqlText(path), order.database, order.by, sql)
		}
		if err := d.exec(sql); err != nil {
			return err
		}
		f := storeFigures{name: "DuckDB, " + order.name}
		if f.bytes, err = diskBytes(path); err != nil {
			return err
		}
		if f.queries, err = timeClasses(ctx, b.probes, d.answerer(order.database+".points")); err != nil {
			return fmt.Errorf("%s: %w", order.name, err)
		}
		if f.grouped, err = timeGroupings(ctx, groupings, d.grouper(order.database+".points")); err != nil {
			return fmt.Errorf("%s: %w", order.name, err)
		}
		if b.figures.octrail.tiles != nil { // they take DuckDB a minute
			cells := func(_ geo.Tile, cells []bucket) ([]bucket, error) { return cells, nil }
			if f.tiles, err = timeTiles(ctx, b.chooseTiles(), d.cellCounter(order.database+".points"), cells); err != nil {
				return fmt.Errorf("%s: %w", order.name, err)
			}
		}
		b.figures.duckDB = append(b.figures.duckDB, f)
	}
	return nil
}

type duckColumns[T int32 | int64] struct {
	ids, lons, lats []int32
	times           []T
}

func (d duckTable[T]) convert(points *point.Batch) duckColumns[T] {
	return duckColumns[T]{
		ids: divided[int32](points.ID, 1), times: divided[T](points.Time, d.microsPer),
		lons: divided[int32](points.Lon, d.positionsPer), lats: divided[int32](points.Lat, d.positionsPer),
	}
}

func (d duckTable[T]) ingest(c duckColumns[T]) (float64, error) {
	// Raised from 16 MiB, the threshold makes checkpoints rarer and ingest faster.
	err := d.exec(`SET checkpoint_threshold = '128MiB';
		CREATE TABLE points (id INTEGER, t ` + d.timeType + `, lon INTEGER, lat INTEGER)`)
	if err != nil {
		return 0, err
	}
	return rate(len(c.ids), func() error {
		return d.appendRows("points", len(c.ids), func(chunk duckdb.DataChunk, first, rows int) {
			copy(duckColumn[int32](chunk, 0, rows), c.ids[first:])
			copy(duckColumn[T](chunk, 1, rows), c.times[first:])
			copy(duckColumn[int32](chunk, 2, rows), c.lons[first:])
			copy(duckColumn[int32](chunk, 3, rows), c.lats[first:])
		})
	})
}

func divided[To int32 | int64, From int32 | uint32 | int64](values []From, unit int64) []To {
	result := make([]To, len(values))
	for i, v := range values {
		result[i] = To(int64(v) / unit)
	}
	return result
}

// importFile tells read_csv the columns' types, which spares it from guessing them.
func (d duckTable[T]) importFile(b *bench, dir string) (float64, error) {
	idType := "INTEGER"
	if slices.ContainsFunc(b.points.IDs, func(id string) bool { _, err := strconv.ParseInt(id, 10, 32); return err != nil }) {
		idType = "VARCHAR"
	}
	if err := d.exec("ATTACH " + sqlText(filepath.Join(dir, "imported.db"))); err != nil {
		return 0, err
	}
	perSecond, err := rate(b.figures.fileRows, func() error {
		return d.exec(fmt.Sprintf(`CREATE TABLE imported.points AS
			SELECT id, (epoch_us(time) // %d)::%s AS t, (lon * %d)::INTEGER AS lon, (lat * %[3]d)::INTEGER AS lat
			FROM read_csv(%s, header = true, auto_detect = false,
				columns = {id: '%s', time: 'TIMESTAMP', lon: 'DOUBLE', lat: 'DOUBLE'})`,
			d.microsPer, d.timeType, geo.UnitsPerDegree/d.positionsPer, sqlText(b.dataFile), idType))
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

func sqlText(s string) string { return "'" + strings.ReplaceAll(s, "'", "''") + "'" }
