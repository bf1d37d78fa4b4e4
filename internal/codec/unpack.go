package codec

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/octrail/octrail/internal/gather"
	"github.com/octrail/octrail/internal/kernel"
	"github.com/octrail/octrail/point"
)

// A pack is decoded in pieces of about this much, which stay in the processor's cache.
const (
	pieceRows   = 16 << 10
	pieceValues = 24 << 10 // of attributes
)

// Unpacker finds the pieces of packs. The zero Unpacker is ready to use; it keeps its buffers.
type Unpacker struct {
	ids     []string
	sources []idPlaces
	leaves  []packedLeaf
	pieces  []Piece

	// The ids of the last pack's first source, which still begin the memory of ids.
	// The packs of a large answer mostly have the same.
	firstText []byte
	firstIDs  int
}

// Piece is some of a pack's leaves.
type Piece struct {
	pack         *Unpacker
	leaves       []packedLeaf
	rows, values int // that are wanted, at most
}

// IsHeavy reports whether a piece takes much longer to decode than to send.
func (p Piece) IsHeavy() bool { return p.values >= pieceValues }

// PieceDecoder decodes pieces, beside any other. The zero PieceDecoder is ready to use; it keeps its buffers.
type PieceDecoder struct {
	decoder Decoder
	leaf    point.Batch // one of which only some rows are wanted
	rows    []uint32    // those
}

type packedLeaf struct {
	rows, wanted, source int
	mask, points, attrs  []byte
}

// idPlaces turns a source's id numbers into places among the pack's ids.
type idPlaces struct {
	words []idWord
	whole int // how many ids it has, if they are those numbered from 0 on
}

type idWord struct {
	used  uint64
	first uint32 // the place of the lowest of these 64 that is used
}

// Open returns a pack's pieces, which are good until the next Open, while the pack stays as it is.
func (u *Unpacker) Open(pack []byte) ([]Piece, error) {
	u.ids, u.sources, u.leaves, u.pieces = u.ids[:0], u.sources[:0], u.leaves[:0], u.pieces[:0]
	r := NewReader(pack)
	if r.Byte() != PackVersion {
		r.Fail("unknown version of pack")
	}
	claimed, total := int(r.Uint32()), 0
	for rows := r.Count(8 * r.Len()); rows > 0; rows = r.Count(8 * r.Len()) {
		leaf := packedLeaf{rows: rows, wanted: rows, source: r.Count(r.Len()), mask: r.Sized(), points: r.Sized(), attrs: r.Sized()}
		if len(leaf.mask) > 0 {
			leaf.wanted = countBits(leaf.mask)
		}
		if rows > 8*len(leaf.points) || len(leaf.mask) > 0 && (leaf.wanted == 0 || !fitsRows(leaf.mask, rows)) {
			r.Fail("a leaf does not fit its rows")
		}
		u.leaves, total = append(u.leaves, leaf), total+leaf.wanted
	}
	for r.Len() > 0 {
		u.readSource(&r)
	}
	if total != claimed || slices.ContainsFunc(u.leaves, func(l packedLeaf) bool { return l.source >= len(u.sources) }) {
		r.Fail("some leaves or their sources are missing")
	}
	if r.Err() != nil {
		u.Forget()
		return nil, r.Err()
	}
	for rest := u.leaves; len(rest) > 0; {
		p := Piece{pack: u}
		for len(p.leaves) < len(rest) && p.rows < pieceRows && p.values < pieceValues {
			leaf := &rest[len(p.leaves)]
			p.leaves, p.rows, p.values = rest[:len(p.leaves)+1], p.rows+leaf.wanted, p.values+leaf.wanted*countAttrs(leaf.attrs)
		}
		u.pieces, rest = append(u.pieces, p), rest[len(p.leaves):]
	}
	return u.pieces, nil
}

// countAttrs returns how many names a chunk has. Decoding it will find any fault.
func countAttrs(chunk []byte) (names int) {
	for r := NewReader(chunk); r.Len() > 0; names++ {
		r.Sized()
		r.Sized()
	}
	return names
}

// Forget ends an answer, so that nothing that its reader did to the ids shows in the next.
func (u *Unpacker) Forget() { u.firstText, u.firstIDs = u.firstText[:0], 0 }

