package kernel

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// The codec's tests hold UnpackGroups against its own loop, at every width.

func padded[T any](n int) []T { return make([]T, n, n+Padding) }

func randomTracks(r *rand.Rand, n int) (stored []uint32, starts []byte, tracks int) {
	stored, starts = padded[uint32](n), make([]byte, (n+7)/8)
	oneIn := 1 + r.IntN(12)
	for row := range n {
		if stored[row] = r.Uint32(); row == 0 || r.IntN(oneIn) == 0 {
			starts[row/8] |= 1 << (row % 8)
			tracks++
		}
	}
	return stored, starts, tracks
}

func TestAccumulateAgreesWithALoop(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 3000 {
		n := r.IntN(100)
		stored, starts, tracks := randomTracks(r, n)
		want, firsts, steps := make([]uint32, n), stored[:tracks], stored[tracks:]
		for row := range want {
			if starts[row/8]>>(row%8)&1 != 0 {
				want[row], firsts = firsts[0], firsts[1:]
			} else {
				want[row], steps = want[row-1]+steps[0], steps[1:]
			}
		}
		for _, stored := range [][]uint32{stored, slices.Clip(stored)} {
			got := make([]uint32, n)
			if Accumulate(got, stored, starts, tracks); !slices.Equal(got, want) {
				t.Fatalf("starts %08b: got %v, want %v", starts, got, want)
			}
		}
	}
}

func TestCloseGapsAgreesWithALoop(t *testing.T) {
	r := rand.New(rand.NewPCG(8, 1))
	for range 1000 {
		gaps, _, _ := randomTracks(r, r.IntN(50))
		base, want, wantSpan := r.Uint32(), []uint32{}, uint64(0)
		for _, gap := range gaps {
			want, wantSpan = append(want, base+uint32(wantSpan)+gap), wantSpan+uint64(gap)+1
		}
		if span := CloseGaps(gaps, base); span != wantSpan || !slices.Equal(gaps, want) {
			t.Fatalf("got %v over %d, want %v over %d", gaps, span, want, wantSpan)
		}
	}
}

func TestScaleAndWithinAgreeWithLoops(t *testing.T) {
	t.Run("32 bits", testScaleAndWithin[int32])
	t.Run("64 bits", testScaleAndWithin[int64])
}

func testScaleAndWithin[T int32 | int64](t *testing.T) {
	r := rand.New(rand.NewPCG(2, 1))
	for range 3000 {
		offsets, _, _ := randomTracks(r, 1+r.IntN(60))
		least, unit := int64(r.Uint64())>>r.IntN(64), r.Uint64()>>r.IntN(64)
		column := make([]T, len(offsets))
		Scale(column, offsets, least, unit)
		low, high := column[r.IntN(len(column))], column[r.IntN(len(column))]
		var all, want []uint32
		for row, v := range column {
			if v != T(least)+T(offsets[row])*T(unit) {
				t.Fatalf("%d + %d × %d came to %d", least, offsets[row], unit, v)
			}
			if all = append(all, uint32(row)); low <= v && v <= high || low > high && (low <= v || v <= high) {
				want = append(want, uint32(row))
			}
		}
		for _, got := range [][]uint32{Within(make([]uint32, len(column)), column, low, high), KeepWithin(all, column, low, high)} {
			if !slices.Equal(got, want) {
				t.Fatalf("%d to %d of %v: got %v, want %v", low, high, column, got, want)
			}
		}
	}
}

func TestDivideGivesTheBitsThatALoopDoes(t *testing.T) {
	r := rand.New(rand.NewPCG(9, 1))
	for range 3000 {
		numbers, by, edge := make([]int64, r.IntN(40)), math.Pow10(r.IntN(10)), int64(1)<<(49+r.IntN(4))
		var want []int64
		for i := range numbers {
			numbers[i] = []int64{0, -edge, edge - 1, (r.Int64N(2*edge) - edge) >> r.IntN(50)}[r.IntN(4)]
			want = append(want, int64(math.Float64bits(float64(numbers[i])/by)))
		}
		got := slices.Clone(numbers)
		if Divide(got, by); !slices.Equal(got, want) {
			t.Fatalf("%v by %v: got %x, want %x", numbers, by, got, want)
		}
	}
}

