package point_test

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/point"
)

type attrs = map[string]point.Value

func manyAttrs(n int) attrs {
	all := make(attrs)
	for i := range n {
		all[fmt.Sprint("a", i)] = point.Int(1)
	}
	return all
}

// limits has a point on each side of every limit.
var limits = []struct {
	p    point.Point
	want point.Reason
}{
	{point.Point{ID: "zero"}, ""},
	{point.Point{}, point.NoID},
	{point.Point{ID: strings.Repeat("é", 128)}, ""},
	{point.Point{ID: strings.Repeat("é", 128) + "x"}, point.IDTooLong},
	{point.Point{ID: "\xff"}, point.NotUTF8},
	{point.Point{ID: "a", Time: time.Time{}.Add(-1)}, point.TimeRange},
	{point.Point{ID: "a", Time: time.Date(9999, 12, 31, 23, 59, 59, 999_999_999, time.UTC)}, ""},
	{point.Point{ID: "a", Time: time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)}, point.TimeRange},
	{point.Point{ID: "a", Time: time.Unix(1<<64/1_000_000+1, 0)}, point.TimeRange}, // its microseconds wrap to 1970
	{point.Point{ID: "a", Lon: -180, Lat: 90}, ""},
	{point.Point{ID: "a", Lon: 180.0000001}, point.LonRange},
	{point.Point{ID: "a", Lat: -90.0000001}, point.LatRange},
	{point.Point{ID: "a", Lon: math.NaN()}, point.NotFinite},
	{point.Point{ID: "a", Lat: math.Inf(1)}, point.NotFinite},
	{point.Point{ID: "a", Attrs: attrs{"": point.Int(1)}}, point.NoAttrName},
	{point.Point{ID: "a", Attrs: attrs{"": {}}}, ""},
	{point.Point{ID: "a", Attrs: attrs{strings.Repeat("n", 256): point.Int(1)}}, ""},
	{point.Point{ID: "a", Attrs: attrs{strings.Repeat("n", 257): point.Int(1)}}, point.NameTooLong},
	{point.Point{ID: "a", Attrs: attrs{"n": point.Text(strings.Repeat("x", 64<<10))}}, ""},
	{point.Point{ID: "a", Attrs: attrs{"n": point.Text(strings.Repeat("x", 64<<10+1))}}, point.TextTooLong},
	{point.Point{ID: "a", Attrs: attrs{"n": point.Text("\xff")}}, point.NotUTF8},
	{point.Point{ID: "a", Attrs: attrs{"n": point.Float(math.NaN())}}, point.AttrNotFinite},
	{point.Point{ID: "a", Attrs: manyAttrs(256)}, ""},
	{point.Point{ID: "a", Attrs: manyAttrs(257)}, point.TooManyAttrs},
}

func TestAppendRejectsPastEachLimitAndLeavesNoTrace(t *testing.T) {
	for i, c := range limits {
		var b point.Batch
		err := b.Append(c.p)
		if c.want == "" && (err != nil || b.Len() != 1) || c.want != "" && (!errors.Is(err, c.want) || b.Size() != 0) {
			t.Errorf("case %d: %v, leaving %d rows in %d bytes; want %q", i, err, b.Len(), b.Size(), c.want)
		}
	}
}

func TestCheckRejectsTheRowsThatAppendWould(t *testing.T) {
	var b, good point.Batch
	var want []point.Rejection
	for _, c := range limits {
		if c.want == point.NotFinite { // columns cannot hold these
			continue
		}
		if good.Append(c.p) != nil {
			want = append(want, point.Rejection{Row: b.Len(), Reason: c.want})
		}
		b.AppendFixed(c.p.ID, point.Micros(c.p.Time), int32(math.Round(c.p.Lon*1e7)), int32(math.Round(c.p.Lat*1e7)))
		for name, v := range c.p.Attrs {
			b.AddAttr(name).Append(b.Len()-1, v)
		}
	}
	if got := b.Check(); !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
	if !reflect.DeepEqual(points(t, b.Without(want)), points(t, &good)) {
		t.Error("Without does not leave the good rows")
	}
}

func TestTimesAreCutDownToMicroseconds(t *testing.T) {
	for nanos, want := range map[int64]int64{0: 0, 999: 0, 1999: 1, -1: -1, -1000: -1, -1001: -2} {
		if got := point.Micros(time.Unix(0, nanos)); got != want {
			t.Errorf("%d ns is %d µs, want %d", nanos, got, want)
		}
	}
}

func points(t *testing.T, b *point.Batch) (all []point.Point) {
	t.Helper()
	if err := b.Validate(); err != nil {
		t.Fatal(err)
	}
	for row := range b.Len() {
		all = append(all, b.Point(row))
	}
	return all
}

func randomPoint(r *rand.Rand, ids int) point.Point {
	p := point.Point{
		ID: fmt.Sprint(r.IntN(ids)), Time: time.UnixMicro(r.Int64N(3) - 1).UTC(),
		Lon: geo.Degrees(r.Int32N(3) - 1), Lat: geo.Degrees(r.Int32N(3) - 1),
	}
	values := []point.Value{point.Int(0), point.Int(-7), point.Float(0), point.Bool(false), point.Text(""), point.Text("x")}
	for range r.IntN(3) {
		if p.Attrs == nil {
			p.Attrs = make(attrs)
		}
		p.Attrs[fmt.Sprint("a", r.IntN(4))] = values[r.IntN(len(values))]
	}
	return p
}

