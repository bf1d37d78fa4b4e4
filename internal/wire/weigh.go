package wire

import (
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "github.com/octrail/octrail/proto/octrail/v1"
)

// What the parts of a request take once they are decoded, checked and indexed.
const (
	messageWeight = 128
	textWeight    = 64 // besides its bytes
	// Two of these make a vertex, which has its copies and its share of a polygon's grids.
	coordinateWeight = 48
)

// Weigh estimates the memory that an encoded request will take, without decoding it: an
// empty part is two bytes here, and sixty times as many there. It passes over what does
// not parse, which decoding will refuse. The type must not contain itself.
func Weigh(data []byte, of protoreflect.MessageDescriptor) (bytes int64) {
	fields := of.Fields()
	_ = EachField(data, func(number protowire.Number, field, value []byte) error {
		switch f := fields.ByNumber(number); {
		case f != nil && f.Kind() == protoreflect.DoubleKind:
			bytes += coordinateWeight * int64(len(field)/8)
		case f == nil || value == nil:
			bytes += 8 * int64(len(field))
		case f.Kind() == protoreflect.MessageKind:
			bytes += messageWeight + Weigh(value, f.Message())
		default:
			bytes += textWeight + int64(len(value))
		}
		return nil
	})
	return bytes
}

// WeighSelection is about what Weigh would give for a selection's encoding.
func WeighSelection(m *pb.Selection) (bytes int64) {
	for _, id := range m.GetIds() {
		bytes += textWeight + int64(len(id))
	}
	for _, filter := range m.GetWhere() {
		for _, v := range filter.GetValues() {
			bytes += messageWeight + int64(len(v.GetText()))
		}
	}
	for _, region := range m.GetWithin() {
		for _, polygon := range region.GetPolygons() {
			for _, ring := range polygon.GetRings() {
				bytes += 3*messageWeight + coordinateWeight*int64(len(ring.GetCoordinates()))
			}
		}
	}
	return bytes
}
