package importer

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/octrail/octrail/point"
)

const (
	messageTooLong point.Reason = "message over the limit of 16 MiB"
	messageNotUTF8 point.Reason = "message is not UTF-8 (pass --encoding)"
	unlikeOthers   point.Reason = "message has no clear id, time and position, as earlier ones had"
	noRows         point.Reason = "message is neither JSON nor rows under a header or --columns"
)

// A Feed maps the messages of a broker as the rows of one endless file. A message
// is JSON of any shape that a file may have, or lines of delimited text; a header
// among those holds for later messages too. The first Write with a position in it
// settles the mapping. A Feed is for one goroutine.
type Feed struct {
	run       *run
	json      *jsonReader
	delimited *delimited

	messages int64 // so far; a row's line is the number of its message
	first    int64 // the number of the first message of this Write
	rejected []Rejected
}

// Rejected is a row of a message that was not stored, or the whole message if its rows cannot be told.
type Rejected struct {
	Message int // its index in the call to Write
	Reason  point.Reason
	Row     string
}

// NewFeed returns a Feed that writes to w. The name is for messages and --id-from.
// Rejected rows also go to Options.Rejects, placed by the number of their message.
func (im *Importer) NewFeed(name string, w Writer) (*Feed, error) {
	if im.format > ndjsonFormat {
		return nil, fmt.Errorf("--input-format %s: messages are JSON or delimited text", im.InputFormat)
	}
	r, err := newRun(im, nil, w)
	if err != nil {
		return nil, err
	}
	in := Upload(name, nil)
	f := &Feed{run: r, delimited: newDelimited(im, in, nil)}
	f.startJSON()
	r.isFeed = true
	r.queue.onReject = func(row origin, reason point.Reason) {
		f.rejected = append(f.rejected, Rejected{int(row.line - f.first), reason, row.text})
	}
	return f, nil
}

func (f *Feed) startJSON() {
	f.json = newJSONReader(f.run, f.delimited.lines.name, f.delimited.source)
	f.json.byLine = true
}

// Write returns once every row of the messages is acknowledged or rejected, and
// the rejected ones are in the file of rejects. A bad message is never an error.
// An error means that the Writer has failed, or that a flag must say how to map
// these messages; none of them is then accounted for, and the Feed is only to be closed.
func (f *Feed) Write(messages [][]byte) ([]Rejected, error) {
	r := f.run
	f.first, f.rejected = f.messages+1, nil
	for _, message := range messages {
		f.messages++
		if err := f.read(message); err != nil {
			return nil, err
		}
	}
	if err := r.settle(); err != nil {
		return nil, err
	}
	if f.json.table.mapping == nil {
		f.startJSON() // so that the names in rejected messages do not count against better ones
	}
	if err := cmp.Or(r.queue.send(), r.queue.drain()); err != nil {
		return nil, err
	}
	return f.rejected, nil
}

func (f *Feed) read(message []byte) error {
	if len(message) > maxRowBytes {
		return f.reject(string(message[:blockBytes]), messageTooLong)
	}
	decoded, _, err := transform.Bytes(unicode.BOMOverride(f.run.im.encoding.NewDecoder()), message)
	if err != nil || !utf8.Valid(decoded) {
		return f.reject(string(message), messageNotUTF8)
	}
	text := string(bytes.TrimLeft(decoded, " \r\n\x1e"))
	isJSON := strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[")
	if format := f.run.im.format; format == delimitedFormat || format == anyFormat && !isJSON {
		return f.readDelimited(text)
	}
	if _, _, err := f.json.json.split(text, nil); err == nil && !strings.Contains(text, "}\n{") {
		return f.readJSON(text) // perhaps one value over many lines
	}
	for line := range strings.Lines(text) {
		if err := f.readJSON(strings.TrimRight(line, "\r\n")); err != nil {
			return err
		}
	}
	return nil
}

func (f *Feed) readJSON(text string) error {
	err := f.json.readLine(f.messages, text, false)
	if errors.Is(err, errNoHeader) {
		return f.reject(text, notObject)
	}
	return err
}

func (f *Feed) readDelimited(text string) error {
	d := f.delimited
	d.lines, d.split.open, d.preamble = lines{r: strings.NewReader(text), name: d.lines.name}, false, preamble{}
	for rec := new(record); ; {
		d.started = d.started || d.table != nil // no row of units is expected, so words are a bad row
		if err := d.next(rec); isEOF(err) && d.preamble.lines == 0 {
			return nil
		} else if err != nil {
			return f.reject(text, noRows)
		}
		rec.line = f.messages
		if err := f.run.add(rec); err != nil {
			return err
		}
	}
}

// reject refuses a message, without ending the sample of those around it.
func (f *Feed) reject(text string, reason point.Reason) error {
	row := origin{cmp.Or(f.run.table, f.json.table), f.messages, strings.ToValidUTF8(text, "\ufffd")}
	return f.run.add(&record{origin: row, fault: reason})
}

// Close returns the counts of all the rows so far, and closes the file of rejects.
func (f *Feed) Close() (Report, error) { return f.run.finish(false) }
