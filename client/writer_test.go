package client_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/twin"
	"github.com/octrail/octrail/point"
	pb "github.com/octrail/octrail/proto/octrail/v1"
	"github.com/octrail/octrail/query"
)

// The tests in a synctest bubble run on a clock that moves only when every
// goroutine is blocked, so their waits are exact and take no real time.

func TestPointsAreBatchedByCountAndAfterAMoment(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		requests := make(chan *pb.WriteRequest, 10)
		w := fake{write: recording(requests)}.start(t).NewWriter(t.Context(), "s", client.WriterOptions{})
		began := time.Now()
		for range 20_003 {
			must(t, w.Write(point.Point{ID: "a"}))
		}
		for _, want := range []int{10_000, 10_000, 3} { // with no Flush
			if got := len((<-requests).GetColumns().GetTimes()); got != want {
				t.Errorf("a batch of %d points, want %d", got, want)
			}
		}
		if waited := time.Since(began); waited != 10*time.Millisecond {
			t.Errorf("the last points waited %v", waited)
		}
		must(t, w.Close())
	})
}

func TestALargeBatchIsCutByBytesAndAcknowledgedOnce(t *testing.T) {
	requests := make(chan *pb.WriteRequest, 100)
	w := fake{write: recording(requests)}.start(t).NewWriter(t.Context(), "s", client.WriterOptions{})
	b := fixes(t, 0, 200, 0)
	for row := range b.Len() {
		b.AddAttr("text").Append(row, point.Text(strings.Repeat("x", 60_000)))
	}
	want := slices.Clone(b.Time)
	var acks []client.Ack
	must(t, w.WriteBatch(b, func(ack client.Ack) { acks = append(acks, ack) }))
	clear(b.Time) // it is the caller's again
	must(t, w.Close())
	var got []int64
	for len(requests) > 0 {
		r := <-requests
		if got = append(got, r.GetColumns().GetTimes()...); proto.Size(r) > 1<<20 {
			t.Errorf("a request of %d bytes", proto.Size(r))
		}
	}
	if !slices.Equal(got, want) || len(acks) != 1 || acks[0].Written != len(want) {
		t.Errorf("%d rows arrived, acknowledged as %v", len(got), acks)
	}
}

func TestAWriterRunsAheadOfAcknowledgementsButOnlySoFar(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var received atomic.Int64
		c := fake{write: func(call pb.PointService_WriteServer) error {
			for {
				r, err := call.Recv()
				if err != nil {
					return err
				}
				received.Add(int64(proto.Size(r)))
			}
		}}.start(t)
		ctx, cancel := context.WithCancelCause(t.Context())
		w, b := c.NewWriter(ctx, "s", client.WriterOptions{}), fixes(t, 0, 10_000, 0)
		failed := make(chan error, 1)
		go func() {
			var err error
			for i := 0; i < 200 && err == nil; i++ {
				err = w.WriteBatch(b, func(client.Ack) { t.Error("acknowledged by nobody") })
			}
			failed <- err
		}()
		synctest.Wait()
		if got := received.Load(); got < 4<<20 || got > 8<<20 || len(failed) > 0 {
			t.Errorf("%d bytes are in flight; still blocked: %v", got, len(failed) == 0)
		}
		cause := errors.New("tired of waiting")
		cancel(cause)
		wantError(t, <-failed, cause, "")
		wantError(t, w.Close(), cause, "")
	})
}

func TestARetryResumesAtTheFirstUnacknowledgedBatchInANewEpoch(t *testing.T) {
	for name, ending := range map[string]error{
		"unavailable": status.Error(codes.Unavailable, "restarting"), "aborted": status.Error(codes.Aborted, "overtaken"), "ended early": nil,
	} {
		t.Run(name, func(t *testing.T) {
			first, again := make(chan *pb.WriteRequest, 3), make(chan *pb.WriteRequest, 3)
			var calls atomic.Int32
			w := fake{write: func(call pb.PointService_WriteServer) error {
				if calls.Add(1) > 1 {
					return recording(again)(call)
				}
				var r *pb.WriteRequest
				for range 3 {
					r, _ = call.Recv() // a nil request fails the comparison below
					first <- r
				}
				_ = acknowledge(call, r) // the batches are of one size, so this is the first one's
				return ending
			}}.start(t).NewWriter(t.Context(), "s", client.WriterOptions{})
			var order []int
			for i := range 3 {
				must(t, w.WriteBatch(fixes(t, 0, 2, i), func(client.Ack) { order = append(order, i) }))
			}
			must(t, w.Close())
			if !slices.Equal(order, []int{0, 1, 2}) || len(again) != 2 || w.Totals().Written != 6 {
				t.Fatalf("acknowledged %v, %+v; %d sent again", order, w.Totals(), len(again))
			}
			for last := <-first; len(first) > 0; {
				r := <-first
				if f := r.GetFence(); f.GetWriter() == 0 || f.GetSequence() != last.GetFence().GetSequence()+1 {
					t.Errorf("the fence %v follows %v", f, last.GetFence())
				}
				last = proto.CloneOf(r)
				r.Fence.Epoch, r.Fence.Sequence = r.GetFence().GetEpoch()+1, r.GetFence().GetSequence()-1
				if got := <-again; !proto.Equal(got, r) {
					t.Errorf("sent again %v, want %v", got, r)
				}
			}
		})
	}
}

// cutConn fails once it has carried so many bytes to the server.
type cutConn struct {
	net.Conn
	left int
}

func (c *cutConn) Write(data []byte) (int, error) {
	if c.left -= len(data); c.left < 0 {
		return 0, errors.Join(errors.New("the line is cut"), c.Close())
	}
	return c.Conn.Write(data)
}

func TestTheLaterWriteWinsThroughRestartsAndLostConnections(t *testing.T) {
	s, _ := startStore(t)
	var dials atomic.Int32
	c := connect(t, client.Config{Dial: func(ctx context.Context) (net.Conn, error) {
		conn, err := s.dial(ctx)
		if err == nil && dials.Add(1) <= 4 {
			return &cutConn{Conn: conn, left: 600_000}, nil
		}
		return conn, err
	}})
	w := c.NewWriter(t.Context(), "s", client.WriterOptions{})
	r := rand.New(rand.NewPCG(1, 1))
	var want twin.Store
	const batches, rows = 400, 500
	acked := 0
	for version := range batches {
		from := r.IntN(20 * rows)
		b := fixes(t, from, from+rows, version)
		want.Write(b)
		must(t, w.WriteBatch(b, func(client.Ack) {
			if acked++; acked != version+1 {
				t.Errorf("batch %d is acknowledged in place %d", version, acked-1)
			}
		}))
		switch version {
		case 199:
			must(t, w.Flush())
		case 220, 320:
			must(t, s.node.Load().Close())
		case 240, 340:
			s.start(t)
		}
	}
	must(t, w.Close(), want.Check(query.Selection{}, ask(t, c, query.Selection{}, client.QueryOptions{})))
	if w.Totals().Written != batches*rows || dials.Load() < 5 {
		t.Errorf("%+v over %d connections", w.Totals(), dials.Load())
	}
}

func TestAWriterGivesUpAfterRetryFor(t *testing.T) {
	for given, want := range map[time.Duration]time.Duration{0: 30 * time.Second, time.Second: time.Second} {
		synctest.Test(t, func(t *testing.T) {
			c := fake{write: func(pb.PointService_WriteServer) error { return status.Error(codes.Unavailable, "no leader") }}.start(t)
			var stalls []error
			defer func() {
				if stalled := want > 3*time.Second; (len(stalls) == 1) != stalled || stalled && !errors.Is(stalls[0], client.ErrUnavailable) {
					t.Errorf("OnStall heard %v", stalls)
				}
			}()
			options := client.WriterOptions{RetryFor: given, OnStall: func(err error) { stalls = append(stalls, err) }}
			w, began := c.NewWriter(t.Context(), "s", options), time.Now()
			must(t, w.Write(fix(0, 0)))
			wantError(t, w.Flush(), client.ErrUnavailable, "no leader")
			if took := time.Since(began); took != want {
				t.Errorf("gave up after %v, want %v", took, want)
			}
			wantError(t, w.Write(fix(1, 0)), client.ErrUnavailable, "gave up")
			wantError(t, w.Close(), client.ErrUnavailable, "gave up")
		})
	}
}

func TestARefusalOrANonsensicalAcknowledgementIsNotRetried(t *testing.T) {
	rejecting := func(written uint32, rows ...uint32) *pb.WriteResponse {
		return &pb.WriteResponse{Written: written, Rejected: []*pb.Rejected{{Reason: "why", Rows: rows}}}
	}
	for _, response := range []*pb.WriteResponse{nil, rejecting(1), rejecting(3), rejecting(1, 2), rejecting(0, 1, 1)} {
		var calls atomic.Int32
		c := fake{write: func(call pb.PointService_WriteServer) error {
			if calls.Add(1); response == nil {
				return status.Error(codes.ResourceExhausted, "the disk is full")
			}
			return errors.Join(call.Send(response), silent(call))
		}}.start(t)
		_, err := c.Write(t.Context(), "s", fix(0, 0), fix(1, 0))
		if response == nil {
			wantError(t, err, client.ErrExhausted, "the disk is full")
		} else {
			wantError(t, err, nil, "does not fit its batch")
		}
		if calls.Load() != 1 {
			t.Errorf("%v: %d calls", response, calls.Load())
		}
	}
}

var farFuture = time.Date(9000, 1, 1, 0, 0, 0, 0, time.UTC)

func TestRejectionsKeepTheirRowsWhoeverFindsThem(t *testing.T) {
	_, c := startStore(t)
	r := rand.New(rand.NewPCG(1, 1))
	var points []point.Point
	var b point.Batch
	var want []point.Rejection
	for row := range 60_000 { // several requests
		p, reason := fix(row, 0), point.Reason("")
		switch r.IntN(8) {
		case 0:
			p.ID, reason = "\xff", point.NotUTF8 // found by the client
		case 1:
			p.Time, reason = farFuture, point.InFuture // found by the server
		}
		if reason != "" {
			want = append(want, point.Rejection{Row: row, Reason: reason})
		}
		points = append(points, p)
		b.AppendFixed(p.ID, p.Time.UnixMicro(), int32(p.Lon*1e7), int32(p.Lat*1e7))
	}
	got, err := c.Write(t.Context(), "s", points...)
	var ack client.Ack
	w := c.NewWriter(t.Context(), "s", client.WriterOptions{})
	must(t, err, w.WriteBatch(&b, func(a client.Ack) { ack = a }), w.Close())
	count, _, err := c.Count(t.Context(), "s", query.Selection{}, client.ReadOptions{})
	must(t, err)
	if good := len(points) - len(want); !slices.Equal(got, want) || !slices.Equal(ack.Rejected, want) || ack.Written != good || int(count) != good {
		t.Errorf("%d and %d rejected, %d written, %d stored; want %d and %d", len(got), len(ack.Rejected), ack.Written, count, len(want), good)
	}
}

func TestARejectedPointIsAlwaysReportedOnce(t *testing.T) {
	_, c := startStore(t)
	points := []point.Point{fix(0, 0), {ID: "north", Lat: 91}, {ID: "early", Time: farFuture}}
	heard := make(map[string]point.Reason)
	listening := c.NewWriter(t.Context(), "s", client.WriterOptions{OnReject: func(p point.Point, r point.Reason) { heard[p.ID] += r }})
	deaf := c.NewWriter(t.Context(), "s", client.WriterOptions{})
	for _, p := range points {
		must(t, listening.Write(p), deaf.Write(p))
	}
	must(t, listening.Close(), deaf.WriteBatch(batchOf(t, points[2]), nil))
	if !maps.Equal(heard, map[string]point.Reason{"north": point.LatRange, "early": point.InFuture}) {
		t.Errorf("heard of %v", heard)
	}
	err := deaf.Flush()
	rejected, _ := errors.AsType[*client.RejectedError](err)
	if rejected == nil || !maps.Equal(rejected.Points, map[point.Reason]int64{point.LatRange: 1, point.InFuture: 2}) ||
		!errors.Is(err, point.LatRange) || errors.Is(err, point.NoID) {
		t.Errorf("Flush: %v", err)
	}
	must(t, deaf.Write(fix(1, 0)), deaf.Close())
	if got := deaf.Totals(); got != (client.Totals{Written: 2, Rejected: 3}) {
		t.Errorf("%+v", got)
	}
}

func TestAFailureDoesNotPassForMereRejections(t *testing.T) {
	c := fake{write: func(pb.PointService_WriteServer) error { return status.Error(codes.InvalidArgument, "bad name") }}.start(t)
	w := c.NewWriter(t.Context(), "s", client.WriterOptions{})
	must(t, w.Write(point.Point{}), w.Write(fix(0, 0)))
	err := w.Close()
	if _, mere := errors.AsType[*client.RejectedError](err); mere {
		t.Errorf("%v says that the rest was stored", err)
	}
	wantError(t, err, client.ErrInvalid, "no id (1)")
}

func TestWhatNoRequestCanCarryIsLeftOut(t *testing.T) {
	requests := make(chan *pb.WriteRequest, 10)
	c := fake{write: recording(requests)}.start(t)
	huge, text := fix(1, 0), point.Text(strings.Repeat("x", point.MaxTextBytes))
	clear(huge.Attrs)
	for i := range point.MaxAttrs {
		huge.Attrs[fmt.Sprint(i)] = text
	}
	rejected, err := c.Write(t.Context(), "s", fix(0, 0), huge, fix(2, 0))
	if err != nil || !slices.Equal(rejected, []point.Rejection{{Row: 1, Reason: point.TooLarge}}) || len(requests) != 2 {
		t.Errorf("rejected %v in %d requests: %v", rejected, len(requests), err)
	}

	w, b := c.NewWriter(t.Context(), "s", client.WriterOptions{}), fixes(t, 0, 1, 0)
	b.Lat = nil
	wantError(t, w.WriteBatch(b, nil), client.ErrInvalid, "differ in length")
	wantError(t, w.Close(), client.ErrInvalid, "differ in length")
}

func TestCloseStoresEveryPointThatWriteAccepted(t *testing.T) {
	_, c := startStore(t)
	w := c.NewWriter(t.Context(), "s", client.WriterOptions{})
	var accepted atomic.Int64
	var producers sync.WaitGroup
	for producer := range 8 {
		producers.Go(func() {
			for i := producer; ; i += 8 {
				if err := w.Write(fix(i, 0)); err != nil {
					wantError(t, err, client.ErrClosed, "")
					return
				}
				if accepted.Add(1) == 25_000 {
					_ = w.Close() // the call below returns the same
				}
			}
		})
	}
	producers.Wait()
	count, _, err := c.Count(t.Context(), "s", query.Selection{}, client.ReadOptions{})
	must(t, err, w.Close())
	if count != accepted.Load() {
		t.Errorf("%d points are stored of %d", count, accepted.Load())
	}
}

func TestClosingTheClientFailsItsWriters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := fake{write: silent}.start(t)
		w := c.NewWriter(t.Context(), "s", client.WriterOptions{})
		must(t, w.WriteBatch(fixes(t, 0, 1, 0), nil))
		synctest.Wait()
		must(t, c.Close())
		wantError(t, w.Close(), client.ErrClosed, "")
	})
}

func TestAnIDThatNoRowUsesMayBeAnything(t *testing.T) {
	_, c := startStore(t)
	w, b := c.NewWriter(t.Context(), "s", client.WriterOptions{}), fixes(t, 0, 1, 0)
	b.IDs = append(b.IDs, "unused \xff")
	if must(t, w.WriteBatch(b, nil), w.Close()); w.Totals().Written != 1 {
		t.Errorf("got %+v", w.Totals())
	}
}
