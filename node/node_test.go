package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/octrail/octrail/internal/twin"
	"github.com/octrail/octrail/internal/vfs"
	"github.com/octrail/octrail/internal/vfs/memfs"
	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/point"
	pb "github.com/octrail/octrail/proto/octrail/v1"
	"github.com/octrail/octrail/query"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// skipIfShort keeps a test whose point is its volume from the race detector, which makes it ten times as long.
func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("it is long")
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// testNode is a node with generated clients, which hide nothing by retrying.
type testNode struct {
	*Node
	pb.PointServiceClient
	pb.StreamServiceClient
	pb.AdminServiceClient
	conn *grpc.ClientConn
	ctx  context.Context

	abandoned bool // its disk was taken away, so it cannot stop cleanly
}

func tryStart(t *testing.T, fsys vfs.FS, c Config) (*testNode, error) {
	c.Dir = cmp.Or(c.Dir, "data")
	n, err := start(t.Context(), c, fsys)
	if err != nil {
		return nil, err
	}
	conn := must(grpc.NewClient("passthrough:///node", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithStaticStreamWindowSize(64<<10), // so that a client that stops reading soon stalls its call
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return n.Dial(ctx) })))
	return &testNode{n, pb.NewPointServiceClient(conn), pb.NewStreamServiceClient(conn), pb.NewAdminServiceClient(conn), conn, t.Context(), false}, nil
}

// startOn starts a node that the test's end stops, if the test has not.
func startOn(t *testing.T, fsys vfs.FS, c Config) *testNode {
	t.Helper()
	n, err := tryStart(t, fsys, c)
	check(t, err)
	t.Cleanup(func() {
		if err := n.stop(); !n.abandoned {
			check(t, err)
		}
	})
	return n
}

func startInMemory(t *testing.T) *testNode { return startOn(t, memfs.New(), Config{}) }

func (n *testNode) stop() error {
	_ = n.conn.Close() // fails only when repeated
	return n.Close()
}

func (n *testNode) send(req *pb.WriteRequest) (*pb.WriteResponse, error) {
	ctx, cancel := context.WithCancel(n.ctx)
	defer cancel()
	call, err := n.Write(ctx)
	if err != nil {
		return nil, err
	}
	if err := call.Send(req); err != nil && !errors.Is(err, io.EOF) { // Recv has the cause of an EOF
		return nil, err
	}
	return call.Recv()
}

// write fails unless every point is stored.
func (n *testNode) write(stream string, b *point.Batch) error {
	resp, err := n.send(&pb.WriteRequest{Stream: stream, Columns: wire.EncodeColumns(b)})
	if err == nil && int(resp.Written) != b.Len() {
		return errors.New("not all written: " + resp.String())
	}
	return err
}

func (n *testNode) query(req *pb.QueryRequest) ([]point.Point, error) {
	call, err := n.Query(n.ctx, req)
	if err != nil {
		return nil, err
	}
	return readAll(call)
}

func readAll(call pb.PointService_QueryClient) (points []point.Point, err error) {
	for {
		resp, err := call.Recv()
		if errors.Is(err, io.EOF) {
			return points, nil
		} else if err != nil {
			return points, err
		}
		var rows wire.RowDecoder
		for _, row := range resp.Points {
			rows.Add(row)
		}
		b, _ := rows.Finish()
		if resp.Columns != nil {
			b = must(wire.DecodeColumns(resp.Columns))
		}
		for row := range b.Len() {
			points = append(points, b.Point(row))
		}
	}
}

func (n *testNode) count(stream string, sel query.Selection) (int64, error) {
	resp, err := n.Count(n.ctx, &pb.CountRequest{Stream: stream, Selection: wire.EncodeSelection(sel)})
	return int64(resp.GetCount()), err
}

// agrees returns nil if a query and a count both give what the twin does.
func (n *testNode) agrees(stream string, want *twin.Store, sel query.Selection) error {
	got, err := n.query(&pb.QueryRequest{Stream: stream, Selection: wire.EncodeSelection(sel), Columnar: true})
	if err != nil {
		return err
	}
	count, err := n.count(stream, sel)
	if err == nil && count != int64(len(got)) {
		err = fmt.Errorf("counted %d points, but the query gave %d", count, len(got))
	}
	return cmp.Or(err, want.Check(sel, got))
}

func (n *testNode) compact() error {
	_, err := n.Compact(n.ctx, &pb.CompactRequest{})
	return err
}

func (n *testNode) drop(stream string) error {
	_, err := n.DropStream(n.ctx, &pb.DropStreamRequest{Name: stream})
	return err
}

// files lists every file under a directory.
func files(fsys vfs.FS, dir string) (paths []string) {
	names, err := fsys.List(dir)
	if err != nil {
		return []string{dir}
	}
	for _, name := range names {
		paths = append(paths, files(fsys, filepath.Join(dir, name))...)
	}
	return paths
}

func wantStatus(t *testing.T, err error, code codes.Code, text string) {
	t.Helper()
	if s := status.Convert(err); s.Code() != code || !strings.Contains(s.Message(), text) {
		t.Errorf("got %v, want %v with %q", err, code, text)
	}
}

func onePoint(id string, micros int64) *point.Batch {
	b := new(point.Batch)
	b.AppendFixed(id, micros, 0, 0)
	return b
}
