package raftnode

import (
	"errors"
	"io"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/internal/vfs/memfs"
)

func saveSnapshot(t *testing.T, d *directory, index, term uint64, state string) error {
	t.Helper()
	must(t, d.snapshots.stage(index, func(string) error { return nil }))
	sink, err := d.snapshots.Create(1, index, term, raft.Configuration{}, 1, nil)
	must(t, err)
	_, err = io.WriteString(sink, state)
	return errors.Join(err, sink.Close(), sink.Close())
}

func TestOnlyTheNewestSnapshotIsKept(t *testing.T) {
	disk := memfs.New()
	for _, step := range []struct {
		index       uint64
		state, want string
		err         error
	}{{9, "first", "first", nil}, {9, "same\nindex", "same\nindex", nil}, {10, "later", "later", nil}, {8, "overtaken", "later", errOvertaken}} {
		d, err := openDirectory(disk, testDir)
		must(t, err)
		if err := saveSnapshot(t, d, step.index, 1, step.state); !errors.Is(err, step.err) {
			t.Fatalf("saving %q: %v", step.state, err)
		}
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

func TestLeadersSnapshotIsRefusedUnlessItsFilesAreCopied(t *testing.T) {
	d, err := openDirectory(memfs.New(), testDir)
	must(t, err)
	for _, c := range []struct {
		index uint64
		err   error
	}{{8, nil}, {9, errDisk}} {
		staged := d.snapshots.stage(c.index, func(string) error { return c.err })
		sink, err := d.snapshots.Create(1, 9, 1, raft.Configuration{}, 1, nil)
		must(t, err)
		if !errors.Is(staged, c.err) || sink.Close() == nil || d.snapshots.current() != nil {
			t.Errorf("the snapshot at 9 was taken after copying %+v", c)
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
		must(t, saveSnapshot(t, d, c.index, c.term, "state"))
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
