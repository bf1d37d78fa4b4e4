package twin

import (
	"fmt"
	"reflect"

	"github.com/octrail/octrail/internal/codec"
	"github.com/octrail/octrail/point"
)

// Same returns nil if two answers have the same rows in the same order, and otherwise
// describes the first difference.
func Same[T any](got, want []T) error {
	for i := range max(len(got), len(want)) {
		if i >= len(got) || i >= len(want) || !reflect.DeepEqual(got[i], want[i]) {
			return fmt.Errorf("got %d rows, want %d; row %d is %+v, want %+v", len(got), len(want), i, got[i:min(i+1, len(got))], want[i:min(i+1, len(want))])
		}
	}
	return nil
}

// Points returns a batch's rows.
func Points(b *point.Batch) (points []point.Point) {
	for row := range b.Len() {
		points = append(points, b.Point(row))
	}
	return points
}

// Unpack returns a pack's points.
func Unpack(pack []byte) (points []point.Point, err error) {
	var d codec.PieceDecoder
	var b point.Batch
	pieces, err := new(codec.Unpacker).Open(pack)
	for ; err == nil && len(pieces) > 0; pieces = pieces[1:] {
		if err = d.Decode(&b, pieces[0]); err == nil {
			points = append(points, Points(&b)...)
		}
	}
	return points, err
}
