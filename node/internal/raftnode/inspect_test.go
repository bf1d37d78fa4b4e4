package raftnode

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/octrail/octrail/internal/envelope"
)

func TestInspectPrintsEveryKindOfFile(t *testing.T) {
	disk, snapshot, segment := snapshotted(t)
	data := readFile(t, disk, segment)
	disk = withFile(t, disk, "bad", flipped(data, 8*len(data)-1))
	disk = withFile(t, disk, "kept", keptFormat().Seal([]byte("frame")))
	disk = withFile(t, disk, "tiny", []byte("OCT"))
	for _, c := range []struct {
		path, want string
		err        error
	}{
		{segment, "frame at offset 76\n  entry 11, term 2, LogCommand, 7 bytes\n2 entries from 10 on, then at offset 128 the end of the file\n", nil},
		{"bad", "1 entries from 10 on, then at offset 76 a last frame that fails its checksum\n", envelope.ErrDamaged},
		{"kept", "cut from a log, 5 bytes\n", nil},
		{filepath.Join(testDir, stableName), `"CurrentTerm": "2"`, nil},
		{filepath.Join(snapshot, snapshotMetaName), "at entry 9 of term 2, with 1 bytes of state\nmembers since entry 1\n  \"a\" at \"a\", Voter\n", nil},
		{filepath.Join(snapshot, "items"), "", ErrUnknownFile},
		{"tiny", "", ErrUnknownFile},
	} {
		var out strings.Builder
		if err := Inspect(&out, disk, c.path); !errors.Is(err, c.err) || !strings.Contains(out.String(), c.want) {
			t.Errorf("%s: error %v, after printing:\n%s", c.path, err, &out)
		}
	}
}
