package api

import (
	"cmp"
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/node/internal/ingest"
	"github.com/octrail/octrail/point"
	pb "github.com/octrail/octrail/proto/octrail/v1"
)

// Field numbers, from the .proto files.
const (
	requestStream  = 1
	requestPoints  = 2
	requestColumns = 3
	requestFence   = 4

	columnsIDs = 1
)

const (
	// maxItems bounds a request's rows and its ids. No more good points than this
	// fit in 16 MiB, but eight million empty ones do.
	maxItems = 1_000_000
	// maxColumns does the same for attribute columns, which take more memory each.
	maxColumns = 100_000
)

// decodeWrite reads a pb.WriteRequest field by field, where proto.Unmarshal would
// make an object of every row and every id. Plain rows would take up to a hundred
// times their size that way, and ids most of the time that a batch of columns takes.
func decodeWrite(data []byte) (req ingest.Request, err error) {
	var (
		rows    wire.RowDecoder
		row     pb.Point
		columns *columnsDecoder
		fence   *pb.Fence
	)
	err = eachField(data, func(number protowire.Number, _, value []byte) error {
		switch {
		case value == nil: // of another wire type, so unknown
		case number == requestStream:
			req.Stream = string(value)
		case number == requestPoints:
			if rows.Len() == maxItems {
				return errors.New("points over the limit of 1,000,000 in a request")
			}
			if err := proto.Unmarshal(value, &row); err != nil {
				return fmt.Errorf("row %d: %w", rows.Len(), err)
			}
			rows.Add(&row)
		case number == requestColumns:
			columns = cmp.Or(columns, new(columnsDecoder))
			return eachField(value, columns.add)
		case number == requestFence:
			fence = cmp.Or(fence, new(pb.Fence))
			return merge(value, fence)
		}
		return nil
	})
	req.Fence = group.Fence{Writer: fence.GetWriter(), Epoch: fence.GetEpoch(), Sequence: fence.GetSequence()}
	switch {
	case err != nil:
	case fence != nil && fence.GetWriter() == 0:
		err = errors.New("a fence's writer must not be 0")
	case columns == nil:
		req.Points, req.Rejected = rows.Finish()
	case rows.Len() > 0:
		err = errors.New("a write holds either points or columns, not both")
	default:
		req.Points, err = columns.finish()
	}
	return req, err
}

// columnsDecoder reads a pb.Columns, and puts all of its ids in one string.
type columnsDecoder struct {
	columns pb.Columns
	idText  []byte
	idEnds  []uint32
}

func (d *columnsDecoder) add(number protowire.Number, field, value []byte) error {
	switch {
	case len(d.idEnds) > maxItems:
		return errors.New("ids over the limit of 1,000,000 in a request")
	case len(d.columns.Attrs) > maxColumns:
		return errors.New("attribute columns over the limit of 100,000 in a request")
	case number != columnsIDs || value == nil:
		return merge(field, &d.columns)
	}
	d.idText = append(d.idText, value...)
	d.idEnds = append(d.idEnds, uint32(len(d.idText)))
	return nil
}

func (d *columnsDecoder) finish() (*point.Batch, error) {
	text, start := string(d.idText), uint32(0)
	d.columns.Ids = make([]string, len(d.idEnds))
	for i, end := range d.idEnds {
		d.columns.Ids[i], start = text[start:end], end
	}
	return wire.DecodeColumns(&d.columns)
}

// eachField calls visit with each field of an encoded message: all of its bytes,
// and its value if it is of the type that has a length.
func eachField(data []byte, visit func(number protowire.Number, field, value []byte) error) error {
	for len(data) > 0 {
		number, wireType, tagBytes := protowire.ConsumeTag(data)
		if tagBytes < 0 {
			return protowire.ParseError(tagBytes)
		}
		var (
			value      []byte
			valueBytes int
		)
		if wireType == protowire.BytesType {
			value, valueBytes = protowire.ConsumeBytes(data[tagBytes:])
		} else {
			valueBytes = protowire.ConsumeFieldValue(number, wireType, data[tagBytes:])
		}
		if valueBytes < 0 {
			return protowire.ParseError(valueBytes)
		}
		if err := visit(number, data[:tagBytes+valueBytes], value); err != nil {
			return err
		}
		data = data[tagBytes+valueBytes:]
	}
	return nil
}

func merge(data []byte, m proto.Message) error {
	return proto.UnmarshalOptions{Merge: true, DiscardUnknown: true}.Unmarshal(data, m)
}
