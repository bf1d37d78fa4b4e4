package e2e

import (
	"archive/zip"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/fleet"
)

// Each archive holds a data directory and a backup that a release wrote, and what it answered from them. None is ever changed.
const releasedDir = "testdata/released"

var record = flag.String("record", "", "add the archive of a release with this `name` to "+releasedDir)

// releasedQuestions are by the file that has the answer.
func releasedQuestions() map[string][]string {
	return map[string][]string{
		"fleet.csv":  {"query", "fleet", "--order", "time"},
		"edges.csv":  {"query", "edges", "--order", "time"},
		"box.csv":    {"query", "edges", "--order", "time", "--bbox", "179,-90,-179,90"},
		"crowd.csv":  {"latest", "crowd"},
		"named.csv":  {"query", "crowd", "--order", "time", "--id", "c1022", "--id", "c1024", "--id", "c1025", "--id", "c2099"},
		"track.csv":  {"track", "fleet", "--id", "7"},
		"latest.csv": {"latest", "fleet"},
		"ids.csv":    {"count", "fleet", "--by", "id"},
	}
}

func TestWhatEachReleaseStoredOpensWhole(t *testing.T) {
	t.Parallel()
	if *record != "" {
		recordRelease(t, filepath.Join(releasedDir, *record+".zip"))
	}
	archives, err := filepath.Glob(filepath.Join(releasedDir, "*.zip"))
	if err != nil || len(archives) == 0 {
		t.Fatalf("found no archive: %v", err)
	}
	for _, path := range archives {
		archive, err := zip.OpenReader(path)
		must(t, err)
		opened, restored := newStore(t), newStore(t)
		dir := filepath.Dir(opened.dir)
		must(t, errors.Join(os.CopyFS(dir, archive), archive.Close()))
		answersAsThen := func(s *store, state string) {
			for file, args := range releasedQuestions() {
				if got, want := s.output(args...), readText(t, filepath.Join(dir, file)); got != want {
					t.Errorf("%s, %s: the %d bytes of %q are not the %d of %s", path, state, len(got), args, len(want), file)
				}
			}
			if shown := s.output("stream", "show", "edges", "--json"); !strings.Contains(shown, `"max_future":"5h`) {
				t.Errorf("%s, %s: a setting is lost from %s", path, state, shown)
			}
			s.output("admin", "verify")
		}
		answersAsThen(opened.start(), "as it was")
		opened.output("admin", "compact")
		answersAsThen(opened, "compacted")
		restored.start().output("admin", "restore", filepath.Join(dir, "backup"))
		answersAsThen(restored, "restored")
	}
}

// recordRelease leaves points in tables, and a split, a setting, a delete and more points only in the logs of a node that was killed.
func recordRelease(t *testing.T, path string) {
	const edges = `id,time,lon,lat,note,n
"a,""b""",0001-01-01T00:00:00Z,-180,-90,,1
östra,1969-12-31T23:59:59.999999Z,180,90,true,
far,2020-02-29T12:00:00Z,0,0,,
007,2020-02-29T12:00:00.000001Z,179.9999999,0.0000001,"two
lines",-2.5
`
	s := newStore(t, "--no-rebalance", "--name", "first").start()
	dir, c := filepath.Dir(s.dir), s.connect()
	defer c.Close()
	write := func(seed uint64, rows int) {
		w := c.NewWriter(t.Context(), "fleet", client.WriterOptions{})
		for b := range (fleet.Config{Seed: seed, Rows: rows, Objects: 12, Attrs: true}).Batches(500) {
			must(t, w.WriteBatch(b, nil))
		}
		must(t, w.Close())
	}
	write(1, 3000)
	if o := s.run(edges, "import", "edges", "-"); o.status != 0 {
		t.Fatal(o)
	}
	crowd := []string{"id,time,lon,lat"}
	for n := range 2100 { // three pages of ids
		crowd = append(crowd, fmt.Sprintf("c%04d,2020-01-01T00:00:00Z,%d,%d", n, n%50, n/50))
	}
	if o := s.run(strings.Join(crowd, "\n"), "import", "crowd", "-"); o.status != 0 {
		t.Fatal(o)
	}
	s.output("admin", "compact")
	for _, id := range []string{"c0000", "c1023", "c1024"} { // whose places the next merge keeps
		s.output("delete", "crowd", "--id", id, "--yes")
	}
	s.output("admin", "compact")
	s.output("admin", "split", "1")
	s.output("stream", "set", "edges", "--max-future", "5h")
	s.output("delete", "fleet", "--id", "3", "--yes")
	write(2, 200)
	s.output("admin", "backup", filepath.Join(dir, "backup"))
	for file, args := range releasedQuestions() {
		must(t, os.WriteFile(filepath.Join(dir, file), []byte(s.output(args...)), 0o600))
	}
	s.kill()

	must(t, errors.Join(os.Remove(filepath.Join(s.dir, "LOCK")), os.Remove(filepath.Join(s.dir, "RESERVE")))) // which hold no data
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	must(t, err)
	archive := zip.NewWriter(file)
	must(t, errors.Join(archive.AddFS(os.DirFS(dir)), archive.Close(), file.Close()))
}
