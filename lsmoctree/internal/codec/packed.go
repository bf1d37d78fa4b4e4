package codec

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// A packed list holds integers, whose number the reader knows, in groups that
// each take the bits of their widest member:
//
//	form (1 byte) | base (varint) | for each group: width (1 byte), members
//
// An empty list takes no bytes, and a constant one has no groups.
const (
	formConstant = iota // every value is base
	formUnsigned        // value = base + member
	formSigned          // value = member - 2^(width-1)
)

const (
	// groupValues trades the width byte's share against how many neighbours one
	// outlier widens.
	groupValues = 16

	// maxLoadWidth is the widest member that one 8-byte load holds at any bit
	// offset. Wider ones take 64 bits, which keeps them on byte borders.
	maxLoadWidth = 56

	groupBufferBytes = groupValues*8 + 8 // the widest group, and room for the last load
)

func formOf(values []int64) (form byte, base int64) {
	least, most := values[0], values[0]
	for _, v := range values {
		least, most = min(least, v), max(most, v)
	}
	switch {
	case least == most:
		return formConstant, least
	case least >= 0:
		return formUnsigned, least
	}
	return formSigned, 0
}

func widthOf(group []int64, form byte, base int64) int {
	var all int64
	if form == formSigned {
		for _, v := range group {
			all |= v<<1 ^ v>>63
		}
	} else {
		for _, v := range group {
			all |= v - base
		}
	}
	if width := bits.Len64(uint64(all)); width <= maxLoadWidth {
		return width
	}
	return 64
}

// zeroOf returns the value that a member of 0 stands for.
func zeroOf(form byte, base int64, width int) int64 {
	if form == formSigned && width > 0 {
		return -1 << (width - 1)
	}
	return base
}

func groupBytes(members, width int) int { return (members*width + 7) / 8 }

// packedBytes returns about how many bytes appendPacked would add.
func packedBytes(values []int64) int {
	if len(values) == 0 {
		return 0
	}
	size := 2
	if form, base := formOf(values); form != formConstant {
		for group := range slices.Chunk(values, groupValues) {
			size += 1 + groupBytes(len(group), widthOf(group, form, base))
		}
	}
	return size
}

func appendPacked(dst []byte, values []int64) []byte {
	if len(values) == 0 {
		return dst
	}
	form, base := formOf(values)
	dst = binary.AppendVarint(append(dst, form), base)
	if form == formConstant {
		return dst
	}
	var buffer [groupBufferBytes]byte
	for group := range slices.Chunk(values, groupValues) {
		width := widthOf(group, form, base)
		zero := zeroOf(form, base, width)
		var pending uint64 // bits not yet in a whole byte, and the member being added
		var filled, at uint
		for _, v := range group {
			pending |= uint64(v-zero) << (filled & 7)
			binary.LittleEndian.PutUint64(buffer[at&127:], pending)
			filled += uint(width)
			at += filled / 8
			pending >>= filled &^ 7
			filled &= 7
		}
		dst = append(append(dst, byte(width)), buffer[:groupBytes(len(group), width)]...)
	}
	return dst
}

// packed fills values from a packed list of that many.
func (r *Reader) packed(values []int64) {
	if len(values) == 0 {
		return
	}
	form, base := r.Byte(), r.Varint()
	if form > formSigned {
		r.Fail("unknown form of packed list")
	}
	if form == formConstant {
		for i := range values {
			values[i] = base
		}
		return
	}
	var padded [groupBufferBytes]byte
	for data := r.data; len(values) > 0; r.data = data {
		group := values[:min(len(values), groupValues)]
		if len(data) == 0 || data[0] > maxLoadWidth && data[0] != 64 || len(data) <= groupBytes(len(group), int(data[0])) {
			r.Fail("bad group in a packed list")
			clear(values)
			return
		}
		width, members := int(data[0]), &padded
		if len(data) > groupBufferBytes {
			members = (*[groupBufferBytes]byte)(data[1:])
		} else {
			copy(padded[:], data[1:])
		}
		unpack(group, members, uint(width), zeroOf(form, base, width))
		data, values = data[1+groupBytes(len(group), width):], values[len(group):]
	}
}

// unpack is the inner loop of every search. The fixed-size array and the mask
// on its index let the compiler drop all bounds checks.
func unpack(group []int64, members *[groupBufferBytes]byte, width uint, zero int64) {
	mask := uint64(1)<<width - 1
	var bit uint
	for i := range group {
		at := bit / 8 & 127
		group[i] = zero + int64(binary.LittleEndian.Uint64(members[at:at+8])>>(bit&7)&mask)
		bit += width
	}
}
