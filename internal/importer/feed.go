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
	emptyMessage   point.Reason = "message is empty, as a tombstone is"
	unlikeOthers   point.Reason = "message has no clear id, time and position, as earlier ones had"
	noRows         point.Reason = "message is neither JSON nor rows under a header or --columns"
)

// mostHeld is how many messages may fail to give a mapping before the flags are
// blamed. It is below the 20 that MQTT brokers send without an acknowledgement.
const mostHeld = 10

// ErrHeld means that a Feed cannot map its first few messages, and keeps them until
// the next Write. Either they are bad or a flag is missing; later ones will tell which.
var ErrHeld = errors.New("waiting for a message that can be mapped")

// A Feed maps the messages of a broker as the rows of one endless file. A message
// is JSON of any shape that a file may have, or lines of delimited text; a header
// among those holds for later messages too. The first Write that stores a point
// settles the mapping. A Feed is for one goroutine.
type Feed struct {
	run       *run
	json      *jsonReader
	delimited *delimited

	pending  []Message // not accounted for yet
	first    int64     // the number of pending[0]
	messages int64     // read so far; a row's line is the number of its message
	rejected []Rejected
}

// A Message is one of a broker's.
type Message struct {
	Body   []byte
	Source string // the topic or key that --id-from asks for, if it does
	Place  string // where it is in the broker, for people
}

// Rejected is a row of a message that was not stored, or the whole message if its rows cannot be told.
type Rejected struct {
	Place  string
	Reason point.Reason
	Row    string
}

// ForFeed is New for an Importer of messages: IDFrom is topic or key, and Rejects is appended to.
func ForFeed(o Options) (*Importer, error) {
	im, err := newImporter(o, true)
	if err == nil && im.format > ndjsonFormat {
		return nil, fmt.Errorf("--input-format %s: messages are JSON or delimited text", im.InputFormat)
	}
	return im, err
}

// NewFeed returns a Feed with a name that writes to w. The Importer is from ForFeed.
func (im *Importer) NewFeed(name string, w Writer) (*Feed, error) {
	r, err := newRun(im, nil, w)
	if err != nil {
		return nil, err
	}
	f := &Feed{run: r, delimited: newDelimited(im, Upload(name, nil), nil), first: 1}
	f.startJSON()
	r.queue.onReject = func(row origin, reason point.Reason) {
		f.rejected = append(f.rejected, Rejected{row.place(), reason, row.text})
	}
	return f, nil
}

// startJSON forgets the names so far, so that those in rejected messages do not count against better ones.
func (f *Feed) startJSON() {
	f.json = newJSONReader(f.run, f.delimited.lines.name, f.delimited.source)
	f.json.byLine, f.json.table.message = true, f.message
}

// unsettle forgets the mappings, so that one that has stored nothing does not decide how later messages are read.
func (f *Feed) unsettle() {
	f.startJSON()
	if f.run.im.Columns != nil {
		f.delimited.forgetTable() // and its delimiter
	} else if f.delimited.table != nil {
		f.delimited.table.mapping = nil
	}
	f.run.table, f.run.mapping, f.run.hasMapped = nil, nil, false
}

func (f *Feed) message(number int64) *Message { return &f.pending[number-f.first] }

// Write returns once every row of the messages, and of any that were held, is
// acknowledged or rejected, and the rejected ones are synced to the file of rejects.
// A bad message is never an error. After ErrHeld, no message is accounted for yet.
// Any other error means that the Writer has failed, or that a flag must say how to
// map these messages; the Feed is then only to be closed.
func (f *Feed) Write(messages []Message) ([]Rejected, error) {
	r := f.run
	f.pending = append(f.pending, messages...)
	for _, message := range messages {
		f.messages++
		if err := f.read(message.Body); err != nil {
			return nil, err
		}
	}
	if err := r.settle(); err != nil {
		_, isAmbiguous := errors.AsType[ambiguous](err)
		if !r.hasMapped && len(r.sample.records) > 0 && !isAmbiguous && len(f.pending) < mostHeld {
			return nil, fmt.Errorf("%w: %w", ErrHeld, err)
		}
		return nil, err
	}
	if err := cmp.Or(r.queue.send(), r.queue.drain()); err != nil {
		return nil, err
	}
	if r.queue.rejects != nil && f.rejected != nil {
		if err := r.queue.rejects.sync(); err != nil {
			return nil, err
		}
	}
	if f.Written() == 0 {
		f.unsettle()
	} else if f.json.table.mapping == nil {
		f.startJSON()
	}
	rejected := f.rejected
	f.pending, f.first, f.rejected = nil, f.messages+1, nil
	return rejected, nil
}

// Written returns how many points have been acknowledged.
func (f *Feed) Written() int64 { return f.run.queue.report.Written }

func (f *Feed) read(message []byte) error {
	if len(message) > maxRowBytes {
		return f.reject(string(message[:blockBytes]), messageTooLong)
	}
	decoded, _, err := transform.Bytes(unicode.BOMOverride(f.run.im.encoding.NewDecoder()), message)
	if err != nil || !utf8.Valid(decoded) {
		return f.reject(string(message), messageNotUTF8)
	}
	text := string(bytes.TrimLeft(decoded, " \r\n\x1e"))
	if strings.TrimSpace(text) == "" {
		return f.reject("", emptyMessage)
	}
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
	d.delimiters = f.run.im.delimiters // a line of sep= speaks for its own message
	for rec := new(record); ; {
		d.started = d.started || d.table != nil // no row of units is expected, so words are a bad row
		if err := d.next(rec); isEOF(err) && d.preamble.lines == 0 {
			return nil
		} else if err != nil {
			return f.reject(text, noRows)
		}
		rec.line, rec.table.message = f.messages, f.message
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
