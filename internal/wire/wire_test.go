package wire_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/twin"
	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/point"
	pb "github.com/octrail/octrail/proto/octrail/v1"
	"github.com/octrail/octrail/query"
)

var values = []point.Value{
	point.Int(0), point.Int(math.MinInt64), point.Float(0), point.Float(-2.5), point.Bool(false), point.Bool(true),
	point.Text(""), point.Text(strings.Repeat("é", 400)),
}

// randomBatch has attributes that are dense or sparse, and of one kind or of many.
func randomBatch(seed uint64, rows int) *point.Batch {
	r := rand.New(rand.NewPCG(seed, 1))
	b := new(point.Batch)
	for row := range rows {
		b.AppendFixed(fmt.Sprint(r.IntN(20)), point.MinTime+r.Int64N(point.MaxTime-point.MinTime),
			int32(r.Int64N(2*geo.MaxLon)-geo.MaxLon), r.Int32N(2*geo.MaxLat)-geo.MaxLat)
		b.AddAttr("dense").Append(row, values[seed%uint64(len(values))])
		b.AddAttr("dense mixed").Append(row, values[r.IntN(len(values))])
		if r.IntN(3) == 0 {
			b.AddAttr("sparse").Append(row, point.Int(int64(row)))
			b.AddAttr("sparse mixed").Append(row, values[r.IntN(len(values))])
		}
	}
	return b
}

func points(b *point.Batch) (all []point.Point) {
	for row := range b.Len() {
		all = append(all, b.Point(row))
	}
	return all
}

func marshal(tb testing.TB, m proto.Message) []byte {
	data, err := proto.Marshal(m)
	if err != nil {
		tb.Fatal(err)
	}
	return data
}

// sent returns a message as the other end of a call gets it.
func sent[M proto.Message](tb testing.TB, m M) M {
	received := m.ProtoReflect().New().Interface().(M)
	if err := proto.Unmarshal(marshal(tb, m), received); err != nil {
		tb.Fatal(err)
	}
	return received
}

func decodeRows(rows []*pb.Point) (*point.Batch, []point.Rejection) {
	var d wire.RowDecoder
	for _, row := range rows {
		d.Add(row)
	}
	return d.Finish()
}

func TestPointsSurviveAsColumnsAndAsRows(t *testing.T) {
	for seed := range uint64(40) {
		b := randomBatch(seed, int(seed))
		columns, err := wire.DecodeColumns(sent(t, wire.EncodeColumns(b)))
		if err != nil || !reflect.DeepEqual(points(columns), points(b)) {
			t.Fatalf("seed %d: the columns differ: %v", seed, err)
		}
		rows, rejected := decodeRows(sent(t, &pb.WriteRequest{Points: wire.EncodeRows(b)}).GetPoints())
		if rejected != nil || !reflect.DeepEqual(points(rows), points(b)) {
			t.Fatalf("seed %d: the rows differ: %v", seed, rejected)
		}
	}
}

