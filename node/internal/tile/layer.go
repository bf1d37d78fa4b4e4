package tile

import (
	"google.golang.org/protobuf/encoding/protowire"
)

// extentBits gives a tile the usual 4,096 units a side.
const extentBits = 12

// The fields and values of version 2.1 of the vector tile specification.
const (
	tileLayers = 3

	layerName, layerFeatures, layerKeys, layerValues, layerExtent, layerVersion = 1, 2, 3, 4, 5, 15

	featureTags, featureType, featureGeometry = 2, 3, 4
	valueText, valueUnsigned                  = 1, 5

	typePoint  = 1
	moveToOnce = 1 | 1<<3
)

// layer encodes points that all have the same properties. A general encoder, with a map
// for each feature, takes longer than the count behind a tile (see BenchmarkCells).
type layer struct {
	data     []byte
	features int
	numbers  map[int64]uint64 // places among the values
	texts    map[string]uint64

	feature, packed []byte
}

func newLayer(name string, keys ...string) *layer {
	l := &layer{numbers: make(map[int64]uint64), texts: make(map[string]uint64)}
	l.data = appendNumber(appendNumber(nil, layerVersion, 2), layerExtent, 1<<extentBits)
	l.data = appendBytes(l.data, layerName, []byte(name))
	for _, key := range keys {
		l.data = appendBytes(l.data, layerKeys, []byte(key))
	}
	return l
}

// number returns the place of a value that is not negative.
func (l *layer) number(n int64) uint64 {
	place, found := l.numbers[n]
	if !found {
		place = l.addValue(appendNumber(l.packed[:0], valueUnsigned, uint64(n)))
		l.numbers[n] = place
	}
	return place
}

func (l *layer) text(s string) uint64 {
	place, found := l.texts[s]
	if !found {
		place = l.addValue(appendBytes(l.packed[:0], valueText, []byte(s)))
		l.texts[s] = place
	}
	return place
}

func (l *layer) addValue(value []byte) (place uint64) {
	l.data, l.packed = appendBytes(l.data, layerValues, value), value
	return uint64(len(l.numbers) + len(l.texts))
}

// addPoint takes the place of a value for each key.
func (l *layer) addPoint(x, y int32, values ...uint64) {
	l.packed = l.packed[:0]
	for key, value := range values {
		l.packed = protowire.AppendVarint(protowire.AppendVarint(l.packed, uint64(key)), value)
	}
	l.feature = appendNumber(appendBytes(l.feature[:0], featureTags, l.packed), featureType, typePoint)
	l.packed = protowire.AppendVarint(append(l.packed[:0], moveToOnce), protowire.EncodeZigZag(int64(x)))
	l.packed = protowire.AppendVarint(l.packed, protowire.EncodeZigZag(int64(y)))
	l.feature = appendBytes(l.feature, featureGeometry, l.packed)
	l.data, l.features = appendBytes(l.data, layerFeatures, l.feature), l.features+1
}

// tile returns a tile of this one layer, which must have a feature to be in it.
func (l *layer) tile() []byte {
	if l.features == 0 {
		return nil
	}
	return appendBytes(nil, tileLayers, l.data)
}

func appendNumber(dst []byte, field protowire.Number, n uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(dst, field, protowire.VarintType), n)
}

func appendBytes(dst []byte, field protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(dst, field, protowire.BytesType), value)
}
