package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"runtime"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/cpu"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/octrail/octrail/point"
	pb "github.com/octrail/octrail/proto/octrail/v1"
)

// Carrier is a message together with the batches in its field named "columns",
// which the Message itself leaves empty.
//
// Its bytes are those of the generated code, which is its twin in tests. But that
// takes a step for every number and an allocation for every id, where a column is
// in memory just as it is in a message (see BenchmarkColumns).
type Carrier struct {
	Message proto.Message
	Batches []*point.Batch // at most one, unless the field is repeated
}

// The fields of pb.Columns.
const (
	columnsIDs protowire.Number = 1 + iota
	columnsIDIndexes
	columnsTimes
	columnsLons
	columnsLats

	idTag = byte(columnsIDs)<<3 | byte(protowire.BytesType)
)

const (
	// MaxItems bounds a request's rows and its ids. No more good points than this
	// fit in 16 MiB, but eight million empty ones do.
	MaxItems = 1_000_000
	// MaxNames bounds its attribute names, at ten times what a subdomain can hold.
	MaxNames = 10_000
)

// ErrTooManyNames refuses a request that is past MaxNames.
var ErrTooManyNames = errors.New("attribute names over the limit of 10,000 in a request")

func (c Carrier) field() protoreflect.FieldDescriptor {
	return c.Message.ProtoReflect().Descriptor().Fields().ByName("columns")
}

// SizeHint is about the most that Append adds.
func (c Carrier) SizeHint() int {
	const framingBytes = 64
	size := proto.Size(c.Message)
	for _, b := range c.Batches {
		size += framingBytes + b.Size()
	}
	return size
}

// Append appends the message's encoding.
func (c Carrier) Append(dst []byte) ([]byte, error) {
	options := proto.MarshalOptions{Deterministic: true}
	dst, err := options.MarshalAppend(dst, c.Message)
	for _, b := range c.Batches {
		if err != nil {
			break
		}
		attrs := &pb.Columns{Attrs: encodeAttrs(b)}
		fixed := [...][]byte{columnsIDIndexes: bytesOf(b.ID), columnsTimes: bytesOf(b.Time), columnsLons: bytesOf(b.Lon), columnsLats: bytesOf(b.Lat)}
		size := proto.Size(attrs)
		for _, id := range b.IDs {
			size += 1 + protowire.SizeBytes(len(id))
		}
		for _, column := range fixed[columnsIDIndexes:] {
			size += 1 + protowire.SizeBytes(len(column))
		}
		dst = protowire.AppendVarint(protowire.AppendTag(dst, c.field().Number(), protowire.BytesType), uint64(size))
		dst = slices.Grow(dst, size)
		for _, id := range b.IDs {
			dst = append(binary.AppendUvarint(append(dst, idTag), uint64(len(id))), id...)
		}
		for number := columnsIDIndexes; number <= columnsLats; number++ {
			dst = protowire.AppendBytes(protowire.AppendTag(dst, number, protowire.BytesType), fixed[number])
		}
		dst, err = options.MarshalAppend(dst, attrs)
	}
	return dst, err
}

// Parse fills an empty Message, and sets Batches, which are valid. It keeps no part of data.
func (c *Carrier) Parse(data []byte) error {
	_, err := c.parse(data, false, 0)
	return err
}

// ParseAround is Parse, but for one field of bytes, which it returns where that lies in data.
func (c *Carrier) ParseAround(data []byte, field protowire.Number) ([]byte, error) {
	return c.parse(data, false, field)
}

// Borrow is a faster Parse, whose batches are good only while data stays as it is.
func (c *Carrier) Borrow(data []byte) error {
	_, err := c.parse(data, true, 0)
	return err
}

func (c *Carrier) parse(data []byte, borrow bool, around protowire.Number) (left []byte, err error) {
	var decoders []ColumnsDecoder
	columns := c.field()
	err = EachField(data, func(number protowire.Number, field, value []byte) error {
		if number == around && value != nil {
			left = value
			return nil
		}
		if number != columns.Number() || value == nil {
			return Merge(field, c.Message)
		}
		if len(decoders) == 0 || columns.IsList() {
			decoders = append(decoders, ColumnsDecoder{Borrow: borrow})
		}
		return decoders[len(decoders)-1].Add(value)
	})
	c.Batches = make([]*point.Batch, len(decoders))
	for i := 0; i < len(decoders) && err == nil; i++ {
		c.Batches[i], err = decoders[i].Finish()
	}
	return left, err
}

// ColumnsDecoder reads a pb.Columns. It lets through ids that are not UTF-8, so
// that their rows can be rejected alone.
type ColumnsDecoder struct {
	Borrow bool // the batch may share the memory that it is read from
	// Limited applies a request's limits. What a log or an answer holds was accepted once, and must always decode.
	Limited bool

	columns pb.Columns
}

