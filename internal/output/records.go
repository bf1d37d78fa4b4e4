package output

import (
	"io"
	"math"
	"slices"
	"strings"

	"github.com/octrail/octrail/point"
)

// RecordWriter writes rows that are not points, with a value for each column.
type RecordWriter interface {
	Write(values ...point.Value) error
	// Flush writes what is still held, and must end every output.
	Flush() error
}

// NewRecordWriter returns a writer of rows to w. In NDJSON, each is an object with
// the columns' names, and an absent value is null.
func NewRecordWriter(w io.Writer, options Options, columns ...string) RecordWriter {
	switch options.Format {
	case FormatTable:
		return recordTable{NewTable(w, columns...)}
	case FormatCSV:
		return csvRecords{newCSVWriter(w, columns, options)}
	case FormatNDJSON:
		return &jsonRecords{lines: lines{w: w}, columns: columns}
	default:
		panic("output: unknown format " + options.Format)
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
		if line = append(appendJSONText(line, j.columns[i]), ':'); v.Kind() == point.KindAbsent {
			line = append(line, "null,"...)
		} else {
			line = append(appendJSONValue(line, v), ',')
		}
	}
	return j.endLine(append(line[:len(line)-1], '}'))
}
