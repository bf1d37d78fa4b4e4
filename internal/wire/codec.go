package wire

import (
	"math/bits"
	"sync"

	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
)

// Codec is gRPC's protobuf codec, which also sends a Carrier or bytes that are
// encoded already, as a mem.BufferSlice, and receives into a *Carrier or a *Raw.
type Codec struct {
	encoding.CodecV2
	buffers *Buffers
}

// NewCodec returns a codec that works in the given buffers.
func NewCodec(buffers *Buffers) Codec { return Codec{encoding.GetCodecV2(proto.Name), buffers} }

// Raw is a message that has been received and not decoded. It must be freed.
type Raw struct{ mem.Buffer }

// Marshal encodes a message.
func (c Codec) Marshal(message any) (mem.BufferSlice, error) {
	switch m := message.(type) {
	case mem.BufferSlice:
		return m, nil
	case Carrier:
		buffer := c.buffers.Get(m.SizeHint())
		var err error
		*buffer, err = m.Append((*buffer)[:0])
		return mem.BufferSlice{mem.NewBuffer(buffer, c.buffers)}, err
	}
	return c.CodecV2.Marshal(message)
}

// Unmarshal decodes a message.
func (c Codec) Unmarshal(data mem.BufferSlice, message any) error {
	switch m := message.(type) {
	case *Raw:
		m.Buffer = data.MaterializeToBuffer(c.buffers)
		return nil
	case *Carrier:
		whole := data.MaterializeToBuffer(c.buffers)
		defer whole.Free()
		return m.Parse(whole.ReadOnlyData())
	}
	return c.CodecV2.Unmarshal(data, message)
}

// Buffers is a mem.BufferPool with a size for each power of two. gRPC's own
// clears a whole megabyte for any message over 32 KiB, which takes longer than
// decoding one. The zero Buffers is ready to use.
type Buffers struct {
	bySize [bits.UintSize]sync.Pool
}

// Get returns a buffer of the given length, with any contents.
func (b *Buffers) Get(length int) *[]byte {
	size := bits.Len(uint(max(length, 1) - 1))
	buffer, _ := b.bySize[size].Get().(*[]byte)
	if buffer == nil {
		return new(make([]byte, length, 1<<size))
	}
	*buffer = (*buffer)[:length]
	return buffer
}

// Put takes a buffer back.
func (b *Buffers) Put(buffer *[]byte) { b.bySize[bits.Len(uint(cap(*buffer)))-1].Put(buffer) }
