package client_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/twin"
	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/point"
	pb "github.com/octrail/octrail/proto/octrail/v1"
	"github.com/octrail/octrail/query"
)

func TestAnswersAgreeWithTheTwin(t *testing.T) {
	_, c := startStore(t)
	var stored twin.Store
	w := c.NewWriter(t.Context(), "s", client.WriterOptions{})
	for _, b := range []*point.Batch{fixes(t, 0, 40_000, 0), fixes(t, 100, 300, 1)} { // more than one response
		stored.Write(b)
		must(t, w.WriteBatch(b, nil))
	}
	must(t, w.Close())
	rewritten, err := query.ParseFilter("n > 0")
	must(t, err)
	for _, sel := range []query.Selection{
		{},
		{Box: &geo.Box{West: 170e7, East: -170e7, North: 85e7}},
		{From: new(fix(10, 0).Time), To: new(fix(500, 0).Time), IDs: []string{"v10", "v0"}},
		{Where: []query.Filter{rewritten}},
		{IDs: []string{"nobody"}},
	} {
		want := stored.Select(sel)
		must(t, stored.Check(sel, ask(t, c, sel, client.QueryOptions{})))
		if count, stats, err := c.Count(t.Context(), "s", sel, client.ReadOptions{}); err != nil || int(count) != len(want) || stats.PointsReturned != count {
			t.Errorf("%+v: counted %d, %+v, %v; want %d", sel, count, stats, err, len(want))
		}
		want = want[:min(len(want), 7)]
		for i := range want {
			want[i].Attrs = nil
		}
		got := ask(t, c, sel, client.QueryOptions{Order: client.ByTime, Limit: new(7), Attrs: query.Attrs{Only: true}})
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%+v: the first are %v, want %v", sel, got, want)
		}
	}
	if got := ask(t, c, query.Selection{}, client.QueryOptions{Limit: new(0)}); got != nil {
		t.Errorf("a limit of 0 gave %d points", len(got))
	}
}

func TestKeptBatchesShareNothingWithOthers(t *testing.T) {
	_, c := startStore(t)
	var model twin.Store
	written := fixes(t, 0, 20_000, 1)
	for at := range int64(60_000) { // many batches to a pack
		written.AppendFixed("steady", at*1e6, int32(at), 0)
	}
	model.Write(written)
	w := c.NewWriter(t.Context(), "s", client.WriterOptions{})
	must(t, w.WriteBatch(written, nil), w.Close())
	_, err := c.Compact(t.Context(), "")
	must(t, err)

	result, err := c.Query(t.Context(), "s", query.Selection{}, client.QueryOptions{})
	must(t, err)
	var kept []*point.Batch
	for b, err := range result.Batches() {
		must(t, err)
		kept = append(kept, b)
	}
	some := query.Selection{IDs: []string{"v7", "v8", "v9"}}
	for range 3 { // Points borrows
		must(t, model.Check(some, ask(t, c, some, client.QueryOptions{})))
	}
	var points []point.Point
	for _, b := range kept {
		points = append(points, twin.Points(b)...)
		b.Reset()
	}
	must(t, model.Check(query.Selection{}, points))
}

func TestAStreamIsDescribedCompactedVerifiedAndDropped(t *testing.T) {
	_, c := startStore(t)
	ctx := t.Context()
	_, writeErr := c.Write(ctx, "s", fix(1, 0), fix(2, 0), fix(1, 1))
	bytes, compactErr := c.Compact(ctx, "s")
	s, streamErr := c.Stream(ctx, "s")
	streams, streamsErr := c.Streams(ctx)
	subdomains, subdomainsErr := c.Subdomains(ctx, "s")
	report, verifyErr := c.Verify(ctx)
	cluster, statusErr := c.Status(ctx)
	must(t, writeErr, compactErr, streamErr, streamsErr, subdomainsErr, verifyErr, statusErr)
	want := client.Stream{
		Name: "s", Points: 2, Bytes: bytes, First: fix(1, 0).Time, Last: fix(2, 0).Time,
		Extent: geo.Box{West: -179e7, South: 1e7, East: -178e7, North: 2e7},
		Attrs:  []string{"n"}, Shards: 1, Subdomains: 1, MaxFuture: 24 * time.Hour,
	}
	if bytes == 0 || !reflect.DeepEqual(s, want) || !reflect.DeepEqual(streams, []client.Stream{want}) {
		t.Errorf("got %+v and %+v, want %+v", s, streams, want)
	}
	if len(subdomains) != 1 || subdomains[0].Points != 2 || subdomains[0].From.After(s.First) || !subdomains[0].To.After(s.Last) {
		t.Errorf("subdomains: %+v", subdomains)
	}
	if !reflect.DeepEqual(report, client.Report{Tables: 1, Bytes: bytes}) {
		t.Errorf("verified: %+v", report)
	}
	if !cluster.Healthy || cluster.Nodes[0].State != "up" || cluster.Groups[0].Leader != cluster.Nodes[0].Name {
		t.Errorf("status: %+v", cluster)
	}
	must(t, c.DropStream(ctx, "s"))
	_, err := c.Query(ctx, "s", query.Selection{}, client.QueryOptions{})
	wantError(t, err, client.ErrNotFound, `"s"`)
}

