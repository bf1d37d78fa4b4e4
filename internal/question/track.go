package question

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/output"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

func trackCommand() Command {
	return Command{
		Name:  "track",
		Args:  "STREAM [ID...]",
		Short: "Print where objects went: their points, a summary, or lines for a map",
		Long:  "Print the points of the named objects, or of all, by id and time.\n\n" + timeHelp,
		Example: `  octrail track ships 367000140 --from -24h
  octrail track ships --max-speed 40kn --summary
  octrail track ships 367000140 --every 5m --lines -o voyage.geojson`,
		Params: []Param{
			{Name: "from", Help: "at or after the time `T`"},
			{Name: "to", Help: "before the time `T`"},
			{Name: "id", Help: "of the object `ID`; repeat for any of several. Unlike an argument, it may begin with a dash", Repeats: true},
			{Name: "ids", Help: "of any object in a `FILE` of ids, one a line; - is standard input", File: true},
			{Name: "max-speed", Help: "skip the fixes that would need more than `M/S`, or a speed like 180km/h or 40kn"},
			{Name: "every", Help: "keep only the first point of each interval of length `D`"},
			{Name: "summary", Help: "print a row for each object: its points, times and distance", Switch: true},
			{Name: "lines", Help: "print GeoJSON lines, cut at gaps and at the antimeridian", Switch: true},
			{Name: "gap", Help: "with --lines, cut at a silence longer than `D` (default 30m)"},
			attrsParam(),
		},
		read: readTrack,
	}
}

func readTrack(q *Question) error {
	track, trackErr := q.values.Track()
	gap, err := q.values.Gap()
	ask := func(ctx context.Context, c *client.Client) (*client.Result, error) {
		return c.Track(ctx, q.stream, q.selection, track, q.read)
	}
	switch summary, lines := q.switches["summary"], q.switches["lines"]; {
	case summary && lines:
		return errors.New("give --summary or --lines, not both")
	case !lines && len(q.values["gap"]) > 0:
		return errors.New("--gap says where --lines are cut, and needs that flag")
	case (summary || lines) && q.attrs.Only:
		return errors.New("--summary and --lines have no attributes for --attrs to choose among")
	case summary:
		q.givesSummaries(track)
	case lines:
		err = errors.Join(err, q.readLinesFormat())
		q.answer = func(ctx context.Context, c *client.Client, w io.Writer) error {
			result, err := ask(ctx, c)
			if err != nil {
				return err
			}
			return q.copyPoints(output.NewLineWriter(w, gap), result)
		}
	default:
		q.givesPoints(ask)
	}
	return errors.Join(q.readSelection(), trackErr, err)
}

func (q *Question) readLinesFormat() error {
	name, _, err := q.values.Text("format")
	name = strings.ToLower(cmp.Or(name, strings.TrimPrefix(filepath.Ext(q.setting.Path), "."), "geojson"))
	if q.output.Format = output.FormatGeoJSON; name != "geojson" && name != "json" {
		return fmt.Errorf("lines are written as GeoJSON, not as %s", name)
	}
	return err
}

func (q *Question) givesSummaries(track query.Track) {
	columns := output.Columns{
		column("id", output.Text), column("points", output.Int), column("from", output.Micros), column("to", output.Micros), column("distance_m", output.Float),
	}
	givesRows(q, columns, func(ctx context.Context, c *client.Client) (*client.Rows[query.TrackSummary], error) {
		return c.SummarizeTracks(ctx, q.stream, q.selection, track, q.read)
	}, func(s query.TrackSummary) []point.Value {
		return []point.Value{point.Text(s.ID), point.Int(s.Points), micros(s.From), micros(s.To), output.Metres(s.Metres)}
	})
}
