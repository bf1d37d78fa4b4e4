package importer

import (
	"math/bits"
	"strings"

	"github.com/octrail/octrail/point"
)

// maxCells is the width of a spreadsheet. Without a bound, a row of bare
// delimiters would take sixteen times its own size.
const maxCells = 16_384

const (
	strayQuote   point.Reason = "text after a closing quote"
	tooManyCells point.Reason = "cells over the limit of 16,384 in a row"
)

// A splitter cuts lines into cells by RFC 4180. It differs from encoding/csv in
// taking one line at a time, so that its caller can bound a quoted cell and see
// what it swallows, and in allocating nothing for a row (see BenchmarkSplit).
//
// Spaces and tabs around a cell are dropped, but not those inside its quotes. A quote that
// does not begin a cell is text. If the delimiter is a space, a run of them is one.
type splitter struct {
	delimiter byte
	cells     []string
	fault     point.Reason
	open      bool   // the last line ended inside quotes
	quoted    []byte // the open cell so far
}

// start splits the first line of a row.
func (s *splitter) start(line string) {
	s.cells, s.fault, s.open, s.quoted = s.cells[:0], "", false, s.quoted[:0]
	s.split(s.splitPlain(line))
}

// splitPlain takes the cells that begin a line and need no more than cutting, up to
// the last but one, and returns the rest. It looks at eight bytes at a time.
func (s *splitter) splitPlain(line string) string {
	const lows = highBits - lowBits
	start, delimiters := 0, lowBits*uint64(s.delimiter)
	for at := 0; at+8 <= len(line) && len(line) < maxCells && s.delimiter != ' '; at += 8 {
		differences := wordAt(line, at) ^ delimiters
		for found := ^(differences&lows + lows | differences | lows); found != 0; found &= found - 1 {
			end := at + bits.TrailingZeros64(found)/8
			if end > start && (line[start] <= '"' || line[end-1] <= ' ') {
				return line[start:]
			}
			s.cells, start = append(s.cells, line[start:end]), end+1
		}
	}
	return line[start:]
}

// resume goes on with an open row, given the end of its last line and its next.
func (s *splitter) resume(end, line string) {
	s.quoted = append(s.quoted, end...)
	if rest, more := s.readQuoted(line); more {
		s.split(rest)
	}
}

func (s *splitter) split(line string) {
	for more := true; more; {
		line = s.skipPadding(line)
		switch {
		case line == "" && s.delimiter == ' ':
			return
		case len(s.cells) == maxCells:
			s.fault = tooManyCells
			return
		case line != "" && line[0] == '"':
			line, more = s.readQuoted(line[1:])
		default:
			cell := line
			end := strings.IndexByte(line, s.delimiter)
			if more = end >= 0; more {
				cell, line = line[:end], line[end+1:]
			}
			for n := len(cell) - 1; n >= 0 && (cell[n] == ' ' || cell[n] == '\t'); n-- {
				cell = cell[:n]
			}
			s.cells = append(s.cells, cell)
		}
	}
}

// readQuoted reads from inside quotes to the start of the next cell, if there is one.
func (s *splitter) readQuoted(line string) (rest string, more bool) {
	end := strings.IndexByte(line, '"')
	for end >= 0 && strings.HasPrefix(line[end+1:], `"`) {
		s.quoted = append(s.quoted, line[:end+1]...)
		line = line[end+2:]
		end = strings.IndexByte(line, '"')
	}
	if s.open = end < 0; s.open {
		s.quoted = append(s.quoted, line...)
		return "", false
	}
	cell, after := line[:end], line[end+1:]
	if len(s.quoted) > 0 {
		cell, s.quoted = string(s.quoted)+cell, s.quoted[:0]
	}
	s.cells = append(s.cells, cell)
	if s.delimiter != ' ' {
		after = s.skipPadding(after)
	}
	if after == "" {
		return "", false
	}
	if after[0] != s.delimiter {
		s.fault = strayQuote
		return "", false
	}
	return after[1:], true
}

func (s *splitter) skipPadding(text string) string {
	for text != "" && (text[0] == ' ' || text[0] == '\t' && s.delimiter != '\t') {
		text = text[1:]
	}
	return text
}