// answering sends one good response, and leaves the rest of the call to then.
func answering(t *testing.T, then func(pb.PointService_QueryServer) error) *client.Result {
	first := &pb.QueryResponse{Attrs: &pb.AttrNames{Names: []string{"n"}}, Columns: wire.EncodeColumns(fixes(t, 0, 2, 0))}
	c := fake{query: func(call pb.PointService_QueryServer) error {
		if err := call.Send(first); err != nil {
			return err
		}
		return then(call)
	}}.start(t)
	result, err := c.Query(t.Context(), "s", query.Selection{}, client.QueryOptions{})
	must(t, err)
	return result
}

func drain(t *testing.T, result *client.Result) (points int, failure error) {
	for _, err := range result.Points() {
		if failure != nil {
			t.Errorf("the answer goes on after %v", failure)
		}
		if failure = err; err == nil {
			points++
		}
	}
	return points, failure
}

func TestAResultGivesItsNamesFirstAndItsStatsLast(t *testing.T) {
	result := answering(t, func(call pb.PointService_QueryServer) error {
		return call.Send(&pb.QueryResponse{Stats: &pb.Stats{LeavesRead: 3}})
	})
	if !slices.Equal(result.Attrs(), []string{"n"}) {
		t.Errorf("names: %q", result.Attrs())
	}
	if points, err := drain(t, result); points != 2 || err != nil || result.Stats().LeavesRead != 3 {
		t.Errorf("%d points, %+v, %v", points, result.Stats(), err)
	}
	_, err := drain(t, result) // must not pass for an empty answer
	wantError(t, err, client.ErrClosed, "")
}

func TestAnAnswerThatIsNotWholeEndsWithAnError(t *testing.T) {
	for want, then := range map[string]func(pb.PointService_QueryServer) error{
		"bad checksum": func(pb.PointService_QueryServer) error { return status.Error(codes.DataLoss, "bad checksum") },
		"malformed answer": func(call pb.PointService_QueryServer) error {
			return call.Send(&pb.QueryResponse{Columns: &pb.Columns{Times: []int64{0}}})
		},
	} {
		points, err := drain(t, answering(t, then))
		if wantError(t, err, nil, want); points != 2 {
			t.Errorf("%d points came before %v", points, err)
		}
	}
}

func TestAPartialAnswerComesWithWhatItLacks(t *testing.T) {
	c := fake{count: func() error { return nil }, query: func(call pb.PointService_QueryServer) error {
		return call.Send(&pb.QueryResponse{Columns: wire.EncodeColumns(fixes(t, 0, 2, 0))})
	}}.start(t)
	options := client.ReadOptions{Stale: true, Partial: true}
	result, err := c.Query(t.Context(), "s", query.Selection{}, client.QueryOptions{ReadOptions: options})
	must(t, err)
	points, queryErr := drain(t, result)
	count, _, countErr := c.Count(t.Context(), "s", query.Selection{}, options)
	for _, err := range []error{queryErr, countErr} {
		if partial, _ := errors.AsType[*client.PartialError](err); partial == nil || !slices.Equal(partial.Missing, []string{"this", "that"}) {
			t.Errorf("got %v", err)
		}
	}
	if points != 2 || count != 2 {
		t.Errorf("got %d points and a count of %d", points, count)
	}
}

