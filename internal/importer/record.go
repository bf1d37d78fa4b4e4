package importer

import (
	"errors"

	"github.com/octrail/octrail/point"
)

// maxRowBytes bounds the text of one record, and so what a reader buffers.
const maxRowBytes = 16 << 20

// errPause means that a pipe has nothing more for now. Reading may go on.
var errPause = errors.New("the input has paused")

// A recordReader reads one format.
type recordReader interface {
	// next reads a data row into rec, whose list of cells is good until the next
	// call. It returns io.EOF at the end, and errPause while a pipe is quiet.
	next(rec *record) error
}

// A table is a run of records with the same columns. An input holds several
// when files were joined end to end.
type table struct {
	input   string // what messages call the input
	source  string // the path that --id-from uses: the input's, unless that is a file of rejects
	columns []string
	header  string // as it was written; empty under --columns
	dialect string // how the table was read, in words
}

// origin is where a row came from.
type origin struct {
	table *table
	line  int64  // counted from 1
	text  string // the row as it was written
}

// A record is one data row. Unless it has a fault, it has a cell for each column.
type record struct {
	origin
	cells []string
	fault point.Reason
}
