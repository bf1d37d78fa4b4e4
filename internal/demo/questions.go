package demo

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/output"
	"github.com/octrail/octrail/internal/twin"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// shownRows keeps the demo short.
const shownRows = 3

// question is a query, and the words for it.
type question struct {
	text      string
	selection query.Selection // but for its filter
	where     string
	count     bool
}

func at(hour, minute int) time.Time {
	return time.Date(2024, time.March, 4, hour, minute, 0, 0, time.UTC)
}

func questions() []question {
	square := &geo.Box{West: -99.135e7, South: 19.431e7, East: -99.131e7, North: 19.434e7}
	centre := &geo.Box{West: -99.2e7, South: 19.37e7, East: -99.07e7, North: 19.5e7}
	return []question{
		{text: "How many points are stored? A fix that came twice is one point.", count: true},
		{
			text:      "Who was on the main square between 8:00 and 8:10?",
			selection: query.Selection{Box: square, From: new(at(8, 0)), To: new(at(8, 10))},
		},
		{
			text:      "How many fixes came from buses in the inner city?",
			selection: query.Selection{Box: centre}, where: "kind = bus", count: true,
		},
	}
}

// command returns what a user would type to ask the question.
func (q question) command() string {
	words := []string{"octrail", "query", stream}
	if box := q.selection.Box; box != nil {
		words = append(words, "--bbox", output.Box(*box))
	}
	if from := q.selection.From; from != nil {
		words = append(words, "--from", output.Time(*from))
	}
	if to := q.selection.To; to != nil {
		words = append(words, "--to", output.Time(*to))
	}
	if q.where != "" {
		words = append(words, "--where", "'"+q.where+"'")
	}
	if q.count {
		return strings.Join(append(words, "--count"), " ")
	}
	return strings.Join(append(words, "--order", "time"), " ")
}

func (d *demo) ask(ctx context.Context, q question) error {
	fmt.Fprintf(d.out, "\n# %s\n$ %s\n", q.text, q.command())
	sel := q.selection
	if q.where != "" {
		filter, err := query.ParseFilter(q.where)
		if err != nil {
			return err
		}
		sel.Where = []query.Filter{filter}
	}
	if q.count {
		return d.showCount(ctx, sel)
	}
	return d.showPoints(ctx, sel)
}

func (d *demo) showCount(ctx context.Context, sel query.Selection) error {
	start := time.Now()
	count, _, err := d.client.Count(ctx, stream, sel, client.ReadOptions{})
	if err != nil {
		return err
	}
	fmt.Fprintf(d.out, "%s (%s)\n", humanize.Comma(count), milliseconds(time.Since(start)))
	if want := d.twin.Count(sel); count != want {
		return fmt.Errorf("the answer differs from brute force: got %d points, want %d", count, want)
	}
	return nil
}

func (d *demo) showPoints(ctx context.Context, sel query.Selection) error {
	want, start := d.twin.Select(sel), time.Now()
	result, err := d.client.Query(ctx, stream, sel, client.QueryOptions{Order: client.ByTime})
	if err != nil {
		return err
	}
	return d.show(start, result, output.Options{}, want)
}

// show prints the first points of an answer, which must be those wanted.
func (d *demo) show(asked time.Time, result *client.Result, options output.Options, want []point.Point) error {
	var points []point.Point
	for p, err := range result.Points() {
		if err != nil {
			return err
		}
		points = append(points, p)
	}
	took := time.Since(asked)

	var shown point.Batch
	for _, p := range points[:min(shownRows, len(points))] {
		if err := shown.Append(p); err != nil {
			return err
		}
	}
	options.Format, options.Attrs = output.FormatTable, result.Attrs()
	table := output.NewPointWriter(d.out, options)
	if err := errors.Join(table.Write(&shown), table.Flush()); err != nil {
		return err
	}
	fmt.Fprintf(d.out, "… %s points in all (%s)\n", humanize.Comma(int64(len(points))), milliseconds(took))
	return differs(twin.Same(points, want))
}

func differs(how error) error {
	if how != nil {
		return fmt.Errorf("the answer differs from brute force: %w", how)
	}
	return nil
}

func milliseconds(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }
