package storedpb

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/point"
)

// version is the first byte of every log entry and snapshot state: the cluster version
// that a build needs to read it. A release that adds anything which an older build must
// not ignore gives the next to just the entries that use it. See catalog.View.Allow.
const version = 1

// VersionOf returns the cluster version that what Encode returned needs.
func VersionOf(data []byte) uint32 {
	if len(data) == 0 {
		return 0
	}
	return uint32(data[0])
}

// Encode returns the bytes of a log entry or a snapshot's state. The file that
// holds them adds the checksum. The batches are those of a GroupEntry's columns.
func Encode(m proto.Message, batches ...*point.Batch) ([]byte, error) {
	return wire.Carrier{Message: m, Batches: batches}.Append([]byte{version})
}

// Decode fills m from what Encode returned, and keeps no part of data.
func Decode(data []byte, m proto.Message) error {
	return decode(data, m, func(payload []byte) error { return proto.Unmarshal(payload, m) })
}

// DecodeEntry is Decode for an entry of a group's log, and returns its columns,
// which share data.
func DecodeEntry(data []byte, m *GroupEntry) ([]*point.Batch, error) {
	carrier := wire.Carrier{Message: m}
	err := decode(data, m, carrier.Borrow)
	return carrier.Batches, err
}

func decode(data []byte, m proto.Message, parse func([]byte) error) error {
	name := m.ProtoReflect().Descriptor().Name()
	switch {
	case len(data) == 0 || data[0] == 0:
		return fmt.Errorf("%w: %s with no version", envelope.ErrDamaged, name)
	case data[0] > version:
		return fmt.Errorf("%w: %s of version %d, and this build reads up to %d", envelope.ErrNewer, name, data[0], version)
	}
	if err := parse(data[1:]); err != nil {
		return fmt.Errorf("%w: %s: %w", envelope.ErrDamaged, name, err)
	}
	return nil
}
