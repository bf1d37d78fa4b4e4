package main

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/output"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

func newTrackCommand() *cobra.Command {
	q := newQuestion(&cobra.Command{
		Use:   "track STREAM [ID...]",
		Short: "Print where objects went: their points, a summary, or lines for a map",
		Long:  "Print the points of the named objects, or of all, by id and time.\n\n" + timeHelp,
		Example: `  octrail track ships 367000140 --from -24h
  octrail track ships --max-speed 40kn --summary
  octrail track ships 367000140 --every 5m --lines -o voyage.geojson`,
		Args: func(cmd *cobra.Command, args []string) error {
			return arguments("STREAM")(cmd, args[:min(len(args), 1)])
		},
	})
	q.param("from", "at or after the time `T`")
	q.param("to", "before the time `T`")
	q.param("id", "of the object `ID`, as an argument is; this way it may begin with a dash")
	q.param("ids", "of any object in a `FILE` of ids, one a line; - is standard input")
	q.param("max-speed", "skip the fixes that would need more than `M/S`, or a speed like 180km/h or 40kn")
	q.param("every", "keep only the first point of each interval of length `D`")
	summary := q.cmd.Flags().Bool("summary", false, "print a row for each object: its points, times and distance")
	lines := q.cmd.Flags().Bool("lines", false, "print GeoJSON lines, cut at gaps and at the antimeridian")
	q.param("gap", "with --lines, cut at a silence longer than `D` (default 30m)")

	var track query.Track
	var gap time.Duration
	return q.finish(func(ids []string) error {
		var trackErr, gapErr error
		track, trackErr = q.values.Track()
		gap, gapErr = q.values.Gap()
		switch q.values["id"], q.to.geoJSON = append(q.values["id"], ids...), *lines; {
		case *summary && *lines:
			return errors.New("give --summary or --lines, not both")
		case !*lines && len(q.values["gap"]) > 0:
			return errors.New("--gap says where --lines are cut, and needs that flag")
		}
		return errors.Join(q.readSelection(), trackErr, gapErr)
	}, func(ctx context.Context, c *client.Client, w io.Writer) (query.Stats, error) {
		if *summary {
			rows, err := c.SummarizeTracks(ctx, q.stream, q.selection, track, q.read)
			if err != nil {
				return query.Stats{}, err
			}
			return writeRows(q, w, rows, []string{"id", "points", "from", "to", "distance_m"}, func(s query.TrackSummary) []point.Value {
				return []point.Value{point.Text(s.ID), point.Int(s.Points), timeValue(s.From), timeValue(s.To), output.Metres(s.Metres)}
			})
		}
		result, err := c.Track(ctx, q.stream, q.selection, track, q.read)
		if err == nil && *lines {
			return q.copyPoints(output.NewLineWriter(w, gap), result)
		}
		return q.writePoints(w, result, err)
	})
}
