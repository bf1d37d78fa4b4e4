package query

import (
	"cmp"
	"errors"
	"iter"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/point"
)

// MaxBuckets is the most that one count may have, before its Top is taken.
const MaxBuckets = 10_000_000

// ErrTooManyBuckets means more than MaxBuckets.
var ErrTooManyBuckets = errors.New("the count is over the limit of 10,000,000 groups: use larger buckets, or select less")

// What a tally takes for each of these, with the slack of its maps and slices and the room to sort them.
const (
	bucketBytes = 72
	listBytes   = 32 // besides 4 for each place in it
	textBytes   = 80 // besides its length
)

// Tally adds up the buckets of a grouping. Adding is safe for concurrent use.
type Tally struct {
	Grouping
	Budget Budget

	mu      sync.Mutex
	bytes   int64
	places  [point.KindText + 1]map[int64]int32 // by a slot's kind and bits
	slots   []slot
	counts  []int64    // by place, unless Distinct
	objects [][]uint32 // by place, if Distinct: numbers of texts, in no order and with repeats

	texts   []string
	numbers map[string]uint32
}

// slot is a Key in a quarter of the room.
type slot struct {
	kind point.Kind
	bits int64 // an integer or bool; a float's bits; a text's number; microseconds; or a column and row
}

// NewTally returns an empty tally for a valid grouping.
func NewTally(g Grouping) *Tally {
	t := &Tally{Grouping: g, numbers: make(map[string]uint32)}
	for kind := range t.places {
		t.places[kind] = make(map[int64]int32)
	}
	return t
}

// Add counts some points or, in a Distinct tally, some objects.
func (t *Tally) Add(b Bucket, objects ...string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.slotOf(b.Key)
	place, found := t.places[s.kind][s.bits]
	if !found {
		if len(t.slots) == MaxBuckets {
			return ErrTooManyBuckets
		}
		place = int32(len(t.slots))
		if t.places[s.kind][s.bits], t.slots, t.counts = place, append(t.slots, s), append(t.counts, 0); t.Distinct {
			t.objects, t.bytes = append(t.objects, nil), t.bytes+listBytes
		}
		t.bytes += bucketBytes
	}
	t.counts[place] += b.Count
	for _, id := range objects {
		list := t.objects[place]
		if len(list) == cap(list) { // so that a list grows with its objects, not with their repeats
			list = distinct(list)
			list = slices.Grow(list, max(len(list), 1))
			t.bytes += 4 * int64(cap(list)-cap(t.objects[place]))
		}
		t.objects[place] = append(list, t.number(id))
	}
	return t.Budget.Hold(t.bytes)
}

// Charge adds to what the Budget is told, or takes back from it, for bytes that
// are held on their way to the tally.
func (t *Tally) Charge(bytes int64) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.bytes += bytes
	return t.Budget.Hold(t.bytes)
}

func distinct(numbers []uint32) []uint32 {
	slices.Sort(numbers)
	return slices.Compact(numbers)
}

func (t *Tally) number(text string) uint32 {
	n, found := t.numbers[text]
	if !found {
		n, t.texts = uint32(len(t.texts)), append(t.texts, text)
		t.numbers[text], t.bytes = n, t.bytes+textBytes+int64(len(text))
	}
	return n
}

func (t *Tally) slotOf(k Key) slot {
	switch v := k.Value; {
	case t.By == ByTime:
		return slot{point.KindInt, k.Time.UnixMicro()}
	case t.By == ByCell:
		index := func(degrees float64) int64 { return int64(math.Round(degrees*geo.UnitsPerDegree)) / t.Size() }
		return slot{point.KindInt, index(k.Lon)<<32 + index(k.Lat)}
	case t.By == ByTile:
		return slot{point.KindInt, int64(k.X)<<32 + int64(k.Y)}
	case v.Kind() == point.KindText:
		return slot{point.KindText, int64(t.number(v.Text()))}
	case v.Kind() == point.KindFloat && (v.Float() != math.Trunc(v.Float()) || v.Float() < -1<<63 || v.Float() >= 1<<63):
		return slot{point.KindFloat, int64(math.Float64bits(v.Float()))}
	case v.Kind() == point.KindFloat:
		return slot{point.KindInt, int64(v.Float())}
	case v.Bool():
		return slot{point.KindBool, 1}
	default:
		return slot{v.Kind(), v.Int()}
	}
}

