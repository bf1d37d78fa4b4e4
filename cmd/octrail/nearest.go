package main

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/query"
)

func newNearestCommand() *cobra.Command {
	q := newQuestion(&cobra.Command{
		Use:   "nearest STREAM --near LON,LAT",
		Short: "Print the points or objects that are nearest to a position",
		Long:  "Print the nearest of the points that meet the given conditions, nearest first.\n\n" + timeHelp,
		Example: `  octrail nearest ships --near -74.04,40.69 -k 5 --objects
  octrail nearest taxis --near 116.39,39.91 -k 1 --latest --max-age 2m --where free=true`,
		Args: arguments("STREAM"),
	})
	addSelection(q.cmd, q.values)
	flags := q.cmd.Flags()
	flags.Lookup("near").Usage = "measure from the position `LON,LAT`"
	flags.Lookup("radius").Usage = "leave out what is further than `DISTANCE`, like 500m or 1.5km"
	flags.FuncP("k", "k", "print the nearest `N`, up to 100,000 (default 10)", func(text string) error {
		q.values["k"] = append(q.values["k"], text)
		return nil
	})
	objects := flags.Bool("objects", false, "each object once, by its nearest point")
	isLatest := flags.Bool("latest", false, "only among the objects' last points")
	q.addLatest()

	var nearest query.Nearest
	return q.finish(func([]string) (err error) {
		if nearest, q.values, err = q.values.Nearest(); err != nil {
			return err
		}
		latest, err := q.values.Latest(time.Now())
		switch nearest.Objects = *objects; {
		case *objects && *isLatest:
			return errors.New("give --objects or --latest, not both: --latest has each object once already")
		case *isLatest:
			nearest.Latest = &latest
		case latest != query.Latest{}:
			return errors.New("--at and --max-age need --latest; select times with --from and --to")
		}
		if err := errors.Join(q.readSelection(), err); err != nil {
			return err
		}
		return nearest.Validate(q.selection)
	}, func(ctx context.Context, c *client.Client, w io.Writer) (query.Stats, error) {
		q.output.Near = &nearest.Near
		result, err := c.Nearest(ctx, q.stream, q.selection, nearest, q.read)
		return q.writePoints(w, result, err)
	})
}
