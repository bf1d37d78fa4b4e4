package output

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/point"
)

// ErrCannotHold is in the error for text that a format has no spelling for.
var ErrCannotHold = errors.New("cannot hold the character")

// Options says how to write points.
type Options struct {
	Format   Format
	Attrs    []string // every attribute name that the points may have
	Raw      bool     // leave CSV text that a spreadsheet would run as it is
	Terminal bool     // escape control characters in CSV too, as the other formats always do

	Near *geo.Position // if set, each point has its distance from here, after its position

	Kinds Kinds // for Parquet: has seen every point. An attribute that it has not seen is written as text

	endless bool // the output may be cut after any line
}

// PointWriter writes points in one format.
type PointWriter interface {
	// Write writes a batch, and does not keep it.
	Write(*point.Batch) error
	// Flush writes what is still held, and must end every output: even one with
	// no points may have a header.
	Flush() error
}

// NewPointWriter returns a writer of points to w.
func NewPointWriter(w io.Writer, options Options) PointWriter {
	attrs := slices.Compact(slices.Sorted(slices.Values(options.Attrs)))
	switch options.Format {
	case FormatTable:
		return &pointTable{Table: NewTable(w, header(attrs, options.Near)...), attrs: attrs, near: options.Near}
	case FormatCSV:
		c := newCSVWriter(w, header(attrs, options.Near), options)
		c.attrs, c.near = attrs, options.Near
		return c
	case FormatNDJSON:
		return &ndjsonWriter{lines: lines{w: w}, near: options.Near}
	case FormatGeoJSON:
		return &geoJSONWriter{features: newFeatures(w, options.endless), attrs: attrs, near: options.Near}
	case FormatParquet:
		return newParquetPoints(w, attrs, options)
	case FormatGPX:
		return newGPXWriter(w, attrs, options.Near)
	default:
		panic("output: unknown format " + options.Format)
	}
}

// header names the columns of a flat format, given the sorted attribute names.
func header(attrs []string, near *geo.Position) []string {
	core := coreColumns(near)
	return append(core, attrColumns(attrs, core)...)
}

func coreColumns(near *geo.Position) []string {
	if near != nil {
		return []string{"id", "time", "lon", "lat", "distance_m"}
	}
	return []string{"id", "time", "lon", "lat"}
}

// attrColumns names the attributes' columns so that none is taken for a core one.
// Most readers ignore letter case in names, so clashes are judged without it.
func attrColumns(attrs, core []string) (names []string) {
	taken := make(map[string]bool)
	for _, name := range slices.Concat(core, attrs) {
		taken[strings.ToLower(name)] = true
	}
	for _, name := range attrs {
		if slices.Contains(core, strings.ToLower(name)) {
			for taken[strings.ToLower(name)] {
				name = "attr_" + name
			}
			taken[strings.ToLower(name)] = true
		}
		names = append(names, name)
	}
	return names
}

func distance(near *geo.Position, b *point.Batch, row int) point.Value {
	return Metres(geo.Distance(*near, geo.Position{Lon: b.Lon[row], Lat: b.Lat[row]}))
}

// cursor reads a sparse column row by row. The zero cursor has no values.
type cursor struct {
	column *point.Column
	next   int
}

// take returns a row's value. It must be called for every row, in order.
func (c *cursor) take(row int) point.Value {
	if c.column != nil && c.next < c.column.Len() {
		if at, v := c.column.At(c.next); at == row {
			c.next++
			return v
		}
	}
	return point.Value{}
}

// cursors returns a cursor on b for each of the sorted attribute names.
func cursors(b *point.Batch, attrs []string) ([]cursor, error) {
	all := make([]cursor, len(attrs))
	for i := range b.Attrs {
		place, found := slices.BinarySearch(attrs, b.Attrs[i].Name)
		if !found {
			return nil, fmt.Errorf("the attribute %q appeared after the header was written: ask again", b.Attrs[i].Name)
		}
		all[place].column = &b.Attrs[i]
	}
	return all, nil
}

// flushBytes is what a pipe holds.
const flushBytes = 64 << 10

// lines is a buffer that rows are appended to directly.
type lines struct {
	w   io.Writer
	buf []byte
}

// endLine takes back the buffer with a line appended, and ends that line.
func (l *lines) endLine(buf []byte) error { return l.keep(append(buf, '\n')) }

// keep takes back the buffer with something appended.
func (l *lines) keep(buf []byte) error {
	if l.buf = buf; len(l.buf) < flushBytes {
		return nil
	}
	return l.Flush()
}

func (l *lines) Flush() error {
	if len(l.buf) == 0 {
		return nil
	}
	_, err := l.w.Write(l.buf)
	l.buf = l.buf[:0]
	return err
}