// Add reads an encoded pb.Columns, which must stay as it is until Finish. Several read as one.
func (d *ColumnsDecoder) Add(data []byte) error {
	m := &d.columns
	const usualBytesPerID = 24 // with its share of rows
	m.Ids = slices.Grow(m.Ids, min(len(data)/usualBytesPerID, 1<<13))
	for len(data) > 0 {
		// Short ids are most of the fields, and the first.
		for len(data) > 2 && data[0] == idTag && data[1] < 0x80 && 2+int(data[1]) <= len(data) && (len(m.Ids) <= MaxItems || !d.Limited) {
			m.Ids, data = append(m.Ids, unsafe.String(&data[2], data[1])), data[2+int(data[1]):]
		}
		number, field, value, err := nextField(data)
		switch data = data[len(field):]; {
		case d.Limited && len(m.Ids) > MaxItems:
			return errors.New("ids over the limit of 1,000,000 in a request")
		case d.Limited && len(m.Attrs) > MaxNames:
			return ErrTooManyNames
		case err != nil:
		case number == columnsIDs && value != nil:
			m.Ids = append(m.Ids, string(value))
		case number == columnsIDIndexes && take(&m.IdIndexes, value, d.Borrow), number == columnsTimes && take(&m.Times, value, d.Borrow),
			number == columnsLons && take(&m.Lons, value, d.Borrow), number == columnsLats && take(&m.Lats, value, d.Borrow):
		default:
			err = Merge(field, m)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Finish returns the batch, which is valid.
func (d *ColumnsDecoder) Finish() (*point.Batch, error) {
	if d.Limited && textBytes(d.columns.GetAttrs()) > MaxRequestBytes {
		return nil, errors.New("text over the limit of 16 MiB in a request, counting each value though they share a dictionary")
	}
	if ids := d.columns.Ids; !d.Borrow && len(ids) > 0 {
		text := strings.Clone(strings.Join(ids, "")) // Join does not copy a lone id
		for i, id := range ids {
			ids[i], text = text[:len(id)], text[len(id):]
		}
	}
	return DecodeColumns(&d.columns)
}

// textBytes is what the texts that are given by index would take if each were written out.
func textBytes(attrs []*pb.AttrColumn) (bytes int) {
	for _, attr := range attrs {
		for _, place := range attr.GetTextIndexes() {
			if texts := attr.GetTexts(); int(place) < len(texts) {
				bytes += len(texts[place])
			}
		}
	}
	return bytes
}

type fixedWidth interface{ uint32 | int32 | int64 }

// bytesOf returns a column as a packed field holds it, in its own memory if that is so.
func bytesOf[T fixedWidth](column []T) []byte {
	if cpu.IsBigEndian {
		data, _ := binary.Append(nil, binary.LittleEndian, column)
		return data
	}
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(column))), len(column)*int(unsafe.Sizeof(T(0))))
}

// take makes a column of a packed field, unless that needs more than a copy.
func take[T fixedWidth](column *[]T, packed []byte, borrow bool) bool {
	width := int(unsafe.Sizeof(T(0)))
	if cpu.IsBigEndian || len(*column) > 0 || len(packed) == 0 || len(packed)%width != 0 {
		return false
	}
	if readsUnaligned := runtime.GOARCH == "amd64" || runtime.GOARCH == "arm64"; !borrow || !readsUnaligned {
		packed = bytes.Clone(packed) // which does not clear the memory first, and aligns it as its length is
	}
	*column = unsafe.Slice((*T)(unsafe.Pointer(&packed[0])), len(packed)/width)
	return true
}

// EachField calls visit with each field of an encoded message: all of its bytes,
// and its value if it is of the type that has a length.
func EachField(data []byte, visit func(number protowire.Number, field, value []byte) error) error {
	for len(data) > 0 {
		number, field, value, err := nextField(data)
		if err == nil {
			err = visit(number, field, value)
		}
		if err != nil {
			return err
		}
		data = data[len(field):]
	}
	return nil
}

// nextField returns no field if data is empty.
func nextField(data []byte) (number protowire.Number, field, value []byte, err error) {
	if len(data) == 0 {
		return 0, nil, nil, nil
	}
	number, wireType, size := protowire.ConsumeField(data)
	if size < 0 {
		return 0, nil, nil, protowire.ParseError(size)
	}
	if wireType == protowire.BytesType {
		_, _, tagBytes := protowire.ConsumeTag(data)
		value, _ = protowire.ConsumeBytes(data[tagBytes:])
	}
	return number, data[:size], value, nil
}

// Merge adds some encoded fields to a message.
func Merge(data []byte, m proto.Message) error {
	return proto.UnmarshalOptions{Merge: true, DiscardUnknown: true}.Unmarshal(data, m)
}
