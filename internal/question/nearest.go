package question

import (
	"context"
	"errors"
	"slices"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/query"
)

func nearestCommand() Command {
	return Command{
		Name:  "nearest",
		Args:  "STREAM --near LON,LAT",
		Short: "Print the points or objects that are nearest to a position",
		Long:  "Print the nearest of the points that meet the given conditions, nearest first.\n\n" + timeHelp,
		Example: `  octrail nearest ships --near -74.04,40.69 -k 5 --objects
  octrail nearest taxis --near 116.39,39.91 -k 1 --latest --max-age 2m --where free=true`,
		Params: nearestParams(),
		read:   readNearest,
	}
}

func nearestParams() []Param {
	selection := reword(SelectionParams(), "near", "measure from the position `LON,LAT`")
	selection = reword(selection, "radius", "leave out what is further than `DISTANCE`, like 500m or 1.5km")
	return slices.Concat(selection, []Param{
		{Name: "k", Help: "print the nearest `N`, up to 100,000 (default 10)"},
		{Name: "objects", Help: "each object once, by its nearest point", Switch: true},
		{Name: "latest", Help: "only among the objects' last points", Switch: true},
	}, latestParams(), []Param{attrsParam()})
}

func readNearest(q *Question) (err error) {
	var nearest query.Nearest
	if nearest, q.values, err = q.values.Nearest(); err != nil {
		return err
	}
	latest, err := q.values.Latest(q.setting.Now)
	switch nearest.Objects = q.switches["objects"]; {
	case nearest.Objects && q.switches["latest"]:
		return errors.New("give --objects or --latest, not both: --latest has each object once already")
	case q.switches["latest"]:
		nearest.Latest = &latest
	case latest != query.Latest{}:
		return errors.New("--at and --max-age need --latest; select times with --from and --to")
	}
	if err := errors.Join(q.readSelection(), err); err != nil {
		return err
	}
	q.output.Near = &nearest.Near
	q.givesPoints(func(ctx context.Context, c *client.Client) (*client.Result, error) {
		return c.Nearest(ctx, q.stream, q.selection, nearest, q.read)
	})
	return nearest.Validate(q.selection)
}
