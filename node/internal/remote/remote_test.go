package remote

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"reflect"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/internal/vfs/memfs"
	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/node/internal/admission"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/node/internal/peer"
	"github.com/octrail/octrail/node/internal/peerpb"
	"github.com/octrail/octrail/node/internal/raftnode"
	"github.com/octrail/octrail/node/internal/sorter"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
	"github.com/octrail/octrail/scheduler"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// holding is a node with these groups and no catalog.
type holding map[uint64]*group.Group

func (holding) Catalog() *catalog.Catalog        { return nil }
func (h holding) Group(id uint64) *group.Group   { return h[id] }
func (holding) Gate() *admission.Gate            { return nil }
func (holding) Warnings() []string               { return nil }
func (holding) VerifyFiles() []error             { return nil }
func (holding) Sample(uint64) []scheduler.Sample { return nil }

func (holding) Send(context.Context, *group.Group, group.Round, []catalog.Subdomain) (int64, error) {
	return 0, errors.ErrUnsupported
}

// pair is node "b", which leads group 1 and serves subdomain 1, as it is called
// from node "a" and from itself.
type pair struct {
	far, near Node
	network   *peer.Network // a's
	disk      *memfs.FS     // b's
}

func newPair(t *testing.T) pair {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	locate := func(node string) string { return map[string]string{"b": l.Addr().String()}[node] }
	p, network := pair{network: peer.New("cluster", locate), disk: memfs.New()}, peer.New("cluster", locate)
	engine := lsmoctree.NewEngine(lsmoctree.Options{Memory: 32 << 20, FS: p.disk})
	must(0, raftnode.Create(p.disk, group.DurableDir("g"), "b/1", true))
	g := must(group.Open(t.Context(), group.Options{
		ID: 1, Replica: "b/1", Dir: "g", FS: p.disk, Engine: engine, Sorting: must(sorter.NewSpace(p.disk, "scratch", 0)),
		Network: network, Logger: slog.New(slog.DiscardHandler),
	}))
	a, b := Start("a", holding{}, p.network), Start("b", holding{1: g}, network)
	var serving sync.WaitGroup
	serving.Go(func() { network.Serve(l) })
	t.Cleanup(func() {
		must(0, errors.Join(a.Close(), b.Close(), l.Close(), g.Close(), engine.Close()))
		serving.Wait()
	})
	p.far, p.near = a.Node("b"), b.Node("b")
	must(propose(t, p.near, 1, must(group.ActivateEntry(map[uint64]lsmoctree.Shape{1: {To: 1 << 40}}))))
	p.connect(t)
	return p
}

func (p pair) connect(t *testing.T) {
	for {
		if _, err := propose(t, p.far, 1, must(group.MarkEntry(false))); !errors.Is(err, group.ErrUnavailable) {
			must(0, err)
			return
		}
		time.Sleep(time.Millisecond)
	}
}

func propose(t *testing.T, n Node, id uint64, entry group.Entry) (group.Result, error) {
	pending, err := n.Propose(t.Context(), id, entry)
	if err != nil {
		return group.Result{}, err
	}
	return pending(t.Context())
}

// writing returns one writer's n'th write, of a point at second n.
func writing(subdomain uint64, n int) group.Entry {
	b := new(point.Batch)
	must(0, b.Append(point.Point{ID: "a", Time: time.Unix(int64(n), 0), Attrs: map[string]point.Value{"n": point.Int(int64(n)), "m": point.Bool(true)}}))
	return must(group.WriteEntry(group.WriteRequest{Fence: group.Fence{Writer: 1, Sequence: uint64(n)}, Parts: []group.Part{{Subdomain: subdomain, Points: b}}}))
}

func search(t *testing.T, n Node, id uint64, req group.SearchRequest) (points []point.Point, stats query.Stats, err error) {
	stats, err = n.Search(t.Context(), id, req, func(b *point.Batch, _ group.Step) error {
		for row := range b.Len() {
			points = append(points, b.Point(row))
		}
		return nil
	})
	slices.SortFunc(points, func(a, b point.Point) int { return a.Time.Compare(b.Time) })
	return points, stats, err
}

func TestEveryKindOfErrorSurvivesEncoding(t *testing.T) {
	for _, kind := range errorKinds() {
		sent := fmt.Errorf("some words: %w", kind.err)
		got := decodeError(t.Context(), encodeError(sent).Err())
		for _, other := range errorKinds() {
			if errors.Is(got, other.err) != (other == kind) || got.Error() != sent.Error() {
				t.Errorf("%v became %#v", sent, got)
			}
		}
	}
	for sent, want := range map[error]error{
		nil:                      nil,
		context.DeadlineExceeded: context.DeadlineExceeded,
		context.Canceled:         group.ErrUnavailable, // not by this caller, so the node is stopping
		// A replica that damage has stopped leaves the others to serve.
		errors.Join(group.ErrUnavailable, envelope.ErrDamaged):   group.ErrUnavailable,
		errors.Join(catalog.ErrUnavailable, envelope.ErrDamaged): catalog.ErrUnavailable,
	} {
		if got := decodeError(t.Context(), encodeError(sent).Err()); !errors.Is(got, want) {
			t.Errorf("%v became %#v, want %v", sent, got, want)
		}
	}
}

