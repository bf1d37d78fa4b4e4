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
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// shownRows keeps the whole demo on one screen.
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
			text:      "Where has vehicle 42 been since 9:00?",
			selection: query.Selection{IDs: []string{"42"}, From: new(at(9, 0))},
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
	for _, id := range q.selection.IDs {
		words = append(words, "--id", id)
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
	start := time.Now()
	result, err := d.client.Query(ctx, stream, sel, client.QueryOptions{Order: client.ByTime})
	if err != nil {
		return err
	}
	var points []point.Point
	for p, err := range result.Points() {
		if err != nil {
			return err
		}
		points = append(points, p)
	}
	took := time.Since(start)

	var shown point.Batch
	for _, p := range points[:min(shownRows, len(points))] {
		if err := shown.Append(p); err != nil {
			return err
		}
	}
	table := output.NewPointWriter(d.out, output.Options{Format: output.FormatTable, Attrs: result.Attrs()})
	if err := errors.Join(table.Write(&shown), table.Flush()); err != nil {
		return err
	}
	fmt.Fprintf(d.out, "… %s points in all (%s)\n", humanize.Comma(int64(len(points))), milliseconds(took))
	if err := d.twin.Check(sel, points); err != nil {
		return fmt.Errorf("the answer differs from brute force: %w", err)
	}
	return nil
}

func milliseconds(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }
