package e2e

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestBackupRestoreAndRecoverFromTheCommandLine(t *testing.T) {
	t.Parallel()
	const points = "id,time,lon,lat,kind\n007,2020-01-01T00:00:00Z,1,2,bus\n"
	from, to, dir := newStore(t), newStore(t), filepath.Join(t.TempDir(), "backup")
	want := func(o outcome, status int, texts ...string) {
		t.Helper()
		for _, text := range texts {
			if o.status != status || !strings.Contains(o.stdout+o.stderr, text) {
				t.Fatalf("want %q and exit status %d, but got %v", text, status, o)
			}
		}
	}
	want(from.run(points, "import", "s", "-"), 0, "")
	want(from.run("", "admin", "backup", dir), 0, "1 point of 1 stream", "Copied 1 of 1 file")
	want(from.run("", "admin", "backup", dir, "--json"), 0, `"points":1`, `"copied_bytes":0`)
	parts, err := filepath.Glob(filepath.Join(dir, "*.points"))
	must(t, err)
	want(octrail(t, "", "admin", "inspect", filepath.Join(dir, "BACKUP")), 0, filepath.Base(parts[0]))
	want(octrail(t, "", "admin", "inspect", parts[0]), 0, "block of 1 points")
	want(octrail(t, "", "admin", "restore", dir, "--dry-run"), 0, "is whole")

	must(t, os.Truncate(parts[0], 60))
	want(to.run("", "admin", "restore", dir), 1, parts[0], "damaged")
	if _, err := os.Stat(to.dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a damaged backup made a store: %v", err)
	}
	want(from.run("", "admin", "backup", dir), 0, "Copied 1 of 1 file")
	want(to.run("", "admin", "restore", dir), 0, "Restored 1 point")
	want(to.run("", "admin", "restore", dir), 1, "needs an empty cluster")

	want(octrail(t, "", "admin", "recover", "--accept-data-loss"), 2, "--data")
	want(octrail(t, "", "admin", "recover", "--data", dir, "--accept-data-loss"), 1, "not a node's data directory")
	want(to.run("", "admin", "recover", "--also", from.dir), 1, "another cluster")
	want(to.run("", "admin", "recover"), 2, "may be lost", "--accept-data-loss")
	want(to.run("", "admin", "recover", "--accept-data-loss", "--json"), 0, `"newest":"2020-01-01T00:00:00Z"`, `"gaps":[]`)
	want(to.run("", "query", "s"), 0, points)
}