func TestABatchAgreesWithASliceOfPoints(t *testing.T) {
	for seed := range uint64(20) {
		r := rand.New(rand.NewPCG(seed, 1))
		var batches [2]point.Batch
		var twins [2][]point.Point
		for range 600 {
			to := r.IntN(2)
			switch from, choice := 1-to, r.IntN(100); {
			case choice == 0:
				batches[to].Reset()
				twins[to] = nil
			case choice < 20 && len(twins[from]) > 0:
				rows := make([]uint32, r.IntN(20))
				for i := range rows {
					rows[i] = uint32(r.IntN(len(twins[from])))
					twins[to] = append(twins[to], twins[from][rows[i]])
				}
				batches[to].AppendRows(&batches[from], rows)
			default:
				p := randomPoint(r, 1<<seed)
				if err := batches[to].Append(p); err != nil {
					t.Fatal(err)
				}
				twins[to] = append(twins[to], p)
			}
		}
		for i := range batches {
			if !reflect.DeepEqual(points(t, &batches[i]), twins[i]) {
				t.Fatalf("seed %d: batch %d differs from its twin", seed, i)
			}
		}
	}
}

func TestCompareOrdersByTimeIDLonLat(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	var b point.Batch
	for range 150 {
		if err := b.Append(randomPoint(r, 12)); err != nil {
			t.Fatal(err)
		}
	}
	all := points(t, &b)
	for i, p := range all {
		for j, q := range all {
			want := cmp.Or(p.Time.Compare(q.Time), cmp.Compare(p.ID, q.ID), cmp.Compare(p.Lon, q.Lon), cmp.Compare(p.Lat, q.Lat))
			if got := point.Compare(&b, i, &b, j); got != want {
				t.Fatalf("%v against %v: %d, want %d", p, q, got, want)
			}
		}
	}
}

func TestValidateNamesWhatDoesNotFit(t *testing.T) {
	for want, spoil := range map[string]func(*point.Batch){
		"differ in length":    func(b *point.Batch) { b.Lat = nil },
		"past the dictionary": func(b *point.Batch) { b.ID[0] = 1 },
		`"a" is repeated`:     func(b *point.Batch) { b.Attrs = []point.Column{{Name: "b"}, {Name: "a"}} },
		"row 1 is":            func(b *point.Batch) { b.AddAttr("a").Append(1, point.Int(1)) },
		"row 0 is repeated": func(b *point.Batch) {
			b.AddAttr("a").Append(0, point.Int(1))
			b.AddAttr("a").Append(0, point.Int(2))
		},
	} {
		var b point.Batch
		b.AppendFixed("id", 0, 0, 0)
		spoil(&b)
		if err := b.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestNewColumnTakesOnlyValuesThatFitTogether(t *testing.T) {
	good := point.Values{Rows: []uint32{1, 4}, Kinds: []point.Kind{point.KindText, point.KindBool}, Bits: []uint64{1, 1}, Texts: []string{"a", "b"}}
	if c, err := point.NewColumn("x", good); err != nil || c.Value(0) != (point.Value{}) || c.Value(1) != point.Text("b") || c.Value(4) != point.Bool(true) {
		t.Errorf("got %+v: %v", c, err)
	}
	for _, bad := range []point.Values{
		{Rows: []uint32{1}, Kind: point.KindInt, Bits: []uint64{1, 2}},
		{Bits: []uint64{1}},
		{Kind: point.KindInt, Kinds: []point.Kind{point.KindInt}, Bits: []uint64{1}},
		{Kinds: []point.Kind{point.KindAbsent}, Bits: []uint64{0}},
		{Kind: point.KindText + 1, Bits: []uint64{0}},
		{Kind: point.KindBool, Bits: []uint64{2}},
		{Kind: point.KindText, Bits: []uint64{1}, Texts: []string{"a"}},
	} {
		if _, err := point.NewColumn("x", bad); err == nil {
			t.Errorf("%+v was taken", bad)
		}
	}
}

func TestValuesAreWrittenShortAndExact(t *testing.T) {
	for v, want := range map[point.Value]string{
		{}: "", point.Int(math.MinInt64): "-9223372036854775808", point.Bool(true): "true", point.Text("007"): "007",
		point.Float(5): "5", point.Float(0.1): "0.1", point.Float(1e-7): "0.0000001", point.Float(1e-8): "1e-08",
		point.Float(1e20): "100000000000000000000", point.Float(1e21): "1e+21",
	} {
		if got := v.String(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAppendRowsKeepsTheValuesOfManySparseColumns(t *testing.T) {
	var from point.Batch
	var odd []uint32
	for row := range 400 {
		from.AppendFixed("a", int64(row), 0, 0)
		from.AddAttr(fmt.Sprint(row%101)).Append(row, point.Int(int64(row)))
		if row%2 == 1 {
			odd = append(odd, uint32(row))
		}
	}
	var to point.Batch
	to.AppendRows(&from, odd)
	for i, row := range odd {
		if got, want := to.Point(i), from.Point(int(row)); !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
}
