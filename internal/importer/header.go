package importer

import (
	"fmt"
	"slices"
	"strings"
)

// A line's role is told from that line alone. The header is the line that names
// a longitude and a latitude, and the delimiter is the one under which it does.
// That needs no statistics, and titles of any shape cannot mislead it.
type role int

const (
	notData role = iota
	header
	data
)

// maxPreamble is how many lines, comments apart, may come before the header.
const maxPreamble = 1000

// preamble remembers enough of the lines before a header to say why none was found.
type preamble struct {
	lines      int
	widest     []string // the cells of the line most like a header
	endsInData bool
}

// classify takes every line that is not plainly a data row. For a header or for
// data, it leaves the line's cells in d.split.
func (d *delimited) classify(line string) (role, error) {
	text := strings.TrimSpace(line)
	if text == "" || d.obey(text) {
		return notData, nil
	}
	if !d.certain && strings.HasPrefix(text, jsonLine) {
		return notData, errOtherFormat
	}
	if !d.certain && strings.HasPrefix(text, `{"`) && d.im.format != delimitedFormat { // NDJSON, below comments
		d.lines.unread(line)
		return notData, errOtherFormat
	}
	comment := text[0] == '#'
	if d.im.Columns == nil && d.splitHeader(line, comment) {
		return header, nil
	}
	if comment {
		// An id may begin with #.
		if d.certain && !strings.HasPrefix(text, "# ") && d.splitPlainRow(line) {
			return data, nil
		}
		return notData, nil
	}
	if !d.certain {
		return d.classifyEarly(line)
	}
	d.split.start(line)
	if !d.split.open && allBlank(d.split.cells) || !d.started && d.isUnits(&d.split) {
		return notData, nil
	}
	return data, nil
}

// obey acts on a line that speaks of the file itself: a spreadsheet's "sep=;",
// or the name of the file that the rejects below it came from.
func (d *delimited) obey(line string) bool {
	if source, ok := parseSourceLine(line); ok {
		d.source = source
		d.forgetTable()
		return true
	}
	const hint = "sep="
	line = strings.Trim(line, `"`)
	if d.lines.number > 1 || len(line) <= len(hint) || !strings.EqualFold(line[:len(hint)], hint) {
		return false
	}
	if delimiter, err := parseDelimiter(line[len(hint):][:1]); err == nil && d.im.Delimiter == "" {
		d.delimiters = []byte{delimiter}
	}
	return true
}

// isUnits recognises a row of units or descriptions below the header.
func (d *delimited) isUnits(s *splitter) bool {
	if s.open || slices.ContainsFunc(s.cells, startsNumber) {
		return false
	}
	return d.misfit(s) != "" || !isMissing(s.cells[d.lon]) || !isMissing(s.cells[d.lat])
}

// splitHeader reports whether a line is a header, and if so splits it.
func (d *delimited) splitHeader(line string, comment bool) bool {
	if comment {
		line = strings.TrimLeft(line, "# ")
	}
	if d.certain && d.time != none {
		// Rows with no position may come by the million, and need not be searched for names.
		if s := d.try(line, d.split.delimiter); d.misfit(s) == "" && startsNumber(s.cells[d.time]) {
			return false
		}
	}
	var best byte
	most := 0
	for _, delimiter := range d.delimiters {
		if delimiter == ' ' && (most > 0 || d.certain && comment) {
			continue // any sentence has spaces
		}
		cells := d.try(line, delimiter).cells
		if n := wholeNames(cells); n > most && d.im.namesPosition(cells) && (!d.certain || d.im.namesTime(cells)) {
			best, most = delimiter, n
		}
	}
	if most > 0 {
		d.split.delimiter = best
		d.split.start(line)
	}
	return most > 0
}

// wholeNames counts the cells with no delimiter left at an end, as there is when
// the tabs that pad a row are taken for its delimiter.
func wholeNames(cells []string) int {
	return len(indexes(cells, func(cell string) bool { return strings.Trim(cell, ",;|") == cell }))
}

