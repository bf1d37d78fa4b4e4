package codec

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/octrail/octrail/internal/kernel"
	"github.com/octrail/octrail/point"
)

// A pack is whole leaves, as their tables hold them, on their way to a client:
//
//	PackVersion (1 byte) | rows in all (4 bytes) |
//	for each leaf: rows (uvarint), source (uvarint), sized points chunk, sized attributes chunk | 0 |
//	for each source: sized: a bit for each id number, set if a leaf uses it | sized: those ids, each sized
//
// A source is a table, whose dictionary its leaves' id numbers refer to.

// PackVersion changes with the pack's format, and with that of a leaf. A client names the
// one that it reads, and a server that writes another sends plain columns.
const PackVersion = 1

// A byte of attributes takes far more than one of points to hold decoded, and a steady
// track takes next to none encoded. So that a pack's weight bounds its decoded size:
const (
	rowWeight      = 4
	attrByteWeight = 4
)

// Packer makes packs. The zero Packer is ready to use; it keeps its buffers.
type Packer struct {
	data         []byte
	sources      []packSource
	rows, weight int
	ids          []uint32
	text         []byte
}

type packSource struct {
	dictionary []string
	used       []byte
}

// Rows returns how many points have been added since the last Finish.
func (p *Packer) Rows() int { return p.rows }

// Weight is at least the size of those points in the pack.
func (p *Packer) Weight() int { return p.weight }

// Add copies a leaf. Sources are small numbers, each of which stands for one dictionary until Finish.
func (p *Packer) Add(source int, dictionary []string, rows int, points, attrs []byte) error {
	r := NewReader(points)
	p.ids = padded(p.ids, r.Count(rows))
	if packed := r.Sized(); r.Err() != nil {
		return r.Err()
	} else if err := readIDs(packed, p.ids, len(dictionary)); err != nil {
		return err
	}
	if p.rows == 0 {
		p.data = append(p.data[:0], PackVersion, 0, 0, 0, 0)
	}
	for source >= len(p.sources) {
		p.sources = append(p.sources, packSource{})
	}
	s := &p.sources[source]
	if s.used == nil {
		s.dictionary, s.used = dictionary, make([]byte, (len(dictionary)+63)/64*8)
		p.weight += len(s.used)
	}
	used, fresh := s.used, 0
	for _, n := range p.ids { // with no branch, which would be taken at random
		eight := used[n/8]
		used[n/8], p.ids[fresh] = eight|1<<(n%8), n
		fresh += int(^eight >> (n % 8) & 1)
	}
	for _, n := range p.ids[:fresh] {
		p.weight += 2 + len(dictionary[n])
	}
	before := len(p.data)
	p.data = binary.AppendUvarint(binary.AppendUvarint(p.data, uint64(rows)), uint64(source))
	p.data = AppendSized(AppendSized(p.data, points), attrs)
	p.rows, p.weight = p.rows+rows, p.weight+max(len(p.data)-before, rowWeight*rows)+(attrByteWeight-1)*len(attrs)
	return nil
}

// Finish returns the pack, which is good until the next Add, or nil if it has no leaf.
func (p *Packer) Finish() []byte {
	if p.rows == 0 {
		return nil
	}
	binary.LittleEndian.PutUint32(p.data[1:], uint32(p.rows))
	p.data = append(p.data, 0)
	for _, s := range p.sources {
		p.text = p.text[:0]
		for i, eight := range s.used {
			for ; eight != 0; eight &= eight - 1 {
				p.text = AppendSized(p.text, s.dictionary[8*i+bits.TrailingZeros8(eight)])
			}
		}
		p.data = AppendSized(AppendSized(p.data, s.used), p.text)
	}
	clear(p.sources)
	p.sources, p.rows, p.weight = p.sources[:0], 0, 0
	return p.data
}

// PackRows returns how many points a pack says that it holds.
func PackRows(pack []byte) int {
	r := NewReader(pack)
	r.Byte()
	return int(r.Uint32())
}

type packedLeaf struct {
	rows, source  int
	points, attrs []byte
}

