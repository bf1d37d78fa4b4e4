package intern

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/octrail/octrail/internal/gather"
)

// Texts of two letters, one of them NUL, differ in single bytes at every length.
func TestTableAgreesWithAMap(t *testing.T) {
	r, table := rand.New(rand.NewPCG(1, 1)), New()
	for range 20 {
		known, texts := make(map[string]uint32), []string(nil)
		for range 10 {
			batch, want := make([]string, r.IntN(3*blockTexts)), []uint32{7}
			for i := range batch {
				text := make([]byte, r.IntN(maxShort+4))
				for range min(len(text), r.IntN(3)) {
					text[r.IntN(len(text))] = 0xff
				}
				batch[i] = string(text)
			}
			for _, text := range batch {
				number, found := known[text]
				if got, ok := table.Find(text); ok != found || found && got != number {
					t.Fatalf("Find(%q) = %d, %v; want %d, %v", text, got, ok, number, found)
				}
			}
			for _, text := range batch {
				if _, found := known[text]; !found {
					known[text], texts = uint32(len(texts)), append(texts, text)
				}
				want = append(want, known[text])
			}
			if got := table.Number([]uint32{7}, batch); !slices.Equal(got, want) || !slices.Equal(table.Texts(), texts) {
				t.Fatalf("%q: got %v, want %v", batch, got, want)
			}
		}
		table.Reset()
	}
}

func TestOrderAgreesWithASort(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 1))
	for range 300 {
		texts, shared := make([]string, r.IntN(4*minRadixTexts)), "vessel "[:r.IntN(8)]
		for i := range texts {
			text := make([]byte, r.IntN(12))
			for j := range text {
				text[j] = "\x00\x00\x00a\xff"[r.IntN(5)]
			}
			texts[i] = shared + string(text)
		}
		order := Order(texts)
		if got := gather.Rows(nil, texts, order); !slices.IsSorted(got) || !slices.Equal(slices.Sorted(slices.Values(order)), gather.Range(nil, 0, len(texts))) {
			t.Fatalf("%q came out as %q", texts, got)
		}
	}
}

func BenchmarkNumber(b *testing.B) {
	ids := make([]string, 100_000)
	for i := range ids {
		ids[i] = strconv.Itoa(200_000_000 + rand.IntN(len(ids)))
	}
	b.Run("table", func(b *testing.B) {
		for table, numbers := New(), []uint32(nil); b.Loop(); {
			numbers = table.Number(numbers[:0], ids)
		}
	})
	b.Run("map", func(b *testing.B) {
		for known := make(map[string]int); b.Loop(); {
			for _, id := range ids {
				if _, found := known[id]; !found {
					known[id] = len(known)
				}
			}
		}
	})
}
