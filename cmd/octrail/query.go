package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/output"
	"github.com/octrail/octrail/query"
)

func newQueryCommand() *cobra.Command {
	q := newQuestion(&cobra.Command{
		Use:   "query STREAM",
		Short: "Print or count the points in a region and a time range",
		Long:  "Print or count the points that meet all of the given conditions.\n\n" + timeHelp,
		Example: `  octrail query ships --bbox -74.1,40.6,-74,40.7 --from 2024-01-31 --to 2024-02-01
  octrail query ships --near -74.04,40.69 --radius 500m
  octrail query ships --within harbours.geojson --region Newark --count
  octrail query ships --id 367000140 --from -2h --order time -o track.csv
  octrail query ships --where 'SOG > 10' --where 'VesselType in (60,70)' --count`,
		Args: arguments("STREAM"),
	})
	addSelection(q.cmd, q.values)
	count := q.cmd.Flags().Bool("count", false, "print only the number of points")
	q.param("limit", "at most `N` points")
	q.param("order", "sort by `time`, then id, lon and lat (default no set order)")
	q.param("after", "with --order time, go on from the `TOKEN` that a query cut by --limit printed")
	q.param("attrs", "print only these attributes: `NAME,...` or none (default all)")

	var options client.QueryOptions
	return q.finish(func([]string) error {
		attrs, attrsErr := q.values.Attrs()
		limit, limitErr := q.values.Limit()
		byTime, orderErr := q.values.ByTime()
		after, afterErr := q.values.After()
		if options = (client.QueryOptions{Attrs: attrs, Limit: limit, After: after, ReadOptions: q.read}); byTime {
			options.Order = client.ByTime
		}
		q.named, q.doubtful = attrs.Names, len(attrs.Names) > 0
		if after != "" && (!byTime || *count) {
			afterErr = errors.New("--after needs --order time, and does not go with --count")
		}
		return errors.Join(q.readSelection(), attrsErr, limitErr, orderErr, afterErr)
	}, func(ctx context.Context, c *client.Client, w io.Writer) (query.Stats, error) {
		if *count {
			return q.writeCount(ctx, c, w, options.Limit)
		}
		result, err := c.Query(ctx, q.stream, q.selection, options)
		stats, err := q.writePoints(w, result, err)
		if err == nil && result.Next() != "" {
			fmt.Fprintln(q.cmd.ErrOrStderr(), "more points follow: --after", output.Escape(result.Next()))
		}
		return stats, err
	})
}

// writeCount prints the number of rows that the query would print without --count.
func (q *question) writeCount(ctx context.Context, c *client.Client, w io.Writer, limit *int) (query.Stats, error) {
	count, stats, err := c.Count(ctx, q.stream, q.selection, q.read)
	if err := q.failure(err); err != nil {
		return stats, err
	}
	if limit != nil {
		count = min(count, int64(*limit))
	}
	_, err = fmt.Fprintln(w, count)
	return stats, err
}
