package tile

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/node/internal/coordinator"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

const (
	// maxZoom is as far as maps go. A cell there is about as wide as a stored position is exact.
	maxZoom = 22
	// cellBits makes a grid of 128 by 128, whose cells are two pixels wide on a tile of 256.
	cellBits = 7
	// maxPoints of the longest ids fit in 500 KB.
	maxPoints = 1500
)

// Store is coordinator.Coordinator's methods of the same names.
type Store interface {
	CountBy(context.Context, string, query.Selection, query.Grouping, coordinator.ReadOptions, func(query.Bucket) error) (coordinator.Outcome, error)
	Query(context.Context, coordinator.Query, func([]string), func(*point.Batch) error) (coordinator.Outcome, error)
}

// Request asks for the selected points in one tile.
type Request struct {
	Stream    string
	Selection query.Selection
	Tile      geo.Tile
	coordinator.ReadOptions
}

// Validate reports whether there is no such tile.
func Validate(t geo.Tile) error {
	if t.Zoom < 0 || t.Zoom > maxZoom {
		return fmt.Errorf("zoom %d is not from 0 to %d", t.Zoom, maxZoom)
	}
	return t.Validate()
}

// Draw returns a valid tile's bytes, which are none if it holds no point.
func Draw(ctx context.Context, store Store, req Request) ([]byte, coordinator.Outcome, error) {
	d := drawing{store: store, Request: req}
	if err := d.countCells(ctx); err != nil || d.points == 0 {
		return nil, d.outcome, err
	}
	if d.points <= maxPoints {
		found, err := d.findPoints(ctx)
		if err != nil || found.Len() <= maxPoints { // or else more have come meanwhile
			d.outcome.PointsReturned = int64(found.Len())
			return d.drawPoints(found), d.outcome, err
		}
	}
	d.outcome.PointsReturned = d.points
	return d.drawCells(), d.outcome, nil
}

type drawing struct {
	store Store
	Request

	cells   [1 << cellBits][1 << cellBits]int64 // by column and row
	points  int64
	outcome coordinator.Outcome
}

// selections returns what is selected in the tile. A box across the antimeridian
// may meet it at both ends, and so make two.
func (d *drawing) selections() (some []query.Selection) {
	tile, box := d.Tile.Box(), d.Selection.Region()
	sides := []geo.Box{box}
	if box.West > box.East {
		sides = append(sides, box)
		sides[0].East, sides[1].West = geo.MaxLon, -geo.MaxLon
	}
	for _, side := range sides {
		both := geo.Box{West: max(side.West, tile.West), South: max(side.South, tile.South), East: min(side.East, tile.East), North: min(side.North, tile.North)}
		if sel := d.Selection; both.West <= both.East && both.South <= both.North {
			sel.Box = &both
			some = append(some, sel)
		}
	}
	if len(some) == 0 { // a stream that does not exist is still an error
		some = append(some, query.Selection{From: new(time.Time), To: new(time.Time)})
	}
	return some
}

func (d *drawing) note(part coordinator.Outcome) {
	d.outcome.Add(part.Stats)
	for _, missing := range part.Missing {
		if !slices.Contains(d.outcome.Missing, missing) {
			d.outcome.Missing = append(d.outcome.Missing, missing)
		}
	}
}

func (d *drawing) countCells(ctx context.Context) error {
	const mask = 1<<cellBits - 1
	for _, sel := range d.selections() {
		outcome, err := d.store.CountBy(ctx, d.Stream, sel, query.Grouping{By: query.ByTile, Zoom: d.Tile.Zoom + cellBits}, d.ReadOptions, func(b query.Bucket) error {
			d.cells[b.X&mask][b.Y&mask] += b.Count
			d.points += b.Count
			return nil
		})
		if d.note(outcome); err != nil {
			return err
		}
	}
	return nil
}

// findPoints gives up once it has more than maxPoints.
func (d *drawing) findPoints(ctx context.Context) (*point.Batch, error) {
	found := new(point.Batch)
	for _, sel := range d.selections() {
		q := coordinator.Query{Stream: d.Stream, Selection: sel, Attrs: query.Attrs{Only: true}, Limit: maxPoints + 1, ReadOptions: d.ReadOptions}
		outcome, err := d.store.Query(ctx, q, func([]string) {}, func(b *point.Batch) error {
			found.AppendBatch(b)
			return nil
		})
		if d.note(outcome); err != nil {
			return found, err
		}
	}
	return found, nil
}

func (d *drawing) drawCells() []byte {
	const width = 1 << (extentBits - cellBits)
	l := newLayer("cells", "count")
	for x := range d.cells {
		for y, count := range &d.cells[x] {
			if count > 0 {
				l.addPoint(int32(x*width+width/2), int32(y*width+width/2), l.number(count))
			}
		}
	}
	return l.tile()
}

func (d *drawing) drawPoints(b *point.Batch) []byte {
	l := newLayer("points", "id", "time")
	bits := min(extentBits, geo.MaxZoom-d.Tile.Zoom)
	place := func(v int32) int32 { return v & (1<<bits - 1) << (extentBits - bits) }
	for row, micros := range b.Time {
		at := geo.TileAt(d.Tile.Zoom+bits, geo.Position{Lon: b.Lon[row], Lat: b.Lat[row]})
		l.addPoint(place(at.X), place(at.Y), l.text(b.IDs[b.ID[row]]), l.text(time.UnixMicro(micros).UTC().Format(time.RFC3339Nano)))
	}
	return l.tile()
}
