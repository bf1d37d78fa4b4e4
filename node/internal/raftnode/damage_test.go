package raftnode

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/internal/vfs"
	"github.com/octrail/octrail/internal/vfs/memfs"
)

// The sample log has three segments of three frames of two entries.
const (
	sampleFrameBytes = frameHeaderBytes + 2*(entryHeaderBytes+len("data"))
	sampleLastFrame  = segmentHeaderBytes + 2*sampleFrameBytes
)

func sampleLog(tb testing.TB) (disk *memfs.FS, paths []string, entries []*raft.Log) {
	tb.Helper()
	disk = memfs.New()
	l := mustOpenLog(tb, disk)
	for index := uint64(1); index <= 18; index += 2 {
		if index%6 == 1 {
			l.seal()
			paths = append(paths, filepath.Join(testDir, segmentName(index)))
		}
		frame := []*raft.Log{{Index: index, Term: 1, Data: []byte("data")}, {Index: index + 1, Term: 2, Data: []byte("more")}}
		must(tb, l.StoreLogs(frame))
		entries = append(entries, frame...)
	}
	return disk, paths, entries
}

func readFile(tb testing.TB, fsys vfs.FS, path string) []byte {
	tb.Helper()
	data, err := vfs.ReadFile(fsys, path)
	must(tb, err)
	return data
}

func withFile(tb testing.TB, disk *memfs.FS, path string, data []byte) *memfs.FS {
	tb.Helper()
	image := disk.Crash(nil)
	must(tb, vfs.WriteFile(image, path, data))
	return image
}

func flipped(data []byte, bit int) []byte {
	data = slices.Clone(data)
	data[bit/8] ^= 1 << (bit % 8)
	return data
}

func keptFrames(t *testing.T, fsys vfs.FS) (frames [][]byte) {
	t.Helper()
	paths, err := listSuffix(fsys, testDir, keptSuffix)
	must(t, err)
	for _, path := range paths {
		frame, err := keptFormat().Open(readFile(t, fsys, path))
		must(t, err)
		frames = append(frames, frame)
	}
	return frames
}

func TestFlippedBitIsKeptAsideInTheLastFrameAndRefusedAnywhereElse(t *testing.T) {
	disk, paths, entries := sampleLog(t)
	for _, path := range paths {
		sound := readFile(t, disk, path)
		for bit := range 8 * len(sound) {
			data, offset := flipped(sound, bit), bit/8
			image := withFile(t, disk, path, data)
			l, err := openLog(image, testDir, testSegmentBytes)
			if path == paths[2] && offset >= sampleLastFrame {
				must(t, err)
				kept := keptFrames(t, image)
				if got := entriesOf(t, l); !sameEntries(got, entries[:16]) || len(kept) != 1 || !bytes.Equal(kept[0], data[sampleLastFrame:]) {
					t.Fatalf("bit %d: opened with %s, keeping %d frames", bit, describe(got), len(kept))
				}
				continue
			}
			where := ""
			if offset >= segmentHeaderBytes {
				where = fmt.Sprintf("offset %d,", offset-(offset-segmentHeaderBytes)%sampleFrameBytes)
			}
			if !errors.Is(err, envelope.ErrDamaged) || !strings.Contains(err.Error(), path) || !strings.Contains(err.Error(), where) {
				t.Fatalf("bit %d of %s: got %v, want damage at %q", bit, path, err, where)
			}
			if !bytes.Equal(readFile(t, image, path), data) || image.OpenFiles() > 0 {
				t.Fatalf("bit %d of %s: the refused file was changed, or files are left open", bit, path)
			}
		}
	}
}

func TestShortFrameIsCutOnlyAtTheEndOfTheLog(t *testing.T) {
	disk, paths, entries := sampleLog(t)
	for size := segmentHeaderBytes; size < sampleLastFrame+sampleFrameBytes; size++ {
		image := withFile(t, disk, paths[2], readFile(t, disk, paths[2])[:size])
		want := entries[:12+(size-segmentHeaderBytes)/sampleFrameBytes*2]
		if got := entriesOf(t, mustOpenLog(t, image)); !sameEntries(got, want) || len(keptFrames(t, image)) > 0 {
			t.Fatalf("%d bytes: got %s, want %s and nothing kept aside", size, describe(got), describe(want))
		}
		image = withFile(t, disk, paths[1], readFile(t, disk, paths[1])[:size])
		if _, err := openLog(image, testDir, testSegmentBytes); !errors.Is(err, envelope.ErrDamaged) {
			t.Fatalf("%d bytes of an earlier segment: %v", size, err)
		}
	}
}

