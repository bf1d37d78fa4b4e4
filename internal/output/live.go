package output

import (
	"bytes"
	"fmt"
	"io"
	"slices"

	"github.com/octrail/octrail/point"
)

// Event is an object's entering or leaving a region.
type Event struct {
	Exit   bool
	Region string
	Point  point.Point
}

// LiveWriter writes the points or the events of an answer that never ends, and holds
// nothing back between calls.
//
// GeoJSON is a feature a line, with no collection around them. There and in NDJSON each
// line has the token to resume after it. That is the call's token on its
// last line, and the one before on the others, which would otherwise skip their neighbours.
type LiveWriter struct {
	w       io.Writer
	options Options
	resume  string

	made   bytes.Buffer // the lines of one call
	points PointWriter
	events RecordWriter
}

// CheckLive says why a LiveWriter cannot write a format, if it cannot.
func CheckLive(f Format) error {
	if f == FormatParquet || f == FormatGPX {
		return fmt.Errorf("a %s file can be read only once it has ended, and a watch never ends: choose table, csv, ndjson or geojson", f)
	}
	return nil
}

// HasHeader reports whether a LiveWriter must know the attributes' names before the first point.
func (f Format) HasHeader() bool { return f == FormatTable || f == FormatCSV }

// NewLiveWriter returns a writer of either points or events. Its first call writes the header.
func NewLiveWriter(w io.Writer, options Options, events bool) *LiveWriter {
	options.endless = true
	l := &LiveWriter{w: w, options: options}
	if events {
		l.events = Columns{{"event", Text}, {"region", Text}, {"id", Text}, {"time", Micros}, {"lon", Lon}, {"lat", Lat}}.NewWriter(&l.made, options)
	} else {
		l.points = NewPointWriter(&l.made, options)
	}
	return l
}

// WritePoints returns the names of the attributes that it has left out, because the header has no column for them.
func (l *LiveWriter) WritePoints(b *point.Batch, resume string) (omitted []string, err error) {
	fitted := *b
	fitted.Attrs = slices.DeleteFunc(slices.Clone(b.Attrs), func(c point.Column) bool {
		if !l.options.Format.HasHeader() || slices.Contains(l.options.Attrs, c.Name) {
			return false
		}
		omitted = append(omitted, c.Name)
		return true
	})
	if err := l.points.Write(&fitted); err != nil {
		return omitted, err
	}
	if err := l.points.Flush(); err != nil {
		return omitted, err
	}
	return omitted, l.finish(resume)
}

// WriteEvents writes a line for each.
func (l *LiveWriter) WriteEvents(events []Event, resume string) error {
	for _, e := range events {
		kind, p := "enter", e.Point
		if e.Exit {
			kind = "exit"
		}
		err := l.events.Write(point.Text(kind), point.Text(e.Region), point.Text(p.ID), point.Int(p.Time.UnixMicro()), point.Float(p.Lon), point.Float(p.Lat))
		if err != nil {
			return err
		}
	}
	if err := l.events.Flush(); err != nil {
		return err
	}
	return l.finish(resume)
}

func (l *LiveWriter) finish(resume string) error {
	defer l.made.Reset()
	before := l.resume
	l.resume = resume
	if l.options.Format.HasHeader() {
		_, err := l.made.WriteTo(l.w)
		return err
	}
	out, left := lines{w: l.w}, l.made.Len()
	for line := range bytes.Lines(l.made.Bytes()) {
		token := before
		if left -= len(line); left == 0 {
			token = resume
		}
		line = append(append(out.buf, bytes.TrimSuffix(line, []byte("}\n"))...), `,"resume":`...)
		if err := out.endLine(append(appendJSONText(line, token), '}')); err != nil {
			return err
		}
	}
	return out.Flush()
}
