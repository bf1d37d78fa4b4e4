package output

import (
	"bytes"
	"io"
	"strings"

	"github.com/rivo/uniseg"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/point"
)

const (
	// sampleBytes is how much of a table is held back to measure its columns:
	// many screens. A later cell that is wider widens its column from there on.
	sampleBytes = 256 << 10
	cellBytes   = 32 // what holding a cell costs beside its text

	// maxColumnWidth keeps one long cell from padding every row. A longer cell is
	// written whole, and pushes the rest of its row to the right.
	maxColumnWidth = 48
	columnGap      = 2
)

// Table writes rows in aligned columns for people to read, with control
// characters escaped.
type Table struct {
	out       lines
	widths    []int
	held      [][]cell
	seenBytes int
	err       error
}

type cell struct {
	text  string
	width int
}

// NewTable returns a table, with a header if any names are given.
func NewTable(w io.Writer, header ...string) *Table {
	t := &Table{out: lines{w: w}}
	if len(header) > 0 {
		t.Row(header...)
	}
	return t
}

// Row adds a row. A failure to write it is kept for Flush.
func (t *Table) Row(texts ...string) {
	row := make([]cell, len(texts))
	for i, text := range texts {
		row[i] = cell{text, len(text)}
		if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
			row[i].text = Escape(text)
			row[i].width = uniseg.StringWidth(row[i].text)
		}
		if i == len(t.widths) {
			t.widths = append(t.widths, 0)
		}
		if row[i].width <= maxColumnWidth {
			t.widths[i] = max(t.widths[i], row[i].width)
		}
		t.seenBytes += cellBytes + len(text)
	}
	if t.held = append(t.held, row); t.seenBytes > sampleBytes {
		t.release()
	}
}

// Flush writes the rows that are still held, and returns the first failure.
func (t *Table) Flush() error {
	if t.release(); t.err == nil {
		t.err = t.out.Flush()
	}
	return t.err
}

func (t *Table) release() {
	for _, row := range t.held {
		if t.err != nil {
			break
		}
		line, owed := t.out.buf, 0
		for i, c := range row {
			if c.text != "" { // so that no line ends in spaces
				line, owed = append(append(line, bytes.Repeat([]byte(" "), owed)...), c.text...), 0
			}
			owed += max(t.widths[i]-c.width, 0) + columnGap
		}
		t.err = t.out.endLine(line)
	}
	clear(t.held)
	t.held = t.held[:0]
}

// pointTable writes points as a Table.
type pointTable struct {
	*Table
	calendar
	attrs []string
	near  *geo.Position
}

func (t *pointTable) Write(b *point.Batch) error {
	attrs, err := cursors(b, t.attrs)
	if err != nil {
		return err
	}
	var texts []string
	for row, micros := range b.Time {
		texts = append(texts[:0], b.IDs[b.ID[row]], string(t.appendTime(nil, micros)), degrees(b.Lon[row]), degrees(b.Lat[row]))
		if t.near != nil {
			texts = append(texts, distance(t.near, b, row).String())
		}
		for i := range attrs {
			texts = append(texts, attrs[i].take(row).String())
		}
		t.Row(texts...)
	}
	return t.err
}
