package question

import (
	"context"
	"errors"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/output"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

func encountersCommand() Command {
	return Command{
		Name:  "encounters",
		Args:  "STREAM",
		Short: "Print which objects met, when and where",
		Long: `Print the times that two objects were together. Two points meet if they are within
--distance and --window of each other. A pair's meetings that are no more than --window
apart make one row. With --id or --ids, one of the two is such an object.

` + timeHelp,
		Example: `  octrail encounters ships --distance 100m --window 1m --min-duration 30m
  octrail encounters ships --distance 0.5nmi --window 5m --id 367000140`,
		Params: append([]Param{
			{Name: "distance", Help: "points meet within this `DISTANCE` (default 100m)"},
			{Name: "window", Help: "and within the time `D` (default 1m)"},
			{Name: "min-duration", Help: "leave out encounters shorter than `D`"},
		}, SelectionParams()...),
		read: readEncounters,
	}
}

func readEncounters(q *Question) error {
	limits, err := q.values.Encounters()
	columns := output.Columns{
		column("id_a", output.Text), column("id_b", output.Text), column("from", output.Micros), column("to", output.Micros),
		column("min_distance_m", output.Float), column("lon", output.Lon), column("lat", output.Lat),
	}
	givesRows(q, columns, func(ctx context.Context, c *client.Client) (*client.Rows[query.Encounter], error) {
		return c.Encounters(ctx, q.stream, q.selection, limits, q.read)
	}, func(e query.Encounter) []point.Value {
		return []point.Value{point.Text(e.A), point.Text(e.B), micros(e.From), micros(e.To), output.Metres(e.Metres), point.Float(e.Lon), point.Float(e.Lat)}
	})
	return errors.Join(q.readSelection(), err)
}
