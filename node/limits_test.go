package node

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/vfs/memfs"
	"github.com/octrail/octrail/node/internal/admission"
	"github.com/octrail/octrail/point"
	pb "github.com/octrail/octrail/proto/octrail/v1"
	"github.com/octrail/octrail/query"
)

// crowdOf returns a point for each of so many objects, each in a place of its own.
func crowdOf(objects int) *point.Batch {
	b := new(point.Batch)
	for i := range objects {
		b.AppendFixed(fmt.Sprint(i), int64(i), int32(i), 0)
	}
	return b
}

func (n *testNode) impatientClient(t *testing.T) *client.Client {
	c := must(client.New(client.Config{Dial: n.Dial, NoWait: true, ReadAheadBytes: 64 << 10}))
	t.Cleanup(func() { check(t, c.Close()) })
	return c
}

func wantClientError(t *testing.T, err, kind error, text string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %v with %q", err, kind, text)
	}
}

func awaitIdleGates(t *testing.T, nodes ...*testNode) {
	t.Helper()
	for _, n := range nodes {
		eventually(t, func() error {
			if s := n.gate.Stats(); s != (admission.Stats{Refused: s.Refused}) {
				return fmt.Errorf("the gate still has %+v", s)
			}
			return nil
		})
	}
}

func TestRequestsPastALimitAreRefusedByName(t *testing.T) {
	n := startInMemory(t)
	check(t, n.write("s", onePoint("a", 0)))
	long, ring := strings.Repeat("x", 257), make([]float64, 2*(geo.MaxVertices+1))
	ring[0] = 1
	for sel, text := range map[*pb.Selection]string{
		{Ids: []string{long}}: "256 bytes",
		{Where: []*pb.Filter{{Name: long, Op: pb.Op_OP_EQUAL, Values: []*pb.Value{{Kind: &pb.Value_Int{}}}}}}: "256 bytes",
		{Within: []*pb.Region{{Polygons: []*pb.Polygon{{Rings: []*pb.Ring{{Coordinates: ring}}}}}}}:           "500,000 vertices",
	} {
		_, err := n.Count(n.ctx, &pb.CountRequest{Stream: "s", Selection: sel})
		wantStatus(t, err, codes.InvalidArgument, text)
	}
	_, err := n.query(&pb.QueryRequest{Stream: "s", Attrs: &pb.AttrNames{Names: []string{long}}})
	wantStatus(t, err, codes.InvalidArgument, "256 bytes")
	_, err = readAll(must(pb.NewObjectServiceClient(n.conn).Nearest(n.ctx, &pb.NearestRequest{Stream: "s", K: query.MaxK + 1})))
	wantStatus(t, err, codes.InvalidArgument, "100,000")

	ids := make([]string, 70_000)
	for i := range ids {
		ids[i] = long[1:]
	}
	_, _, err = n.impatientClient(t).Count(n.ctx, "s", query.Selection{IDs: ids}, client.ReadOptions{})
	wantClientError(t, err, client.ErrExhausted, "limit of 16 MiB")
}

