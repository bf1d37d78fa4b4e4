package lsmoctree

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/octrail/octrail/internal/codec"
	"github.com/octrail/octrail/internal/gather"
	"github.com/octrail/octrail/internal/intern"
	"github.com/octrail/octrail/point"
)

// dictionary lists a table's ids in ascending order. Leaves store places in it,
// so sorting by number sorts by id.
//
// A merge numbers ids before it knows which of them a delete leaves any points
// to. The place of one that is gone repeats the id before it ("" at the start):
// that keeps the order, keeps nothing of the id, and is dropped by the next merge.
type dictionary []string

func (d dictionary) number(id string) (uint32, bool) {
	n, found := slices.BinarySearch(d, id)
	return uint32(n), found
}

// numberNear is number for an id that is likely to lie a little after some place.
func (d dictionary) numberNear(id string, near uint32) (uint32, bool) {
	const few = 16
	if end := min(int(near)+few, len(d)); int(near) < end && d[near] < id && id <= d[end-1] {
		n, found := d[near:end].number(id)
		return near + n, found
	}
	return d.number(id)
}

// unite returns the dictionary of all the given ids, and for each list the new
// place of each of its ids. The lists may be in any order.
func unite(lists [][]string) (united dictionary, numbers [][]uint32) {
	orders, sorted := make([][]uint32, len(lists)), slices.Clone(lists)
	for i, ids := range lists {
		if !slices.IsSorted(ids) {
			orders[i] = intern.Order(ids)
			sorted[i] = sideBySide(gather.Rows(nil, ids, orders[i]))
		}
		united = united.with(sorted[i])
	}
	for i, ids := range sorted {
		places, next := make([]uint32, len(ids)), 0
		for n, id := range ids {
			for id != "" && united[next] != id {
				next++
			}
			if orders[i] != nil {
				n = int(orders[i][n])
			}
			places[n] = uint32(next)
		}
		numbers = append(numbers, places)
	}
	return united, numbers
}

// sideBySide moves some ids into one allocation. A million that lay scattered would miss
// the processor's cache at each of the passes that a table's writer makes over them.
func sideBySide(ids []string) []string {
	all := strings.Join(ids, "")
	for i, id := range ids {
		ids[i], all = all[:len(id)], all[len(id):]
	}
	return ids
}

// with merges in some sorted ids, leaving out repeats and "".
func (d dictionary) with(ids []string) dictionary {
	merged := make(dictionary, 0, max(len(d), len(ids)))
	for previous := ""; len(d) > 0 || len(ids) > 0; {
		var id string
		if len(ids) == 0 || len(d) > 0 && d[0] <= ids[0] {
			id, d = d[0], d[1:]
		} else {
			id, ids = ids[0], ids[1:]
		}
		if id != previous {
			merged, previous = append(merged, id), id
		}
	}
	return merged
}

// A page of the dictionary is a count, then each id as the number of bytes that
// it shares with the one before, and the rest of it.
func appendDictionary(dst []byte, d dictionary) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(d)))
	previous := ""
	for _, id := range d {
		shared := 0
		for shared < min(len(id), len(previous)) && id[shared] == previous[shared] {
			shared++
		}
		dst, previous = codec.AppendSized(binary.AppendUvarint(dst, uint64(shared)), id[shared:]), id
	}
	return dst
}

// idsInChunk share an allocation. One each would take most of the time to decode, and
// with one for all, whoever kept an id would keep the whole dictionary.
const idsInChunk = 64

func decodeDictionary(r *codec.Reader) (d dictionary, bytes int64) {
	const stringBytes = 16 + 1 // a header, and a share of what the allocator rounds up by
	d = make(dictionary, r.Count(r.Len()/2))
	var text, previous []byte
	var ends [idsInChunk]int
	for chunk := range slices.Chunk(d, idsInChunk) {
		text = text[:0]
		for i := range chunk {
			shared, rest := r.Count(len(previous)), r.Sized()
			if string(rest) < string(previous[shared:]) || shared+len(rest) > point.MaxIDBytes {
				r.Fail("an id is out of order or too long")
				return d, bytes
			}
			previous = append(previous[:shared], rest...)
			text = append(text, previous...)
			ends[i] = len(text)
		}
		all, start := string(text), 0
		for i := range chunk {
			chunk[i], start = all[start:ends[i]], ends[i]
		}
		bytes += int64(stringBytes*len(chunk) + len(text))
	}
	return d, bytes
}
