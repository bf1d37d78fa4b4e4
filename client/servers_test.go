package client_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/test/bufconn"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/node"
	"github.com/octrail/octrail/point"
	pb "github.com/octrail/octrail/proto/octrail/v1"
	"github.com/octrail/octrail/query"
)

type attrs = map[string]point.Value

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err, kind error, text string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %v with %q", err, kind, text)
	}
}

// fix returns the n'th version of the i'th point.
func fix(i, n int) point.Point {
	return point.Point{
		ID: fmt.Sprint("v", i%50), Time: time.Unix(1_700_000_000+int64(i), 0).UTC(), Lon: float64(i%360 - 180), Lat: float64(i % 90),
		Attrs: attrs{"n": point.Int(int64(n))},
	}
}

func batchOf(t *testing.T, points ...point.Point) *point.Batch {
	b := new(point.Batch)
	for _, p := range points {
		must(t, b.Append(p))
	}
	return b
}

func fixes(t *testing.T, from, to, version int) *point.Batch {
	b := new(point.Batch)
	for i := from; i < to; i++ {
		must(t, b.Append(fix(i, version)))
	}
	return b
}

func connect(t *testing.T, config client.Config) *client.Client {
	c, err := client.New(config)
	must(t, err)
	t.Cleanup(func() { must(t, c.Close()) })
	return c
}

func ask(t *testing.T, c *client.Client, sel query.Selection, options client.QueryOptions) (points []point.Point) {
	t.Helper()
	result, err := c.Query(t.Context(), "s", sel, options)
	must(t, err)
	for p, err := range result.Points() {
		must(t, err)
		points = append(points, p)
	}
	return points
}

// store is a real node, reached in memory, that can be restarted.
type store struct {
	dir  string
	node atomic.Pointer[node.Node]
}

func startStore(t *testing.T) (*store, *client.Client) {
	s := &store{dir: t.TempDir()}
	s.start(t)
	t.Cleanup(func() { must(t, s.node.Load().Close()) })
	return s, connect(t, client.Config{Dial: s.dial})
}

func (s *store) start(t *testing.T) {
	n, err := node.Start(t.Context(), node.Config{Dir: s.dir})
	must(t, err)
	s.node.Store(n)
}

func (s *store) dial(ctx context.Context) (net.Conn, error) { return s.node.Load().Dial(ctx) }

// fake is a server whose calls a test scripts.
type fake struct {
	pb.UnimplementedPointServiceServer
	pb.UnimplementedStreamServiceServer
	write func(pb.PointService_WriteServer) error
	query func(pb.PointService_QueryServer) error
	count func() error
	drop  func() error
}

func (f fake) Write(call pb.PointService_WriteServer) error { return f.write(call) }

func (f fake) Query(r *pb.QueryRequest, call pb.PointService_QueryServer) error {
	if err := f.query(call); err != nil || missing(r.GetRead()) == nil {
		return err
	}
	return call.Send(&pb.QueryResponse{Stats: new(pb.Stats), Missing: missing(r.GetRead())})
}

func (f fake) Count(_ context.Context, r *pb.CountRequest) (*pb.CountResponse, error) {
	return &pb.CountResponse{Count: 2, Missing: missing(r.GetRead())}, f.count()
}

func (f fake) DropStream(context.Context, *pb.DropStreamRequest) (*pb.DropStreamResponse, error) {
	return new(pb.DropStreamResponse), f.drop()
}

func (f fake) Delete(context.Context, *pb.DeleteRequest) (*pb.DeleteResponse, error) {
	return new(pb.DeleteResponse), f.drop()
}

// missing is what a fake leaves out of an answer that is both stale and partial.
func missing(read *pb.ReadOptions) []string {
	if read.GetStale() && read.GetPartial() {
		return []string{"this", "that"}
	}
	return nil
}

// serve keeps gRPC's default limit of 4 MiB for a request.
func (f fake) serve(t *testing.T, l net.Listener) {
	server := grpc.NewServer(grpc.WaitForHandlers(true))
	pb.RegisterPointServiceServer(server, f)
	pb.RegisterStreamServiceServer(server, f)
	go func() { _ = server.Serve(l) }() // the calls fail if this does
	t.Cleanup(server.Stop)
}

func (f fake) start(t *testing.T) *client.Client {
	l := bufconn.Listen(1 << 20)
	f.serve(t, l)
	return connect(t, client.Config{Dial: l.DialContext})
}

func acknowledge(call pb.PointService_WriteServer, r *pb.WriteRequest) error {
	return call.Send(&pb.WriteResponse{Written: uint32(len(r.GetColumns().GetTimes()))})
}

// recording acknowledges every request, after handing it to the test.
func recording(requests chan<- *pb.WriteRequest) func(pb.PointService_WriteServer) error {
	return func(call pb.PointService_WriteServer) error {
		for {
			r, err := call.Recv()
			if err != nil {
				return err
			}
			requests <- r
			if err := acknowledge(call, r); err != nil {
				return err
			}
		}
	}
}

// silent reads every request and acknowledges none.
func silent(call pb.PointService_WriteServer) error {
	for {
		if _, err := call.Recv(); err != nil {
			return err
		}
	}
}
