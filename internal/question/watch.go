package question

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/output"
	"github.com/octrail/octrail/internal/params"
)

// WatchCommand describes the question that ReadWatch reads.
func WatchCommand() Command {
	return Command{
		Name:  "watch",
		Args:  "STREAM",
		Short: "Print points as they are written, or objects entering and leaving regions",
		Long: `Print each selected point as it is written, at least once, until interrupted.
With --from, the points already stored come first. It reconnects by itself.

Each NDJSON line has a token for --resume, which goes on from after that line.`,
		Example: `  octrail watch ships --bbox -74.1,40.6,-74,40.7
  octrail watch ships --id 367000140 --from -2h --format ndjson
  octrail watch ships --within harbours.geojson --events --dwell 5m`,
		Params: slices.Concat(SelectionParams(), []Param{
			{Name: "events", Help: "print enter and exit for each region, not points", Switch: true},
			{Name: "dwell", Help: "with --events, count a crossing only once the object has stayed across for `D` of point time"},
			{Name: "resume", Help: "go on from the `TOKEN` of an earlier watch with the same flags"},
		}, formatParams("table, csv, ndjson or geojson")),
	}
}

// Watch is a WatchCommand with values that have been checked. It is followed once.
type Watch struct {
	request
	options client.WatchOptions
	omitted map[string]bool // the attributes that have been said to have no column
}

// A Follower takes what a watch has to tell.
type Follower interface {
	// Begin returns where the lines go. It is called once the watch has begun, so one that is refused leaves nothing.
	Begin() (io.Writer, error)
	// Reached hears the token to go on from, after the lines of each update, even if there are none.
	Reached(resume string) error
	// Reconnecting hears once of each break that the watch is waiting out.
	Reconnecting(error)
}

// ReadWatch checks a watch's values. Its error is one of usage, whatever the store holds.
func ReadWatch(stream string, values params.Values, s Setting) (*Watch, error) {
	r, err := newRequest(WatchCommand(), stream, values, s)
	if err != nil {
		return nil, err
	}
	w := &Watch{request: r, omitted: make(map[string]bool)}
	dwell, dwellErr := values.Duration("dwell")
	resume, resumes, resumeErr := values.Text("resume")
	switch w.options = (client.WatchOptions{Events: r.switches["events"], Dwell: dwell, Resume: resume}); {
	case len(values["dwell"]) > 0 && !w.options.Events:
		return nil, errors.New("--dwell is for --events; add that")
	case resumes && resume == "":
		return nil, errors.New("--resume names no token")
	}
	if err := errors.Join(dwellErr, resumeErr, w.readSelection(), w.readFormat()); err != nil {
		return nil, err
	}
	if sel := w.selection; w.options.Events && sel.Box == nil && sel.Circle == nil && sel.Within == nil {
		return nil, errors.New("--events needs a region: add --bbox, --near and --radius, or --within")
	}
	return w, output.CheckLive(w.output.Format)
}

// Follow writes what the watch sees until ctx ends or something fails, and returns why.
func (w *Watch) Follow(ctx context.Context, c *client.Client, to Follower) (err error) {
	w.options.OnRetry = to.Reconnecting
	if !w.options.Events && w.output.Format.HasHeader() {
		if w.output.Attrs, err = attrNames(ctx, c, w.stream, client.ReadOptions{}); err != nil {
			return err
		}
	}
	var lines *output.LiveWriter
	for update, err := range c.Watch(ctx, w.stream, w.selection, w.options) {
		if err != nil {
			return err
		}
		if lines == nil {
			out, err := to.Begin()
			if err != nil {
				return err
			}
			lines = output.NewLiveWriter(out, w.output, w.options.Events)
		}
		if err := w.write(lines, update); err != nil {
			return err
		}
		if err := to.Reached(update.Resume); err != nil {
			return err
		}
	}
	return nil
}

func (w *Watch) write(lines *output.LiveWriter, update client.Update) error {
	if w.options.Events {
		events := make([]output.Event, len(update.Events))
		for i, e := range update.Events {
			events[i] = output.Event(e)
		}
		return lines.WriteEvents(events, update.Resume)
	}
	omitted, err := lines.WritePoints(update.Points, update.Resume)
	for _, name := range omitted {
		if !w.omitted[name] {
			w.omitted[name] = true
			w.note(fmt.Sprintf("the attribute %q is newer than the header, and is left out; --format ndjson shows all", name))
		}
	}
	return err
}
