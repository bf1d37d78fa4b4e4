package ingest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/octrail/octrail/internal/names"
	"github.com/octrail/octrail/internal/twin"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// oneGroup returns a cluster in which each send is one entry.
func oneGroup(t *testing.T) *cluster {
	c := newCluster(t)
	c.down = []uint64{2, 3}
	return c
}

func TestJoinedBatchesStoreAndRejectWhatEachWouldAlone(t *testing.T) {
	sends, requests := 0, 0
	for seed := range uint64(10) {
		r, c := rand.New(rand.NewPCG(seed, 0)), oneGroup(t)
		j := c.nodes["1"].NewJoiner(t.Context())
		var want, got twin.Store
		var waiting []func()
		for i := range 40 {
			req, rejected := mixedRequest(r, fmt.Sprint(i%3, "-"))
			if r.IntN(5) > 0 { // as columns, which have no row that is rejected in decoding
				rejected = withoutUndecoded(rejected)
				req.Rejected = nil
			}
			for row := range req.Points.Len() {
				req.Points.Time[row], req.Points.Lat[row] = max(req.Points.Time[row], 0), 0 // so that some are rewritten
				req.Points.AddAttr(fmt.Sprint("a", r.IntN(2))).Append(row, []point.Value{point.Int(int64(i)), point.Text(fmt.Sprint(i))}[i%2])
			}
			good, _, _ := c.nodes["1"].check(req)
			want.Write(good)
			pending := must(j.Write(t.Context(), req))
			clear(req.Points.IDs) // it keeps nothing of them
			waiting = append(waiting, func() {
				if got := must(pending(t.Context())); !slices.Equal(got, rejected) {
					t.Errorf("seed %d, batch %d: rejected %v, want %v", seed, i, got, rejected)
				}
			})
			for ; len(waiting) > 0 && (r.IntN(3) == 0 || i == 39); waiting = waiting[1:] {
				waiting[0]()
			}
		}
		for _, entry := range c.entries {
			for _, part := range entry.Parts {
				got.Write(part.Points)
			}
		}
		if err := twin.Same(got.Select(query.Selection{}), want.Select(query.Selection{})); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		if sends, requests = sends+len(c.entries), requests+40; !c.nodes["1"].joints.TryAcquire(maxJoints) {
			t.Errorf("seed %d: a joint is still open", seed)
		}
	}
	if sends > requests*2/3 {
		t.Errorf("%d requests made %d entries", requests, sends)
	}
}

func withoutUndecoded(rejected []point.Rejection) (rest []point.Rejection) {
	for i, r := range rejected {
		if r.Reason != point.NoTime {
			rest = append(rest, point.Rejection{Row: r.Row - (i - len(rest)), Reason: r.Reason})
		}
	}
	return rest
}

func TestOnlyAWritersNextBatchSharesAnEntry(t *testing.T) {
	fence := func(epoch, sequence uint64) group.Fence {
		return group.Fence{Writer: 7, Epoch: epoch, Sequence: sequence}
	}
	for _, tc := range []struct {
		second, third group.Fence
		stream        string
		isJoined      bool
	}{
		{fence(1, 2), fence(1, 3), "s", true},
		{group.Fence{}, group.Fence{}, "s", true},
		{fence(1, 2), fence(1, 3), "other", false},
		{fence(1, 2), fence(1, 4), "s", false},
		{fence(1, 2), fence(1, 2), "s", false},
		{fence(1, 2), fence(2, 3), "s", false},
		{fence(1, 2), group.Fence{}, "s", false},
		{fence(1, math.MaxUint64), fence(1, 0), "s", false},
	} {
		c := oneGroup(t)
		j := c.nodes["1"].NewJoiner(t.Context())
		var pendings []Pending
		for _, req := range []Request{{Stream: "s"}, {Stream: "s", Fence: tc.second}, {Stream: tc.stream, Fence: tc.third}} {
			req.Points = town(1, past, 10)
			pendings = append(pendings, must(j.Write(t.Context(), req)))
		}
		for _, pending := range pendings {
			must(pending(t.Context()))
		}
		if last := c.entries[len(c.entries)-1]; (len(c.entries) == 2) != tc.isJoined || last.Fence != tc.third {
			t.Errorf("%+v made %d entries, the last with %+v", tc, len(c.entries), last.Fence)
		}
	}
}

func TestNothingFollowsAJointThatFails(t *testing.T) {
	c := oneGroup(t)
	j := c.nodes["1"].NewJoiner(t.Context())
	write := func(stream string) (Pending, error) {
		return j.Write(t.Context(), Request{Stream: stream, Points: town(1, past, 10)})
	}
	first, second := must(write("s")), must(write("Bad Name"))
	must(first(t.Context()))
	_, failure := second(t.Context())
	if _, err := write("s"); !errors.Is(failure, names.ErrBad) || !errors.Is(err, names.ErrBad) || len(c.entries) != 1 {
		t.Errorf("got %v, then %v, and %d entries", failure, err, len(c.entries))
	}
}

func TestFewWritersHoldBatchesAndOnlyWhileTheyLast(t *testing.T) {
	c := oneGroup(t)
	in := c.nodes["1"]
	ctx, cancel := context.WithCancel(t.Context())
	for range 10 {
		j := in.NewJoiner(ctx)
		must(j.Write(ctx, Request{Stream: "s", Points: town(1, past, 10)}))
		must(j.Write(ctx, Request{Stream: "s", Points: town(1, past, 10)}))
	}
	if len(c.entries) != 20-maxJoints {
		t.Errorf("%d of 20 batches were sent", len(c.entries))
	}
	cancel()
	must(0, in.joints.Acquire(t.Context(), maxJoints))
}
