package main

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/query"
)

func newLatestCommand() *cobra.Command {
	q := newQuestion(&cobra.Command{
		Use:   "latest STREAM",
		Short: "Print where each object is now, or was at some time",
		Long: `Print each object's last point, by id, if that point meets the given conditions.
So an object that has left a region is not in it. Only --at and --to say which point is the last.

` + timeHelp,
		Example: `  octrail latest ships --max-age 10m
  octrail latest ships --within harbours.geojson --at 2024-01-31T12:00:00Z
  octrail latest ships --id 367000140 --at 2024-01-31T12:00:00Z --interpolate`,
		Args: arguments("STREAM"),
	})
	addSelection(q.cmd, q.values)
	q.addLatest()
	interpolate := q.cmd.Flags().Bool("interpolate", false, "print the position at --at, on the great circle to the next point")

	var latest query.Latest
	return q.finish(func([]string) (err error) {
		latest, err = q.values.Latest(time.Now())
		if err := errors.Join(q.readSelection(), err); err != nil {
			return err
		}
		if latest.Interpolate = *interpolate; latest.Interpolate && latest.At == nil {
			return errors.New("--interpolate needs --at, the time to interpolate at")
		}
		return latest.Validate(q.selection)
	}, func(ctx context.Context, c *client.Client, w io.Writer) (query.Stats, error) {
		result, err := c.Latest(ctx, q.stream, q.selection, latest, q.read)
		return q.writePoints(w, result, err)
	})
}

func (q *question) addLatest() {
	q.param("at", "take the last point at or before the time `T`")
	q.param("max-age", "leave out an object whose last point is more than `D` before --at, or before now")
}
