package importer

import (
	"errors"
	"io"

	"github.com/octrail/octrail/point"
)

// maxRowBytes bounds the text of one record, and so what a reader buffers.
const maxRowBytes = 16 << 20

// errOtherFormat means that the lines that follow are for another reader.
var errOtherFormat = errors.New("the format changes")

func isEOF(err error) bool { return errors.Is(err, io.EOF) }

// A table is a run of records with the same columns. An input holds several
// when files were joined end to end.
type table struct {
	input   string // what messages call the input
	source  string // the path that --id-from uses: the input's, unless that is a file of rejects
	columns []string
	header  string   // as it was written; empty under --columns
	dialect string   // how the table was read, in words
	mapping *mapping // nil until it is settled

	// A table is keyed if its records name their values; see keyed.go.
	keyed       bool
	keys        []key  // one for each column
	namedByFile bool   // a reader has put the file's name where there was no id
	crs         string // the coordinate system of its geometry, unless that is WGS 84

	message func(line int64) *Message // nil unless the rows are a Feed's
}

// origin is where a row came from.
type origin struct {
	table *table
	line  int64  // counted from 1; or, negated, the number of the row
	text  string // the row as it was written
}

// source returns what --id-from takes the row's id from.
func (o origin) source() string {
	if o.table.message != nil {
		return o.table.message(o.line).Source
	}
	return o.table.source
}

// A record is one data row. Unless it has a fault, it has a cell for each column.
type record struct {
	origin
	cells []string
	kinds []cellKind // of the cells, in a keyed table
	fault point.Reason
}
