package main

import (
	"context"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/output"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

func newEncountersCommand() *cobra.Command {
	q := newQuestion(&cobra.Command{
		Use:   "encounters STREAM",
		Short: "Print which objects met, when and where",
		Long: `Print the times that two objects were together. Two points meet if they are within
--distance and --window of each other. A pair's meetings that are no more than --window
apart make one row. With --id or --ids, one of the two is such an object.

` + timeHelp,
		Example: `  octrail encounters ships --distance 100m --window 1m --min-duration 30m
  octrail encounters ships --distance 0.5nmi --window 5m --id 367000140`,
		Args: arguments("STREAM"),
	})
	q.param("distance", "points meet within this `DISTANCE` (default 100m)")
	q.param("window", "and within the time `D` (default 1m)")
	q.param("min-duration", "leave out encounters shorter than `D`")
	addSelection(q.cmd, q.values)

	var limits query.Encounters
	return q.finish(func([]string) (err error) {
		limits, err = q.values.Encounters()
		return errors.Join(q.readSelection(), err)
	}, func(ctx context.Context, c *client.Client, w io.Writer) (query.Stats, error) {
		rows, err := c.Encounters(ctx, q.stream, q.selection, limits, q.read)
		if err != nil {
			return query.Stats{}, err
		}
		return writeRows(q, w, rows, []string{"id_a", "id_b", "from", "to", "min_distance_m", "lon", "lat"}, func(e query.Encounter) []point.Value {
			return []point.Value{
				point.Text(e.A), point.Text(e.B), timeValue(e.From), timeValue(e.To), output.Metres(e.Metres), point.Float(e.Lon), point.Float(e.Lat),
			}
		})
	})
}
