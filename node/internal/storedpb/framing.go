package storedpb

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/octrail/octrail/internal/envelope"
)

// version is the first byte of every log entry and snapshot state. Raise it when
// one gains anything that an older build must not ignore.
const version = 1

// Encode returns the bytes of a log entry or a snapshot's state. The file that
// holds them adds the checksum.
func Encode(m proto.Message) ([]byte, error) {
	return proto.MarshalOptions{Deterministic: true}.MarshalAppend([]byte{version}, m)
}

// Decode fills m from what Encode returned, and keeps no part of data.
func Decode(data []byte, m proto.Message) error {
	name := m.ProtoReflect().Descriptor().Name()
	switch {
	case len(data) == 0 || data[0] == 0:
		return fmt.Errorf("%w: %s with no version", envelope.ErrDamaged, name)
	case data[0] > version:
		return fmt.Errorf("%w: %s of version %d, and this build reads up to %d", envelope.ErrNewer, name, data[0], version)
	}
	if err := proto.Unmarshal(data[1:], m); err != nil {
		return fmt.Errorf("%w: %s: %w", envelope.ErrDamaged, name, err)
	}
	return nil
}