func (u *Unpacker) readSource(r *Reader) {
	used, text := r.Sized(), r.Sized()
	places, end, last := idPlaces{words: make([]idWord, len(used)/8)}, len(u.ids), 0
	for i := range places.words {
		word := binary.LittleEndian.Uint64(used[8*i:])
		if places.words[i], end = (idWord{word, uint32(end)}), end+bits.OnesCount64(word); word != 0 {
			last = 64*i + bits.Len64(word)
		}
	}
	if last == end-len(u.ids) {
		places.whole = last
	}
	if len(u.sources) == 0 {
		if string(text) == string(u.firstText) && end == u.firstIDs {
			u.ids, u.sources = u.ids[:end], append(u.sources, places)
			return
		}
		u.firstText, u.firstIDs = append(u.firstText[:0], text...), end
	}
	var ok bool
	if u.ids, ok = appendTexts(slices.Grow(u.ids, min(end-len(u.ids), len(text))), text); !ok || len(u.ids) != end {
		r.Fail("the ids do not match their bits")
	}
	u.sources = append(u.sources, places)
}

// Decode replaces what a batch holds by a piece's points. It shares no memory with the pack,
// but its list of ids is the Unpacker's, and good until the next Open.
func (p *PieceDecoder) Decode(b *point.Batch, piece Piece) error {
	b.IDs = nil // which is shared
	b.Reset()
	b.IDs = slices.Clip(piece.pack.ids)
	room := piece.rows + kernel.Padding
	b.ID, b.Time, b.Lon, b.Lat = slices.Grow(b.ID, room), slices.Grow(b.Time, room), slices.Grow(b.Lon, room), slices.Grow(b.Lat, room)
	for i := range piece.leaves {
		if err := p.appendLeaf(b, &piece.leaves[i], piece.pack.sources[piece.leaves[i].source]); err != nil {
			return err
		}
	}
	return nil
}

func (p *PieceDecoder) appendLeaf(b *point.Batch, leaf *packedLeaf, places idPlaces) (err error) {
	first, rows := b.Len(), []uint32(nil)
	if len(leaf.mask) == 0 { // straight into the spare capacity of the columns
		end := first + leaf.rows
		b.ID, b.Time, b.Lon, b.Lat = b.ID[:end], b.Time[:end], b.Lon[:end], b.Lat[:end]
		err = p.decodePoints(&point.Batch{ID: b.ID[first:], Time: b.Time[first:], Lon: b.Lon[first:], Lat: b.Lat[first:]}, leaf, places)
	} else if err = p.decodePoints(&p.leaf, leaf, places); err == nil {
		p.rows = kernel.SetBits(padded(p.rows, leaf.rows), leaf.mask)
		rows = p.rows
		b.ID, b.Time = gather.Rows(b.ID, p.leaf.ID, rows), gather.Rows(b.Time, p.leaf.Time, rows)
		b.Lon, b.Lat = gather.Rows(b.Lon, p.leaf.Lon, rows), gather.Rows(b.Lat, p.leaf.Lat, rows)
	}
	if err != nil {
		return err
	}
	p.decoder.attrs.closesUp = true
	attrs, err := p.decoder.DecodeAttrs(leaf.attrs, rows, func(string) bool { return true })
	for i := range attrs {
		if rows == nil || attrs[i].Len() == len(rows) && len(attrs[i].Values().Rows) == 0 {
			b.AddAttr(attrs[i].Name).AppendColumn(first, &attrs[i])
		} else {
			b.AppendValues(first, &attrs[i], rows)
		}
	}
	return err
}

func (p *PieceDecoder) decodePoints(into *point.Batch, leaf *packedLeaf, places idPlaces) error {
	d := &p.decoder
	if err := d.Open(leaf.points, leaf.rows); err != nil {
		return err
	}
	if err := d.Decode(into, Time|Lon|Lat); err != nil {
		return err
	}
	if places.whole > 0 {
		return d.decodeIDs(into, places.whole, places.words[0].first)
	}
	ids, err := d.trackIDs(64*len(places.words), 0)
	if err != nil {
		return err
	}
	var unused uint64
	for i, n := range ids {
		some, bit := places.words[n/64], uint64(1)<<(n%64)
		ids[i], unused = some.first+uint32(bits.OnesCount64(some.used&(bit-1))), unused|bit&^some.used
	}
	if unused != 0 {
		r := NewReader(nil)
		r.Fail("an id is missing")
		return r.Err()
	}
	into.ID = d.spread(into.ID)
	return nil
}
