package raftnode

import (
	"errors"
	"io"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/internal/vfs/memfs"
)

func saveSnapshot(t *testing.T, d *directory, index, term uint64, state string) {
	t.Helper()
	sink, err := d.snapshots.Create(1, index, term, raft.Configuration{}, 1, nil)
	must(t, err)
	_, err = io.WriteString(sink, state)
	must(t, errors.Join(err, sink.Close(), sink.Close()))
}

func TestOnlyTheNewestSnapshotIsKept(t *testing.T) {
	disk := memfs.New()
	for _, step := range []struct {
		index       uint64
		state, want string
	}{{9, "first", "first"}, {9, "same\nindex", "same\nindex"}, {10, "later", "later"}, {8, "overtaken", "later"}} {
		d, err := openDirectory(disk, testDir)
		must(t, err)
		saveSnapshot(t, d, step.index, 1, step.state)
		disk = disk.Crash(nil)
		reopened, err := openSnapshots(disk, testDir)
		must(t, err)
		names, err := disk.List(testDir)
		must(t, err)
		for _, store := range []*snapshotStore{d.snapshots, reopened} {
			if got := string(store.current().State); got != step.want || len(names) != 1 {
				t.Fatalf("after %q the newest is %q, in %v", step.state, got, names)
			}
		}
	}
}

// These are what a crash leaves between saving a snapshot and deleting the log.
func TestLogIsFittedToTheSnapshotOnOpening(t *testing.T) {
	for name, c := range map[string]struct {
		index, term uint64
		left        int // of entries 7 to 18; -1 for a refusal
	}{
		"the log goes on from it":     {6, 2, 12},
		"the log overlaps it":         {14, 2, 4},
		"the log is behind it":        {30, 2, 0},
		"the log has another history": {14, 3, 0},
		"there is a gap":              {5, 1, -1},
	} {
		disk, paths, entries := sampleLog(t)
		must(t, disk.RemoveAll(paths[0]))
		d, err := openDirectory(disk, testDir)
		must(t, err)
		saveSnapshot(t, d, c.index, c.term, "state")
		err = d.restore(&counter{})
		if c.left < 0 {
			if !errors.Is(err, envelope.ErrDamaged) {
				t.Errorf("%s: got %v", name, err)
			}
		} else if got := entriesOf(t, d.log); err != nil || !sameEntries(got, entries[18-c.left:]) {
			t.Errorf("%s: error %v, leaving %s", name, err, describe(got))
		}
	}
}
