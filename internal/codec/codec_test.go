package codec

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/internal/kernel"
	"github.com/octrail/octrail/point"
)

func TestPackedListsOfEveryWidthComeBack(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for width := range 65 {
		for _, n := range []int{0, 1, groupValues - 1, groupValues, groupValues + 1, 300} {
			for _, least := range []int64{0, 1000, -1 << max(width-1, 0)} {
				want, got := make([]int64, n), make([]int64, n)
				for i := range want {
					want[i] = least + int64(r.Uint64()>>(64-width))
				}
				data := slices.Grow(new(Encoder).appendPacked(nil, want), kernel.Padding)
				reader, narrow := NewReader(data), padded([]uint32(nil), n)
				if readPacked(&reader, narrow); reader.End() != nil || !slices.EqualFunc(narrow, want, func(a uint32, b int64) bool { return a == uint32(b) }) {
					t.Fatalf("width %d: %v came back as %v in 32 bits: %v", width, want, narrow, reader.End())
				}
				reader = NewReader(data)
				if readPacked(&reader, got); reader.End() != nil || !slices.Equal(got, want) {
					t.Fatalf("width %d: %v came back as %v: %v", width, want, got, reader.End())
				}
			}
		}
	}
}

func TestOffsetsAreInTheGreatestCommonUnit(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 1))
	for range 2000 {
		values := make([]int64, 1+r.IntN(6))
		base, unit := int64(r.Uint64()), int64(r.Uint64()>>r.IntN(64))
		for i := range values {
			values[i] = base + unit*int64(r.IntN(7))
		}
		var want uint64
		for _, v := range values {
			for rest := uint64(v - slices.Min(values)); rest != 0; {
				want, rest = rest, want%rest
			}
		}
		offsets := slices.Clone(values)
		least := slices.Min(values)
		got := toOffsets(offsets, values, least)
		for i, v := range values {
			if got != want || least+offsets[i]*int64(got) != v {
				t.Fatalf("%v became %d + %d × %v, want the unit %d", values, least, got, offsets, want)
			}
		}
	}
}

// randomLeaf returns rows sorted by id number, of a dictionary of 300 ids.
func randomLeaf(r *rand.Rand, n int) (b *point.Batch, rows []uint32) {
	b = new(point.Batch)
	for id := range 300 {
		b.IDs = append(b.IDs, fmt.Sprint(id))
	}
	values := []func() point.Value{
		func() point.Value { return point.Float(float64(r.IntN(2000)-1000) / 100) },
		func() point.Value { return point.Text(fmt.Sprint("port ", r.IntN(4))) },
		func() point.Value { return point.Value{} },
		func() point.Value { return point.Int([]int64{math.MinInt64, math.MaxInt64, 0}[r.IntN(3)]) },
		func() point.Value { return point.Bool(r.IntN(2) == 0) },
		func() point.Value {
			return point.Float([]float64{math.Copysign(0, -1), 1e300, 5e-324, 0.1 + r.Float64()}[r.IntN(4)])
		},
	}
	var time int64
	for row := range n {
		time += r.Int64N(1 << r.IntN(50))
		rows, b.ID = append(rows, uint32(row)), append(b.ID, uint32(r.IntN(1+n/8)*3%300))
		b.Time, b.Lon, b.Lat = append(b.Time, time), append(b.Lon, r.Int32()-r.Int32()), append(b.Lat, int32(row*100))
		b.AddAttr("all text").Append(row, values[1]())
		if row < n/2 {
			b.AddAttr("first half").Append(row, values[4]())
		}
		for kinds := range values {
			b.AddAttr(fmt.Sprint("kinds ", kinds)).Append(row, values[r.IntN(kinds+1)]())
		}
	}
	slices.Sort(b.ID)
	for row, id := range b.ID { // these never change along a track
		b.AddAttr("length").Append(row, point.Float(float64(id)*1000.5))
		b.AddAttr("name").Append(row, point.Text(fmt.Sprint("ship ", id)))
		b.AddAttr("wide").Append(row, point.Int(int64(id)*int64(id)<<30+int64(id)))
	}
	return b, rows
}

func anyName(string) bool { return true }

func decode(points, attrs []byte, rows int, ids []string) (*point.Batch, error) {
	var d Decoder
	b := &point.Batch{IDs: ids}
	err := d.Open(slices.Grow(points, kernel.Padding), rows)
	for _, columns := range []Columns{Lat, Lat | Time, All} {
		if err == nil {
			err = d.Decode(b, columns)
		}
	}
	if err == nil {
		b.Attrs, err = d.DecodeAttrs(attrs, nil, anyName)
	}
	return b, err
}

