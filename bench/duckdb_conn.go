//go:build duckdb

package main

import (
	"errors"
	"fmt"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go/v2/mapping"
)

// duckConn is a connection through DuckDB's C interface, which moves data in
// DuckDB's own column chunks. That is faster, both in and out, than the driver's
// database/sql, row appender or Arrow interfaces, which convert those chunks.
type duckConn struct {
	db   duckdb.Database
	conn duckdb.Connection
}

func openDuck(path string) (*duckConn, error) {
	c := new(duckConn)
	var message string
	if duckdb.OpenExt(path, &c.db, duckdb.Config{}, &message) == duckdb.StateError {
		return nil, errors.New(message)
	}
	if duckdb.Connect(c.db, &c.conn) == duckdb.StateError {
		duckdb.Close(&c.db)
		return nil, errors.New("cannot connect to " + path)
	}
	return c, nil
}

func (c *duckConn) close() {
	duckdb.Disconnect(&c.conn)
	duckdb.Close(&c.db)
}

func (c *duckConn) exec(sql string) error { return c.query(sql, func(duckdb.DataChunk, int) {}) }

// query calls each with every chunk of the result.
func (c *duckConn) query(sql string, each func(chunk duckdb.DataChunk, rows int)) error {
	var result duckdb.Result
	defer duckdb.DestroyResult(&result)
	if duckdb.Query(c.conn, sql, &result) == duckdb.StateError {
		return fmt.Errorf("%s: %s", sql, duckdb.ResultError(&result))
	}
	for chunk := duckdb.FetchChunk(result); chunk.Ptr != nil; chunk = duckdb.FetchChunk(result) {
		each(chunk, int(duckdb.DataChunkGetSize(chunk)))
		duckdb.DestroyDataChunk(&chunk)
	}
	return nil
}

func (c *duckConn) count(from string) (n int64, err error) {
	err = c.query("SELECT count(*) FROM "+from, func(chunk duckdb.DataChunk, rows int) { n = duckColumn[int64](chunk, 0, rows)[0] })
	return n, err
}

// appendRows has fill write rows [0, total) into chunks, and commits after every batchRows.
func (c *duckConn) appendRows(table string, total int, fill func(chunk duckdb.DataChunk, first, rows int)) error {
	var appender duckdb.Appender
	defer duckdb.AppenderDestroy(&appender)
	failure := func() error { return fmt.Errorf("appending to %s: %s", table, duckdb.AppenderError(appender)) }
	if duckdb.AppenderCreate(c.conn, "", table, &appender) == duckdb.StateError {
		return failure()
	}
	types := make([]duckdb.LogicalType, duckdb.AppenderColumnCount(appender))
	for i := range types {
		types[i] = duckdb.AppenderColumnType(appender, duckdb.IdxT(i))
		defer duckdb.DestroyLogicalType(&types[i])
	}
	chunk := duckdb.CreateDataChunk(types)
	defer duckdb.DestroyDataChunk(&chunk)

	for first := 0; first < total; {
		for end := min(total, first+batchRows); first < end; {
			rows := min(end-first, int(duckdb.VectorSize()))
			duckdb.DataChunkReset(chunk)
			fill(chunk, first, rows)
			duckdb.DataChunkSetSize(chunk, duckdb.IdxT(rows))
			if duckdb.AppendDataChunk(appender, chunk) == duckdb.StateError {
				return failure()
			}
			first += rows
		}
		if duckdb.AppenderFlush(appender) == duckdb.StateError { // commits, and syncs the log
			return failure()
		}
	}
	return nil
}

// duckColumn is a column of a chunk, in DuckDB's memory.
func duckColumn[T byte | int64](chunk duckdb.DataChunk, column, rows int) []T {
	return unsafe.Slice((*T)(duckdb.VectorGetData(duckdb.DataChunkGetVector(chunk, duckdb.IdxT(column)))), rows)
}
