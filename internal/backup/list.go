package backup

import (
	"encoding/binary"
	"slices"
)

// appendList appends integers, whose number the reader knows: their greatest common
// divisor, and each over that as a varint. The varints are dealt out by byte, all
// first bytes and then all second ones, so that zstd codes like with like.
func appendList(dst []byte, values []int64) []byte {
	var unit uint64
	for _, v := range values {
		for size := uint64(max(v, -v)); size != 0 && unit != 1; {
			unit, size = size, unit%size
		}
	}
	unit = max(unit, 1)
	dst = binary.AppendUvarint(dst, unit)
	rest := make([]uint64, len(values))
	for i, v := range values {
		v /= int64(unit)
		rest[i] = uint64(v<<1 ^ v>>63)
	}
	for len(rest) > 0 {
		longer := rest[:0]
		for _, v := range rest {
			if v < 0x80 {
				dst = append(dst, byte(v))
			} else {
				dst, longer = append(dst, byte(v)|0x80), append(longer, v>>7)
			}
		}
		rest = longer
	}
	return dst
}

// appendSteps appends the first value, and a list of each one's step from the one before.
func appendSteps(dst []byte, values []int64) []byte {
	if len(values) == 0 {
		return dst
	}
	steps := make([]int64, len(values)-1)
	for i := range steps {
		steps[i] = values[i+1] - values[i]
	}
	return appendList(binary.AppendVarint(dst, values[0]), steps)
}

func appendTexts(dst []byte, texts []string) []byte {
	lengths := make([]int64, len(texts))
	for i, text := range texts {
		lengths[i] = int64(len(text))
	}
	dst = appendList(dst, lengths)
	for _, text := range texts {
		dst = append(dst, text...)
	}
	return dst
}

// decoder reads what those append. Once it has failed, what it returns has the
// length that was asked for, and no meaning.
type decoder struct {
	data   []byte
	failed bool
}

func (d *decoder) require(ok bool) bool {
	d.failed = d.failed || !ok
	return !d.failed
}

func (d *decoder) uvarint() uint64 {
	v, size := binary.Uvarint(d.data)
	if !d.require(size > 0) {
		return 0
	}
	d.data = d.data[size:]
	return v
}

// count reads a number of things that each take a byte or more of what is left.
func (d *decoder) count(atMost int) int {
	if n := d.uvarint(); d.require(n <= uint64(min(atMost, len(d.data)))) {
		return int(n)
	}
	return 0
}

func unzigzag(v uint64) int64 { return int64(v>>1) ^ -int64(v&1) }

func (d *decoder) list(n int) []int64 {
	unit, values := int64(d.uvarint()), make([]int64, n)
	open := make([]int32, n) // those that have another byte
	for i := range open {
		open[i] = int32(i)
	}
	for shift := 0; len(open) > 0 && d.require(shift < 64 && len(open) <= len(d.data)); shift += 7 {
		plane, longer := d.data[:len(open)], open[:0]
		for j, i := range open {
			if values[i] |= int64(plane[j]&0x7f) << shift; plane[j] >= 0x80 {
				longer = append(longer, i)
			}
		}
		d.data, open = d.data[len(plane):], longer
	}
	for i, v := range values {
		values[i] = unzigzag(uint64(v)) * unit
	}
	return values
}

func (d *decoder) steps(n int) []int64 {
	if n == 0 {
		return nil
	}
	first := unzigzag(d.uvarint())
	values := slices.Insert(d.list(n-1), 0, first)
	for i := 1; i < n; i++ {
		values[i] += values[i-1]
	}
	return values
}

func (d *decoder) texts(n int) []string {
	texts := make([]string, n)
	for i, length := range d.list(n) {
		if d.require(length >= 0 && length <= int64(len(d.data))) {
			texts[i], d.data = string(d.data[:length]), d.data[length:]
		}
	}
	return texts
}