func TestMisplacedSegmentsAreRefused(t *testing.T) {
	disk, paths, _ := sampleLog(t)
	missing := disk.Crash(nil)
	must(t, missing.RemoveAll(paths[1]))
	headless := disk.Crash(nil)
	must(t, headless.RemoveAll(paths[2]))
	newer := envelope.Format{Magic: segmentFormat().Magic, Version: 2}.Seal(make([]byte, 8))
	for name, c := range map[string]struct {
		image *memfs.FS
		want  error
	}{
		"one is missing":         {missing, envelope.ErrDamaged},
		"the last is missing":    {headless, envelope.ErrDamaged},
		"one has another's name": {withFile(t, disk, paths[0], readFile(t, disk, paths[1])), envelope.ErrDamaged},
		"one is empty":           {withFile(t, disk, paths[2], nil), envelope.ErrDamaged},
		"one is newer":           {withFile(t, disk, paths[2], newer), envelope.ErrNewer},
	} {
		if _, err := openLog(c.image, testDir, testSegmentBytes); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestASegmentThatCannotBeRecordedIsTakenBackWhole(t *testing.T) {
	disk, _, entries := sampleLog(t)
	l := mustOpenLog(t, disk)
	l.seal()
	disk.SetHook(func(call memfs.Call) error {
		if call.Op == "WriteAt" && strings.Contains(call.Path, stableName) {
			return syscall.ENOSPC
		}
		return nil
	})
	if _, undone := errors.AsType[noRoom](l.StoreLog(&raft.Log{Index: 19, Term: 2, Data: []byte("lost")})); !undone {
		t.Fatal("the entry was not refused for want of room")
	}
	if got := entriesOf(t, mustOpenLog(t, disk.Crash(nil))); !sameEntries(got, entries) {
		t.Errorf("a crash leaves %s", describe(got))
	}
	disk.SetHook(nil)
	entries = append(entries, &raft.Log{Index: 19, Term: 3, Data: []byte("kept")})
	must(t, l.StoreLog(entries[18]))
	if got := entriesOf(t, l); !sameEntries(got, entries) {
		t.Errorf("got %s", describe(got))
	}
}

func TestDamageAfterOpeningIsFoundOnReading(t *testing.T) {
	disk, paths, _ := sampleLog(t)
	l := mustOpenLog(t, disk)
	_, err := l.segments[0].file.WriteAt([]byte("D"), segmentHeaderBytes+frameHeaderBytes+entryHeaderBytes)
	must(t, err)
	if err := l.GetLog(1, new(raft.Log)); !errors.Is(err, envelope.ErrDamaged) || !strings.Contains(err.Error(), paths[0]) {
		t.Errorf("got %v", err)
	}
}

// Whatever passes for a frame must be exactly what would be written for its entries.
func FuzzScanSegment(f *testing.F) {
	disk, paths, _ := sampleLog(f)
	must(f, mustOpenLog(f, disk).DeleteRange(4, 18))
	f.Add(readFile(f, disk, paths[0])[segmentHeaderBytes:])
	f.Add(make([]byte, 100))
	f.Fuzz(func(t *testing.T, frames []byte) {
		data := append(segmentHeader(1), frames...)
		again := segmentHeader(1)
		s, end, err := scanSegment(data, func(offset int, first uint64, entries []*raft.Log) {
			var body []byte
			for _, entry := range entries {
				body = slices.Concat(appendEntryHeader(body, entry), entry.Data, entry.Extensions)
			}
			again = append(frameHeader{first: first, bodyBytes: uint32(len(body))}.append(again, offset), body...)
		})
		must(t, err)
		if !bytes.Equal(again, data[:s.bytes]) || (end == endsClean) != (s.bytes == len(data)) {
			t.Errorf("%d of %d bytes were accepted before %v, and are written again as %d", s.bytes, len(data), end, len(again))
		}
	})
}

// Payloads are sealed here, so that the fuzzer gets past the checksum.
func FuzzSmallFiles(f *testing.F) {
	f.Add([]byte(`{"CurrentTerm":"Mg=="}`))
	f.Add([]byte(`{"index":3,"servers":[{"Suffrage":0,"ID":"a"}]}` + "\nstate"))
	f.Fuzz(func(t *testing.T, payload []byte) {
		for _, format := range []envelope.Format{stableFormat(), snapshotFormat()} {
			image := withFile(t, memfs.New(), "file", format.Seal(payload))
			if err := Inspect(io.Discard, image, "file"); err != nil && !errors.Is(err, envelope.ErrDamaged) {
				t.Errorf("%s: %v", format.Magic, err)
			}
		}
	})
}
