package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/paulmach/orb/encoding/mvt"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/point"
)

const (
	lastZoom = 16
	cellBits = 7 // a tile has 128 by 128
	// At each zoom the fullest tile is timed, and those of so many points drawn at random.
	drawnTiles = 3
	maxTileKB  = 500
)

// mapTile is a tile of all times, with the right counts of its cells.
type mapTile struct {
	geo.Tile
	want map[bucketKey]int64 // by column and row within the tile
}

// tileTimes are in milliseconds.
type tileTimes map[geo.Tile]float64

// chooseTiles goes through the points once for all parts that ask.
func (b *bench) chooseTiles() []mapTile {
	if b.tiles == nil {
		b.tiles = tilesOf(b.points)
	}
	return b.tiles
}

func tilesOf(points *point.Batch) (tiles []mapTile) {
	const finest, sampleEvery = lastZoom + cellBits, 50
	cells := make([][2]int32, points.Len())
	for row := range cells {
		cell := geo.TileAt(finest, geo.Position{Lon: points.Lon[row], Lat: points.Lat[row]})
		cells[row] = [2]int32{cell.X, cell.Y}
	}
	r := rand.New(rand.NewPCG(0, 0))
	for zoom := range lastZoom + 1 {
		tileOf := func(row int) geo.Tile {
			return geo.Tile{Zoom: zoom, X: cells[row][0] >> (finest - zoom), Y: cells[row][1] >> (finest - zoom)}
		}
		sampled, chosen := make(map[geo.Tile]int), []geo.Tile{tileOf(0)}
		for row := 0; row < len(cells); row += sampleEvery {
			if sampled[tileOf(row)]++; sampled[tileOf(row)] > sampled[chosen[0]] {
				chosen[0] = tileOf(row)
			}
		}
		for range drawnTiles {
			if t := tileOf(r.IntN(len(cells))); !slices.Contains(chosen, t) {
				chosen = append(chosen, t)
			}
		}
		for _, t := range chosen {
			var counts [1 << cellBits][1 << cellBits]int64
			for row, cell := range cells {
				if tileOf(row) == t {
					counts[cell[0]>>(lastZoom-zoom)%(1<<cellBits)][cell[1]>>(lastZoom-zoom)%(1<<cellBits)]++
				}
			}
			tiles = append(tiles, mapTile{t, filledCells(&counts)})
		}
	}
	return tiles
}

func filledCells(counts *[1 << cellBits][1 << cellBits]int64) map[bucketKey]int64 {
	filled := make(map[bucketKey]int64)
	for x := range counts {
		for y, n := range &counts[x] {
			if n > 0 {
				filled[bucketKey{int64(x), int64(y)}] = n
			}
		}
	}
	return filled
}

func (t mapTile) check(cells []bucket) error {
	got := make(map[bucketKey]int64)
	for _, c := range cells {
		got[c.key] += c.points
	}
	if !maps.Equal(got, t.want) {
		return fmt.Errorf("wrong tile %d/%d/%d: its %d cells are not the %d wanted", t.Zoom, t.X, t.Y, len(got), len(t.want))
	}
	return nil
}

// timeTiles keeps, for each tile, the time of whichever way to ask is fastest for it.
func timeTiles[T any](ctx context.Context, tiles []mapTile, cellsOf func(geo.Tile, T) ([]bucket, error), ways ...func(geo.Tile) (T, error)) (tileTimes, error) {
	result := make(tileTimes)
	for _, t := range tiles {
		var asks []func() (time.Duration, error)
		for _, ask := range ways {
			asks = append(asks, func() (time.Duration, error) {
				start := time.Now()
				answer, err := ask(t.Tile)
				took := time.Since(start)
				if err != nil {
					return 0, err
				}
				cells, err := cellsOf(t.Tile, answer)
				if err == nil {
					err = t.check(cells)
				}
				return took, errors.Join(err, ctx.Err())
			})
		}
		var err error
		if result[t.Tile], err = bestMedian(asks); err != nil {
			return nil, err
		}
	}
	return result, nil
}