func TestLeavingTheLoopOrClosingEndsTheQueryOnTheServer(t *testing.T) {
	ended := make(chan struct{}, 1)
	untilCancelled := func(call pb.PointService_QueryServer) error {
		<-call.Context().Done()
		ended <- struct{}{}
		return nil
	}
	for range answering(t, untilCancelled).Points() {
		break
	}
	<-ended
	result := answering(t, untilCancelled)
	result.Close()
	<-ended
	_, err := drain(t, result)
	wantError(t, err, client.ErrClosed, "")
}

func TestEachStatusBecomesItsKindOfError(t *testing.T) {
	for code, kind := range map[codes.Code]error{
		codes.NotFound: client.ErrNotFound, codes.InvalidArgument: client.ErrInvalid, codes.Unavailable: client.ErrUnavailable,
		codes.ResourceExhausted: client.ErrExhausted, codes.DataLoss: client.ErrDamaged, codes.Internal: nil,
	} {
		c := fake{count: func() error { return status.Error(code, "the server's words") }}.start(t)
		_, _, err := c.Count(t.Context(), "s", query.Selection{}, client.ReadOptions{})
		wantError(t, err, kind, "the server's words")
	}
	c := fake{}.start(t)
	_, err := c.Status(t.Context())
	wantError(t, err, nil, "is not an Octrail server")

	ctx, cancel := context.WithCancelCause(t.Context())
	cause := errors.New("the caller's reason")
	cancel(cause)
	_, err = c.Status(ctx)
	wantError(t, err, cause, "")

	must(t, c.Close())
	_, err = c.Status(t.Context())
	wantError(t, err, client.ErrClosed, "")
}

func TestAWrongRequestIsRefusedWithoutAServer(t *testing.T) {
	c := connect(t, client.Config{Dial: func(context.Context) (net.Conn, error) { return nil, errors.New("dialled") }})
	asking := func(stream string, sel query.Selection, options client.QueryOptions) error {
		_, err := c.Query(t.Context(), stream, sel, options)
		return err
	}
	_, writeErr := c.Write(t.Context(), "w\xff", fix(0, 0))
	_, addrErr := client.New(client.Config{Addrs: []string{"127.0.0.1"}})
	for want, err := range map[string]error{
		"id is empty":        asking("s", query.Selection{IDs: []string{""}}, client.QueryOptions{}),
		"-1 is negative":     asking("s", query.Selection{}, client.QueryOptions{Limit: new(-1)}),
		"Only is not set":    asking("s", query.Selection{}, client.QueryOptions{Attrs: query.Attrs{Names: []string{"n"}}}),
		`"q\xff" is not UTF`: asking("q\xff", query.Selection{}, client.QueryOptions{}),
		`"w\xff" is not UTF`: writeErr,
		"is not HOST:PORT":   addrErr,
	} {
		wantError(t, err, client.ErrInvalid, want)
	}
}

func TestAServerThatNeverAnsweredIsNotWaitedFor(t *testing.T) {
	c := connect(t, client.Config{Dial: func(context.Context) (net.Conn, error) { return nil, errors.New("nobody there") }})
	w := c.NewWriter(t.Context(), "s", client.WriterOptions{RetryFor: time.Hour})
	must(t, w.Write(fix(0, 0)))
	wantError(t, w.Close(), client.ErrUnavailable, "cannot reach the server: is `octrail serve` running? (nobody there)")
}

func TestTheFirstAddressThatAnswersIsUsed(t *testing.T) {
	web := httptest.NewServer(http.NotFoundHandler())
	defer web.Close()
	wrong := web.Listener.Addr().String()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	fake{count: func() error { return nil }}.serve(t, l)

	_, _, err = connect(t, client.Config{Addrs: []string{wrong, l.Addr().String()}}).Count(t.Context(), "s", query.Selection{}, client.ReadOptions{})
	must(t, err)
	_, _, err = connect(t, client.Config{Addrs: []string{wrong}}).Count(t.Context(), "s", query.Selection{}, client.ReadOptions{})
	wantError(t, err, client.ErrUnavailable, "cannot reach "+wrong)
}
