package coordinator

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/hilbert"
	"github.com/octrail/octrail/internal/twin"
	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/node/internal/ingest"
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

// Objects come and go over many shards, whose cuts differ, so that groups skip most of them.
func TestLatestOverALongHistoryAgreesWithTheTwin(t *testing.T) {
	const shards, objects = 40, 300
	f, r, ctx := newFixture(t), rand.New(rand.NewPCG(2, 0)), t.Context()
	var want twin.Store
	write := func(from, to int64, rows int) {
		b := new(point.Batch)
		for range rows {
			micros, object := from+r.Int64N((to-from)/4096)*4096, r.IntN(objects)
			if lon, lat := randomPosition(r); object%3 == 0 || micros/shardMicros <= int64(object%shards) {
				b.AppendFixed(fmt.Sprint(object), micros, lon, lat)
			}
		}
		must(must(f.ingester.NewSession().Write(ctx, ingest.Request{Stream: "long", Points: b}))(ctx))
		want.Write(b)
	}
	for i := range int64(shards) {
		shard, end := catalog.Shard{From: i * shardMicros, To: (i + 1) * shardMicros}, hilbert.All().To
		cuts := []uint64{0, end/8 + r.Uint64N(end/4), end/2 + r.Uint64N(end/4), end}
		for id := range uint64(groups) {
			shard.Subdomains = append(shard.Subdomains, catalog.Subdomain{
				Shape: lsmoctree.FitShape(shard.From, shard.To, nil), Hilbert: hilbert.Range{From: cuts[id], To: cuts[id+1]}, Group: id + 1,
			})
		}
		must(f.catalog.CreateShards(ctx, "long", []catalog.Shard{shard}, shard.From, shard.To))
	}
	write(0, shards*shardMicros, 20_000)
	must(f.Compact(ctx, "long"))
	for step := range 120 {
		if step%30 == 29 {
			write(r.Int64N(shards-3)*shardMicros, shards*shardMicros, 5)
		}
		var sel query.Selection
		var options query.Latest
		if lon, lat := randomPosition(r); r.IntN(2) == 0 {
			sel.Box = &geo.Box{West: lon, South: lat, East: min(lon+3e8, geo.MaxLon), North: min(lat+4e8, geo.MaxLat)}
		}
		if r.IntN(2) == 0 {
			options.At, options.Interpolate = new(time.UnixMicro(r.Int64N(shards*shardMicros))), r.IntN(2) == 0
		}
		for range []int{0, 0, 1, 100}[r.IntN(4)] {
			sel.IDs = append(sel.IDs, fmt.Sprint(r.IntN(objects)))
		}
		var got []point.Point
		_, err := f.Latest(ctx, "long", sel, options, ReadOptions{}, func([]string) {}, func(b *point.Batch) error {
			got = twin.Points(b)
			return nil
		})
		if err := errors.Join(err, twin.Same(got, want.Latest(sel, options))); err != nil {
			t.Fatalf("step %d, %+v of %+v: %v", step, options, sel, err)
		}
	}
}

func TestALiveObjectIsLookedForOnlyInTheLastShards(t *testing.T) {
	f := newFixture(t)
	for i := int64(-20); i < 0; i++ {
		shard := catalog.Shard{From: i * shardMicros, To: (i + 1) * shardMicros}
		shard.Subdomains = []catalog.Subdomain{{Shape: lsmoctree.FitShape(shard.From, shard.To, nil), Hilbert: hilbert.All(), Group: 1}}
		must(f.catalog.CreateShards(t.Context(), "s", []catalog.Shard{shard}, shard.From, shard.To))
	}
	for id, want := range map[string]int64{"7": recentShards * groups, "nobody": shards*groups + 20} {
		outcome, err := f.Latest(t.Context(), "s", query.Selection{IDs: []string{id}}, query.Latest{}, ReadOptions{}, func([]string) {}, discard)
		if err != nil || outcome.Subdomains != want {
			t.Errorf("%s was looked for in %d subdomains, want %d: %v", id, outcome.Subdomains, want, err)
		}
	}
}