func TestCallsFailAlikeNearAndFar(t *testing.T) {
	p := newPair(t)
	must(propose(t, p.near, 1, writing(1, 2)))
	for name, n := range map[string]Node{"near": p.near, "far": p.far} {
		for _, c := range []struct {
			group, subdomain uint64
			want             error
		}{{9, 1, group.ErrNotLeader}, {1, 9, group.ErrStale}} {
			read := group.Read{Subdomains: []uint64{c.subdomain}}
			written, writeErr := propose(t, n, c.group, writing(c.subdomain, 3))
			if slices.Equal(written.Refused, []int{0}) {
				writeErr = group.ErrStale
			}
			_, _, searchErr := search(t, n, c.group, group.SearchRequest{Read: read, Limit: 1})
			_, countErr := n.Count(t.Context(), &peerpb.CountRequest{Read: EncodeRead(c.group, read)})
			if !errors.Is(writeErr, c.want) || !errors.Is(searchErr, c.want) || !errors.Is(countErr, c.want) {
				t.Errorf("%s: got %v, %v and %v; want %v", name, writeErr, searchErr, countErr, c.want)
			}
		}
		if _, err := propose(t, n, 1, writing(1, 1)); !errors.Is(err, group.ErrSuperseded) {
			t.Errorf("%s: a late write: got %v", name, err)
		}
	}
}

func TestANodeThatCannotBeReachedIsUnavailable(t *testing.T) {
	nodes := Start("a", holding{}, peer.New("cluster", func(string) string { return "" }))
	defer nodes.Close()
	n := nodes.Node("b")
	_, writeErr := n.Propose(t.Context(), 1, writing(1, 1))
	_, _, searchErr := search(t, n, 1, group.SearchRequest{})
	_, leaderErr := n.Leader(t.Context(), new(peerpb.LeaderRequest))
	if want := group.ErrUnavailable; !errors.Is(writeErr, want) || !errors.Is(searchErr, want) || !errors.Is(leaderErr, want) {
		t.Errorf("got %v, %v and %v", writeErr, searchErr, leaderErr)
	}
}

func TestProposalsKeepTheirOrderAndGetTheirOwnAnswers(t *testing.T) {
	p := newPair(t)
	var all []group.Pending
	for n := range 3 * maxUnanswered {
		all = append(all, must(p.far.Propose(t.Context(), 1, writing(uint64(1+n%3/2), n)))) // every third is refused
	}
	var last uint64
	for n, pending := range all {
		result, err := pending(t.Context())
		if err != nil || result.Index <= last || len(result.Refused) != n%3/2 {
			t.Fatalf("proposal %d: got %v at index %d, after %d", n, err, result.Index, last)
		}
		last = result.Index
	}
}

func TestALostConnectionFailsOnlyTheProposalsThatWait(t *testing.T) {
	p := newPair(t)
	var answered, waiting []group.Pending
	for n := range 20 {
		answered = append(answered, must(p.far.Propose(t.Context(), 1, writing(1, n))))
	}
	must(propose(t, p.far, 1, writing(1, 20)))

	resume := make(chan struct{})
	p.disk.SetHook(func(c memfs.Call) error {
		if c.Op == "Sync" {
			<-resume
		}
		return nil
	})
	for n := range 20 {
		waiting = append(waiting, must(p.far.Propose(t.Context(), 1, writing(1, 21+n))))
	}
	p.network.HangUp("b")
	for _, pending := range waiting {
		if _, err := pending(t.Context()); !errors.Is(err, group.ErrUnavailable) {
			t.Errorf("one that waited: got %v", err)
		}
	}
	for _, pending := range answered {
		if _, err := pending(t.Context()); err != nil {
			t.Errorf("one that was answered: got %v", err)
		}
	}
	close(resume)
	p.connect(t)
}

func TestSearchesAnswerAlikeNearAndFar(t *testing.T) {
	p := newPair(t)
	for n := range 10 {
		must(propose(t, p.far, 1, writing(1, n)))
	}
	for points, req := range map[int]group.SearchRequest{
		10: {Limit: math.MaxInt64},
		6:  {Limit: math.MaxInt64, Selection: query.Selection{From: new(time.Unix(4, 0))}, Attrs: query.Attrs{Only: true}},
		3:  {Limit: 3, Earliest: true, Attrs: query.Attrs{Only: true, Names: []string{"n"}}},
	} {
		req.Subdomains = []uint64{1}
		want, wantStats, nearErr := search(t, p.near, 1, req)
		got, stats, err := search(t, p.far, 1, req)
		if err := errors.Join(err, nearErr); err != nil || len(got) != points || !reflect.DeepEqual(got, want) || stats != wantStats {
			t.Errorf("%+v: got %v, %+v and %v; want %v and %+v", req, got, stats, err, want, wantStats)
		}
	}
	enough := errors.New("enough")
	req := group.SearchRequest{Read: group.Read{Subdomains: []uint64{1}}, Limit: 1}
	if _, err := p.far.Search(t.Context(), 1, req, func(*point.Batch, group.Step) error { return enough }); !errors.Is(err, enough) {
		t.Errorf("the caller's own error became %v", err)
	}
}