func TestLeafComesBackExactlyAlsoWhenRenumbered(t *testing.T) {
	var e Encoder
	for seed := range uint64(100) {
		r := rand.New(rand.NewPCG(seed, 1))
		want, rows := randomLeaf(r, 1+r.IntN(200))
		points, _ := e.AppendPoints(nil, want, rows)
		attrs, ids := e.AppendAttrs(nil, want, rows), want.IDs
		if seed%2 == 1 {
			numbers := make([]uint32, len(ids))
			ids = make([]string, 2*len(ids))
			for n := range numbers {
				numbers[n] = uint32(2*n + r.IntN(2))
				ids[numbers[n]] = want.IDs[n]
			}
			var err error
			if points, _, err = e.Renumber(nil, points, numbers); err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
		}
		got, err := decode(points, attrs, len(rows), ids)
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		for row := range rows {
			if !reflect.DeepEqual(got.Point(row), want.Point(row)) {
				t.Fatalf("seed %d: %v came back as %v", seed, want.Point(row), got.Point(row))
			}
		}
	}
}

func TestPickedTracksAreThoseOfTheWholeLeaf(t *testing.T) {
	var e Encoder
	var d Decoder
	picks := 0
	for seed := range uint64(400) {
		r := rand.New(rand.NewPCG(seed, 2))
		want, rows := randomLeaf(r, 1+r.IntN(600))
		points, _ := e.AppendPoints(nil, want, rows)
		objects := make([]uint64, 5)
		for range 1 + r.IntN(5) {
			n := want.ID[r.IntN(len(rows))]
			objects[n/64] |= 1 << (n % 64)
		}
		got := &point.Batch{IDs: want.IDs}
		err := d.Open(points, len(rows))
		found, picked, pickErr := d.Pick(got, Objects{objects, 0, uint32(64*len(objects) - 1)}, nil)
		if err := errors.Join(err, pickErr); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		if !picked {
			if !slices.Equal(got.ID, want.ID) {
				t.Fatalf("seed %d: the ids %v came back as %v", seed, want.ID, got.ID)
			}
			continue
		}
		picks++
		rows = slices.DeleteFunc(rows, func(row uint32) bool { return objects[want.ID[row]/64]>>(want.ID[row]%64)&1 == 0 })
		if !slices.Equal(found, rows) || slices.ContainsFunc(rows, func(row uint32) bool { return point.Compare(got, int(row), want, int(row)) != 0 }) {
			t.Fatalf("seed %d: the rows %v are not the rows %v of the leaf", seed, found, rows)
		}
	}
	if picks < 200 {
		t.Errorf("only %d leaves were picked from", picks)
	}
}

func someOf(r *rand.Rand, rows []uint32) []uint32 {
	kept, share := rows[r.IntN(len(rows))], r.Float64()*2
	return slices.DeleteFunc(slices.Clone(rows), func(row uint32) bool { return row != kept && r.Float64() > share })
}

func TestAttributesOfSomeRowsAreThoseOfTheWholeLeaf(t *testing.T) {
	var e Encoder
	var d Decoder
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 4))
		want, rows := randomLeaf(r, 1+r.IntN(200))
		points, _ := e.AppendPoints(nil, want, rows)
		err, some := d.Open(points, len(rows)), someOf(r, rows)
		if seed%2 == 1 { // so few that their tracks are picked out
			some = some[len(some)/2:][:min((len(some)+1)/2, 3)]
		}
		got := *want
		var attrsErr error
		got.Attrs, attrsErr = d.DecodeAttrs(e.AppendAttrs(nil, want, rows), some, anyName)
		if err := errors.Join(err, attrsErr, got.Validate()); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		for _, row := range some {
			if got, want := got.Point(int(row)), want.Point(int(row)); !reflect.DeepEqual(got, want) {
				t.Fatalf("seed %d: %v came back as %v", seed, want, got)
			}
		}
	}
}

// randomPack returns a pack of leaves from up to three tables, its wanted points, and the ids in its leaves.
func randomPack(tb testing.TB, p *Packer, r *rand.Rand, maxRows int) (pack []byte, want []point.Point, ids map[string]bool) {
	var e Encoder
	var d Decoder
	ids = make(map[string]bool)
	for range 1 + r.IntN(6) {
		leaf, rows := randomLeaf(r, 1+r.IntN(maxRows))
		source, wanted := r.IntN(3), someOf(r, rows)
		for i := range leaf.IDs {
			leaf.IDs[i] += fmt.Sprint(" of ", source)
		}
		points, _ := e.AppendPoints(nil, leaf, rows)
		if err := errors.Join(d.Open(points, len(rows)), p.Add(Source{source, leaf.IDs, false}, &d, e.AppendAttrs(nil, leaf, rows), wanted)); err != nil {
			tb.Fatal(err)
		}
		for _, row := range wanted {
			want = append(want, leaf.Point(int(row)))
		}
		for _, n := range leaf.ID {
			ids[leaf.IDs[n]] = true
		}
	}
	return p.Finish(), want, ids
}

