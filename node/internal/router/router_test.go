package router

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/node/internal/peer"
	"github.com/octrail/octrail/node/internal/peerpb"
	"github.com/octrail/octrail/node/internal/remote"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// empty is a node with no replica.
type empty struct{ remote.Local }

func (empty) Catalog() *catalog.Catalog { return nil }
func (empty) Group(uint64) *group.Group { return nil }

// newRouter returns that of node "a", for which group 1 is on "b" and on "c", which is down.
func newRouter(t *testing.T, addrOfB string) *Router {
	view := &catalog.View{
		Nodes: []catalog.Node{{ID: "a"}, {ID: "b", Name: "bravo"}, {ID: "c", Name: "charlie"}}, Voters: []string{"b", "c"},
		Groups: []catalog.Group{{ID: 1, Replicas: []catalog.Replica{{Node: "b"}, {Node: "c"}}}},
	}
	nodes := remote.Start("a", empty{}, peer.New("cluster", func(node string) string { return map[string]string{"b": addrOfB}[node] }))
	t.Cleanup(func() { must(0, nodes.Close()) })
	return &Router{Self: "a", Nodes: nodes, View: func() *catalog.View { return view }, Up: func() []string { return []string{"a", "b"} }}
}

// flaky is a leader whose first call of substance breaks off.
type flaky struct {
	peerpb.UnimplementedPeerServiceServer
	midway bool // a search sends the first of its two points first
	calls  atomic.Int32
}

func (f *flaky) fail() error {
	if f.calls.Add(1) == 1 {
		return status.Error(codes.Unavailable, "")
	}
	return nil
}

func (*flaky) Leader(context.Context, *peerpb.LeaderRequest) (*peerpb.LeaderResponse, error) {
	return &peerpb.LeaderResponse{Replica: "b/1"}, nil
}

func (f *flaky) Search(req *peerpb.SearchRequest, call peerpb.PeerService_SearchServer) error {
	err := f.fail()
	for done := req.GetFrom().GetDone(); done < 2 && (err == nil || f.midway && done == 0); done++ {
		b := new(point.Batch)
		b.AppendFixed("a", int64(done), 0, 0)
		must(0, call.SendMsg(wire.Carrier{Message: &peerpb.SearchResponse{Progress: &peerpb.Progress{Done: done + 1}}, Batches: []*point.Batch{b}}))
	}
	return err
}

func (f *flaky) Propose(call peerpb.PeerService_ProposeServer) error {
	for {
		if _, err := call.Recv(); err != nil {
			return err
		}
		if err := f.fail(); err != nil {
			return err
		}
		must(0, call.Send(new(peerpb.ProposeResponse)))
	}
}

// start runs it as node "b".
func (f *flaky) start(t *testing.T) *Router { return startAsB(t, f) }

func startAsB(t *testing.T, b peerpb.PeerServiceServer) *Router {
	l, network := must(net.Listen("tcp", "127.0.0.1:0")), peer.New("cluster", nil)
	server := grpc.NewServer(grpc.ForceServerCodecV2(wire.NewCodec(new(wire.Buffers))), grpc.WaitForHandlers(true))
	peerpb.RegisterPeerServiceServer(server, b)
	calls := network.Listen(peer.Address("b", "calls"))
	var serving sync.WaitGroup
	serving.Go(func() { network.Serve(l) })
	serving.Go(func() { _ = server.Serve(calls) }) // the calls fail if this does
	t.Cleanup(func() {
		server.Stop()
		must(0, l.Close())
		serving.Wait()
	})
	return newRouter(t, l.Addr().String())
}

func TestASearchGoesOnFromWhereItBrokeOff(t *testing.T) {
	errTaker := fmt.Errorf("the taker's own file is %w", lsmoctree.ErrDamaged)
	for _, c := range []struct {
		midway, earliest bool
		taking           error
		want             []int64
		err              error
	}{
		{false, false, nil, []int64{0, 1}, nil},
		{true, false, nil, []int64{0, 1}, nil},
		{true, true, nil, []int64{0}, group.ErrUnavailable}, // a sorted answer has no place to go on from
		{false, false, errTaker, []int64{0}, errTaker},
	} {
		var got []int64
		req := group.SearchRequest{Limit: math.MaxInt64, Earliest: c.earliest}
		_, err := (&flaky{midway: c.midway}).start(t).Search(t.Context(), 1, req, func(b *point.Batch, _ group.Step) error {
			got = append(got, b.Time...)
			return c.taking
		})
		if !errors.Is(err, c.err) || !slices.Equal(got, c.want) {
			t.Errorf("%+v: got %v and %v", c, got, err)
		}
	}
}

