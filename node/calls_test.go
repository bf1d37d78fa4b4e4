package node

import (
	"errors"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/octrail/octrail/internal/vfs/memfs"
	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/point"
	pb "github.com/octrail/octrail/proto/octrail/v1"
	"github.com/octrail/octrail/query"
)

func TestBadPointsAreRejectedByThemselves(t *testing.T) {
	n := startInMemory(t)
	now, zero := timestamppb.Now(), new(0.0)
	resp := must(n.send(&pb.WriteRequest{Stream: "s", Points: []*pb.Point{
		{Id: "good", Time: now, Lon: zero, Lat: zero},
		{Id: "a", Lon: zero, Lat: zero},
		{Id: "a", Time: timestamppb.New(now.AsTime().Add(25 * time.Hour)), Lon: zero, Lat: zero},
		{Id: "a", Time: now, Lon: zero},
		{Time: now, Lon: zero, Lat: zero},
		{Id: "a", Time: now, Lon: new(180.1), Lat: zero},
		{Id: "a", Time: &timestamppb.Timestamp{Seconds: math.MinInt64}, Lon: zero, Lat: zero},
		{Id: "a", Time: now, Lon: zero, Lat: zero, Attrs: map[string]*pb.Value{"x": wire.EncodeValue(point.Float(math.NaN()))}},
		{Id: "good", Time: timestamppb.New(now.AsTime().Add(23 * time.Hour)), Lon: zero, Lat: zero, Attrs: map[string]*pb.Value{"absent": {}}},
	}}))
	var want []point.Rejection
	for i, reason := range []point.Reason{point.NoTime, point.InFuture, point.NoPosition, point.NoID, point.LonRange, point.TimeRange, point.AttrNotFinite} {
		want = append(want, point.Rejection{Row: 1 + i, Reason: reason})
	}
	got := wire.DecodeRejected(resp.Rejected)
	if count := must(n.count("s", query.Selection{})); !slices.Equal(got, want) || resp.Written != 2 || count != 2 {
		t.Errorf("wrote %d, stored %d and rejected %v; want 2 and %v", resp.Written, count, got, want)
	}
}

func TestBadRequestsNameTheirCause(t *testing.T) {
	n := startInMemory(t)
	good := wire.EncodeColumns(onePoint("a", 0))
	must(n.send(&pb.WriteRequest{Stream: "ships", Columns: good, Fence: &pb.Fence{Writer: 1, Epoch: 1}}))
	for _, c := range []struct {
		req  *pb.WriteRequest
		code codes.Code
		text string
	}{
		{&pb.WriteRequest{Stream: "../Ships", Columns: good}, codes.InvalidArgument, "a-z 0-9"},
		{&pb.WriteRequest{Stream: "s", Columns: &pb.Columns{Times: []int64{1}}}, codes.InvalidArgument, "differ in length"},
		{&pb.WriteRequest{Stream: "s", Columns: good, Points: []*pb.Point{{}}}, codes.InvalidArgument, "not both"},
		{&pb.WriteRequest{Stream: "s", Columns: good, Fence: &pb.Fence{}}, codes.InvalidArgument, "writer"},
		{&pb.WriteRequest{Stream: "ships", Columns: good, Fence: &pb.Fence{Writer: 1}}, codes.Aborted, "later batch"},
		{&pb.WriteRequest{Stream: strings.Repeat("s", wire.MaxRequestBytes)}, codes.ResourceExhausted, "16777216"},
	} {
		_, err := n.send(c.req)
		wantStatus(t, err, c.code, c.text)
	}
	for _, c := range []struct {
		req  *pb.QueryRequest
		code codes.Code
		text string
	}{
		{&pb.QueryRequest{Stream: "s"}, codes.NotFound, "the streams are: ships"},
		{&pb.QueryRequest{}, codes.InvalidArgument, "a-z 0-9"},
		{&pb.QueryRequest{Stream: "ships", Order: 9}, codes.InvalidArgument, "order"},
		{&pb.QueryRequest{Stream: "ships", Selection: &pb.Selection{Box: &pb.Box{South: 1}}}, codes.InvalidArgument, "south"},
		{&pb.QueryRequest{Stream: "ships", Attrs: &pb.AttrNames{Names: make([]string, 2000)}}, codes.InvalidArgument, "1,024"},
	} {
		_, err := n.query(c.req)
		wantStatus(t, err, c.code, c.text)
	}
	wantStatus(t, n.drop("s"), codes.NotFound, "ships")
	_, err := n.Compact(t.Context(), &pb.CompactRequest{Stream: "s"})
	wantStatus(t, err, codes.NotFound, "ships")
}