// bestMedian takes five runs of each, or fewer once they have taken a quarter of a second,
// or if the first takes twice as long as another's.
func bestMedian(runs []func() (time.Duration, error)) (ms float64, err error) {
	firsts := make([]time.Duration, len(runs))
	for i, run := range runs {
		if firsts[i], err = run(); err != nil {
			return 0, err
		}
	}
	ms = math.Inf(1)
	for i, run := range runs {
		times := []time.Duration{firsts[i]}
		for spent := firsts[i]; len(times) < 5 && spent < passBudget/4 && firsts[i] < 2*slices.Min(firsts); {
			took, err := run()
			if err != nil {
				return 0, err
			}
			times, spent = append(times, took), spent+took
		}
		ms = min(ms, summarize(times).median)
	}
	return ms, nil
}

// drawTiles times Octrail's tiles over HTTP, compressed as a browser has them.
func (b *bench) drawTiles(ctx context.Context, dir string) error {
	b.figures.tileKB = make(map[geo.Tile]float64)
	return b.serve(ctx, dir, defaultMemoryMiB, func(s server) (err error) {
		if err := s.fill(ctx, b); err != nil {
			return err
		}
		get := func(t geo.Tile) ([]byte, error) { return s.getTile(ctx, t) }
		b.figures.octrail.tiles, err = timeTiles(ctx, b.chooseTiles(), func(t geo.Tile, data []byte) ([]bucket, error) {
			b.figures.tileKB[t] = float64(len(data)) / 1000
			return decodeCells(data)
		}, get)
		return err
	})
}

func (s server) getTile(ctx context.Context, t geo.Tile) ([]byte, error) {
	url := fmt.Sprintf("http://%s/v1/streams/%s/tiles/%d/%d/%d.mvt", s.process.HTTPAddr, stream, t.Zoom, t.X, t.Y)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s: %s", url, response.Status, data)
	}
	return data, err
}

// decodeCells counts a feature with no count as one point.
func decodeCells(data []byte) (cells []bucket, err error) {
	layers, err := mvt.Unmarshal(data)
	for _, layer := range layers {
		for _, f := range layer.Features {
			at, width := f.Point(), int64(layer.Extent>>cellBits)
			cells = append(cells, bucket{bucketKey{int64(at.X()) / width, int64(at.Y()) / width}, int64(f.Properties.MustFloat64("count", 1))})
		}
	}
	return cells, err
}

// closestTile returns, of the tiles that keep picks, the times of the one where Octrail is least ahead of DuckDB's best order.
func (f *figures) closestTile(keep func(geo.Tile) bool) (ours, theirs float64) {
	for t, ms := range f.octrail.tiles {
		best := f.duckDB.tiles[t]
		if keep(t) && (ours == 0 || best*ours < theirs*ms) {
			ours, theirs = ms, best
		}
	}
	return ours, theirs
}

func (f *figures) largestTileKB(keep func(geo.Tile) bool) (largest float64) {
	for t, size := range f.tileKB {
		if keep(t) {
			largest = max(largest, size)
		}
	}
	return largest
}

func (f *figures) printTiles(w io.Writer) {
	if f.octrail.tiles == nil {
		return
	}
	printHeader(w, "Tiles", "zoom", "largest, KB", "the closest to DuckDB, ms", "DuckDB, ms")
	for zoom := range lastZoom + 1 {
		atZoom := func(t geo.Tile) bool { return t.Zoom == zoom }
		ours, theirs := f.closestTile(atZoom)
		printRow(w, strconv.Itoa(zoom), number(f.largestTileKB(atZoom)), number(ours), number(theirs))
	}
}

func (f *figures) tileGoals() []goal {
	all := func(geo.Tile) bool { return true }
	ours, theirs := f.closestTile(all)
	return []goal{
		{"the tile closest to DuckDB's count of its cells, ms", ours, theirs, timesAsFast, 1, 0},
		{"the largest tile, KB, against 500", f.largestTileKB(all), maxTileKB, atMost, 1, 0},
	}
}
