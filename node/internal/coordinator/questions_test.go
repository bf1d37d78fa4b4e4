package coordinator

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/twin"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

func discard[T any](T) error { return nil }

// askEverything asks each kind of question of the whole stream.
func (f *fixture) askEverything(ctx context.Context, read ReadOptions, check func(question string, outcome Outcome, err error)) {
	var all query.Selection
	begin, emit := func([]string) {}, discard[*point.Batch]
	of := func(question string) func(Outcome, error) {
		return func(outcome Outcome, err error) { check(question, outcome, err) }
	}
	of("track")(f.Track(ctx, "s", all, query.Track{}, read, begin, emit))
	of("summary")(f.SummarizeTracks(ctx, "s", all, query.Track{}, read, discard))
	of("latest")(f.Latest(ctx, "s", all, query.Latest{}, read, begin, emit))
	of("nearest")(f.Nearest(ctx, "s", all, query.Nearest{K: query.MaxK}, read, begin, emit))
	of("count")(f.CountBy(ctx, "s", all, query.Grouping{By: query.ByID}, read, discard))
	of("visits")(f.Visits(ctx, "s", all, query.Visits{}, read, discard))
	of("encounters")(f.Encounters(ctx, "s", all, query.Encounters{Metres: 1, Window: time.Second}, read, discard))
}

func (f faulty) Tally(ctx context.Context, id uint64, req group.TallyRequest) (group.Tallied, error) {
	tallied, err := f.Groups.Tally(ctx, id, req)
	return tallied, errors.Join(err, f.fault(ctx, id, req.Read))
}

func TestNoQuestionLeavesOutAGroupWithoutSaying(t *testing.T) {
	f := newFixture(t)
	f.Groups = faulty{f.Groups, func(_ context.Context, id uint64, _ group.Read) error {
		return map[uint64]error{2: group.ErrUnavailable}[id]
	}}
	f.askEverything(t.Context(), ReadOptions{}, func(question string, _ Outcome, err error) {
		if !errors.Is(err, group.ErrUnavailable) {
			t.Errorf("%s: got %v", question, err)
		}
	})
	f.askEverything(t.Context(), ReadOptions{Partial: true}, func(question string, outcome Outcome, err error) {
		if err != nil || len(outcome.Missing) != 1 || outcome.PointsReturned == 0 {
			t.Errorf("partial %s: got %+v and %v", question, outcome, err)
		}
	})
}

func TestNoQuestionSeesExpiredPoints(t *testing.T) {
	f := newFixture(t)
	stream, _ := f.catalog.View().Stream("s")
	must(0, f.catalog.Configure(t.Context(), stream, catalog.Settings{Retention: new(time.Hour)}, time.Now()))
	f.askEverything(t.Context(), ReadOptions{}, func(question string, outcome Outcome, err error) {
		if err != nil || outcome.PointsReturned != 0 {
			t.Errorf("%s: got %+v and %v", question, outcome, err)
		}
	})
}

func TestNearestAsksOnlyTheGroupsWithinReach(t *testing.T) {
	f := newFixture(t)
	p := f.twin.Select(query.Selection{Box: &geo.Box{West: 1e8, South: 1e8, East: 9e8, North: 6e8}})[0]
	want := query.Nearest{Near: must(geo.NewPosition(p.Lon, p.Lat)), K: 1}
	outcome, err := f.Nearest(t.Context(), "s", query.Selection{}, want, ReadOptions{}, func([]string) {}, discard)
	if err != nil || outcome.Groups != 1 || outcome.PointsReturned != 1 {
		t.Errorf("got %+v and %v", outcome, err)
	}
}

func TestACrowdedShardIsSortedInSlicesToTheSameOrder(t *testing.T) {
	f := newFixture(t)
	var read []int64
	for _, f.slicePoints = range []int{0, 200, 1} {
		sel := query.Selection{From: new(time.UnixMicro(1)), To: new(time.UnixMicro(3*shardMicros + shardMicros/2))}
		_, got, outcome, err := f.query(t.Context(), Query{Stream: "s", Selection: sel, Ordered: true, Limit: NoLimit})
		if err := errors.Join(err, twin.Same(got, f.twin.Select(sel))); err != nil {
			t.Errorf("in slices of %d: %v", f.slicePoints, err)
		}
		read = append(read, outcome.PointsRead)
	}
	if read[1] <= read[0] {
		t.Errorf("no shard was cut: %v points were read", read)
	}
}
