package node

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/hilbert"
	"github.com/octrail/octrail/internal/twin"
	"github.com/octrail/octrail/internal/vfs/memfs"
	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/point"
	pb "github.com/octrail/octrail/proto/octrail/v1"
	"github.com/octrail/octrail/query"
)

// agreesInOrder asks for plain rows or columns, ordered and perhaps limited.
func (n *testNode) agreesInOrder(r *rand.Rand, stream string, model *twin.Store, sel query.Selection) error {
	req := &pb.QueryRequest{Stream: stream, Selection: wire.EncodeSelection(sel), Order: pb.Order_ORDER_TIME, Columnar: r.IntN(2) == 0}
	want := model.Select(sel)
	if limit := r.IntN(2 * (len(want) + 1)); limit <= len(want) {
		req.Limit, want = new(uint64(limit)), want[:limit]
	}
	got, err := n.query(req)
	if err == nil && !slices.EqualFunc(got, want, func(a, b point.Point) bool { return reflect.DeepEqual(a, b) }) {
		err = fmt.Errorf("%v gave %d points that are not the %d wanted, in order", req, len(got), len(want))
	}
	return err
}

func TestNodeAgreesWithTheTwin(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r, fsys := rand.New(rand.NewPCG(seed, 0)), memfs.New()
			n := startOn(t, fsys, Config{})
			models := make(map[string]*twin.Store)
			for range 80 {
				stream := fmt.Sprint("s", r.IntN(2))
				switch choice := r.IntN(20); {
				case choice < 14:
					b := twin.RandomBatch(r, 1+r.IntN(300))
					req := &pb.WriteRequest{Stream: stream, Columns: wire.EncodeColumns(b)}
					if choice < 4 {
						req.Columns, req.Points = nil, wire.EncodeRows(b)
					}
					must(n.send(req))
					models[stream] = cmp.Or(models[stream], new(twin.Store))
					models[stream].Write(b)
				case choice == 14:
					check(t, n.compact())
				case choice == 15 && models[stream] != nil:
					check(t, n.drop(stream))
					delete(models, stream)
				case choice == 16:
					check(t, n.stop())
					n = startOn(t, fsys, Config{})
				case choice == 17:
					fsys = fsys.Crash(r)
					check(t, n.stop())
					n = startOn(t, fsys, Config{})
				}
				sel := twin.RandomSelection(r)
				if model := models[stream]; model != nil {
					check(t, n.agrees(stream, model, sel))
					check(t, n.agreesInOrder(r, stream, model, sel))
				} else {
					_, err := n.count(stream, sel)
					wantStatus(t, err, codes.NotFound, stream)
				}
			}
		})
	}
}

func TestAHundredThousandObjectsAtOnePlaceAndTime(t *testing.T) {
	const objects = 100_000
	n := startOn(t, memfs.New(), Config{Memory: minMemory})
	b := new(point.Batch)
	for i := range objects {
		b.AppendFixed(fmt.Sprintf("%06d", i*7919%objects), 1e15, 5, 5)
	}
	for _, step := range []func() error{func() error { return n.write("s", b) }, n.compact, func() error { return n.write("s", b) }} {
		check(t, step())
		got := must(n.query(&pb.QueryRequest{Stream: "s", Order: pb.Order_ORDER_TIME, Columnar: true}))
		if count := must(n.count("s", query.Selection{})); len(got) != objects || count != objects {
			t.Fatalf("got %d points and a count of %d", len(got), count)
		}
		for i, p := range got {
			if must(strconv.Atoi(p.ID)) != i {
				t.Fatalf("object %s came in place %d", p.ID, i)
			}
		}
	}
}

func TestYearOneTheEpochAndTodayAtTheCornersOfTheWorld(t *testing.T) {
	n := startInMemory(t)
	today := time.Now().Truncate(time.Second)
	var (
		model   twin.Store
		corners []geo.Box
	)
	for _, micros := range []int64{today.UnixMicro(), 0, point.MinTime} {
		b := new(point.Batch)
		for _, lon := range []int32{-geo.MaxLon, 0, geo.MaxLon} {
			for _, lat := range []int32{-geo.MaxLat, 0, geo.MaxLat} {
				b.AppendFixed("a", micros, lon, lat)
				corners = append(corners, geo.Box{West: lon, South: lat, East: lon, North: lat})
			}
		}
		check(t, n.write("s", b))
		model.Write(b)
	}
	for _, box := range append(corners, geo.Box{West: geo.MaxLon, South: -geo.MaxLat, East: -geo.MaxLon, North: geo.MaxLat}) {
		check(t, n.agrees("s", &model, query.Selection{Box: &box}))
	}
	s := must(n.GetStream(t.Context(), &pb.GetStreamRequest{Name: "s"})).Stream
	want := &pb.Stream{
		Name: "s", Points: 27, Bytes: s.Bytes, First: timestamppb.New(time.Time{}), Last: timestamppb.New(today),
		Extent: wire.EncodeBox(geo.World()), Shards: 3, Subdomains: 3, MaxFuture: durationpb.New(24 * time.Hour), Retention: durationpb.New(0),
	}
	if !proto.Equal(s, want) {
		t.Errorf("got %v, want %v", s, want)
	}
	for _, sub := range must(n.ListSubdomains(t.Context(), &pb.ListSubdomainsRequest{Stream: "s"})).Subdomains {
		if sub.Points != 9 || sub.Group != 1 || sub.HilbertTo != hilbert.All().To || !sub.From.IsValid() || !sub.To.IsValid() {
			t.Errorf("got subdomain %v", sub)
		}
	}
}

func TestAHundredProducersOfSinglePointsShareSyncs(t *testing.T) {
	const producers, each = 100, 10
	fsys := memfs.New()
	n := startOn(t, fsys, Config{})
	var (
		syncs, sent atomic.Int64
		running     sync.WaitGroup
	)
	fsys.SetHook(func(c memfs.Call) error {
		if c.Op == "Sync" {
			syncs.Add(1)
			time.Sleep(2 * time.Millisecond) // what a disk would take
		}
		return nil
	})
	for producer := range producers {
		running.Go(func() {
			for range each {
				if err := n.write("s", onePoint(fmt.Sprint(producer), sent.Add(1))); err != nil {
					t.Error(err)
				}
			}
		})
	}
	running.Wait()
	if count := must(n.count("s", query.Selection{})); count != producers*each || syncs.Load() >= count {
		t.Errorf("%d points took %d syncs", count, syncs.Load())
	}
}
