package storedpb

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/internal/vfs"
)

// entryVersion is the first byte of every log entry. Raise it when an entry
// gains anything that an older build would apply differently.
const entryVersion = 1

// EncodeEntry returns a log entry's bytes. The log adds the checksum.
func EncodeEntry(m proto.Message) ([]byte, error) {
	return proto.MarshalOptions{Deterministic: true}.MarshalAppend([]byte{entryVersion}, m)
}

// DecodeEntry fills m from a log entry's bytes, and keeps none of them.
func DecodeEntry(data []byte, m proto.Message) error {
	switch {
	case len(data) == 0 || data[0] == 0:
		return fmt.Errorf("%w: log entry with no version", envelope.ErrDamaged)
	case data[0] > entryVersion:
		return fmt.Errorf("%w: log entry of version %d, and this build reads up to %d", envelope.ErrNewer, data[0], entryVersion)
	}
	if err := proto.Unmarshal(data[1:], m); err != nil {
		return fmt.Errorf("%w: log entry: %w", envelope.ErrDamaged, err)
	}
	return nil
}

// WriteFile durably replaces a file with one message in an envelope.
func WriteFile(fsys vfs.FS, path string, format envelope.Format, m proto.Message) error {
	payload, err := proto.MarshalOptions{Deterministic: true}.Marshal(m)
	if err != nil {
		return fmt.Errorf("encode %s: %w", path, err)
	}
	return vfs.WriteFile(fsys, path, format.Seal(payload))
}

// ReadFile fills m from a file that WriteFile wrote.
func ReadFile(fsys vfs.FS, path string, format envelope.Format, m proto.Message) error {
	data, err := vfs.ReadFile(fsys, path)
	if err != nil {
		return err
	}
	payload, err := format.Open(data)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if err := proto.Unmarshal(payload, m); err != nil {
		return fmt.Errorf("%s: %w: %w", path, envelope.ErrDamaged, err)
	}
	return nil
}
