package question

import (
	"context"
	"errors"
	"io"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/output"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

func countCommand() Command {
	return Command{
		Name:  "count",
		Args:  "STREAM",
		Short: "Count points or objects, by id, region, time, cell, map tile or attribute",
		Long: `Count the points that meet the given conditions. With --by there is a row for each
bucket that has any, which is named by its lower edge, a multiple of its size.
A tile is named by its x and y in the Web Mercator map at that zoom.

` + timeHelp,
		Example: `  octrail count ships --by time=1h --distinct
  octrail count ships --by region --within harbours.geojson
  octrail count ships --by cell=0.01 --top 10`,
		Params: append(SelectionParams(),
			Param{Name: "by", Help: "count by `KEY`: id, region, time=D, cell=DEGREES, tile=ZOOM or attr=NAME"},
			Param{Name: "distinct", Help: "count objects, not points", Switch: true},
			Param{Name: "top", Help: "print only the `K` largest counts, largest first"}),
		read: readCount,
	}
}

func readCount(q *Question) error {
	grouping, err := q.values.Grouping()
	grouping.Distinct = q.switches["distinct"]
	keys := map[query.By]output.Columns{
		query.ByID:     {column("id", output.Text)},
		query.ByRegion: {column("region", output.Text)},
		query.ByTime:   {column("time", output.Micros)},
		query.ByCell:   {column("lon", output.Lon), column("lat", output.Lat)},
		query.ByTile:   {column("x", output.Int), column("y", output.Int)},
		query.ByAttr:   {column(output.AttrColumn(grouping.Attr, "count"), output.Text)},
	}
	ask := func(ctx context.Context, c *client.Client) (*client.Rows[query.Bucket], error) {
		return c.CountBy(ctx, q.stream, q.selection, grouping, q.read)
	}
	givesRows(q, append(keys[grouping.By], column("count", output.Int)), ask, func(b query.Bucket) []point.Value {
		q.doubtful = b.Count == 0 || grouping.By == query.ByAttr && b.Value.Kind() == point.KindAbsent
		switch count := point.Int(b.Count); grouping.By {
		case query.ByNothing:
			return []point.Value{count}
		case query.ByTime:
			return []point.Value{micros(b.Time), count}
		case query.ByCell:
			return []point.Value{point.Float(b.Lon), point.Float(b.Lat), count}
		case query.ByTile:
			return []point.Value{point.Int(int64(b.X)), point.Int(int64(b.Y)), count}
		default:
			return []point.Value{b.Value, count}
		}
	})
	if grouping.By == query.ByAttr {
		q.named = []string{grouping.Attr}
		q.seeKeysFirst(ask)
	}
	return errors.Join(q.readSelection(), err)
}

// seeKeysFirst has the answer, if it is Parquet, begin by finding the type of its keys.
func (q *Question) seeKeysFirst(ask func(context.Context, *client.Client) (*client.Rows[query.Bucket], error)) {
	write := q.answer
	q.answer = func(ctx context.Context, c *client.Client, w io.Writer) error {
		if q.output.Format != output.FormatParquet {
			return write(ctx, c, w)
		}
		key, kinds := &q.columns[0], make(output.Kinds)
		rows, err := ask(ctx, c)
		if err == nil {
			err = eachRow(q, rows, func(b query.Bucket) error {
				kinds.See(key.Name, b.Value)
				return nil
			})
		}
		if err != nil {
			return err
		}
		key.Type, q.outcome = kinds.Type(key.Name), Outcome{}
		return write(ctx, c, w)
	}
}
