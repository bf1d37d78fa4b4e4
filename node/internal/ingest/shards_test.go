package ingest

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/octrail/octrail/hilbert"
	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/point"
)

const (
	past   = now / 2
	second = 1_000_000
)

// town returns points in the second from a time, within a degree east of a longitude.
func town(n int, from int64, lon int32) *point.Batch {
	r, b := rand.New(rand.NewPCG(uint64(from), uint64(lon))), new(point.Batch)
	for range n {
		b.AppendFixed("a", from+r.Int64N(second), lon*1e7+r.Int32N(1e7), r.Int32N(1e7))
	}
	return b
}

func (c *cluster) write(t *testing.T, node string, b *point.Batch) {
	must(must(c.nodes[node].NewSession().Write(t.Context(), Request{Stream: "s", Points: b}))(t.Context()))
}

func (c *cluster) shards() []catalog.Shard { return slices.Collect(c.catalog.View().AllShards("s")) }

// wantEven checks that just these groups hold a shard, with even shares of its points.
func (c *cluster) wantEven(t *testing.T, shard catalog.Shard, groups ...uint64) {
	t.Helper()
	var holders []uint64
	var shares []int64
	for _, sub := range shard.Subdomains {
		holders, shares = append(holders, sub.Group), append(shares, c.written[sub.ID].Written)
	}
	if slices.Sort(holders); !slices.Equal(holders, groups) || slices.Min(shares) <= slices.Max(shares)*3/4 {
		t.Errorf("groups %v have %v points, want even shares in %v", holders, shares, groups)
	}
}

func TestANewShardIsCutEvenlyByItsFirstBatch(t *testing.T) {
	c := newCluster(t)
	c.write(t, "1", town(6000, past, 10))
	c.wantEven(t, c.shards()[0], 1, 2, 3)
}

func TestTheNextShardIsCutByEveryNodesSample(t *testing.T) {
	c := newCluster(t)
	c.write(t, "1", town(2000, past-second, 10))
	c.write(t, "2", town(8000, past-second, 120))
	next := c.shards()[0].To
	c.write(t, "3", town(1, next, 10))
	c.write(t, "1", town(2000, next, 10))
	c.write(t, "2", town(8000, next, 120))
	c.wantEven(t, c.shards()[1], 1, 2, 3)
}

func TestGroupsThatCannotBeReachedGetNoPartOfANewShard(t *testing.T) {
	c := newCluster(t)
	c.down = []uint64{1, 2, 3}
	if _, err := c.nodes["1"].NewSession().Write(t.Context(), Request{Stream: "s", Points: town(1, past, 10)}); !errors.Is(err, group.ErrUnavailable) || c.shards() != nil {
		t.Errorf("with no group: got %v, and shards %v", err, c.shards())
	}
	c.down = []uint64{2}
	c.write(t, "1", town(6000, past, 10))
	c.wantEven(t, c.shards()[0], 1, 3)
}

func TestOnlyALiveStreamThatCannotBeCutYetBeginsWithATrialShard(t *testing.T) {
	for name, tc := range map[string]struct {
		from  int64
		down  []uint64
		trial bool
	}{"live": {now, nil, true}, "past": {past, nil, false}, "one group": {now, []uint64{2, 3}, false}} {
		c := newCluster(t)
		c.down = tc.down
		b := town(10, tc.from, 10)
		b.AppendFixed("stray", 0, 0, 0)
		c.write(t, "1", b)
		shard, _ := c.catalog.View().ShardAt("s", tc.from)
		if _, stored := c.where["stray"]; !stored || (shard.To-shard.From < 2*time.Minute.Microseconds()) != tc.trial {
			t.Errorf("%s: got %+v", name, c.shards())
		}
	}
}

// nearItsEnd writes a live stream up to the last seconds of its first shard, which it returns.
func (c *cluster) nearItsEnd(t *testing.T) catalog.Shard {
	in := c.nodes["1"]
	c.write(t, "1", town(10, now, 10))
	first := c.shards()[0]
	c.write(t, "1", town(10, first.To-2*second, 10))
	if len(in.ending) > 0 {
		t.Error("a shard was asked for by points that are far from the clock")
	}
	in.Now = func() time.Time { return time.UnixMicro(first.To - 2*second) }
	c.write(t, "1", town(20_000, first.To-2*second, 10))
	return first
}

