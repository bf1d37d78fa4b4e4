package question

import (
	"context"
	"errors"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/output"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

func visitsCommand() Command {
	return Command{
		Name:  "visits",
		Args:  "STREAM",
		Short: "Print who was in a region, from when to when",
		Long: `Print each run of an object's consecutive points inside a region, by id and time.
A point outside the region ends a visit, and so does a silence longer than --gap.
A point that fails --where is not seen.

` + timeHelp,
		Example: `  octrail visits ships --within harbours.geojson --from -7d
  octrail visits ships --near -74.04,40.69 --radius 500m --gap 2h`,
		Params: append(SelectionParams(), Param{Name: "gap", Help: "end a visit at a silence longer than `D` (default 30m)"}),
		read:   readVisits,
	}
}

func readVisits(q *Question) error {
	gap, err := q.values.Gap()
	columns := output.Columns{
		column("id", output.Text), column("region", output.Text), column("from", output.Micros), column("to", output.Micros), column("points", output.Int),
	}
	givesRows(q, columns, func(ctx context.Context, c *client.Client) (*client.Rows[query.Visit], error) {
		return c.Visits(ctx, q.stream, q.selection, query.Visits{Gap: gap}, q.read)
	}, func(v query.Visit) []point.Value {
		return []point.Value{point.Text(v.ID), point.Text(v.Region), micros(v.From), micros(v.To), point.Int(v.Points)}
	})
	return errors.Join(q.readSelection(), err)
}