func TestAboveMarksJustTheGreaterValues(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 1))
	for range 500 {
		column, mask := make([]int32, 1+r.IntN(200)), []uint64{r.Uint64(), r.Uint64(), r.Uint64(), r.Uint64()}
		for i := range column {
			column[i] = int32(r.Uint32()) >> r.IntN(32)
		}
		limit := column[r.IntN(len(column))]
		Above(mask, column, limit)
		for row := range (len(column) + 63) &^ 63 {
			if set := mask[row/64]>>(row%64)&1 == 1; set != (row < len(column) && column[row] > limit) {
				t.Fatalf("above %d, row %d of %v is %v", limit, row, column, set)
			}
		}
	}
}

func TestSetBitsListsJustThose(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 1))
	for range 500 {
		n := r.IntN(100)
		_, mask, set := randomTracks(r, n)
		var want []uint32
		for row := range uint32(n) {
			if mask[row/8]>>(row%8)&1 != 0 {
				want = append(want, row)
			}
		}
		for _, rows := range [][]uint32{padded[uint32](n), make([]uint32, set)} {
			if got := SetBits(rows, mask); !slices.Equal(got, want) {
				t.Fatalf("%08b: got %v, want %v", mask, got, want)
			}
		}
	}
}

func TestSpanAgreesWithTheLibrary(t *testing.T) {
	t.Run("unsigned", testSpan[uint32])
	t.Run("32 bits", testSpan[int32])
	t.Run("64 bits", testSpan[int64])
}

func testSpan[T uint32 | int32 | int64](t *testing.T) {
	r := rand.New(rand.NewPCG(6, 1))
	for range 3000 {
		column := make([]T, 1+r.IntN(70))
		for i := range column {
			column[i] = T(int64(r.Uint64()) >> r.IntN(64))
		}
		if least, most := Span(column); least != slices.Min(column) || most != slices.Max(column) {
			t.Fatalf("%v: got %d to %d", column, least, most)
		}
	}
}

func TestGroupBitsAgreeWithALoop(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 1))
	for i := range 3000 {
		values, base, signed := make([]int64, r.IntN(70)), r.Int64()>>r.IntN(64), i%2 == 0
		want := make([]uint64, (len(values)+GroupValues-1)/GroupValues)
		for row := range values {
			v := int64(1) << r.IntN(64) * int64(r.IntN(3)-1)
			if values[row] = v + base; signed {
				v = v<<1 ^ v>>63
			}
			want[row/GroupValues] |= uint64(v)
		}
		got := make([]uint64, len(want))
		if GroupBits(got, values, base, signed); !slices.Equal(got, want) {
			t.Fatalf("%v less %d, signed %v: got %x, want %x", values, base, signed, got, want)
		}
	}
}

// Run it with -tags purego too.
func BenchmarkKernels(b *testing.B) {
	const n = 1000
	stored, starts, tracks := randomTracks(rand.New(rand.NewPCG(3, 1)), n)
	offsets, column, rows := padded[uint32](n), padded[int32](n), padded[uint32](n)
	wide, groups := padded[int64](n), make([]uint64, n/GroupValues+1)
	for _, k := range []struct {
		name string
		run  func()
	}{
		{"Accumulate", func() { Accumulate(offsets, stored, starts, tracks) }},
		{"Scale", func() { Scale(column, offsets, 0, 1) }},
		{"Within", func() { Within(rows, column, 0, 1<<30) }},
		{"CloseGaps", func() { CloseGaps(offsets, 0) }},
		{"Divide", func() { Divide(wide, 10) }},
		{"Span", func() { Span(wide) }},
		{"GroupBits", func() { GroupBits(groups, wide, 0, true) }},
	} {
		b.Run(k.name, func(b *testing.B) {
			for b.Loop() {
				k.run()
			}
		})
	}
}
