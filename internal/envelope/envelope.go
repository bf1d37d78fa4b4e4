// Package envelope wraps the contents of a small file in what every stored file
// has: a magic that says what it is, a format version, and a checksum.
//
//	magic (8 bytes) | version (uint32) | payload | CRC-32C of all before it (uint32)
//
// Numbers are little-endian.
package envelope

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
)

// Errors for stored data that must not be used. Every file format reports these two.
var (
	ErrDamaged = errors.New("damaged")
	ErrNewer   = errors.New("written by a newer version of Octrail")
)

// Sizes of the parts around the payload.
const (
	MagicBytes    = 8
	HeaderBytes   = MagicBytes + 4
	ChecksumBytes = 4
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Checksum returns the CRC-32C of data.
func Checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

// Format is one kind of file, at the version that this build writes.
type Format struct {
	Magic   string // MagicBytes long
	Version uint32
}

// Seal wraps a payload.
func (f Format) Seal(payload []byte) []byte {
	data := make([]byte, 0, HeaderBytes+len(payload)+ChecksumBytes)
	data = binary.LittleEndian.AppendUint32(append(data, f.Magic...), f.Version)
	data = append(data, payload...)
	return binary.LittleEndian.AppendUint32(data, Checksum(data))
}

// Matches reports whether data begins with the format's magic.
func (f Format) Matches(data []byte) bool {
	return len(data) >= MagicBytes && string(data[:MagicBytes]) == f.Magic
}

// Open checks what Seal wrapped and returns the payload, which is part of data.
func (f Format) Open(data []byte) ([]byte, error) {
	if len(data) < HeaderBytes+ChecksumBytes || !f.Matches(data) {
		return nil, fmt.Errorf("%w: too short, or does not begin with %q", ErrDamaged, f.Magic)
	}
	end := len(data) - ChecksumBytes
	if Checksum(data[:end]) != binary.LittleEndian.Uint32(data[end:]) {
		return nil, fmt.Errorf("%w: checksum mismatch", ErrDamaged)
	}
	if version := binary.LittleEndian.Uint32(data[MagicBytes:]); version > f.Version {
		return nil, fmt.Errorf("%w: format version %d, and this build reads up to %d", ErrNewer, version, f.Version)
	}
	return data[HeaderBytes:end], nil
}
