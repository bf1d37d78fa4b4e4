package question

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/output"
	"github.com/octrail/octrail/point"
)

func queryCommand() Command {
	return Command{
		Name:  "query",
		Args:  "STREAM",
		Short: "Print or count the points in a region and a time range",
		Long:  "Print or count the points that meet all of the given conditions.\n\n" + timeHelp,
		Example: `  octrail query ships --bbox -74.1,40.6,-74,40.7 --from 2024-01-31 --to 2024-02-01
  octrail query ships --near -74.04,40.69 --radius 500m
  octrail query ships --within harbours.geojson --region Newark --count
  octrail query ships --id 367000140 --from -2h --order time -o track.csv
  octrail query ships --where 'SOG > 10' --where 'VesselType in (60,70)' --count`,
		Params: append(SelectionParams(),
			Param{Name: "count", Help: "print only the number of points", Switch: true},
			Param{Name: "limit", Help: "at most `N` points"},
			Param{Name: "order", Help: "sort by `time`, then id, lon and lat (default no set order)"},
			Param{Name: "after", Help: "with --order time, go on from the `TOKEN` that a query cut by --limit gave"},
			attrsParam()),
		read: readQuery,
	}
}

func readQuery(q *Question) error {
	limit, limitErr := q.values.Limit()
	byTime, orderErr := q.values.ByTime()
	after, afterErr := q.values.After()
	options := client.QueryOptions{Attrs: q.attrs, Limit: limit, After: after, ReadOptions: q.read}
	if byTime {
		options.Order = client.ByTime
	}
	if after != "" && (!byTime || q.switches["count"]) {
		afterErr = errors.New("--after needs --order time, and does not go with --count")
	}
	if q.switches["count"] {
		q.givesCount(limit)
	} else {
		q.givesPoints(func(ctx context.Context, c *client.Client) (*client.Result, error) {
			return c.Query(ctx, q.stream, q.selection, options)
		})
	}
	return errors.Join(q.readSelection(), limitErr, orderErr, afterErr)
}

// givesCount makes the answer the number of rows that the query would have without count.
func (q *Question) givesCount(limit *int) {
	q.columns = output.Columns{column("count", output.Int)}
	q.answer = func(ctx context.Context, c *client.Client, w io.Writer) error {
		count, stats, err := c.Count(ctx, q.stream, q.selection, q.read)
		if err := q.failure(err); err != nil {
			return err
		}
		if q.outcome.Stats = stats; limit != nil {
			count = min(count, int64(*limit))
		}
		if q.output.Format == output.FormatParquet {
			to := q.columns.NewWriter(w, q.output)
			return errors.Join(to.Write(point.Int(count)), to.Flush())
		}
		_, err = fmt.Fprintln(w, count)
		return err
	}
}
