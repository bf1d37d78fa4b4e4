package geo

import (
	"fmt"
	"math"
)

// MaxZoom is the last zoom level, whose tiles are some 4 cm wide.
const MaxZoom = 30

// Tile is a square of the Web Mercator map, which has 2^Zoom columns from the west and
// as many rows from the north. That map ends at about 85.05°, so the first and last rows
// are taken to reach the poles. Every position is in just one tile of each zoom.
type Tile struct {
	Zoom int
	X, Y int32
}

// Validate reports whether there is no such tile.
func (t Tile) Validate() error {
	switch {
	case t.Zoom < 0 || t.Zoom > MaxZoom:
		return fmt.Errorf("zoom %d is not from 0 to %d", t.Zoom, MaxZoom)
	case min(t.X, t.Y) < 0 || max(t.X, t.Y) >= 1<<t.Zoom:
		return fmt.Errorf("at zoom %d, x and y are from 0 to %d", t.Zoom, 1<<t.Zoom-1)
	}
	return nil
}

// TileAt returns the tile that holds a position, at a valid zoom.
func TileAt(zoom int, p Position) Tile {
	return Tile{Zoom: zoom, X: tileColumn(zoom, p.Lon), Y: tileRow(zoom, p.Lat)}
}

func tileColumn(zoom int, lon int32) int32 {
	return int32(min((int64(lon)+MaxLon)<<zoom/(2*MaxLon), 1<<zoom-1))
}

func tileRow(zoom int, lat int32) int32 {
	sin, rows := math.Sin(float64(lat)*(math.Pi/2/MaxLat)), float64(int(1)<<zoom)
	return int32(min(max((0.5-math.Atanh(sin)/(2*math.Pi))*rows, 0), rows-1))
}

// Box returns just the positions that a valid tile holds. Near the poles, at the last
// zooms, that may be none, and then its south is beyond its north.
func (t Tile) Box() Box {
	box := Box{West: tileWest(t.Zoom, t.X), East: MaxLon, South: -MaxLat, North: MaxLat}
	last := int32(1)<<t.Zoom - 1
	if t.X < last {
		box.East = tileWest(t.Zoom, t.X+1) - 1
	}
	if t.Y > 0 {
		box.North = tileNorth(t.Zoom, t.Y)
	}
	if t.Y < last {
		box.South = tileNorth(t.Zoom, t.Y+1) + 1
	}
	return box
}

func tileWest(zoom int, column int32) int32 {
	return int32((int64(column)*2*MaxLon+1<<zoom-1)>>zoom - MaxLon)
}

// tileNorth returns the last latitude in a row other than the first, or in one south of that.
func tileNorth(zoom int, row int32) int32 {
	radians := math.Atan(math.Sinh(math.Pi * (1 - 2*float64(row)/float64(int(1)<<zoom))))
	lat := int32(math.Round(radians * (2 * MaxLat / math.Pi)))
	if tileRow(zoom, lat) < row { // it was rounded up
		lat--
	}
	return lat
}
