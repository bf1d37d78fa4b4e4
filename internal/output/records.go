package output

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/octrail/octrail/point"
)

// RecordWriter writes rows that are not points, with a value for each column.
type RecordWriter interface {
	Write(values ...point.Value) error
	// Flush writes what is still held, and must end every output.
	Flush() error
}

// Type is what the values of a column are. Any of them may be absent.
type Type uint8

// The types.
const (
	Text Type = iota // or any value, which only Parquet turns into text
	Int
	Float
	Bool
	Micros // a time, given as an integer of microseconds since 1970-01-01 UTC
	Lon    // with Lat, the row's position, given as floats that are never absent
	Lat
)

// Column describes one value of each row.
type Column struct {
	Name string
	Type Type
}

// Columns describes rows that are not points.
type Columns []Column

// position returns the places of the longitude and the latitude, or -1.
func (c Columns) position() (lon, lat int) {
	find := func(t Type) int { return slices.IndexFunc(c, func(c Column) bool { return c.Type == t }) }
	return find(Lon), find(Lat)
}

func (c Columns) names() (names []string) {
	for _, column := range c {
		names = append(names, column.Name)
	}
	return names
}

// Check says why such rows cannot be written in a format, if they cannot.
func (c Columns) Check(f Format) error {
	switch lon, _ := c.position(); {
	case f == FormatGPX && lon >= 0:
		return errors.New("GPX holds the points of tracks, which these rows are not: choose table, csv, ndjson, geojson or parquet")
	case (f == FormatGPX || f == FormatGeoJSON) && lon < 0:
		return fmt.Errorf("these rows (%s) have no position to write as %s: choose table, csv, ndjson or parquet", strings.Join(c.names(), ","), f)
	}
	return nil
}

// NewWriter returns a writer of such rows to w, in a format that passes Check. In
// JSON, an absent value is null.
func (c Columns) NewWriter(w io.Writer, options Options) RecordWriter {
	switch options.Format {
	case FormatParquet:
		return newParquetWriter(w, c)
	case FormatGeoJSON:
		lon, lat := c.position()
		return textTimes{&geoJSONRecords{newFeatures(w, options.endless), c, lon, lat}, c}
	default:
		return textTimes{NewRecordWriter(w, options, c.names()...), c}
	}
}

// textTimes gives times to a writer as text.
type textTimes struct {
	RecordWriter
	columns Columns
}

func (t textTimes) Write(values ...point.Value) error {
	values = slices.Clone(values)
	for i, c := range t.columns {
		if c.Type == Micros && values[i].Kind() != point.KindAbsent {
			values[i] = point.Text(Time(time.UnixMicro(values[i].Int())))
		}
	}
	return t.RecordWriter.Write(values...)
}

// NewRecordWriter returns a writer of rows to w in a format that needs no types: a table, CSV or NDJSON.
func NewRecordWriter(w io.Writer, options Options, columns ...string) RecordWriter {
	switch options.Format {
	case FormatTable:
		return recordTable{NewTable(w, columns...)}
	case FormatCSV:
		return csvRecords{newCSVWriter(w, columns, options)}
	case FormatNDJSON:
		return &jsonRecords{lines: lines{w: w}, columns: columns}
	default:
		panic("output: rows cannot be written as " + options.Format)
	}
}

// AttrColumn returns the name of an attribute's column, beside others that it must differ from.
func AttrColumn(name string, others ...string) string {
	if slices.Contains(others, strings.ToLower(name)) {
		return "attr_" + name
	}
	return name
}

// Metres returns a distance to a tenth of a metre, which is finer than a position is known.
func Metres(metres float64) point.Value { return point.Float(math.Round(metres*10) / 10) }

type recordTable struct{ *Table }

func (t recordTable) Write(values ...point.Value) error {
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = v.String()
	}
	t.Row(texts...)
	return t.err
}

type csvRecords struct{ *csvWriter }

func (c csvRecords) Write(values ...point.Value) error {
	line := c.buf
	for _, v := range values {
		if v != point.Text("") { // the name of a box, which is no absent value to be told from
			line = c.appendValue(line, v)
		}
		line = append(line, ',')
	}
	return c.endLine(line[:len(line)-1])
}

type jsonRecords struct {
	lines
	columns []string
}

func (j *jsonRecords) Write(values ...point.Value) error {
	j.buf = append(j.buf, '{')
	line := j.buf
	for i, v := range values {
		line = appendJSONMember(line, j.columns[i], v)
	}
	return j.endLine(append(line[:len(line)-1], '}'))
}

// appendJSONMember ends with a comma.
func appendJSONMember(dst []byte, name string, v point.Value) []byte {
	if dst = append(appendJSONText(dst, name), ':'); v.Kind() == point.KindAbsent {
		return append(dst, "null,"...)
	}
	return append(appendJSONValue(dst, v), ',')
}
