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

func newCountCommand() *cobra.Command {
	q := newQuestion(&cobra.Command{
		Use:   "count STREAM",
		Short: "Count points or objects, by id, region, time, cell or attribute",
		Long: `Count the points that meet the given conditions. With --by there is a row for each
bucket that has any, which is named by its lower edge, a multiple of its size.

` + timeHelp,
		Example: `  octrail count ships --by time=1h --distinct
  octrail count ships --by region --within harbours.geojson
  octrail count ships --by cell=0.01 --top 10`,
		Args: arguments("STREAM"),
	})
	addSelection(q.cmd, q.values)
	q.param("by", "count by `KEY`: id, region, time=D, cell=DEGREES or attr=NAME")
	distinct := q.cmd.Flags().Bool("distinct", false, "count objects, not points")
	q.param("top", "print only the `K` largest counts, largest first")

	var grouping query.Grouping
	return q.finish(func([]string) (err error) {
		grouping, err = q.values.Grouping()
		if grouping.Distinct = *distinct; grouping.By == query.ByAttr {
			q.named = []string{grouping.Attr}
		}
		return errors.Join(q.readSelection(), err)
	}, func(ctx context.Context, c *client.Client, w io.Writer) (query.Stats, error) {
		rows, err := c.CountBy(ctx, q.stream, q.selection, grouping, q.read)
		if err != nil {
			return query.Stats{}, err
		}
		keys := map[query.By][]string{
			query.ByID: {"id"}, query.ByRegion: {"region"}, query.ByTime: {"time"}, query.ByCell: {"lon", "lat"},
			query.ByAttr: {output.AttrColumn(grouping.Attr, "count")},
		}
		return writeRows(q, w, rows, append(keys[grouping.By], "count"), func(b query.Bucket) []point.Value {
			q.doubtful = b.Count == 0 || grouping.By == query.ByAttr && b.Value.Kind() == point.KindAbsent
			switch count := point.Int(b.Count); grouping.By {
			case query.ByNothing:
				return []point.Value{count}
			case query.ByTime:
				return []point.Value{timeValue(b.Time), count}
			case query.ByCell:
				return []point.Value{point.Float(b.Lon), point.Float(b.Lat), count}
			default:
				return []point.Value{b.Value, count}
			}
		})
	})
}