func TestAQueryReturnsTheAttributesAskedFor(t *testing.T) {
	n := startInMemory(t)
	b := onePoint("a", 0)
	b.AddAttr("x").Append(0, point.Int(1))
	b.AddAttr("y").Append(0, point.Int(2))
	check(t, n.write("s", b))
	for _, c := range []struct {
		asked          *pb.AttrNames
		header, onRows []string
	}{
		{nil, []string{"x", "y"}, []string{"x", "y"}},
		{&pb.AttrNames{}, nil, nil},
		{&pb.AttrNames{Names: []string{"z", "y", "z"}}, []string{"z", "y"}, []string{"y"}},
	} {
		resp := must(must(n.Query(t.Context(), &pb.QueryRequest{Stream: "s", Attrs: c.asked})).Recv())
		onRows := slices.Sorted(maps.Keys(resp.Points[0].Attrs))
		if !slices.Equal(resp.Attrs.Names, c.header) || !slices.Equal(onRows, c.onRows) || resp.Stats.GetPointsReturned() != 1 {
			t.Errorf("asking for %v gave %v", c.asked, resp)
		}
	}
}

func TestWritesBeforeABadOneAreStillAcknowledgedInOrder(t *testing.T) {
	n := startInMemory(t)
	call := must(n.Write(t.Context()))
	b := new(point.Batch)
	const good = 20
	for i := range good {
		b.AppendFixed("a", int64(i)<<36, 0, 0) // now and then in a new shard
		check(t, call.Send(&pb.WriteRequest{Stream: "s", Columns: wire.EncodeColumns(b)}))
	}
	check(t, call.Send(&pb.WriteRequest{Stream: "BAD"}))
	for i := range uint32(good) {
		if resp := must(call.Recv()); resp.Written != i+1 {
			t.Fatalf("response %d is %v", i, resp)
		}
	}
	_, err := call.Recv()
	wantStatus(t, err, codes.InvalidArgument, "BAD")
}

func TestStalledClientsBlockNobodyAndLeaveNoSpill(t *testing.T) {
	skipIfShort(t)
	const rows = 300_000 // more than the node lends to sorting
	fsys := memfs.New()
	n := startOn(t, fsys, Config{Memory: minMemory})
	b := new(point.Batch)
	for i := range int64(rows) {
		b.AppendFixed("a", i*7919%rows, 0, 0)
	}
	check(t, n.write("s", b))

	// Each of these reads the start of its answer, and then no more.
	var stalled []pb.PointService_QueryClient
	for _, order := range []pb.Order{pb.Order_ORDER_UNSPECIFIED, pb.Order_ORDER_TIME, pb.Order_ORDER_TIME} {
		call := must(n.Query(t.Context(), &pb.QueryRequest{Stream: "s", Order: order, Columnar: true}))
		must(call.Recv())
		stalled = append(stalled, call)
	}
	deaf := must(n.Write(t.Context()))
	check(t, deaf.Send(&pb.WriteRequest{Stream: "other", Points: make([]*pb.Point, 200_000)})) // whose response fills the window
	if spills := files(fsys, "data/scratch"); len(spills) != 2 {
		t.Errorf("the ordered queries spilled to %v", spills)
	}

	check(t, errors.Join(n.write("s", b), n.compact()))
	if got := must(n.query(&pb.QueryRequest{Stream: "s", Order: pb.Order_ORDER_TIME, Columnar: true})); len(got) != rows ||
		!slices.IsSortedFunc(got, func(a, b point.Point) int { return a.Time.Compare(b.Time) }) {
		t.Errorf("another client got %d points, or got them out of order", len(got))
	}
	check(t, n.drop("s"))
	_, err := readAll(stalled[0])
	wantStatus(t, err, codes.Aborted, "not whole")

	check(t, n.Close()) // with the others still open
	_, err = readAll(stalled[1])
	if spills := files(fsys, "data/scratch"); err == nil || len(spills) > 0 {
		t.Errorf("an answer cut off by Close ended with %v, and left %v", err, spills)
	}
}

func TestCloseKeepsWhatItAcknowledgedAndTellsWritersToRetry(t *testing.T) {
	fsys := memfs.New()
	n := startOn(t, fsys, Config{})
	call := must(n.Write(t.Context()))
	var running sync.WaitGroup
	running.Go(func() {
		for i := int64(0); call.Send(&pb.WriteRequest{Stream: "s", Columns: wire.EncodeColumns(onePoint("a", i))}) == nil; i++ {
			continue
		}
	})
	var acknowledged int64
	for ; ; acknowledged++ {
		if acknowledged == 100 {
			running.Go(func() { must(0, n.Close()) })
		}
		if _, err := call.Recv(); err != nil {
			wantStatus(t, err, codes.Unavailable, "shutting down")
			break
		}
	}
	running.Wait()
	sel := query.Selection{To: new(time.UnixMicro(acknowledged))}
	if count := must(startOn(t, fsys.Crash(nil), Config{}).count("s", sel)); count != acknowledged {
		t.Errorf("%d of %d acknowledged points are there", count, acknowledged)
	}
}
