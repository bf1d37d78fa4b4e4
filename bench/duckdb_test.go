//go:build duckdb

package main

import "testing"

func TestDuckDBCountsTheCellsOfTiles(t *testing.T) {
	b := awkwardBench(t)
	b.figures.octrail.tiles = tileTimes{} // so that DuckDB counts their cells
	must(t, b.duckDB(t.Context(), t.TempDir()))
	if tiles := b.figures.duckDB.tiles; len(tiles) <= lastZoom {
		t.Errorf("only these were measured: %v", tiles)
	}
}
