package api

import (
	"encoding/base64"
	"encoding/binary"
	"errors"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/point"
)

// A token for the next page is the identity of the last point given, in base 64:
//
//	version (1 byte) | time (8) | lon (4) | lat (4) | id | checksum (4)
//
// So it never expires, and means the same through any node.
const (
	afterVersion    = 1
	afterFixedBytes = 1 + 8 + 4 + 4
)

var errBadAfter = errors.New("after is not a token that a query has given; was all of it copied?")

// encodeAfter returns the token for a batch of one point, or "" for nil.
func encodeAfter(last *point.Batch) string {
	if last == nil {
		return ""
	}
	data := binary.BigEndian.AppendUint64([]byte{afterVersion}, uint64(last.Time[0]))
	data = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(data, uint32(last.Lon[0])), uint32(last.Lat[0]))
	data = append(data, last.IDs[last.ID[0]]...)
	return base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(data, envelope.Checksum(data)))
}

func decodeAfter(token string) (last *point.Batch, err error) {
	if token == "" {
		return nil, nil
	}
	data, err := base64.RawURLEncoding.DecodeString(token)
	end := len(data) - envelope.ChecksumBytes
	if err != nil || end < afterFixedBytes || data[0] != afterVersion || envelope.Checksum(data[:end]) != binary.BigEndian.Uint32(data[end:]) {
		return nil, errBadAfter
	}
	micros := int64(binary.BigEndian.Uint64(data[1:]))
	if micros < point.MinTime || micros > point.MaxTime {
		return nil, errBadAfter
	}
	last = new(point.Batch)
	last.AppendFixed(string(data[afterFixedBytes:end]), micros, int32(binary.BigEndian.Uint32(data[9:])), int32(binary.BigEndian.Uint32(data[13:])))
	return last, nil
}
