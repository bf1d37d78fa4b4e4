//go:build !duckdb

package main

import "context"

func (b *bench) duckDB(context.Context, string) error {
	b.figures.note("DuckDB is missing: its driver needs a C compiler, and this benchmark was built without it.")
	return nil
}
