package importer

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// streamPast is the size at which an object's list is read row by row. Until
// then it is held, since what follows the list may bear on it.
const streamPast = 1 << 20

var errRecordTooLong = errors.New("the record is over the limit of 16 MiB")

// A window keeps the text that a decoder has read and that may still be wanted.
// It counts its lines, and bounds it.
type window struct {
	r      io.Reader
	kept   bytes.Buffer
	offset int64 // of the first byte kept
	line   int64 // of that byte
}

func (w *window) Read(into []byte) (int, error) {
	if w.kept.Len() > maxRowBytes {
		return 0, errRecordTooLong
	}
	n, err := w.r.Read(into[:min(len(into), sniffBytes)])
	read := into[:n]
	for i := bytes.IndexByte(read, '\x1e'); i >= 0; i = bytes.IndexByte(read, '\x1e') {
		read[i], read = ' ', read[i+1:] // what parts the values of RFC 7464
	}
	w.kept.Write(into[:n])
	return n, err
}

// forget drops the text before an offset.
func (w *window) forget(offset int64) {
	w.line += int64(bytes.Count(w.kept.Next(int(offset-w.offset)), []byte("\n")))
	w.offset = offset
}

func (w *window) upTo(offset int64) string { return string(w.kept.Bytes()[:offset-w.offset]) }

// A document is JSON of any size, which cannot be read past a mistake.
type document struct {
	*jsonReader
	window  window
	decoder *jsontext.Decoder
}

// readDocuments reads one JSON value after another.
func (j *jsonReader) readDocuments(text io.Reader) error {
	d := &document{jsonReader: j, window: window{r: text, line: 1}}
	d.decoder = jsontext.NewDecoder(&d.window, jsontext.AllowDuplicateNames(true))
	for {
		token, err := d.decoder.ReadToken()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return d.explain(err)
		}
		d.window.forget(d.decoder.InputOffset() - 1)
		switch token.Kind() {
		case '[':
			err = d.streamList(&list{columns: j.run.im.Columns})
		case '{':
			err = d.readOutermost()
		default:
			err = fmt.Errorf("%s:%d: this JSON is neither an object nor an array", j.table.input, d.window.line)
		}
		if err != nil {
			return err
		}
		d.window.forget(d.decoder.InputOffset())
	}
}

// streamList reads the rest of a list, and its closing bracket.
func (d *document) streamList(l *list) error {
	for d.decoder.PeekKind() != ']' {
		value, err := d.decoder.ReadValue()
		if err != nil {
			return d.explain(err)
		}
		end := d.decoder.InputOffset()
		d.window.forget(end - int64(len(value)))
		if err := d.readElement(l, d.window.line, string(value)); err != nil {
			return err
		}
		d.window.forget(end)
	}
	_, err := d.decoder.ReadToken()
	return d.explain(err)
}

// readOutermost reads an object that has just been opened.
func (d *document) readOutermost() error {
	for tried := ""; d.decoder.StackDepth() > 0; {
		depth := d.decoder.StackDepth()
		kind, length := d.decoder.StackIndex(depth)
		inArray := kind == '[' && length > 0 && d.decoder.PeekKind() != ']'
		// Features are never held, so that they can come slowly through a pipe.
		if inArray && (length == 1 || d.decoder.InputOffset()-d.window.offset > streamPast) {
			path := string(d.decoder.StackPointer().Parent())
			if (length > 1 || path == "/features") && path != tried {
				tried = path
				if streamed, err := d.tryStreaming(depth); streamed || err != nil {
					return err
				}
			}
		}
		var err error
		if next := d.decoder.PeekKind(); next == ']' || next == '}' || kind == '{' && depth <= 3 {
			_, err = d.decoder.ReadToken()
		} else {
			_, err = d.decoder.ReadValue()
		}
		if err != nil {
			return d.explain(err)
		}
	}
	text := d.window.upTo(d.decoder.InputOffset())
	members, _, err := d.json.split(text, nil)
	if err != nil {
		return d.explain(err)
	}
	return d.readValue(d.window.line, text, members)
}

// tryStreaming reads the rest of the outermost object, if the array that is open is its list.
func (d *document) tryStreaming(depth int) (bool, error) {
	text := d.window.upTo(d.decoder.InputOffset()) + "]"
	end := len(text)
	text += strings.Repeat("}", depth-1)
	members, _, err := d.json.split(text, nil)
	if err != nil {
		return false, d.explain(err)
	}
	l := d.findList(members, 0)
	if l == nil || l.at+len(l.text) != end && !l.hasRival {
		return false, nil
	}
	if reason := d.refusal(l); reason != "" {
		return false, d.explain(reason)
	}
	if err := d.readList(l, d.window.line, text); err != nil {
		return true, err
	}
	if err := d.streamList(l); err != nil {
		return true, err
	}
	return true, d.readAfterList(l)
}

// readAfterList reads to the end of the outermost object, where there may yet be
// a coordinate system or another list.
func (d *document) readAfterList(l *list) error {
	for d.decoder.StackDepth() > 0 {
		token, err := d.decoder.ReadToken()
		if err != nil {
			return d.explain(err)
		}
		if token.Kind() != '"' {
			continue
		}
		name := token.String()
		value, err := d.decoder.ReadValue()
		if err != nil {
			return d.explain(err)
		}
		m := member{name: name, value: string(value)}
		d.window.forget(d.decoder.InputOffset())
		if name == "crs" && !d.acceptCRS(m.value) {
			return fmt.Errorf("%s: %w", d.table.input, wrongCRS(foreignCRS(m.value)))
		}
		other := d.findList([]member{m}, 0)
		if other != nil && (other.worth >= l.worth || other.worth == ofPlaces && l.worth == ofPoints && l.isTimed) {
			return d.explain(severalLists)
		}
	}
	return nil
}

// explain gives a decoder's error a place, and words for those who did not write the file.
func (d *document) explain(err error) error {
	if err == nil {
		return nil
	}
	offset := d.decoder.InputOffset()
	var syntax *jsontext.SyntacticError
	switch {
	case errors.Is(err, errRecordTooLong):
		err = errRecordTooLong
	case errors.Is(err, errCutShort), errors.Is(err, io.ErrUnexpectedEOF):
		offset, err = d.window.offset+int64(d.window.kept.Len()), errCutShort
	case !errors.As(err, &syntax):
	case jsonFault(syntax) == tooDeep:
		offset, err = syntax.ByteOffset, errors.New(string(tooDeep))
	case strings.Contains(syntax.Err.Error(), "UTF-8"):
		offset, err = syntax.ByteOffset, errNotUTF8
	default:
		offset, err = syntax.ByteOffset, fmt.Errorf("not valid JSON: %w; if each line is a record, pass --input-format ndjson", syntax.Err)
	}
	d.window.forget(max(offset, d.window.offset))
	return fmt.Errorf("%s:%d: at byte %d, %w", d.table.input, d.window.line, offset, err)
}
