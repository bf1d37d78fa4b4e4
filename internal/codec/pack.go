package codec

import (
	"encoding/binary"
	"math/bits"
)

// A pack is leaves, as their tables hold them, on their way to a client:
//
//	PackVersion (1 byte) | rows wanted in all (4 bytes) |
//	for each leaf: rows (uvarint), source (uvarint), sized: a bit for each row, set if it is wanted,
//	  or none if all are; sized points chunk, sized attributes chunk | 0 |
//	for each source: sized: a bit for each id number, set if a leaf uses it | sized: those ids, each sized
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
}

type packSource struct {
	dictionary []string
	used       []byte
}

// Rows returns how many points have been added since the last Finish.
func (p *Packer) Rows() int { return p.rows }

// Weight is at least the size of those points in the pack.
func (p *Packer) Weight() int { return p.weight }

// Add copies the leaf that a decoder has open, of which the given rows are wanted. Sources are
// small numbers, each of which stands for one dictionary until Finish.
func (p *Packer) Add(source int, dictionary []string, leaf *Decoder, attrs []byte, rows []uint32) error {
	ids, err := leaf.trackIDs(len(dictionary))
	if err != nil {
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
	for _, n := range ids { // with no branch, which would be taken at random
		eight := used[n/8]
		used[n/8], ids[fresh] = eight|1<<(n%8), n
		fresh += int(^eight >> (n % 8) & 1)
	}
	for _, n := range ids[:fresh] {
		p.weight += 2 + len(dictionary[n])
	}
	if p.mask = p.mask[:0]; len(rows) < leaf.rows {
		p.mask = appendMask(p.mask, rows, leaf.rows)
	}
	before := len(p.data)
	p.data = binary.AppendUvarint(binary.AppendUvarint(p.data, uint64(leaf.rows)), uint64(source))
	p.data = AppendSized(AppendSized(AppendSized(p.data, p.mask), leaf.chunk), attrs)
	p.rows, p.weight = p.rows+len(rows), p.weight+max(len(p.data)-before, rowWeight*leaf.rows)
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
