package node

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/internal/vfs/memfs"
	pb "github.com/octrail/octrail/proto/octrail/v1"
	"github.com/octrail/octrail/query"
)

// withLoggedPoints starts a node that has one point in a table, and two only in its log.
func withLoggedPoints(t *testing.T) (*testNode, *memfs.FS) {
	fsys := memfs.New()
	n := startOn(t, fsys, Config{})
	check(t, errors.Join(n.write("s", onePoint("a", 0)), n.compact(), n.write("s", onePoint("b", 0)), n.write("s", onePoint("c", 0))))
	return n, fsys
}

func removeAll(t *testing.T, fsys *memfs.FS, dir, suffix string) {
	for _, path := range withSuffix(fsys, dir, suffix) {
		check(t, fsys.RemoveAll(path))
	}
	check(t, fsys.SyncDir(dir))
}

func TestALoneNodeWhoseLogWasDeletedDoesNotStart(t *testing.T) {
	_, fsys := withLoggedPoints(t)
	image := fsys.Crash(nil)
	removeAll(t, image, "data/groups/1/raft", ".log")
	if _, err := tryStart(t, image, Config{}); !errors.Is(err, envelope.ErrDamaged) || !strings.Contains(err.Error(), ".log") {
		t.Errorf("got %v", err)
	}
}

func TestVerifyReportsADamagedLogOnceAndMendsIt(t *testing.T) {
	const dir = "data/groups/1/raft"
	for name, harm := range map[string]func(*memfs.FS){
		"rotten":       func(fsys *memfs.FS) { flipBit(t, fsys, withSuffix(fsys, dir, ".log")[0], 50) },
		"deleted":      func(fsys *memfs.FS) { removeAll(t, fsys, dir, ".log") },
		"catalog's":    func(fsys *memfs.FS) { removeAll(t, fsys, "data/catalog", ".log") },
		"vote deleted": func(fsys *memfs.FS) { removeAll(t, fsys, dir, "STABLE") },
		"cut short": func(fsys *memfs.FS) {
			f := must(fsys.OpenWritable(withSuffix(fsys, dir, ".log")[0]))
			check(t, errors.Join(f.Truncate(30), f.Sync(), f.Close()))
		},
	} {
		n, fsys := withLoggedPoints(t)
		harm(fsys)
		first, second := must(n.Verify(t.Context(), new(pb.VerifyRequest))), must(n.Verify(t.Context(), new(pb.VerifyRequest)))
		if !strings.Contains(fmt.Sprint(first.Problems), "has now been written anew") || len(second.Problems) > 0 {
			t.Errorf("%s: verify finds %q, and then %q", name, first.Problems, second.Problems)
		}
		if count := must(startOn(t, fsys.Crash(nil), Config{}).count("s", query.Selection{})); count != 3 {
			t.Errorf("%s: %d points are left", name, count)
		}
	}
}