func (t *Tally) keyOf(s slot) Key {
	switch {
	case t.By == ByTime:
		return Key{Time: time.UnixMicro(s.bits).UTC()}
	case t.By == ByCell:
		row := int64(int32(s.bits))
		return Key{Lon: float64((s.bits-row)>>32*t.Size()) / geo.UnitsPerDegree, Lat: float64(row*t.Size()) / geo.UnitsPerDegree}
	case t.By == ByTile:
		return Key{X: int32(s.bits >> 32), Y: int32(s.bits)}
	case s.kind == point.KindText:
		return Key{Value: point.Text(t.texts[s.bits])}
	case s.kind == point.KindFloat:
		return Key{Value: point.Float(math.Float64frombits(uint64(s.bits)))}
	case s.kind == point.KindInt:
		return Key{Value: point.Int(s.bits)}
	case s.kind == point.KindBool:
		return Key{Value: point.Bool(s.bits != 0)}
	}
	return Key{}
}

// Parts yields what Add must be given to count the same in another tally. A list
// of objects is good until the next.
func (t *Tally) Parts() iter.Seq2[Bucket, []string] {
	const objectsInPart = 1000
	return func(yield func(Bucket, []string) bool) {
		var ids []string
		for place, s := range t.slots {
			if !t.Distinct {
				if !yield(Bucket{t.keyOf(s), t.counts[place]}, nil) {
					return
				}
				continue
			}
			t.objects[place] = distinct(t.objects[place])
			for numbers := range slices.Chunk(t.objects[place], objectsInPart) {
				ids = ids[:0]
				for _, n := range numbers {
					ids = append(ids, t.texts[n])
				}
				if !yield(Bucket{Key: t.keyOf(s)}, ids) {
					return
				}
			}
		}
	}
}

// Buckets yields the answer. Keys are in order: absent, numbers, bools, then text by its bytes.
func (t *Tally) Buckets() iter.Seq[Bucket] {
	return func(yield func(Bucket) bool) {
		if t.By == ByNothing && len(t.slots) == 0 {
			yield(Bucket{})
			return
		}
		for place := range t.objects {
			t.objects[place] = distinct(t.objects[place])
			t.counts[place] = int64(len(t.objects[place]))
		}
		for _, place := range t.order() {
			if !yield(Bucket{t.keyOf(t.slots[place]), t.counts[place]}) {
				return
			}
		}
	}
}

func (t *Tally) order() []int32 {
	var least int64 // of the counts that can be in the top
	if t.Top > 0 && t.Top < len(t.counts) {
		least = slices.Sorted(slices.Values(t.counts))[len(t.counts)-t.Top]
	}
	var places []int32
	for place, count := range t.counts {
		if count >= least {
			places = append(places, int32(place))
		}
	}
	if ints := t.places[point.KindInt]; t.Top == 0 && len(ints) == len(places) { // several times as fast
		for i, bits := range slices.Sorted(maps.Keys(ints)) {
			places[i] = ints[bits]
		}
		return places
	}
	slices.SortFunc(places, func(a, b int32) int {
		if t.Top > 0 && t.counts[a] != t.counts[b] {
			return cmp.Compare(t.counts[b], t.counts[a])
		}
		return t.compare(t.slots[a], t.slots[b])
	})
	if t.Top > 0 {
		return places[:min(len(places), t.Top)]
	}
	return places
}

func (t *Tally) compare(a, b slot) int {
	switch {
	case a.kind == point.KindInt && b.kind == point.KindInt:
		return cmp.Compare(a.bits, b.bits)
	case a.kind == point.KindText && b.kind == point.KindText:
		return strings.Compare(t.texts[a.bits], t.texts[b.bits])
	}
	if order, ok := compare(t.keyOf(a).Value, t.keyOf(b).Value); ok {
		return order
	}
	return cmp.Compare(a.kind, b.kind)
}
