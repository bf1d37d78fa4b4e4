package wire

import (
	"testing"

	"google.golang.org/protobuf/proto"

	pb "github.com/octrail/octrail/proto/octrail/v1"
)

func TestARequestWeighsWhatItsSelectionDoes(t *testing.T) {
	const n = 1000
	ring := []*pb.Polygon{{Rings: []*pb.Ring{{Coordinates: make([]float64, n)}}}}
	for want, sel := range map[int64]*pb.Selection{
		n * textWeight:       {Ids: make([]string, n)},
		n * messageWeight:    {Where: []*pb.Filter{{Values: make([]*pb.Value, n)}}},
		n * coordinateWeight: {Within: []*pb.Region{{Polygons: ring}}},
	} {
		request := &pb.CountRequest{Selection: sel}
		data, err := proto.Marshal(request)
		for _, got := range []int64{Weigh(data, request.ProtoReflect().Descriptor()), WeighSelection(sel)} {
			if err != nil || got < want || got > want+n {
				t.Errorf("got %d, want about %d: %v", got, want, err)
			}
		}
	}
}

func FuzzWeigh(f *testing.F) {
	f.Add([]byte("\x12\x04\x2a\x00\x2a\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if got := Weigh(data, new(pb.QueryRequest).ProtoReflect().Descriptor()); got < 0 || got > messageWeight*int64(len(data)) {
			t.Errorf("%d bytes weigh %d", len(data), got)
		}
	})
}
