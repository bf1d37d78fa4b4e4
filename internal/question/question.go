package question

import (
	"context"
	"errors"
	"io"
	"maps"
	"time"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/output"
	"github.com/octrail/octrail/internal/params"
	"github.com/octrail/octrail/query"
)

// Setting is what reading a question takes besides its values.
type Setting struct {
	params.Environment

	// If no format is named, it is by the extension of Path or, with no Path, it is Format.
	Path     string
	Format   output.Format
	Terminal bool // the answer goes to one
}

// request is what a Question and a Watch share.
type request struct {
	stream    string
	values    params.Values
	setting   Setting
	switches  map[string]bool
	selection query.Selection
	output    output.Options
}

func newRequest(c Command, stream string, values params.Values, s Setting) (r request, err error) {
	r = request{stream: stream, values: maps.Clone(values), setting: s, switches: make(map[string]bool)}
	for _, p := range c.Params {
		if p.Switch {
			if r.switches[p.Name], err = values.Switch(p.Name); err != nil {
				return r, err
			}
		}
	}
	r.output = output.Options{Raw: r.switches["raw"], Terminal: s.Terminal}
	return r, nil
}

func (r *request) readSelection() (err error) {
	r.selection, err = r.values.Selection(r.setting.Environment)
	return err
}

func (r *request) readFormat() error {
	name, given, err := r.values.Text("format")
	switch {
	case err != nil:
	case given:
		r.output.Format, err = output.ParseFormat(name)
	case r.setting.Path != "":
		r.output.Format, err = output.FormatOfPath(r.setting.Path)
	default:
		r.output.Format = r.setting.Format
	}
	return err
}

func (r *request) note(text string) {
	if r.setting.Note != nil {
		r.setting.Note(text)
	}
}

// Format returns that of the answer.
func (r *request) Format() output.Format { return r.output.Format }

// Question is a Command with values that have been checked. It is answered once.
type Question struct {
	request
	read    client.ReadOptions
	attrs   query.Attrs
	columns output.Columns // nil if the answer is points
	answer  func(context.Context, *client.Client, io.Writer) error

	// named has the attributes that the values name, besides those of where. They are
	// looked for if the answer is empty, or doubtful in some other way.
	named    []string
	doubtful bool

	outcome Outcome
}

// Outcome is what there is to tell of an answer besides its rows.
type Outcome struct {
	Stats   query.Stats
	Took    time.Duration
	Explain bool                 // those two were asked for
	Next    string               // the token for the points that a limit kept out, if any
	Partial *client.PartialError // nil if the answer is whole
}

// Read checks one of Commands' values. Its error is one of usage, whatever the store holds.
func (c Command) Read(stream string, values params.Values, s Setting) (*Question, error) {
	r, err := newRequest(c, stream, values, s)
	if err != nil {
		return nil, err
	}
	q := &Question{request: r, read: client.ReadOptions{Stale: r.switches["stale"], Partial: r.switches["partial"]}}
	if q.attrs, err = values.Attrs(); err != nil {
		return nil, err
	}
	q.named, q.doubtful = q.attrs.Names, len(q.attrs.Names) > 0
	if err = c.read(q); err == nil && q.output.Format == "" {
		err = q.readFormat()
	}
	if err == nil && q.columns != nil {
		err = q.columns.Check(q.output.Format)
	}
	return q, err
}

// Answer asks, and writes the answer to w. What it has written before an error is not whole.
func (q *Question) Answer(ctx context.Context, c *client.Client, w io.Writer) (Outcome, error) {
	began := time.Now()
	if err := q.answer(ctx, c, w); err != nil {
		return Outcome{}, err
	}
	q.outcome.Took, q.outcome.Explain = time.Since(began), q.switches["explain"]
	if q.outcome.Partial == nil && (q.outcome.Stats.PointsReturned == 0 || q.doubtful) {
		q.noteUnknownNames(ctx, c)
		q.noteSwappedBox(ctx, c)
	}
	return q.outcome, nil
}

// failure returns an error unless it only says that the answer is partial, which it keeps.
func (q *Question) failure(err error) error {
	if partial, ok := errors.AsType[*client.PartialError](err); ok {
		q.outcome.Partial = partial
		return nil
	}
	return err
}
