package lsmoctree

import (
	"encoding/binary"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/codec"
)

// The octree section lists octants parent first. Each is a byte with a bit for
// each child that it has. A leaf, which has none, goes on with its count, its
// bounds and the sizes and checksums of its chunks. The rest follows from that:
// a parent's bounds and count from its children's, and offsets from sizes.

// maxLeafPoints bounds what a decoder allocates. Only a leaf at maxLevel, whose
// points share 33 bits of hash, can hold more than leafPoints.
const maxLeafPoints = 1 << 22

func appendOctree(dst []byte, root *octant) []byte {
	var previous bounds
	var visit func(o *octant)
	visit = func(o *octant) {
		mask := len(dst)
		if dst = append(dst, 0); o.isLeaf() {
			dst, previous = appendLeaf(dst, o, previous), o.bounds
			return
		}
		for digit, child := range o.children {
			if child != nil {
				dst[mask] |= 1 << digit
				visit(child)
			}
		}
	}
	visit(root)
	return dst
}

func appendLeaf(dst []byte, leaf *octant, previous bounds) []byte {
	dst = binary.AppendUvarint(dst, uint64(leaf.count))
	for _, v := range [...]int64{
		int64(leaf.box.West - previous.box.West), int64(leaf.box.East - leaf.box.West),
		int64(leaf.box.South - previous.box.South), int64(leaf.box.North - leaf.box.South),
		leaf.first - previous.first, leaf.last - leaf.first,
	} {
		dst = binary.AppendVarint(dst, v)
	}
	return appendExtent(appendExtent(dst, leaf.points.extent), leaf.attrs.extent)
}

type octreeDecoder struct {
	*codec.Reader
	previous bounds
	offset   int64
	leaves   uint32
	octants  int64
}

func decodeOctree(r *codec.Reader) (root *octant, bytes int64) {
	d := octreeDecoder{Reader: r, offset: headerBytes}
	root = d.octant(0)
	return root, d.octants * octantBytes
}

func (d *octreeDecoder) octant(level int) *octant {
	d.octants++
	mask := d.Byte()
	if mask != 0 && level == maxLevel {
		d.Fail("too deep")
	}
	if mask == 0 || d.Err() != nil {
		return d.leaf()
	}
	var children [8]*octant
	for digit := range children {
		if mask&(1<<digit) != 0 {
			children[digit] = d.octant(level + 1)
		}
	}
	return newParent(children)
}

func (d *octreeDecoder) leaf() *octant {
	leaf := &octant{count: int64(d.Count(maxLeafPoints)), firstLeaf: d.leaves, endLeaf: d.leaves + 1}
	west := d.previous.box.West + int32(d.Varint())
	east := west + int32(d.Varint())
	south := d.previous.box.South + int32(d.Varint())
	leaf.box = geo.Box{West: west, South: south, East: east, North: south + int32(d.Varint())}
	leaf.first = d.previous.first + d.Varint()
	leaf.last = leaf.first + d.Varint()
	leaf.points.extent = readExtent(d.Reader, d.offset)
	leaf.attrs.extent = readExtent(d.Reader, leaf.points.end())
	d.previous, d.leaves, d.offset = leaf.bounds, leaf.endLeaf, leaf.attrs.end()
	return leaf
}
