package importer

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/octrail/octrail/point"
)

const (
	fewerCells point.Reason = "fewer cells than there are columns"
	moreCells  point.Reason = "more cells than there are columns"
)

// delimited reads CSV and its kin. It never looks ahead, so a row from a pipe
// is returned as soon as it has arrived.
type delimited struct {
	im     *Importer
	lines  lines
	split  splitter
	probe  splitter // tries a line out without disturbing split
	source string

	// The table that is being read; header.go finds these out.
	table      *table
	delimiters []byte // those that it may have
	certain    bool   // split.delimiter is its delimiter
	started    bool   // it has had a data row
	lon, lat   int
	time       int // or none
	minCells   int // up to its last column with a name
	preamble   preamble

	open openRow // while split.open
}

// An openRow has a quoted cell that goes on past the end of a line.
type openRow struct {
	text       []byte
	line       int64  // its first
	end        string // of its last line so far
	role       role
	positioned bool // its first line has a position
}

func newDelimited(im *Importer, in Input, text io.Reader) *delimited {
	d := &delimited{im: im, lines: lines{r: text, name: in.name()}, source: in.path, delimiters: im.delimiters}
	d.forgetTable()
	return d
}

// next reads a data row into rec, whose list of cells is good until the next call.
func (d *delimited) next(rec *record) error {
	for {
		line, end, err := d.lines.next()
		if err != nil {
			return d.stopped(err)
		}
		rec.text, rec.line = line, d.lines.number
		role := data
		if d.split.open {
			role, err = d.resume(rec, end)
		} else if !d.certain || line == "" || line[0] == '#' || !d.splitPlainRow(line) {
			role, err = d.begin(line, end)
		}
		switch {
		case err != nil:
			return err
		case role == header:
			d.setHeader(rec.text)
		case role == data:
			d.fill(rec)
			return nil
		}
	}
}

// begin takes a line that is not plainly a whole data row. A row that it leaves
// open has no role until it is closed.
func (d *delimited) begin(line, end string) (role, error) {
	role, err := d.classify(line)
	if d.split.open = d.split.open && role != notData; d.split.open {
		d.open = openRow{append(d.open.text[:0], line...), d.lines.number, end, role, d.startsWithPosition(line)}
		return notData, err
	}
	return role, err
}

// splitPlainRow splits a line and reports whether it is beyond doubt a whole data row.
func (d *delimited) splitPlainRow(line string) bool {
	d.split.start(line)
	return d.hasPosition(&d.split)
}

// hasPosition reports whether a row fits the table and has numbers where its position should be.
func (d *delimited) hasPosition(s *splitter) bool {
	return !s.open && d.misfit(s) == "" &&
		(startsNumber(s.cells[d.lon]) && startsNumber(s.cells[d.lat]) || d.lon == d.lat && strings.ContainsAny(s.cells[d.lon], "0123456789"))
}

// misfit says why a row does not fit the table. Its cells may have shifted, so
// none of them can be trusted.
func (d *delimited) misfit(s *splitter) point.Reason {
	switch width := len(d.table.columns); {
	case s.fault != "":
		return s.fault
	case len(s.cells) < d.minCells:
		return fewerCells
	case len(s.cells) > width && !allBlank(s.cells[width:]):
		return moreCells
	}
	return ""
}

func (d *delimited) fill(rec *record) {
	d.started = true
	rec.table, rec.fault, rec.cells = d.table, d.misfit(&d.split), nil
	if rec.fault == "" {
		for len(d.split.cells) < len(d.table.columns) {
			d.split.cells = append(d.split.cells, "")
		}
		rec.cells = d.split.cells[:len(d.table.columns)]
	}
}

// resume adds the line in rec to the open row, and puts the whole row there if that closes it.
// A quote that was never meant to open a cell would swallow the rows up to the
// next one, so to take in a row is an error.
func (d *delimited) resume(rec *record, end string) (role, error) {
	d.open.text = append(append(d.open.text, d.open.end...), rec.text...)
	if len(d.open.text) > maxRowBytes {
		return notData, d.unclosed("within the limit of 16 MiB for a row")
	}
	if d.table != nil && d.wouldSwallow(rec.text) {
		return notData, d.unclosed(fmt.Sprintf("before the row on line %d", rec.line))
	}
	d.split.resume(d.open.end, rec.text)
	d.open.end = end
	switch {
	case d.split.fault != "":
		return notData, d.unclosed(fmt.Sprintf("at the end of a cell (see line %d)", rec.line))
	case d.split.open:
		return notData, nil
	}
	rec.text, rec.line = string(d.open.text), d.open.line
	return d.open.role, nil
}

// wouldSwallow reports whether the next line of an open row is a row of its own.
// If it closes the quote, its position may be that of the open row, unless that has one.
func (d *delimited) wouldSwallow(line string) bool {
	return d.hasPosition(d.try(line, d.split.delimiter)) && (d.open.positioned || !strings.Contains(line, `"`))
}

// startsWithPosition reports whether a line has a position if its quotes mean nothing.
func (d *delimited) startsWithPosition(line string) bool {
	cells := d.try(strings.ReplaceAll(line, `"`, ""), d.split.delimiter).cells
	return len(cells) > max(d.lon, d.lat) && startsNumber(cells[d.lon]) && startsNumber(cells[d.lat])
}

func (d *delimited) unclosed(where string) error {
	return fmt.Errorf("%s:%d: a quote opens in this row and does not close %s; close it or take it out",
		d.lines.name, d.open.line, where)
}

// stopped turns the end of the input into an error if it comes in the wrong place.
func (d *delimited) stopped(err error) error {
	switch end := errors.Is(err, io.EOF); {
	case end && d.split.open:
		return d.unclosed("before the end of the file")
	case end && d.preamble.lines > 0 && !d.started && !d.certain:
		return d.noTable()
	}
	return err
}

// paused fails if a pipe has gone quiet after rows that no header came before.
func (d *delimited) paused() error {
	if d.preamble.endsInData && !d.certain {
		return d.noTable()
	}
	return nil
}

// try splits a line by itself. The result is good until the next try.
func (d *delimited) try(line string, delimiter byte) *splitter {
	d.probe.delimiter = delimiter
	d.probe.start(line)
	return &d.probe
}

func allBlank(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" })
}