func TestALiveStreamsNextShardIsCutBeforeAnyPointNeedsIt(t *testing.T) {
	c := newCluster(t)
	first := c.nearItsEnd(t)
	ctx, cancel := context.WithCancel(t.Context())
	var cutting sync.WaitGroup
	cutting.Go(func() { c.nodes["1"].CutAhead(ctx) })
	c.await(func(v *catalog.View) bool { return v.Covers("s", first.To, first.To+1) })
	cancel()
	cutting.Wait()
	c.write(t, "2", town(6000, first.To, 10))
	c.wantEven(t, c.shards()[1], 1, 2, 3)

	c.asked = func() { t.Error("the groups were asked about a shard that is there already") }
	must(0, c.nodes["1"].cutAfter(t.Context(), first))
}

func TestCuttingAheadDoesNotBringBackAStreamDroppedMeanwhile(t *testing.T) {
	c := newCluster(t)
	first := c.nearItsEnd(t)
	c.asked = sync.OnceFunc(func() { must(0, c.catalog.DropStream(t.Context(), "s")) })
	for _, when := range []string{"during the survey", "before it"} {
		must(0, c.nodes["1"].cutAfter(t.Context(), first))
		if _, found := c.catalog.View().Stream("s"); found {
			t.Fatalf("a stream dropped %s is back", when)
		}
	}
}

func TestSamplesAreBoundedAndThoseInUseKept(t *testing.T) {
	in, b := &Ingester{Now: func() time.Time { return time.Time{} }}, town(1, 0, 0)
	const busy, shards = 0, 10 * keptSamples
	for shard := uint64(1); shard <= shards; shard++ {
		in.samples.show(shard, b, nil, in.Now())
		in.samples.show(busy, b, nil, in.Now())
		if kept := len(in.samples.recent) + len(in.samples.older); kept > 2*keptSamples {
			t.Fatalf("%d samples are kept", kept)
		}
	}
	if s := in.Sample(busy)[0]; s.Seen != shards || len(s.Values) >= shards {
		t.Errorf("the busy shard's sample has %d values of %d", len(s.Values), s.Seen)
	}
	if first, recent := in.Sample(1), in.Sample(shards-keptSamples+2); first != nil || recent[0].Seen != 1 {
		t.Errorf("the first shard has %v, and a recent one %v", first, recent)
	}
}

func TestASampleForgetsWhereTrafficUsedToBe(t *testing.T) {
	var clock time.Time
	in := &Ingester{Now: func() time.Time { return clock }}
	for _, lon := range []int32{0, 0, 0, 1e9, 1e9} {
		b := new(point.Batch)
		for range periodPoints {
			b.AppendFixed("a", 0, lon, 0)
		}
		in.samples.show(1, b, nil, clock)
		clock = clock.Add(period)
	}
	var seen int64
	for _, s := range in.Sample(1) {
		if seen += s.Seen; slices.Contains(s.Values, hilbert.Value(0, 0)) {
			t.Error("the old place is still in the sample")
		}
	}
	if seen != periodPoints {
		t.Errorf("the samples stand for %d points, and a period has %d", seen, periodPoints)
	}
}

func TestANewShardAvoidsAGroupWithNoRoom(t *testing.T) {
	c := newCluster(t)
	c.full = []uint64{2}
	c.write(t, "1", town(6000, 0, 10))
	var groups []uint64
	for _, sub := range c.shards()[0].Subdomains {
		groups = append(groups, sub.Group)
	}
	if !slices.Equal(groups, []uint64{1, 3}) {
		t.Errorf("the shard is in groups %v", groups)
	}
}

func TestANewShardIsPlannedFromThoseNearItAndAtTheEnds(t *testing.T) {
	c := newCluster(t)
	var all []catalog.Shard
	for from := int64(0); from < 1000; from += 2 {
		all = append(all, catalog.Shard{From: from, To: from + 1, Subdomains: []catalog.Subdomain{
			{Shape: lsmoctree.Shape{From: from, To: from + 1}, Hilbert: hilbert.All(), Group: 1},
		}})
	}
	view := must(c.catalog.CreateShards(t.Context(), "s", all, 0, 1000))
	for _, first := range []int64{-5, 11, 401, 981, 2000} {
		last, reach := first+10, int64(2*nearShards)
		var got, want []int64
		for shard := range surveyed(view, "s", first, last) {
			got = append(got, shard.From)
		}
		for _, shard := range all {
			if from := shard.From; from < reach || from >= 1000-reach || first-reach <= from && from <= last+reach {
				want = append(want, from)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("for %d, the shards are %v, want %v", first, got, want)
		}
	}
}
