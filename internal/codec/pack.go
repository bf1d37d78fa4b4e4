package codec

import (
	"encoding/binary"
	"math/bits"

	"github.com/octrail/octrail/point"
)

// A pack is leaves, as their tables hold them, on their way to a client:
//
//	PackVersion (1 byte) | rows wanted in all (4 bytes) |
//	for each leaf: rows (uvarint), source (uvarint), sized: a bit for each row, set if it is wanted,
//	  or none if all are; sized points chunk, sized attributes chunk | 0 |
//	for each source: sized: a bit for each id number, set if a leaf may use it | sized: those ids, each sized
//
// A source is a table, whose dictionary its leaves' id numbers refer to.

// PackVersion changes with the pack's format, and with that of a leaf. A client names the
// one that it reads, and a server that writes another sends plain columns.
const PackVersion = 1

// rowWeight bounds the rows in a pack of a given weight, though a steady track takes next to no bytes.
const rowWeight = 4

// Packer makes packs. The zero Packer is ready to use; it keeps its buffers.
type Packer struct {
	data         []byte
	sources      []packSource
	rows, weight int
	text, mask   []byte

	lastWhole packSource // which the next pack is likely to want too
}

type packSource struct {
	dictionary []string
	used       []byte
	tracks     int    // whose ids have been marked in it
	whole      []byte // its end of the pack, if that has all its ids
}

// Source is a table that leaves come from.
type Source struct {
	Number     int // small, and for one dictionary until Finish
	IDs        []string
	MayTellAll bool // of its ids, and not only those in the leaves
}

// maxWholeBytes bounds a dictionary that is sent whole, by its size in memory.
const maxWholeBytes = 512 << 10

// Rows returns how many points have been added since the last Finish.
func (p *Packer) Rows() int { return p.rows }

// Weight is at least the size of those points in the pack.
func (p *Packer) Weight() int { return p.weight }

// Add copies the leaf that a decoder has open, of which the given rows are wanted.
func (p *Packer) Add(from Source, leaf *Decoder, attrs []byte, rows []uint32) error {
	if err := p.markIDs(from, leaf); err != nil {
		return err
	}
	if p.rows == 0 {
		p.data = append(p.data[:0], PackVersion, 0, 0, 0, 0)
	}
	if p.mask = p.mask[:0]; len(rows) < leaf.rows {
		p.mask = appendMask(p.mask, rows, leaf.rows)
	}
	before := len(p.data)
	p.data = binary.AppendUvarint(binary.AppendUvarint(p.data, uint64(leaf.rows)), uint64(from.Number))
	p.data = AppendSized(AppendSized(AppendSized(p.data, p.mask), leaf.chunk), attrs)
	p.rows, p.weight = p.rows+len(rows), p.weight+max(len(p.data)-before, rowWeight*leaf.rows)
	return nil
}

// markIDs notes the ids that a leaf uses. Once a source has had as many tracks as
// it has ids, most are in use, and sending all is faster than finding out which.
// The numbers in later leaves are then checked only where they are decoded.
func (p *Packer) markIDs(from Source, leaf *Decoder) error {
	for from.Number >= len(p.sources) {
		p.sources = append(p.sources, packSource{})
	}
	s := &p.sources[from.Number]
	if last := p.lastWhole.dictionary; s.used == nil && from.MayTellAll && len(last) > 0 && len(last) == len(from.IDs) && &last[0] == &from.IDs[0] {
		*s, p.weight = p.lastWhole, p.weight+len(p.lastWhole.whole)
	}
	if s.whole != nil {
		return nil
	}
	ids, err := leaf.trackIDs(len(from.IDs), 0)
	if err != nil {
		return err
	}
	if s.used == nil {
		s.dictionary, s.used = from.IDs, make([]byte, (len(from.IDs)+63)/64*8)
		p.weight += len(s.used)
	}
	before := s.tracks
	if s.tracks += len(ids); from.MayTellAll && before < len(from.IDs) && s.tracks >= len(from.IDs) && (&point.Batch{IDs: from.IDs}).Size() <= maxWholeBytes {
		for n := range from.IDs {
			s.used[n/8] |= 1 << (n % 8)
		}
		s.whole = p.appendSource(nil, s)
		p.lastWhole, p.weight = *s, p.weight+len(s.whole)
		return nil
	}
	used, fresh := s.used, 0
	for _, n := range ids { // with no branch, which would be taken at random
		eight := used[n/8]
		used[n/8], ids[fresh] = eight|1<<(n%8), n
		fresh += int(^eight >> (n % 8) & 1)
	}
	for _, n := range ids[:fresh] {
		p.weight += 2 + len(from.IDs[n])
	}
	return nil
}

// appendMask appends a bit for each of so many rows, set for those given.
func appendMask(dst []byte, rows []uint32, of int) []byte {
	dst = append(dst, make([]byte, (of+7)/8)...)
	mask := dst[len(dst)-(of+7)/8:]
	for _, row := range rows {
		mask[row/8] |= 1 << (row % 8)
	}
	return dst
}

// Finish returns the pack, which is good until the next Add, or nil if it has no leaf.
func (p *Packer) Finish() []byte {
	if p.rows == 0 {
		return nil
	}
	binary.LittleEndian.PutUint32(p.data[1:], uint32(p.rows))
	p.data = append(p.data, 0)
	for i := range p.sources {
		p.data = p.appendSource(p.data, &p.sources[i])
	}
	clear(p.sources)
	p.sources, p.rows, p.weight = p.sources[:0], 0, 0
	return p.data
}

func (p *Packer) appendSource(dst []byte, s *packSource) []byte {
	if s.whole != nil {
		return append(dst, s.whole...)
	}
	text := p.text[:0]
	for i, eight := range s.used {
		for ; eight != 0; eight &= eight - 1 {
			text = AppendSized(text, s.dictionary[8*i+bits.TrailingZeros8(eight)])
		}
	}
	p.text = text
	return AppendSized(AppendSized(dst, s.used), text)
}

// Forget lets go of the dictionaries of an answer that has ended.
func (p *Packer) Forget() { p.lastWhole = packSource{} }

// PackRows returns how many points a pack says that it holds.
func PackRows(pack []byte) int {
	r := NewReader(pack)
	r.Byte()
	return int(r.Uint32())
}
