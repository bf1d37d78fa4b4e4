package e2e

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/twin"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// checkQuestions asks each kind of question once.
func (m *model) checkQuestions(ctx context.Context, stream string, plain *twin.Store) error {
	var read client.ReadOptions
	var failures []error
	sel := twin.RandomSelection(m.r)
	ask := func(question any, err error) {
		if err != nil {
			failures = append(failures, fmt.Errorf("%T%+v of %+v: %w", question, question, sel, err))
		}
		sel = twin.RandomSelection(m.r)
	}

	track := twin.RandomTrack(m.r)
	points, summaries := plain.Tracks(sel, track)
	ask(track, errors.Join(
		samePoints(m.client.Track(ctx, stream, sel, track, read))(points),
		sameRows(m.client.SummarizeTracks(ctx, stream, sel, track, read))(summaries)))

	for range 3 {
		latest := twin.RandomLatest(m.r)
		latest.Interpolate = latest.At != nil && (sel.To == nil || sel.To.After(*latest.At)) && m.r.IntN(2) == 0
		ask(latest, samePoints(m.client.Latest(ctx, stream, sel, latest, read))(plain.Latest(sel, latest)))
	}
	nearest := twin.RandomNearest(m.r)
	ask(nearest, samePoints(m.client.Nearest(ctx, stream, sel, nearest, read))(plain.Nearest(sel, nearest)))

	grouping := twin.RandomGrouping(m.r, "a0")
	ask(grouping, sameRows(m.client.CountBy(ctx, stream, sel, grouping, read))(plain.CountBy(sel, grouping)))

	visits := query.Visits{Gap: time.Duration(1+m.r.IntN(4)) * time.Hour}
	ask(visits, sameRows(m.client.Visits(ctx, stream, sel, visits, read))(plain.Visits(sel, visits)))

	limits := twin.RandomEncounters(m.r)
	ask(limits, sameRows(m.client.Encounters(ctx, stream, sel, limits, read))(plain.Encounters(sel, limits)))

	ask("pages", m.checkPages(ctx, stream, sel, plain.Select(sel)))
	return errors.Join(failures...)
}

func (m *model) checkPages(ctx context.Context, stream string, sel query.Selection, want []point.Point) error {
	options := client.QueryOptions{Order: client.ByTime, Limit: new(max(1, len(want)/(1+m.r.IntN(3))))}
	for {
		page := want[:min(len(want), *options.Limit)]
		result, err := m.client.Query(ctx, stream, sel, options)
		if err := samePoints(result, err)(page); err != nil {
			return err
		}
		if want, options.After = want[len(page):], result.Next(); (options.After == "") != (len(want) == 0) {
			return fmt.Errorf("%d points are left, and the token is %q", len(want), options.After)
		}
		if len(want) == 0 {
			return nil
		}
	}
}

func samePoints(result *client.Result, err error) func([]point.Point) error {
	return same(result.Points(), err)
}

func sameRows[T any](rows *client.Rows[T], err error) func([]T) error { return same(rows.All(), err) }

func same[T any](rows iter.Seq2[T, error], err error) func(want []T) error {
	return func(want []T) error {
		if err != nil {
			return err
		}
		var got []T
		for row, err := range rows {
			if err != nil {
				return err
			}
			got = append(got, row)
		}
		return twin.Same(got, want)
	}
}
