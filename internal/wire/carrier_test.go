package wire_test

import (
	"reflect"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/octrail/octrail/internal/fleet"
	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/point"
	pb "github.com/octrail/octrail/proto/octrail/v1"
)

func TestACarrierEncodesWhatTheGeneratedCodeDoes(t *testing.T) {
	for seed := range uint64(40) {
		b, stats := randomBatch(seed, int(seed)), &pb.Stats{Groups: 2}
		data, err := wire.Carrier{Message: &pb.QueryResponse{Stats: stats}, Batches: []*point.Batch{b}}.Append(nil)
		var got pb.QueryResponse
		if err != nil || proto.Unmarshal(data, &got) != nil || !proto.Equal(&got, &pb.QueryResponse{Stats: stats, Columns: wire.EncodeColumns(b)}) {
			t.Fatalf("seed %d: got %v, %v", seed, &got, err)
		}
	}
}

func FuzzCarrierAgreesWithUnmarshal(f *testing.F) {
	for rows := range 4 {
		data := marshal(f, &pb.QueryResponse{Stats: &pb.Stats{Groups: 2}, Columns: wire.EncodeColumns(randomBatch(1, rows))})
		f.Add(data)
		f.Add(slices.Concat(data, data))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		parsed, borrowed := wire.Carrier{Message: new(pb.QueryResponse)}, wire.Carrier{Message: new(pb.QueryResponse)}
		scratch := slices.Clone(data)
		parseErr, borrowErr := parsed.Parse(scratch), borrowed.Borrow(data)
		clear(scratch)
		var twin pb.QueryResponse
		if proto.Unmarshal(data, &twin) != nil {
			return // stricter: it fails a whole message for one id that is not UTF-8
		}
		want, err := wire.DecodeColumns(twin.GetColumns())
		if (err == nil) != (parseErr == nil) || (err == nil) != (borrowErr == nil) {
			t.Fatalf("got %v and %v, want %v", parseErr, borrowErr, err)
		}
		if err != nil || twin.GetColumns() == nil {
			return
		}
		for _, c := range []wire.Carrier{parsed, borrowed} {
			if !proto.Equal(wire.EncodeColumns(c.Batches[0]), wire.EncodeColumns(want)) ||
				!reflect.DeepEqual(wire.DecodeStats(c.Message.(*pb.QueryResponse).GetStats()), wire.DecodeStats(twin.GetStats())) {
				t.Fatalf("got %v with %v, want %v", c.Message, points(c.Batches[0]), &twin)
			}
		}
	})
}

func BenchmarkColumns(b *testing.B) {
	batches := slices.Collect(fleet.Config{Rows: 10_000, Objects: 5000}.Batches(10_000))
	b.Run("carrier", func(b *testing.B) {
		for b.Loop() {
			data, _ := wire.Carrier{Message: new(pb.QueryResponse), Batches: batches}.Append(nil)
			if err := (&wire.Carrier{Message: new(pb.QueryResponse)}).Parse(data); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("generated", func(b *testing.B) {
		for b.Loop() {
			if _, err := wire.DecodeColumns(sent(b, wire.EncodeColumns(batches[0]))); err != nil {
				b.Fatal(err)
			}
		}
	})
}