func TestMalformedColumnsNameTheirFault(t *testing.T) {
	for want, attrs := range map[string][]*pb.AttrColumn{
		"1 rows for 2 values":  {{Name: "a", Rows: []uint32{0}, Ints: []int64{1, 2}}},
		"0 kinds for 2 values": {{Name: "a", Ints: []int64{1}, Bools: []bool{true}}},
		"kinds do not match":   {{Name: "a", Kinds: []pb.Kind{pb.Kind_KIND_TEXT}, Ints: []int64{1}}},
		"text index 1 is past": {{Name: "a", Texts: []string{"x"}, TextIndexes: []uint32{0, 1}}},
		"row 2 is":             {{Name: "a", Ints: []int64{1, 2, 3}}},
		"row 0 is":             {{Name: "a", Rows: []uint32{1, 0}, Ints: []int64{1, 2}}},
		`"a" is repeated`:      {{Name: "a", Ints: []int64{1}}, {Name: "a", Ints: []int64{1}}},
	} {
		m := wire.EncodeColumns(randomBatch(1, 2))
		m.Attrs = attrs
		if _, err := wire.DecodeColumns(m); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestABadRowIsRejectedByItselfAndZeroIsNotUnset(t *testing.T) {
	epoch, zero := new(timestamppb.Timestamp), new(0.0)
	b, rejected := decodeRows([]*pb.Point{
		{Time: epoch, Lon: zero, Lat: zero},
		{Id: "a", Lon: zero, Lat: zero},
		{Id: "a", Time: epoch, Lon: zero},
		{Id: "good", Time: epoch, Lon: zero, Lat: zero, Attrs: map[string]*pb.Value{"absent": {}, "n": wire.EncodeValue(point.Int(0))}},
		{Id: "a", Time: &timestamppb.Timestamp{Nanos: -1}, Lon: zero, Lat: zero},
		{Id: "a", Time: epoch, Lon: new(181.0), Lat: zero},
	})
	want := []point.Rejection{
		{Row: 0, Reason: point.NoID}, {Row: 1, Reason: point.NoTime}, {Row: 2, Reason: point.NoPosition},
		{Row: 4, Reason: point.TimeRange}, {Row: 5, Reason: point.LonRange},
	}
	good := []point.Point{{ID: "good", Time: time.Unix(0, 0).UTC(), Attrs: map[string]point.Value{"n": point.Int(0)}}}
	if !slices.Equal(rejected, want) || !reflect.DeepEqual(points(b), good) {
		t.Errorf("kept %v, rejected %v", points(b), rejected)
	}
}

func TestCutKeepsEveryRowInOrderAndWithinTheBytes(t *testing.T) {
	for seed := range uint64(8) {
		b := randomBatch(seed, 300)
		for _, maxBytes := range []int{1, 500, 5000, b.Size() - 1, b.Size()} {
			var got []point.Point
			pieces := 0
			for piece := range wire.Cut(b, maxBytes) {
				encoded := proto.Size(wire.EncodeColumns(piece))
				if piece.Len() == 0 || piece.Len() > 1 && max(piece.Size(), encoded) > maxBytes {
					t.Fatalf("seed %d: %d rows take %d bytes, %d encoded, of %d", seed, piece.Len(), piece.Size(), encoded, maxBytes)
				}
				got, pieces = append(got, points(piece)...), pieces+1
			}
			if !reflect.DeepEqual(got, points(b)) || pieces > 4*(b.Size()/maxBytes)+1 {
				t.Fatalf("seed %d: cut to %d bytes, %d pieces hold %d rows", seed, maxBytes, pieces, len(got))
			}
		}
	}
}

var selection = query.Selection{
	Box:    &geo.Box{West: geo.MaxLon - 1, South: -geo.MaxLat, East: -1234567891, North: 1},
	Circle: &geo.Circle{Center: geo.Position{Lon: -1234567891, Lat: geo.MaxLat}, Metres: 0.1},
	Within: twin.RandomRegions(rand.New(rand.NewPCG(1, 1)), func() geo.Position { return geo.Position{Lon: 1234567891, Lat: -1} }),
	From:   new(time.Time{}), To: new(time.Unix(0, 0).UTC()), IDs: []string{"007"},
	Where: []query.Filter{{Name: "a", Op: query.NotEqual, Values: values}, {Name: "b", Op: query.GreaterOrEqual, Values: values[:1]}},
}

func TestSelectionsAndStatsSurvive(t *testing.T) {
	for _, want := range []query.Selection{{}, {Box: &geo.Box{}}, {Circle: &geo.Circle{}}, selection} {
		if got, err := wire.DecodeSelection(sent(t, wire.EncodeSelection(want))); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	}
	want := query.Stats{Subdomains: 1, Groups: 2, LeavesRead: 3, PointsRead: 4, PointsCounted: 5, PointsReturned: 6}
	if got := wire.DecodeStats(sent(t, wire.EncodeStats(want))); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestARegionThatCannotBeIsRefusedWithTheCause(t *testing.T) {
	ring := func(coordinates ...float64) *pb.Selection {
		return &pb.Selection{Within: []*pb.Region{{Name: "a", Polygons: []*pb.Polygon{{Rings: []*pb.Ring{{Coordinates: coordinates}}}}}}}
	}
	for want, m := range map[string]*pb.Selection{
		"circle: latitude 91":               {Circle: &pb.Circle{Lat: 91}},
		"circle: the radius NaN":            {Circle: &pb.Circle{Metres: math.NaN()}},
		`within: region "" has no polygons`: {Within: []*pb.Region{{}}},
		"not pairs":                         ring(0, 0, 1, 1, 2),
		"3 vertices or more":                ring(),
		`region "a": longitude 181`:         ring(0, 0, 1, 1, 181, 0),
		"limit of 500,000 vertices":         ring(make([]float64, 2*(geo.MaxVertices+2))...),
	} {
		if _, err := wire.DecodeSelection(m); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if (query.Selection{Within: new(geo.Regions)}).Validate() == nil {
		t.Error("an empty Regions, which would arrive as no condition at all, is valid")
	}
}

func TestTheLargestTimestampIsLaterThanAnyOther(t *testing.T) {
	sel, err := wire.DecodeSelection(&pb.Selection{From: new(timestamppb.Timestamp), To: &timestamppb.Timestamp{Seconds: math.MaxInt64}})
	if from, to := sel.Span(); err != nil || from != 0 || to != point.MaxTime+1 {
		t.Errorf("got %d to %d, %v", from, to, err)
	}
}

func TestEachComparisonKeepsItsMeaningAndNoOtherIsTaken(t *testing.T) {
	for op, want := range map[pb.Op]query.Op{
		pb.Op_OP_EQUAL: query.Equal, pb.Op_OP_NOT_EQUAL: query.NotEqual, pb.Op_OP_LESS: query.Less,
		pb.Op_OP_LESS_OR_EQUAL: query.LessOrEqual, pb.Op_OP_GREATER: query.Greater, pb.Op_OP_GREATER_OR_EQUAL: query.GreaterOrEqual,
		0: 0, 7: 0, 257: 0, -255: 0,
	} {
		got, err := wire.DecodeSelection(&pb.Selection{Where: []*pb.Filter{{Name: "a", Op: op, Values: []*pb.Value{wire.EncodeValue(values[0])}}}})
		if (err != nil) != (want == 0) || err == nil && got.Where[0].Op != want {
			t.Errorf("%v: got %+v, %v", op, got, err)
		}
	}
}

func FuzzDecodeColumns(f *testing.F) {
	f.Add(marshal(f, wire.EncodeColumns(randomBatch(1, 4))))
	f.Fuzz(func(t *testing.T, data []byte) {
		var m pb.Columns
		if proto.Unmarshal(data, &m) != nil {
			return
		}
		b, err := wire.DecodeColumns(&m)
		if err != nil {
			return
		}
		again, err := wire.DecodeColumns(sent(t, wire.EncodeColumns(b)))
		if err != nil || !reflect.DeepEqual(points(again), points(b)) || !slices.Equal(again.Check(), b.Check()) {
			t.Fatalf("the batch does not survive: %v", err)
		}
	})
}

func FuzzRowDecoder(f *testing.F) {
	f.Add(marshal(f, &pb.WriteRequest{Points: wire.EncodeRows(randomBatch(1, 3))}))
	f.Fuzz(func(t *testing.T, data []byte) {
		var m pb.WriteRequest
		if proto.Unmarshal(data, &m) != nil {
			return
		}
		b, rejected := decodeRows(m.GetPoints())
		if err := b.Validate(); err != nil || b.Check() != nil || b.Len()+len(rejected) != len(m.GetPoints()) {
			t.Fatalf("%d rows gave %d points and %v: %v", len(m.GetPoints()), b.Len(), rejected, err)
		}
	})
}

func FuzzDecodeSelection(f *testing.F) {
	f.Add(marshal(f, wire.EncodeSelection(selection)))
	f.Fuzz(func(t *testing.T, data []byte) {
		var m pb.Selection
		if proto.Unmarshal(data, &m) != nil {
			return
		}
		sel, err := wire.DecodeSelection(&m)
		if err != nil {
			return
		}
		again, err := wire.DecodeSelection(sent(t, wire.EncodeSelection(sel)))
		if fmt.Sprint(again.Span()) == fmt.Sprint(sel.Span()) {
			again.From, again.To = sel.From, sel.To
		}
		if err != nil || !reflect.DeepEqual(again, sel) {
			t.Fatalf("got %+v, %v; want %+v", again, err, sel)
		}
	})
}

func FuzzRejected(f *testing.F) {
	f.Add([]byte{2, 0, 1, 2, 0, 0, 3, 1})
	f.Fuzz(func(t *testing.T, rows []byte) {
		var want []point.Rejection
		for row, reason := range rows {
			if reason != 0 {
				want = append(want, point.Rejection{Row: row, Reason: point.Reason(rune(reason))})
			}
		}
		m := sent(t, &pb.WriteResponse{Rejected: wire.EncodeRejected(want)})
		if got := wire.DecodeRejected(m.GetRejected()); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestOnlyTheTextsInUseAreSentAndEachOnce(t *testing.T) {
	c, err := point.NewColumn("a", point.Values{Kind: point.KindText, Bits: []uint64{2, 0, 3}, Texts: []string{"x", "unused", "y", "x"}})
	if m := wire.EncodeColumns(&point.Batch{Attrs: []point.Column{c}}).GetAttrs()[0]; err != nil || !slices.Equal(m.GetTexts(), []string{"y", "x"}) || !slices.Equal(m.GetTextIndexes(), []uint32{0, 1, 1}) {
		t.Errorf("got %v, %v", m, err)
	}
}

func TestADictionaryOfTextsDoesNotLiftTheLimitOfARequest(t *testing.T) {
	const textBytes = 64 << 10
	for _, rows := range []int{wire.MaxRequestBytes / textBytes, wire.MaxRequestBytes/textBytes + 1} {
		data, err := proto.Marshal(&pb.Columns{
			Ids: []string{"a"}, IdIndexes: make([]uint32, rows), Times: make([]int64, rows), Lons: make([]int32, rows), Lats: make([]int32, rows),
			Attrs: []*pb.AttrColumn{{Name: "a", Texts: []string{strings.Repeat("x", textBytes)}, TextIndexes: make([]uint32, rows)}},
		})
		d := wire.ColumnsDecoder{Limited: true}
		if err := errors.Join(err, d.Add(data)); err != nil {
			t.Fatal(err)
		}
		if _, err := d.Finish(); (err != nil) != (rows*textBytes > wire.MaxRequestBytes) {
			t.Errorf("%d rows: error %v", rows, err)
		}
	}
}
