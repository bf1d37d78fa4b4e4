package node

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/octrail/octrail/internal/codec"
	"github.com/octrail/octrail/internal/twin"
	"github.com/octrail/octrail/internal/vfs/memfs"
	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/point"
	pb "github.com/octrail/octrail/proto/octrail/v1"
	"github.com/octrail/octrail/query"
)

// queryPacked returns all of stream "s", and how many of its points came in packs.
func (n *testNode) queryPacked(t *testing.T, version uint32) (points []point.Point, packed int, err error) {
	call, err := n.Query(t.Context(), &pb.QueryRequest{Stream: "s", Columnar: true, PackVersion: version})
	for err == nil {
		var resp *pb.QueryResponse
		if resp, err = call.Recv(); resp.GetColumns() != nil {
			points = append(points, twin.Points(must(wire.DecodeColumns(resp.Columns)))...)
		}
		if len(resp.GetPack()) > 0 {
			more := must(twin.Unpack(resp.Pack))
			points, packed = append(points, more...), packed+len(more)
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return points, packed, err
}

func TestLeavesComePackedFromAnyNodeOnlyToThoseWhoCanReadThem(t *testing.T) {
	var model twin.Store
	r, b := rand.New(rand.NewPCG(1, 0)), new(point.Batch)
	for range 20_000 {
		b.AppendFixed(fmt.Sprint(r.IntN(100)), 1e15+r.Int64N(1e6), r.Int32N(1e6), r.Int32N(1e6))
	}
	holder := startOn(t, memfs.New(), member("a"))
	check(t, holder.write("s", b))
	check(t, holder.compact())
	model.Write(b)
	c := member("b", holder)
	c.Roles = []string{"coordinator"}
	other := startOn(t, memfs.New(), c)

	for _, n := range []*testNode{holder, other} {
		for _, version := range []uint32{0, codec.PackVersion, codec.PackVersion + 1} {
			retry(t, func() error {
				points, packed, err := n.queryPacked(t, version)
				if err != nil {
					return err
				}
				if (packed > 0) != (version == codec.PackVersion) {
					t.Errorf("asking for version %d gives %d points in packs", version, packed)
				}
				return model.Check(query.Selection{}, points)
			})
		}
	}
}

func TestNoPackComesFromWhereExpiredPointsMayLie(t *testing.T) {
	b, now := new(point.Batch), point.Micros(time.Now())
	for row := range int32(20_000) {
		b.AppendFixed("a", now-int64(row)*1e6, row, row)
	}
	n := startOn(t, memfs.New(), member("a"))
	check(t, n.write("s", b))
	check(t, n.compact())
	if _, packed, err := n.queryPacked(t, codec.PackVersion); err != nil || packed == 0 {
		t.Fatalf("%d points were packed: %v", packed, err)
	}
	check(t, n.retain(time.Minute))
	if points, packed, err := n.queryPacked(t, codec.PackVersion); err != nil || packed > 0 || len(points) == 0 {
		t.Errorf("%d of %d points were packed: %v", packed, len(points), err)
	}
}
