//go:build duckdb

package main

import (
	"os"
	"path/filepath"
	"testing"
)

func TestDuckDBBreaksTiesAndGoesRoundTheWorld(t *testing.T) {
	b := awkwardBench(t)
	b.dataFile, b.figures.fileRows = filepath.Join(t.TempDir(), "points.csv"), b.points.Len()
	file, err := os.Create(b.dataFile)
	must(t, err)
	defer file.Close()
	must(t, writePoints(file, b.points))
	b.figures.octrail.tiles = tileTimes{} // so that DuckDB counts their cells
	must(t, b.duckDB(t.Context(), t.TempDir()))
	if best := bestOf(b.figures.duckDB); best.queries["latest"].median == 0 || best.queries["nearest"].median == 0 || len(b.figures.duckDB[0].tiles) <= lastZoom {
		t.Errorf("a class was not measured: %+v", best)
	}
}