func TestLargeQueriesAreRefusedWhereverMemoryIsTooSmall(t *testing.T) {
	skipIfShort(t)
	const objects = 300_000
	a := startOn(t, memfs.New(), member("small"))
	large := member("large", a)
	large.Roles, large.Memory = []string{"coordinator"}, DefaultMemory
	b, roomy := startOn(t, memfs.New(), large), startInMemory(t)
	crowd := crowdOf(objects)
	check(t, errors.Join(a.write("s", crowd), roomy.write("s", crowd)))

	ctx, all, read := t.Context(), query.Selection{}, client.ReadOptions{}
	for name, ask := range map[string]func(*client.Client) error{
		"count": func(c *client.Client) error {
			_, err := c.CountBy(ctx, "s", all, query.Grouping{By: query.ByID, Top: 1}, read)
			return err
		},
		"latest": func(c *client.Client) error {
			_, err := c.Latest(ctx, "s", query.Selection{Where: []query.Filter{must(query.ParseFilter("absent = 1"))}}, query.Latest{}, read)
			return err
		},
	} {
		for _, n := range []*testNode{a, b} {
			if err := ask(n.impatientClient(t)); errors.Is(err, client.ErrRateLimited) {
				t.Errorf("%s is told to come back: %v", name, err)
			} else {
				wantClientError(t, err, client.ErrExhausted, "21 MiB that a node gives to queries; ask for less, or serve with a larger --memory")
			}
		}
		check(t, ask(roomy.impatientClient(t)))
	}
	_, err := a.impatientClient(t).Encounters(ctx, "s", all, query.Encounters{Window: time.Hour}, read)
	wantClientError(t, err, client.ErrExhausted, "--memory")
	_, err = a.Delete(ctx, &pb.DeleteRequest{Stream: "s", Selection: &pb.Selection{Within: make([]*pb.Region, 200_000)}})
	wantStatus(t, err, codes.ResourceExhausted, "--memory")
	awaitIdleGates(t, a, b, roomy)

	// One node lists and cancels another's query, though its reader has stopped.
	result := must(b.impatientClient(t).Query(ctx, "s", all, client.QueryOptions{}))
	admin := a.impatientClient(t)
	list := must(admin.Queries(ctx))
	if len(list) != 1 || list[0].Node != "large" || list[0].Method != "Query" || list[0].Stream != "s" {
		t.Fatalf("got %+v", list)
	}
	must(admin.CancelQuery(ctx, list[0].ID))
	awaitIdleGates(t, a, b)
	wantClientError(t, drain(result), client.ErrCancelled, "operator")
	_, err = admin.CancelQuery(ctx, list[0].ID)
	wantClientError(t, err, client.ErrNotFound, list[0].ID)
}

func drain(r *client.Result) error {
	for _, err := range r.Batches() {
		if err != nil {
			return err
		}
	}
	return nil
}

func TestStalledReadersMakeWayForOtherQueries(t *testing.T) {
	config := Config{Memory: minMemory, MaxQueries: 1}
	n := startOn(t, memfs.New(), config)
	check(t, n.write("s", crowdOf(50_000)))
	c, limits := n.impatientClient(t), config.queryLimits()
	var stalled []*client.Result
	for range limits.Slots + limits.Sending {
		stalled = append(stalled, must(c.Query(t.Context(), "s", query.Selection{}, client.QueryOptions{Order: client.ByTime})))
	}
	patient := must(client.New(client.Config{Dial: n.Dial}))
	defer patient.Close()
	_, _, err := patient.Count(t.Context(), "s", query.Selection{}, client.ReadOptions{})
	check(t, err)
	var ended int
	for _, result := range stalled {
		if err := drain(result); err != nil {
			ended++
			wantClientError(t, err, client.ErrExhausted, "left unread")
		}
	}
	if ended == 0 || ended == len(stalled) {
		t.Errorf("%d of %d were ended", ended, len(stalled))
	}
	awaitIdleGates(t, n)
}

type sharedBuffer struct {
	sync.Mutex
	text bytes.Buffer
}

func (b *sharedBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.text.Write(p)
}

func TestASlowQueryIsEndedAndLoggedWithoutWhatItSelects(t *testing.T) {
	var log sharedBuffer
	n := startOn(t, memfs.New(), Config{QueryTimeout: time.Millisecond, SlowQuery: time.Millisecond, Logger: slog.New(slog.NewTextHandler(&log, nil))})
	check(t, n.write("s", crowdOf(20_000)))
	sel := query.Selection{Box: &geo.Box{East: 7654321}, IDs: append(crowdOf(10_000).IDs, "somebody")}
	_, err := n.impatientClient(t).Encounters(t.Context(), "s", sel, query.Encounters{Metres: 1000, Window: time.Second}, client.ReadOptions{}) // all meet all
	wantClientError(t, err, client.ErrExhausted, "--query-timeout")
	log.Lock()
	defer log.Unlock()
	if text := log.text.String(); !strings.Contains(text, `method=Encounters stream=s selection="box ids=10001"`) ||
		!strings.Contains(text, "outcome=ResourceExhausted") || strings.Contains(text, "somebody") || strings.Contains(text, "7654321") {
		t.Errorf("the log is:\n%s", text)
	}
}
