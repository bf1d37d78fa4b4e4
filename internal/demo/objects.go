package demo

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/output"
	"github.com/octrail/octrail/internal/twin"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

func (d *demo) showTrack(ctx context.Context) error {
	sel, track := query.Selection{IDs: []string{"42"}, From: new(at(9, 0))}, query.Track{Every: 5 * time.Minute}
	fmt.Fprintf(d.out, "\n# Where has vehicle 42 been since 9:00?\n$ octrail track %s 42 --from %s --every 5m\n", stream, output.Time(*sel.From))
	want, _ := d.twin.Tracks(sel, track)
	start := time.Now()
	result, err := d.client.Track(ctx, stream, sel, track, client.ReadOptions{})
	if err != nil {
		return err
	}
	return d.show(start, result, output.Options{}, want)
}

func (d *demo) showNearest(ctx context.Context) error {
	sel := query.Selection{From: new(at(8, 28))}
	nearest := query.Nearest{Near: geo.Position{Lon: -99.133e7, Lat: 19.4326e7}, K: shownRows, Latest: &query.Latest{At: new(at(8, 30))}}
	fmt.Fprintf(d.out, "\n# Which vehicles were closest to the square at 8:30?\n$ octrail nearest %s --near -99.133,19.4326 -k %d --latest --from %s --at %s\n",
		stream, nearest.K, output.Time(*sel.From), output.Time(*nearest.Latest.At))
	want := d.twin.Nearest(sel, nearest)
	start := time.Now()
	result, err := d.client.Nearest(ctx, stream, sel, nearest, client.ReadOptions{})
	if err != nil {
		return err
	}
	return d.show(start, result, output.Options{Near: &nearest.Near}, want)
}

func (d *demo) showBusiest(ctx context.Context) error {
	sel := query.Selection{From: new(at(8, 0)), To: new(at(8, 10))}
	grouping := query.Grouping{By: query.ByCell, Degrees: 0.01, Distinct: true, Top: shownRows}
	fmt.Fprintf(d.out, "\n# Which parts of town saw most vehicles between 8:00 and 8:10?\n$ octrail count %s --from %s --to %s --by cell=0.01 --distinct --top %d\n",
		stream, output.Time(*sel.From), output.Time(*sel.To), grouping.Top)
	rows, err := d.client.CountBy(ctx, stream, sel, grouping, client.ReadOptions{})
	if err != nil {
		return err
	}
	var buckets []query.Bucket
	table := output.NewRecordWriter(d.out, output.Options{Format: output.FormatTable}, "lon", "lat", "count")
	for b, err := range rows.All() {
		if err := errors.Join(err, table.Write(point.Float(b.Lon), point.Float(b.Lat), point.Int(b.Count))); err != nil {
			return err
		}
		buckets = append(buckets, b)
	}
	return errors.Join(table.Flush(), differs(twin.Same(buckets, d.twin.CountBy(sel, grouping))))
}
