package watch

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/point"
)

// ErrBadToken means that a token is not one that a watch of this stream gave.
var ErrBadToken = errors.New("bad resume token")

const tokenVersion = 1

// token is where a watch goes on from. Its text is URL-safe base64 of varints, in the
// order of these fields after a version, and then their CRC-32C.
type token struct {
	cluster uint64 // a checksum of its id
	stream  uint64
	// history is 0 once the watch is live. Until then, it is 1 more than the time that
	// stored points have reached, counted from point.MinTime.
	history uint64
	cursor
}

func (t token) historyFrom() int64 { return int64(t.history-1) + point.MinTime }

func (t *token) setHistoryFrom(micros int64) { t.history = uint64(micros-point.MinTime) + 1 }

func (t token) String() string {
	data := make([]byte, 0, 64)
	for _, n := range [...]uint64{tokenVersion, t.cluster, t.stream, t.history, t.known} {
		data = binary.AppendUvarint(data, n)
	}
	for _, p := range t.places {
		data = binary.AppendUvarint(binary.AppendUvarint(data, p.group), p.index)
	}
	return base64.RawURLEncoding.EncodeToString(binary.LittleEndian.AppendUint32(data, envelope.Checksum(data)))
}

func parseToken(text string) (token, error) {
	const fixedFields = 5
	bad := fmt.Errorf("%w %.40q: pass one that a watch has printed, whole and unchanged", ErrBadToken, text)
	data, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || len(data) < envelope.ChecksumBytes {
		return token{}, bad
	}
	var numbers []uint64
	for data = data[:len(data)-envelope.ChecksumBytes]; len(data) > 0; {
		n, size := binary.Uvarint(data)
		if size <= 0 {
			return token{}, bad
		}
		numbers, data = append(numbers, n), data[size:]
	}
	if len(numbers) < fixedFields {
		return token{}, bad
	}
	t := token{cluster: numbers[1], stream: numbers[2], history: numbers[3], cursor: cursor{known: numbers[4]}}
	var last uint64
	for numbers = numbers[fixedFields:]; len(numbers) >= 2; numbers = numbers[2:] {
		if numbers[0] <= last || numbers[0] > t.known || numbers[1] == finished {
			return token{}, bad
		}
		t.places, last = append(t.places, place{numbers[0], numbers[1]}), numbers[0]
	}
	// Encoding it again checks the version, the checksum, and that nothing is left over.
	if t.String() != text || t.history > uint64(point.MaxTime-point.MinTime)+2 {
		return token{}, bad
	}
	return t, nil
}
