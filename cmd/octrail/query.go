package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/output"
	"github.com/octrail/octrail/internal/params"
	"github.com/octrail/octrail/query"
)

// queryRequest is what the query command was asked.
type queryRequest struct {
	stream    string
	selection query.Selection
	options   client.QueryOptions
	output    output.Options
	count     bool
	explain   bool

	partial error // what the answer lacks, which does not keep it from being written
}

func newQueryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "query STREAM",
		Short: "Print or count the points in a region and a time range",
		Long: `Print or count the points that meet all of the given conditions.

A time T is RFC 3339, a date (its midnight), now, or an offset such as -2h or -7d.
A time with no zone is UTC.`,
		Example: `  octrail query ships --bbox -74.1,40.6,-74,40.7 --from 2024-01-31 --to 2024-02-01
  octrail query ships --near -74.04,40.69 --radius 500m
  octrail query ships --within harbours.geojson --region Newark --count
  octrail query ships --id 367000140 --from -2h --order time -o track.csv
  octrail query ships --where 'SOG > 10' --where 'VesselType in (60,70)' --count`,
		Args: arguments("STREAM"),
	}
	var r queryRequest
	values := make(params.Values)
	flags := cmd.Flags()
	flags.SortFlags = false
	addSelection(cmd, values)
	flags.BoolVar(&r.count, "count", false, "print only the number of points")
	addParam(cmd, values, "limit", "at most `N` points")
	addParam(cmd, values, "order", "sort by `time`, then id, lon and lat (default no set order)")
	addParam(cmd, values, "attrs", "print only these attributes: `NAME,...` or none (default all)")
	flags.BoolVar(&r.explain, "explain", false, "report the work behind the answer on standard error")
	flags.BoolVar(&r.options.Stale, "stale", false, "ask any replica, which needs no quorum and may lack recent writes")
	flags.BoolVar(&r.options.Partial, "partial", false, "leave out what cannot be reached, say what, and exit 3")
	to := newDestination(cmd)
	conn := newConnection(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		r.stream = args[0]
		if err := r.read(cmd, values); err != nil {
			return usageError{err}
		}
		if r.output, err = to.options(); err != nil {
			return usageError{err}
		}
		err = to.write(func(w io.Writer) error {
			return conn.use(func(ctx context.Context, c *client.Client) error {
				return r.answer(ctx, c, w, cmd.ErrOrStderr())
			})
		})
		return cmp.Or(err, r.partial)
	}
	return cmd
}

func (r *queryRequest) read(cmd *cobra.Command, values params.Values) error {
	selection, selectionErr := readSelection(cmd, values)
	attrs, attrsErr := values.Attrs()
	limit, limitErr := values.Limit()
	byTime, orderErr := values.ByTime()
	r.selection, r.options.Attrs, r.options.Limit = selection, attrs, limit
	if byTime {
		r.options.Order = client.ByTime
	}
	return errors.Join(selectionErr, attrsErr, limitErr, orderErr)
}

func (r *queryRequest) answer(ctx context.Context, c *client.Client, stdout, stderr io.Writer) error {
	write := r.writePoints
	if r.count {
		write = r.writeCount
	}
	began := time.Now()
	stats, err := write(ctx, c, stdout)
	took := time.Since(began)
	if err == nil && r.partial == nil && stats.PointsReturned == 0 {
		r.noteUnknownNames(ctx, c, stderr)
	}
	if err != nil || !r.explain {
		return err
	}
	t := output.NewTable(stderr)
	t.Row("subdomains", fmt.Sprint(stats.Subdomains))
	t.Row("groups", fmt.Sprint(stats.Groups))
	t.Row("leaves read", fmt.Sprint(stats.LeavesRead))
	t.Row("points read", fmt.Sprint(stats.PointsRead))
	t.Row("points counted unread", fmt.Sprint(stats.PointsCounted))
	t.Row("points returned", fmt.Sprint(stats.PointsReturned))
	t.Row("time", fmt.Sprintf("%.2f ms", took.Seconds()*1000))
	return t.Flush()
}

// noteUnknownNames tells an answer that is empty for a misspelt --where from one that is truly so.
func (r *queryRequest) noteUnknownNames(ctx context.Context, c *client.Client, stderr io.Writer) {
	if len(r.selection.Where) == 0 {
		return
	}
	result, err := c.Query(ctx, r.stream, query.Selection{}, client.QueryOptions{Limit: new(0), ReadOptions: r.options.ReadOptions})
	if err != nil {
		return // the answer stands without the note
	}
	defer result.Close()
	for _, f := range r.selection.Where {
		if !slices.Contains(result.Attrs(), f.Name) {
			fmt.Fprintf(stderr, "note: no point has the attribute %q; the attributes are: %s\n",
				f.Name, output.Escape(cmp.Or(strings.Join(result.Attrs(), ", "), "none")))
			if slices.Contains([]string{"id", "time", "lon", "lat"}, strings.ToLower(f.Name)) {
				fmt.Fprintln(stderr, "note: select by id, time and position with --id, --from, --to and --bbox")
			}
		}
	}
}

// writeCount prints the number of rows that the query would print without --count.
func (r *queryRequest) writeCount(ctx context.Context, c *client.Client, w io.Writer) (query.Stats, error) {
	count, stats, err := c.Count(ctx, r.stream, r.selection, r.options.ReadOptions)
	if isPartial(err) {
		r.partial = err
	} else if err != nil {
		return stats, err
	}
	if r.options.Limit != nil {
		count = min(count, int64(*r.options.Limit))
	}
	_, err = fmt.Fprintln(w, count)
	return stats, err
}

func (r *queryRequest) writePoints(ctx context.Context, c *client.Client, w io.Writer) (query.Stats, error) {
	result, err := c.Query(ctx, r.stream, r.selection, r.options)
	if err != nil {
		return query.Stats{}, err
	}
	r.output.Attrs = result.Attrs()
	points := output.NewPointWriter(w, r.output)
	for b, err := range result.Batches() {
		if isPartial(err) {
			r.partial = err
			break
		} else if err != nil {
			return query.Stats{}, err
		}
		if err := points.Write(b); err != nil {
			return query.Stats{}, err
		}
	}
	return result.Stats(), points.Flush()
}
