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
	pb "github.com/octrail/octrail/proto/octrail/v1"
)

// Field numbers, from the .proto files.
const (
	requestStream  = 1
	requestPoints  = 2
	requestColumns = 3
	requestFence   = 4
)

// decodeWrite reads a pb.WriteRequest field by field, where proto.Unmarshal would
// make an object of every row and every id. Plain rows would take up to a hundred
// times their size that way, and ids most of the time that a batch of columns takes.
// The points are good while data stays as it is.
func decodeWrite(data []byte) (req ingest.Request, err error) {
	var (
		rows    wire.RowDecoder
		row     pb.Point
		columns *wire.ColumnsDecoder
		fence   *pb.Fence
	)
	err = wire.EachField(data, func(number protowire.Number, _, value []byte) error {
		switch {
		case value == nil: // of another wire type, so unknown
		case number == requestStream:
			req.Stream = string(value)
		case number == requestPoints:
			if rows.Len() == wire.MaxItems {
				return errors.New("points over the limit of 1,000,000 in a request")
			}
			if err := proto.Unmarshal(value, &row); err != nil {
				return fmt.Errorf("row %d: %w", rows.Len(), err)
			}
			if rows.Add(&row); rows.Names() > wire.MaxNames {
				return wire.ErrTooManyNames
			}
		case number == requestColumns:
			columns = cmp.Or(columns, &wire.ColumnsDecoder{Borrow: true, Limited: true})
			return columns.Add(value)
		case number == requestFence:
			fence = cmp.Or(fence, new(pb.Fence))
			return wire.Merge(value, fence)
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
		req.Points, err = columns.Finish()
	}
	return req, err
}
