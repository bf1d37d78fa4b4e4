package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/octrail/octrail/client"
)

func firstMatch(t *testing.T, pattern string) (path, contents string) {
	t.Helper()
	paths, _ := filepath.Glob(pattern)
	if len(paths) == 0 {
		t.Fatalf("there is no %s", pattern)
	}
	data, err := os.ReadFile(paths[0])
	if err != nil {
		t.Fatal(err)
	}
	return paths[0], string(data)
}

func TestACutLogIsWarnedOfByEveryCommandAndByStatus(t *testing.T) {
	inScratch(t)
	expect(t, exitDone, "import ships ships.csv --data store", "")
	expect(t, exitDone, "query ships --data store", "") // which leaves the entries of its election in the log
	path, log := firstMatch(t, "store/groups/1/raft/*.log")
	writeFile(t, path, log[:len(log)-1]+"?")
	expect(t, exitDone, "query ships --data store", "acknowledged writes may be lost")
	if got := expect(t, exitDone, "admin status --data store", ".cut"); !strings.HasPrefix(got, "needs attention") || !strings.Contains(got, ".cut") {
		t.Errorf("the status is %q", got)
	}
}

func TestAFullDiskIsNotCalledHealthy(t *testing.T) {
	if got := headline(client.Status{Healthy: true, Nodes: []client.Node{{Full: true}}}); strings.Contains(got, "healthy") {
		t.Errorf("got %q", got)
	}
}

func TestStreamsAreDescribedAroundALostTableUntilItIsRestored(t *testing.T) {
	inScratch(t)
	expect(t, exitDone, "import ships ships.csv --data store", "")
	path, table := firstMatch(t, "store/groups/1/raft/*.snapshot/*.sst")
	expect(t, exitDone, "import sound ships.csv --data store", "")
	path, _ = firstMatch(t, "store/groups/1/raft/*.snapshot/"+filepath.Base(path))
	whole := expect(t, exitDone, "stream list --data store", "")
	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	if got := expect(t, exitFailed, "stream list --data store", "or drop the stream"); !strings.Contains(got, "ships") || !strings.Contains(got, "sound") {
		t.Errorf("the list is %q", got)
	}
	if got := expect(t, exitFailed, "stream show ships --json --data store", filepath.Base(path)); !strings.Contains(got, `"damage"`) {
		t.Errorf("the stream is %q", got)
	}
	expect(t, exitDone, "stream show sound --data store", "")
	expect(t, exitFailed, "query ships --data store", "put a sound copy of the file")
	writeFile(t, path, table)
	if got := expect(t, exitDone, "stream list --data store", ""); got != whole {
		t.Errorf("with the table restored, the list is %q, want %q", got, whole)
	}
}
