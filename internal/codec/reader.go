package codec

import (
	"encoding/binary"
	"fmt"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/internal/kernel"
)

// Reader takes values off the front of some bytes. After its first failure it
// returns zeros, so a decoder checks Err once and not at each step.
type Reader struct {
	data []byte
	err  error
}

// NewReader reads data, which it does not copy.
func NewReader(data []byte) Reader { return Reader{data: data} }

// Fail records that the bytes make no sense, unless an earlier failure is recorded.
func (r *Reader) Fail(why string) {
	if r.err == nil {
		r.data, r.err = nil, fmt.Errorf("%w: %s", envelope.ErrDamaged, why)
	}
}

// Err returns the first failure.
func (r *Reader) Err() error { return r.err }

// End returns the first failure, counting bytes left over as one.
func (r *Reader) End() error {
	if len(r.data) > 0 {
		r.Fail("bytes left over")
	}
	return r.err
}

// Len returns the number of bytes left.
func (r *Reader) Len() int { return len(r.data) }

// Bytes returns the next n bytes, or nil if there are fewer.
func (r *Reader) Bytes(n int) []byte {
	if n > len(r.data) {
		r.Fail("ends too soon")
		return nil
	}
	taken := r.data[:n]
	r.data = r.data[n:]
	return taken
}

// Byte returns the next byte.
func (r *Reader) Byte() byte {
	if b := r.Bytes(1); b != nil {
		return b[0]
	}
	return 0
}

// Uint32 returns a little-endian number.
func (r *Reader) Uint32() uint32 {
	if b := r.Bytes(4); b != nil {
		return binary.LittleEndian.Uint32(b)
	}
	return 0
}

// Uvarint returns an unsigned varint.
func (r *Reader) Uvarint() uint64 {
	v, n := binary.Uvarint(r.data)
	if n <= 0 {
		r.Fail("bad varint")
		return 0
	}
	r.data = r.data[n:]
	return v
}

// Varint returns a zigzag varint.
func (r *Reader) Varint() int64 {
	v := r.Uvarint()
	return int64(v>>1) ^ -int64(v&1)
}

// Count returns an unsigned varint that may be at most limit.
func (r *Reader) Count(limit int) int {
	v := r.Uvarint()
	if v > uint64(limit) {
		r.Fail("a count is out of range")
		return 0
	}
	return int(v)
}

// Sized returns what AppendSized wrote.
func (r *Reader) Sized() []byte { return r.Bytes(r.Count(r.Len())) }

// AppendSized appends data's length, as a varint, and then data.
func AppendSized[T string | []byte](dst []byte, data T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(data))), data...)
}

// padded returns a slice of n elements with any contents, reusing s if it can.
// It leaves room for the kernels past its end.
func padded[T any](s []T, n int) []T {
	if n+kernel.Padding <= cap(s) {
		return s[:n]
	}
	return make([]T, n, n+n/2+kernel.Padding)
}
