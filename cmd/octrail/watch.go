package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/output"
	"github.com/octrail/octrail/internal/params"
	"github.com/octrail/octrail/query"
)

// watchRequest is what the watch command was asked.
type watchRequest struct {
	stream    string
	selection query.Selection
	options   client.WatchOptions
	output    output.Options

	resume  string          // from after the last line written
	omitted map[string]bool // the attributes that have been said to have no column
}

func newWatchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "watch STREAM",
		Short: "Print points as they are written, or objects entering and leaving regions",
		Long: `Print each selected point as it is written, at least once, until interrupted.
With --from, the points already stored come first. It reconnects by itself.

Each NDJSON line has a token for --resume, which goes on from after that line.`,
		Example: `  octrail watch ships --bbox -74.1,40.6,-74,40.7
  octrail watch ships --id 367000140 --from -2h --format ndjson
  octrail watch ships --within harbours.geojson --events --dwell 5m`,
		Args: arguments("STREAM"),
	}
	r := watchRequest{omitted: make(map[string]bool)}
	values := make(params.Values)
	flags := cmd.Flags()
	flags.SortFlags = false
	addSelection(cmd, values)
	flags.BoolVar(&r.options.Events, "events", false, "print enter and exit for each region, not points")
	flags.Func("dwell", "with --events, count a crossing only once the object has stayed across for `D` of point time", func(text string) (err error) {
		r.options.Dwell, err = params.Duration(text)
		return err
	})
	flags.StringVar(&r.options.Resume, "resume", "", "go on from the `TOKEN` of an earlier watch with the same flags")
	to := newDestination(cmd)
	flags.Lookup("output").Usage = "write to `FILE`, line by line"
	conn := newConnection(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		r.stream = args[0]
		if err := r.read(cmd, values, to); err != nil {
			return usageError{err}
		}
		err = conn.use(func(ctx context.Context, c *client.Client) error {
			return r.follow(ctx, c, to, cmd.ErrOrStderr())
		})
		isStopped := cmd.Context().Err() != nil // which is how a watch is meant to end
		if r.resume != "" && (isStopped || errors.Is(err, context.DeadlineExceeded)) {
			fmt.Fprintln(cmd.ErrOrStderr(), "to go on from here, add --resume", output.Escape(r.resume))
		}
		if isStopped {
			return nil
		}
		return err
	}
	return cmd
}

func (r *watchRequest) read(cmd *cobra.Command, values params.Values, to *destination) (err error) {
	switch given := cmd.Flags().Changed; {
	case given("dwell") && !r.options.Events:
		return errors.New("--dwell is for --events; add that")
	case given("resume") && r.options.Resume == "":
		return errors.New("--resume names no token")
	}
	if old, err := os.Stat(to.path); r.options.Resume != "" && to.path != "-" && err == nil && old.Mode().IsRegular() && old.Size() > 0 {
		return fmt.Errorf("-o would replace what %s has from before --resume; name another file, or append with >>", to.path)
	}
	if r.selection, err = readSelection(cmd, values); err != nil {
		return err
	}
	if sel := r.selection; r.options.Events && sel.Box == nil && sel.Circle == nil && sel.Within == nil {
		return errors.New("--events needs a region: add --bbox, --near and --radius, or --within")
	}
	r.output, err = to.options()
	return err
}

// follow makes the output only once the watch has begun, so that one which is refused leaves no file.
func (r *watchRequest) follow(ctx context.Context, c *client.Client, to *destination, stderr io.Writer) (err error) {
	r.options.OnRetry = func(err error) { fmt.Fprintln(stderr, "reconnecting:", output.Escape(err.Error())) }
	if !r.options.Events && r.output.Format != output.FormatNDJSON {
		result, err := c.Query(ctx, r.stream, query.Selection{}, client.QueryOptions{Limit: new(0)})
		if err != nil {
			return err
		}
		result.Close()
		r.output.Attrs = result.Attrs()
	}
	var lines *output.LiveWriter
	var file *os.File
	defer func() {
		if file != nil {
			err = cmp.Or(file.Close(), err)
		}
	}()
	for update, err := range c.Watch(ctx, r.stream, r.selection, r.options) {
		if err != nil {
			return err
		}
		if lines == nil {
			w := to.cmd.OutOrStdout()
			if to.path != "-" {
				if file, err = os.Create(to.path); err != nil {
					return err
				}
				w = file
			}
			lines = output.NewLiveWriter(w, r.output, r.options.Events)
			fmt.Fprintf(stderr, "watching %s; Ctrl-C stops\n", r.stream)
		}
		if err := r.write(lines, update, stderr); err != nil {
			return err
		}
		r.resume = update.Resume
	}
	return nil
}

func (r *watchRequest) write(lines *output.LiveWriter, update client.Update, stderr io.Writer) error {
	if r.options.Events {
		events := make([]output.Event, len(update.Events))
		for i, e := range update.Events {
			events[i] = output.Event(e)
		}
		return lines.WriteEvents(events, update.Resume)
	}
	omitted, err := lines.WritePoints(update.Points, update.Resume)
	for _, name := range omitted {
		if !r.omitted[name] {
			r.omitted[name] = true
			fmt.Fprintf(stderr, "note: the attribute %q is newer than the header, and is left out; --format ndjson shows all\n", name)
		}
	}
	return err
}
