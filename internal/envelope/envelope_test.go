package envelope

import (
	"bytes"
	"errors"
	"slices"
	"testing"
)

func testFormat(version uint32) Format { return Format{Magic: "OCTRLTST", Version: version} }

func TestBytesAreMagicVersionPayloadAndChecksum(t *testing.T) {
	if got := Checksum([]byte("123456789")); got != 0xe3069283 {
		t.Errorf("the checksum gives %#x, which is not the check value of CRC-32C", got)
	}
	covered := []byte("OCTRLTST\x02\x01\x00\x00text")
	sum := Checksum(covered)
	want := slices.Concat(covered, []byte{byte(sum), byte(sum >> 8), byte(sum >> 16), byte(sum >> 24)})
	if got := testFormat(0x102).Seal([]byte("text")); !bytes.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOlderVersionsOpenAndNewerOnesSaySo(t *testing.T) {
	for version, want := range map[uint32]error{1: nil, 2: nil, 3: ErrNewer} {
		if _, err := testFormat(2).Open(testFormat(version).Seal(nil)); !errors.Is(err, want) {
			t.Errorf("version %d: got %v, want %v", version, err, want)
		}
	}
}

func TestAnyChangeIsDamage(t *testing.T) {
	sealed := testFormat(1).Seal([]byte("text"))
	changed := [][]byte{append(slices.Clone(sealed), 0), Format{Magic: "OCTRLELS", Version: 1}.Seal([]byte("text"))}
	for i := range sealed {
		changed = append(changed, sealed[:i])
		for bit := range 8 {
			data := slices.Clone(sealed)
			data[i] ^= 1 << bit
			changed = append(changed, data)
		}
	}
	for _, data := range changed {
		if _, err := testFormat(1).Open(data); !errors.Is(err, ErrDamaged) {
			t.Errorf("%q: got %v", data, err)
		}
	}
}

func FuzzOpenUndoesSealAndAcceptsNothingElse(f *testing.F) {
	format := testFormat(0)
	f.Add([]byte{})
	f.Add(format.Seal([]byte("text")))
	f.Fuzz(func(t *testing.T, data []byte) {
		if payload, err := format.Open(format.Seal(data)); err != nil || !bytes.Equal(payload, data) {
			t.Errorf("sealed and opened as %q, %v", payload, err)
		}
		if payload, err := format.Open(data); err == nil && !bytes.Equal(format.Seal(payload), data) {
			t.Errorf("accepted as %q", payload)
		}
	})
}