func TestAPackHasAWholeDictionaryOnlyWhereThatIsAllowed(t *testing.T) {
	var (
		e Encoder
		d Decoder
		p Packer
		u Unpacker
	)
	leaf := &point.Batch{ID: []uint32{1, 2}, Time: []int64{5, 6}, Lon: []int32{7, 8}, Lat: []int32{9, 10}}
	points, _ := e.AppendPoints(nil, leaf, []uint32{0, 1})
	one, other := []string{"a", "b", "c"}, []string{"x", "y", "z"}
	for i, c := range []struct {
		source Source
		leaves int
		want   []string
	}{
		{Source{0, one, true}, 1, one[1:]},
		{Source{0, one, true}, 2, one},
		{Source{1, one, true}, 1, one},
		{Source{0, one, true}, 1, one},
		{Source{0, one, true}, 1, one},
		{Source{0, one, false}, 2, one[1:]},
		{Source{0, other, true}, 1, other[1:]},
	} {
		for range c.leaves {
			if err := errors.Join(d.Open(points, 2), p.Add(c.source, &d, nil, []uint32{1})); err != nil {
				t.Fatal(err)
			}
		}
		var b point.Batch
		pieces, err := u.Open(p.Finish())
		if err != nil || len(pieces) != 1 {
			t.Fatalf("pack %d has %d pieces: %v", i, len(pieces), err)
		}
		if err := new(PieceDecoder).Decode(&b, pieces[0]); err != nil || !slices.Equal(b.IDs, c.want) || b.Len() != c.leaves || b.IDs[b.ID[0]] != c.source.IDs[2] {
			t.Errorf("pack %d has %v of the ids %q, want %q: %v", i, b.ID, b.IDs, c.want, err)
		}
	}
}

func TestAPackGivesItsWantedPointsAndOnlyItsLeavesIDs(t *testing.T) {
	var p Packer
	var u Unpacker
	var d PieceDecoder
	var b point.Batch
	pieces := 0
	for seed := range uint64(100) {
		maxRows := 100
		if seed < 4 {
			maxRows = pieceRows / 2
		}
		pack, want, ids := randomPack(t, &p, rand.New(rand.NewPCG(seed, 3)), maxRows)
		var got []point.Point
		all, err := u.Open(pack)
		for pieces += len(all); err == nil && len(all) > 0; all = all[1:] {
			err = d.Decode(&b, all[0])
			for row := range b.Len() {
				got = append(got, b.Point(row))
			}
		}
		if err != nil || PackRows(pack) != len(want) || !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d: %d points in the pack and %d out of it are not the %d wanted: %v", seed, PackRows(pack), len(got), len(want), err)
		}
		if len(b.IDs) != len(ids) {
			t.Fatalf("seed %d: %d ids came with the points of %d", seed, len(b.IDs), len(ids))
		}
	}
	if pieces == 100 {
		t.Error("no pack was large enough to come in pieces")
	}
}

func FuzzPack(f *testing.F) {
	pack, _, _ := randomPack(f, new(Packer), rand.New(rand.NewPCG(1, 1)), 20)
	f.Add(pack)
	f.Fuzz(func(t *testing.T, pack []byte) {
		var u Unpacker
		var b point.Batch
		pieces, err := u.Open(pack)
		for ; err == nil && len(pieces) > 0; pieces = pieces[1:] {
			if err = new(PieceDecoder).Decode(&b, pieces[0]); err == nil {
				err = b.Validate()
			}
		}
		if err != nil && !errors.Is(err, envelope.ErrDamaged) {
			t.Errorf("an error that is not damage: %v", err)
		}
	})
}

func TestSteadyCoarseTrackTakesUnderAByteAPoint(t *testing.T) {
	var b point.Batch
	var rows []uint32
	for row := range 1000 {
		b.AppendFixed("a", 1.7e15+int64(row)*10e6, 116e7+int32(row)*700, 40e7+int32(row%3)*100)
		b.AddAttr("knots").Append(row, point.Float(12.5))
		rows = append(rows, uint32(row))
	}
	var e Encoder
	points, _ := e.AppendPoints(nil, &b, rows)
	if attrs := e.AppendAttrs(nil, &b, rows); len(points) > 600 || len(attrs) > 30 {
		t.Errorf("%d bytes of points and %d of attributes", len(points), len(attrs))
	}
}

func FuzzLeaf(f *testing.F) {
	var e Encoder
	b, rows := randomLeaf(rand.New(rand.NewPCG(1, 1)), 40)
	points, _ := e.AppendPoints(nil, b, rows)
	f.Add(points, e.AppendAttrs(nil, b, rows), uint8(len(rows)))
	f.Fuzz(func(t *testing.T, points, attrs []byte, rows uint8) {
		got, err := decode(points, attrs, int(rows), b.IDs)
		if err == nil {
			err = got.Validate()
		}
		_, _, renumberErr := e.Renumber(nil, points, make([]uint32, len(b.IDs)))
		var d Decoder
		pickErr := d.Open(points, int(rows))
		if pickErr == nil {
			_, attrsErr := d.DecodeAttrs(attrs, []uint32{0}, anyName)
			_, _, pickErr = d.Pick(&point.Batch{IDs: b.IDs}, Objects{[]uint64{1 << 3}, 3, 3}, nil)
			pickErr = cmp.Or(pickErr, attrsErr)
		}
		for _, err := range []error{err, renumberErr, pickErr} {
			if err != nil && !errors.Is(err, envelope.ErrDamaged) {
				t.Errorf("an error that is not damage: %v", err)
			}
		}
	})
}