// setHeader starts a table with the columns in d.split, unless it repeats the last header.
func (d *delimited) setHeader(text string) {
	d.started = false
	if !d.certain || text != d.table.header {
		d.setTable(slices.Clone(d.split.cells), text)
		d.setDelimiter(d.split.delimiter)
	}
}

// forgetTable goes back to knowing only what the flags say.
func (d *delimited) forgetTable() {
	d.table, d.certain, d.started, d.preamble = nil, false, false, preamble{}
	if d.im.Columns != nil {
		d.setTable(d.im.Columns, "")
	}
}

func (d *delimited) setTable(columns []string, header string) {
	d.table = &table{input: d.lines.name, source: d.source, columns: columns, header: header}
	d.lon, d.lat = d.im.positionColumns(columns)
	d.time = append(d.im.timeColumns(columns), none)[0]
	for d.minCells = len(columns); columns[d.minCells-1] == ""; {
		d.minCells--
	}
}

func (d *delimited) setDelimiter(delimiter byte) {
	d.split.delimiter, d.certain = delimiter, true
	d.table.dialect = "separated by " + delimiterName(delimiter)
	if d.preamble.lines > 0 {
		d.table.dialect += fmt.Sprintf(", from line %d", d.lines.number)
	}
	d.preamble = preamble{}
}

// classifyEarly takes a line that comes before the delimiter is known. Under
// --columns, the first line with a position in its place settles the delimiter,
// and one before it with any number is a bad row, not a title.
func (d *delimited) classifyEarly(line string) (role, error) {
	var best byte
	var widest []string
	hasNumber := false
	for _, delimiter := range d.delimiters {
		s := d.try(line, delimiter)
		if d.table != nil && d.hasPosition(s) {
			d.setDelimiter(delimiter)
			d.split.start(line)
			return data, nil
		}
		hasNumber = hasNumber || s.fault != "" || s.open || slices.ContainsFunc(s.cells, startsNumber)
		if best == 0 || len(s.cells) > len(widest) && (delimiter != ' ' || d.table != nil && len(widest) < 2) {
			best, widest = delimiter, slices.Clone(s.cells)
		}
	}
	if d.table != nil && hasNumber {
		d.split.delimiter = best
		d.split.start(line)
		return data, nil
	}
	d.preamble.endsInData = hasNumber && len(widest) > 2
	if len(widest) > len(d.preamble.widest) && !allBlank(widest) {
		d.preamble.widest = widest
	}
	if d.preamble.lines++; d.preamble.lines > maxPreamble {
		return notData, d.noTable()
	}
	return notData, nil
}

func (d *delimited) noTable() error {
	var cause string
	switch cells := d.preamble.widest; {
	case d.table != nil:
		cause = "no line holds a number; check --delimiter, or leave the file out with --include"
	case len(cells) < 3:
		cause = "no line names a longitude and a latitude; pass --delimiter, or --columns if there is no header, " +
			"or leave the file out with --include"
	case slices.ContainsFunc(cells, isNumber):
		cause = fmt.Sprintf("there is no header above the row %s; name the columns with --columns, such as --columns id,time,lon,lat",
			quoteAll(cells))
	default:
		cause = d.im.noPosition(cells).Error()
	}
	return fmt.Errorf("%s: %s", d.lines.name, cause)
}

func parseDelimiter(text string) (byte, error) {
	switch text {
	case `\t`, "tab":
		return '\t', nil
	case "space":
		return ' ', nil
	}
	if len(text) != 1 || text[0] > '~' || strings.ContainsAny(text, "\"\r\n") {
		return 0, fmt.Errorf("--delimiter %q: give one ASCII character other than a quote, or tab or space", text)
	}
	return text[0], nil
}

func delimiterName(delimiter byte) string {
	switch delimiter {
	case ',':
		return "commas"
	case ';':
		return "semicolons"
	case '\t':
		return "tabs"
	case ' ':
		return "spaces"
	}
	return fmt.Sprintf("%q", delimiter)
}
