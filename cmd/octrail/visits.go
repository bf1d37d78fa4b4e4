package main

import (
	"context"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

func newVisitsCommand() *cobra.Command {
	q := newQuestion(&cobra.Command{
		Use:   "visits STREAM",
		Short: "Print who was in a region, from when to when",
		Long: `Print each run of an object's consecutive points inside a region, by id and time.
A point outside the region ends a visit, and so does a silence longer than --gap.
A point that fails --where is not seen.

` + timeHelp,
		Example: `  octrail visits ships --within harbours.geojson --from -7d
  octrail visits ships --near -74.04,40.69 --radius 500m --gap 2h`,
		Args: arguments("STREAM"),
	})
	addSelection(q.cmd, q.values)
	q.param("gap", "end a visit at a silence longer than `D` (default 30m)")

	var visits query.Visits
	return q.finish(func([]string) (err error) {
		visits.Gap, err = q.values.Gap()
		return errors.Join(q.readSelection(), err)
	}, func(ctx context.Context, c *client.Client, w io.Writer) (query.Stats, error) {
		rows, err := c.Visits(ctx, q.stream, q.selection, visits, q.read)
		if err != nil {
			return query.Stats{}, err
		}
		return writeRows(q, w, rows, []string{"id", "region", "from", "to", "points"}, func(v query.Visit) []point.Value {
			return []point.Value{point.Text(v.ID), point.Text(v.Region), timeValue(v.From), timeValue(v.To), point.Int(v.Points)}
		})
	})
}
