package output

import (
	"io"
	"regexp"
	"strings"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/point"
)

// csvWriter writes RFC 4180 with line feeds. An absent value is a blank field,
// and empty text is "".
type csvWriter struct {
	lines
	calendar
	attrs         []string
	near          *geo.Position
	raw, terminal bool
}

func newCSVWriter(w io.Writer, columns []string, options Options) *csvWriter {
	c := &csvWriter{lines: lines{w: w}, raw: options.Raw, terminal: options.Terminal}
	for _, name := range columns {
		c.buf = append(c.appendText(c.buf, name), ',')
	}
	c.buf[len(c.buf)-1] = '\n'
	return c
}

func (c *csvWriter) Write(b *point.Batch) error {
	attrs, err := cursors(b, c.attrs)
	if err != nil {
		return err
	}
	for row, micros := range b.Time {
		line := c.appendText(c.buf, b.IDs[b.ID[row]])
		line = c.appendTime(append(line, ','), micros)
		line = appendDegrees(append(line, ','), b.Lon[row])
		line = appendDegrees(append(line, ','), b.Lat[row])
		if c.near != nil {
			line = appendPlain(append(line, ','), distance(c.near, b, row))
		}
		for i := range attrs {
			line = c.appendValue(append(line, ','), attrs[i].take(row))
		}
		if err := c.endLine(line); err != nil {
			return err
		}
	}
	return nil
}

func (c *csvWriter) appendValue(dst []byte, v point.Value) []byte {
	if v.Kind() == point.KindText {
		return c.appendText(dst, v.Text())
	}
	return appendPlain(dst, v)
}

func (c *csvWriter) appendText(dst []byte, text string) []byte {
	if !c.raw && isFormula(text) {
		text = "'" + text
	}
	if c.terminal {
		text = Escape(text)
	}
	if !needsQuotes(text) {
		return append(dst, text...)
	}
	dst = append(dst, '"')
	dst = append(dst, strings.ReplaceAll(text, `"`, `""`)...)
	return append(dst, '"')
}

var negativeNumber = regexp.MustCompile(`^-\d+(\.\d+)?$`)

// isFormula reports whether a spreadsheet might run text. Some trim it first.
func isFormula(text string) bool {
	trimmed := strings.TrimLeft(text, " ")
	if trimmed == "" {
		return false
	}
	switch trimmed[0] {
	case '=', '+', '@', '\t', '\r', '\n':
		return true
	case '-':
		return !negativeNumber.MatchString(trimmed)
	}
	return false
}

// needsQuotes also covers text that a reader might trim, or skip as a comment.
func needsQuotes(text string) bool {
	if text == "" || text[0] == '#' || text[0] <= ' ' || text[len(text)-1] <= ' ' {
		return true
	}
	for i := range len(text) {
		if c := text[i]; c <= ',' && (c == ',' || c == '"' || c == '\r' || c == '\n') {
			return true
		}
	}
	return false
}