// bereft is a leader that breaks off within subdomain 1, and has then lost subdomain 2 to a transfer.
type bereft struct{ flaky }

var errTransferred = status.Error(codes.Internal, "subdomain 2 was transferred")

func (f *bereft) Search(req *peerpb.SearchRequest, call peerpb.PeerService_SearchServer) error {
	err, from := f.fail(), req.GetFrom()
	if err == nil && slices.Contains(req.GetRead().GetSubdomains()[from.GetDone():], 2) {
		return errTransferred
	}
	b := new(point.Batch)
	b.AppendFixed("a", int64(len(from.GetPath())), 0, 0)
	must(0, call.SendMsg(wire.Carrier{Message: &peerpb.SearchResponse{Progress: &peerpb.Progress{Path: []byte{1}}}, Batches: []*point.Batch{b}}))
	return err
}

func TestASearchFinishesAHalfReadSubdomainThoughALaterOneWasTransferred(t *testing.T) {
	var got []int64
	var reached group.Progress
	req := group.SearchRequest{Read: group.Read{Subdomains: []uint64{1, 2}}, Limit: math.MaxInt64}
	_, err := startAsB(t, new(bereft)).Search(t.Context(), 1, req, func(b *point.Batch, p group.Step) error {
		got, reached = append(got, b.Time...), p.Progress
		return nil
	})
	if !strings.Contains(fmt.Sprint(err), "was transferred") || !slices.Equal(got, []int64{0, 1}) || reached.Done != 1 || len(reached.Path) > 0 {
		t.Errorf("got %v, up to %+v, and %v", got, reached, err)
	}
}

func TestAWriteThatHasLeftIsNotSentAgain(t *testing.T) {
	leader := new(flaky)
	_, err := must(leader.start(t).Write(t.Context(), 1, nil))(t.Context())
	if !errors.Is(err, group.ErrUnavailable) || leader.calls.Load() != 1 {
		t.Errorf("got %v after %d calls", err, leader.calls.Load())
	}
}

func TestADeleteThatHasLeftIsNotSentAgain(t *testing.T) {
	leader := new(flaky)
	if _, err := leader.start(t).ApplyOnce(t.Context(), 1, nil); !errors.Is(err, group.ErrUnavailable) || leader.calls.Load() != 1 {
		t.Errorf("got %v after %d calls", err, leader.calls.Load())
	}
}

func TestAChangeThatMayBeRepeatedIsSentAgain(t *testing.T) {
	leader := new(flaky)
	if err := leader.start(t).Activate(t.Context(), 1, nil); err != nil || leader.calls.Load() != 2 {
		t.Errorf("got %v after %d calls", err, leader.calls.Load())
	}
}

func TestCallsShareOneWaitForALeaderAndThenNameWhoIsDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, began := newRouter(t, ""), time.Now()
		const why = "unavailable: at least 1 of its 2 nodes cannot be reached (charlie)"
		for _, read := range []group.Read{{}, {}, {Stale: true}} {
			_, _, err := r.Count(t.Context(), 1, read, query.Selection{})
			if waited := time.Since(began); !errors.Is(err, group.ErrUnavailable) || !strings.HasSuffix(err.Error(), why) || waited/patience != 1 {
				t.Errorf("%+v: got %v after %v", read, err, waited)
			}
		}
		if _, err := r.Submit(t.Context(), nil); !errors.Is(err, catalog.ErrUnavailable) || !strings.HasSuffix(err.Error(), why) {
			t.Errorf("the catalog: got %v", err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), patience/2)
		defer cancel()
		if _, err := r.Loads(ctx, 1, nil); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a later call should wait anew, until its caller gives up: got %v", err)
		}
	})
}
