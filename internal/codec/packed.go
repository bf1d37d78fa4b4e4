package codec

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/octrail/octrail/internal/kernel"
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
	groupValues = kernel.GroupValues

	// maxLoadWidth is the widest member that one 8-byte load holds at any bit
	// offset. Wider ones take 64 bits, which keeps them on byte borders.
	maxLoadWidth = 56

	groupBufferBytes = groupValues*8 + 8 // the widest group, and room for the last load
)

func formOf(values []int64) (form byte, base int64) {
	switch least, most := kernel.Span(values); {
	case least == most:
		return formConstant, least
	case least >= 0:
		return formUnsigned, least
	}
	return formSigned, 0
}

func widthOf(all uint64) int {
	if width := bits.Len64(all); width <= maxLoadWidth {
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

func groupBytes(members, width int) int { return (members*width + 7) >> 3 }

// packing is how a list will be packed. It keeps its buffer.
type packing struct {
	values []int64
	form   byte
	base   int64
	used   []uint64 // the bits that each group's members have
}

// fit chooses the packing of a list, and returns about how many bytes it takes.
func (p *packing) fit(values []int64) int {
	if p.values, p.used = values, p.used[:0]; len(values) == 0 {
		return 0
	}
	if p.form, p.base = formOf(values); p.form == formConstant {
		return 2
	}
	p.used = padded(p.used, (len(values)+groupValues-1)/groupValues)
	kernel.GroupBits(p.used, values, p.base, p.form == formSigned)
	size := 2
	for i, used := range p.used {
		size += 1 + groupBytes(min(len(values)-i*groupValues, groupValues), widthOf(used))
	}
	return size
}

// append appends the list that was last fitted.
func (p *packing) append(dst []byte) []byte {
	if len(p.values) == 0 {
		return dst
	}
	dst = binary.AppendVarint(append(dst, p.form), p.base)
	for i, used := range p.used {
		group, width := p.values[i*groupValues:min((i+1)*groupValues, len(p.values))], widthOf(used)
		dst = append(slices.Grow(dst, 1+groupBufferBytes), byte(width))
		pack((*[groupBufferBytes]byte)(dst[len(dst):cap(dst)]), group, uint(width), zeroOf(p.form, p.base, width))
		dst = dst[:len(dst)+groupBytes(len(group), width)]
	}
	return dst
}

func (e *Encoder) appendPacked(dst []byte, values []int64) []byte {
	e.packings[0].fit(values)
	return e.packings[0].append(dst)
}

func appendConstant(dst []byte, value int64) []byte {
	return binary.AppendVarint(append(dst, formConstant), value)
}

// readConstant reads a packed list that is not empty, but only if it is constant.
func readConstant(r *Reader) (value int64, ok bool) {
	if len(r.data) == 0 || r.data[0] != formConstant {
		return 0, false
	}
	r.Byte()
	return r.Varint(), true
}

func pack(members *[groupBufferBytes]byte, group []int64, width uint, zero int64) {
	if width <= 16 && len(group) == groupValues {
		packEight((*[16]byte)(members[:]), (*[8]int64)(group), width, zero)
		packEight((*[16]byte)(members[width:]), (*[8]int64)(group[8:]), width, zero)
		return
	}
	var pending uint64 // bits not yet in a whole byte, and those being added
	var filled, at uint
	for _, v := range group {
		pending |= uint64(v-zero) << (filled & 7)
		binary.LittleEndian.PutUint64(members[at&127:], pending)
		filled += width
		at += filled / 8
		pending >>= filled &^ 7
		filled &= 7
	}
}

// packEight fills as many bytes as the width has bits, which are at most 16. It multiplies
// where it could shift, since Go's shifts on amd64 all wait for one register.
func packEight(members *[16]byte, v *[8]int64, width uint, zero int64) {
	one := int64(1) << (width & 31)
	two := one * one
	zeros := zero * (1 + one) * (1 + two)
	first, second := uint64(v[0]+v[1]*one+(v[2]+v[3]*one)*two-zeros), uint64(v[4]+v[5]*one+(v[6]+v[7]*one)*two-zeros)
	binary.LittleEndian.PutUint64(members[:8], first|second*uint64(two*two))
	binary.LittleEndian.PutUint64(members[8:], second>>((64-4*width)&63))
}

// readPacked fills values from a packed list of that many, with the low bits of
// each if they are narrow. It may overwrite what lies in their capacity.
func readPacked[T uint32 | uint64 | int64](r *Reader, values []T) {
	if len(values) == 0 {
		return
	}
	form, base := r.Byte(), r.Varint()
	if form > formSigned {
		r.Fail("unknown form of packed list")
	}
	if form == formConstant {
		values[0] = T(base)
		for filled := 1; filled < len(values); filled *= 2 {
			copy(values[filled:], values[:filled])
		}
		return
	}
	if narrow, ok := any(&values).(*[]uint32); ok {
		unpacked, bytes := kernel.UnpackGroups(*narrow, r.data, form == formSigned, uint32(base))
		if values, r.data = values[unpacked:], r.data[bytes:]; len(values) == 0 {
			return
		}
	}
	var padded [groupBufferBytes]byte
	for data := r.data; len(values) > 0; r.data = data {
		group := values[:min(len(values), groupValues)]
		if !holdsGroup(data, len(group)) {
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

// holdsGroup reports whether data begins with a valid width, and so many members of it.
func holdsGroup(data []byte, members int) bool {
	return len(data) > 0 && (data[0] <= maxLoadWidth || data[0] == 64) && len(data) > groupBytes(members, int(data[0]))
}

// The fixed-size array and the mask on its index let the compiler drop all bounds checks.
func unpack[T uint32 | uint64 | int64](group []T, members *[groupBufferBytes]byte, width uint, zero int64) {
	mask := uint64(1)<<width - 1
	var bit uint
	for i := range group {
		at := bit / 8 & 127
		group[i] = T(zero + int64(binary.LittleEndian.Uint64(members[at:at+8])>>(bit&7)&mask))
		bit += width
	}
}