// idPlaces turns a source's id numbers into places in a batch's dictionary.
type idPlaces []struct {
	used  uint64
	first uint32 // the place of the lowest of these 64 that is used
}

// Unpack returns the points of a pack, in a batch that shares no memory with it.
func (d *Decoder) Unpack(pack []byte) (*point.Batch, error) {
	r := NewReader(pack)
	if r.Byte() != PackVersion {
		r.Fail("unknown version of pack")
	}
	var leaves []packedLeaf
	claimed, total := int(r.Uint32()), 0
	for rows := r.Count(8 * r.Len()); rows > 0; rows = r.Count(8 * r.Len()) {
		leaf := packedLeaf{rows: rows, source: r.Count(r.Len()), points: r.Sized(), attrs: r.Sized()}
		if rows > 8*len(leaf.points) {
			r.Fail("a leaf is too short for its rows")
		}
		leaves, total = append(leaves, leaf), total+rows
	}
	b := new(point.Batch)
	var sources []idPlaces
	for r.Len() > 0 {
		sources = append(sources, readSource(&r, b))
	}
	if total != claimed || slices.ContainsFunc(leaves, func(l packedLeaf) bool { return l.source >= len(sources) }) {
		r.Fail("some leaves or their sources are missing")
	}
	if r.Err() != nil {
		return nil, r.Err()
	}
	room := total + kernel.Padding
	b.ID, b.Time, b.Lon, b.Lat = make([]uint32, 0, room), make([]int64, 0, room), make([]int32, 0, room), make([]int32, 0, room)
	for _, leaf := range leaves {
		if err := d.appendLeaf(b, leaf, sources[leaf.source]); err != nil {
			return nil, err
		}
	}
	return b, nil
}

// readSource adds a source's ids to b's dictionary.
func readSource(r *Reader, b *point.Batch) idPlaces {
	used, text := r.Sized(), r.Sized()
	places, count := make(idPlaces, len(used)/8), 0
	for i := range places {
		places[i].used, places[i].first = binary.LittleEndian.Uint64(used[8*i:]), uint32(len(b.IDs)+count)
		count += bits.OnesCount64(places[i].used)
	}
	list, ids := NewReader(text), string(text)
	b.IDs = slices.Grow(b.IDs, min(count, len(text)))
	for ; count > 0 && list.Len() > 0; count-- {
		length, end := len(list.Sized()), len(ids)-list.Len()
		b.IDs = append(b.IDs, ids[end-length:end])
	}
	if count > 0 || list.End() != nil {
		r.Fail("the ids do not match their bits")
	}
	return places
}

// appendLeaf decodes straight into the spare capacity of b's columns.
func (d *Decoder) appendLeaf(b *point.Batch, leaf packedLeaf, places idPlaces) error {
	first, end := b.Len(), b.Len()+leaf.rows
	b.ID, b.Time, b.Lon, b.Lat = b.ID[:end], b.Time[:end], b.Lon[:end], b.Lat[:end]
	tail := point.Batch{ID: b.ID[first:], Time: b.Time[first:], Lon: b.Lon[first:], Lat: b.Lat[first:]}
	if err := d.Open(leaf.points, leaf.rows); err != nil {
		return err
	}
	if err := d.Decode(&tail, Time|Lon|Lat); err != nil {
		return err
	}
	ids, err := d.trackIDs(64 * len(places))
	if err != nil {
		return err
	}
	var unused uint64
	for i, n := range ids {
		some, bit := places[n/64], uint64(1)<<(n%64)
		ids[i], unused = some.first+uint32(bits.OnesCount64(some.used&(bit-1))), unused|bit&^some.used
	}
	if unused != 0 {
		r := NewReader(nil)
		r.Fail("an id is missing")
		return r.Err()
	}
	d.spreadIDs(&tail)
	if err := d.DecodeAttrs(leaf.attrs, &tail, func(string) bool { return true }); err != nil {
		return err
	}
	for i := range tail.Attrs {
		if from := &tail.Attrs[i]; from.Len() > 0 {
			b.AddAttr(from.Name).AppendColumn(first, from)
		}
	}
	return nil
}
