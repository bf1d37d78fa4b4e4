package question

import (
	"context"
	"errors"
	"slices"

	"github.com/octrail/octrail/client"
)

func latestCommand() Command {
	return Command{
		Name:  "latest",
		Args:  "STREAM",
		Short: "Print where each object is now, or was at some time",
		Long: `Print each object's last point, by id, if that point meets the given conditions.
So an object that has left a region is not in it. Only --at and --to say which point is the last.

` + timeHelp,
		Example: `  octrail latest ships --max-age 10m
  octrail latest ships --within harbours.geojson --at 2024-01-31T12:00:00Z
  octrail latest ships --id 367000140 --at 2024-01-31T12:00:00Z --interpolate`,
		Params: slices.Concat(SelectionParams(), latestParams(), []Param{
			{Name: "interpolate", Help: "print the position at --at, on the great circle to the next point", Switch: true},
			attrsParam(),
		}),
		read: readLatest,
	}
}

func latestParams() []Param {
	return []Param{
		{Name: "at", Help: "take the last point at or before the time `T`"},
		{Name: "max-age", Help: "leave out an object whose last point is more than `D` before --at, or before now"},
	}
}

func readLatest(q *Question) error {
	latest, err := q.values.Latest(q.setting.Now)
	if err := errors.Join(q.readSelection(), err); err != nil {
		return err
	}
	if latest.Interpolate = q.switches["interpolate"]; latest.Interpolate && latest.At == nil {
		return errors.New("--interpolate needs --at, the time to interpolate at")
	}
	q.givesPoints(func(ctx context.Context, c *client.Client) (*client.Result, error) {
		return c.Latest(ctx, q.stream, q.selection, latest, q.read)
	})
	return latest.Validate(q.selection)
}
