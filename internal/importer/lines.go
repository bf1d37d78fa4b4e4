package importer

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"
)

// blockBytes is how much text becomes one string. A cell that is kept pins its block.
const blockBytes = 4 << 10

// lines cuts UTF-8 text at LF, CRLF and CR.
type lines struct {
	r      io.Reader
	name   string
	number int64 // of the line last returned

	block   string // whole lines that are still to be returned
	hasCR   bool   // block may hold a CR
	suspect bool   // block may hold bytes that are not UTF-8
	partial []byte // what has been read past the block
	err     error  // what ended the input
}

// next returns a line and, apart from it, the bytes that ended it.
func (l *lines) next() (line, end string, err error) {
	if l.block == "" {
		if err := l.fill(); err != nil {
			return "", "", err
		}
	}
	line, end = l.cut()
	l.number++
	if l.suspect && !utf8.ValidString(line) {
		return "", "", l.notUTF8(l.number)
	}
	if len(line) > blockBytes {
		if len(line) > maxRowBytes {
			return "", "", l.tooLong(l.number)
		}
		l.block = strings.Clone(l.block) // so that the next rows do not pin this line
	}
	return line, end, nil
}

// unread puts back the line that next has just returned.
func (l *lines) unread(line string) {
	l.block = line + "\n" + l.block
	l.number--
}

func (l *lines) cut() (line, end string) {
	text := l.block
	from := strings.IndexByte(text, '\n')
	to := from + 1
	if from < 0 {
		from, to = len(text), len(text)
	}
	if l.hasCR {
		if cr := strings.IndexByte(text[:from], '\r'); cr >= 0 {
			if cr < from-1 {
				to = cr + 1
			}
			from = cr
		}
	}
	l.block = text[to:]
	return text[:from], text[from:to]
}

// fill reads until it has at least one whole line.
func (l *lines) fill() error {
	for l.err == nil {
		searched := max(len(l.partial)-1, 0)
		if searched > maxRowBytes {
			return l.tooLong(l.number + 1)
		}
		l.partial = slices.Grow(l.partial, blockBytes)
		n, err := l.r.Read(l.partial[len(l.partial):][:blockBytes])
		l.partial, l.err = l.partial[:len(l.partial)+n], err
		// A CR at the very end may be half of a CRLF.
		fresh := bytes.TrimSuffix(l.partial[searched:], []byte("\r"))
		if last := bytes.LastIndexAny(fresh, "\r\n"); last >= 0 {
			return l.take(searched + last + 1)
		}
	}
	switch {
	case !errors.Is(l.err, io.EOF):
		return fmt.Errorf("%s:%d: %w", l.name, l.number+1, l.err)
	case len(l.partial) == 0:
		return io.EOF
	}
	return l.take(len(l.partial))
}

// take makes a block of the first n bytes that have been read.
func (l *lines) take(n int) error {
	l.block = string(l.partial[:n])
	l.partial = append(l.partial[:0], l.partial[n:]...)
	l.hasCR = strings.IndexByte(l.block, '\r') >= 0
	l.suspect = !utf8.ValidString(l.block)
	if l.number == 0 && isUTF16(l.block) {
		return l.notUTF8(1)
	}
	return nil
}

// isUTF16 recognises ASCII in UTF-16 with no byte-order mark, which is valid UTF-8.
func isUTF16(start string) bool {
	return len(start) >= 4 && (start[0] == 0 && start[2] == 0 || start[1] == 0 && start[3] == 0)
}

var errNotUTF8 = errors.New("the text is not UTF-8; name its encoding with --encoding, such as windows-1252 or utf-16le")

func (l *lines) notUTF8(line int64) error { return fmt.Errorf("%s:%d: %w", l.name, line, errNotUTF8) }

func (l *lines) tooLong(line int64) error {
	return fmt.Errorf("%s:%d: the row is over the limit of 16 MiB", l.name, line)
}
