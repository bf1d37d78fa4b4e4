package e2e

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/twin"
	"github.com/octrail/octrail/point"
)

// delete removes some of a stream's points. A selection that no delete may have must change nothing.
func (m *model) delete(ctx context.Context, stream string) error {
	sel := twin.RandomSelection(m.r)
	err := m.client.Delete(ctx, stream, sel)
	if sel.ValidateDelete() == nil {
		m.streams[stream].Delete(sel)
		return err
	}
	if !errors.Is(err, client.ErrInvalid) {
		return errors.Join(fmt.Errorf("a delete of %+v was not refused", sel), err)
	}
	return nil
}

// traces is what a node's files have of some ids.
type traces struct {
	points map[string]int // that decode from them, by the files' extension
	files  []string       // that have their bytes
	spare  []string       // tables whose dictionaries list objects that have no points
}

func (c *cluster) tracesOf(node int, ids ...string) traces {
	found := traces{points: make(map[string]int)}
	must(c.t, filepath.WalkDir(c.Dir(node), func(path string, entry fs.DirEntry, err error) error {
		var data []byte
		if err == nil && !entry.IsDir() {
			data, err = os.ReadFile(path)
		}
		if ext := filepath.Ext(path); err == nil && (ext == ".sst" || ext == ".log") {
			err = c.decode(path, ids, &found)
		}
		for _, id := range ids {
			if bytes.Contains(data, []byte(id)) {
				found.files = append(found.files, path)
			}
		}
		if _, gone := os.Stat(path); errors.Is(gone, fs.ErrNotExist) { // the node is running
			return nil
		}
		return err
	}))
	return found
}

func (c *cluster) decode(path string, ids []string, into *traces) error {
	o := octrail(c.t, "", "admin", "inspect", "--points", path)
	if o.status != 0 {
		return errors.New(o.String())
	}
	objects := make(map[string]bool)
	for line := range strings.Lines(o.stdout) {
		id, _, _ := strings.Cut(strings.TrimPrefix(line, `{"id":"`), `"`)
		objects[id] = true
	}
	for _, id := range ids {
		into.points[filepath.Ext(path)] += strings.Count(o.stdout, `{"id":"`+id+`"`)
	}
	if filepath.Ext(path) == ".sst" { // a dictionary is compressed, so its bytes prove little
		if o = octrail(c.t, "", "admin", "inspect", path); !strings.Contains(o.stdout, fmt.Sprintf(" of %d objects", len(objects))) {
			into.spare = append(into.spare, path)
		}
	}
	return nil
}

func TestNoFileOfAnyNodeHasDeletedOrExpiredPointsAfterCompact(t *testing.T) {
	const deleted, expired, kept = "Zq7#erase-me", "Xw3%too-old", "Vk9+keep-me"
	still := []string{"--no-rebalance"}
	c := newCluster(t, still, still, still)
	conn, now := c.connect(), time.Now()
	write := func(first int) {
		var points []point.Point
		for i := first; i < first+100; i++ {
			at := now.Add(-time.Duration(i) * time.Second)
			for id, at := range map[string]time.Time{deleted: at, kept: at, expired: at.Add(-time.Duration(1+i%2*9000) * time.Hour)} {
				points = append(points, point.Point{ID: id, Time: at, Lon: float64(i % 90), Lat: 10})
			}
		}
		_, err := conn.Write(t.Context(), "s", points...)
		must(t, err)
	}
	run := func(args ...string) {
		t.Helper()
		if o := c.run("", args...); o.status != 0 {
			t.Fatalf("%q: %v", args, o)
		}
	}
	write(0)
	subs, err := conn.Subdomains(t.Context(), "s")
	must(t, cmp.Or(err, conn.Split(t.Context(), subs[len(subs)-1].ID, client.SplitOptions{}, nil)))
	run("admin", "compact")
	write(100)
	c.verify() // after which every replica has it all
	for node := range c.Nodes {
		if found := c.tracesOf(node, deleted); found.points[".sst"] < 100 || found.points[".sst"]+found.points[".log"] < 200 {
			t.Errorf("before the delete, %s has only %+v", c.Name(node), found)
		}
	}

	run("delete", "s", "--id", deleted, "--yes")
	run("stream", "set", "s", "--retention", "30m", "--yes")
	run("admin", "compact")
	for node := range c.Nodes {
		if found := c.tracesOf(node, deleted, expired); found.points[".sst"]+found.points[".log"]+len(found.files)+len(found.spare) > 0 {
			t.Errorf("%s still has %+v", c.Name(node), found)
		}
	}
	if o := c.run("", "query", "s", "--count"); o.stdout != "200\n" {
		t.Error(o)
	}
	c.verify()
}

func TestInspectDecodesALogsPoints(t *testing.T) {
	t.Parallel()
	s := newStore(t).start()
	const line = `{"id":"a","time":"2024-01-31T10:00:00Z","lon":1.5,"lat":2,"attrs":{"v":7}}` + "\n"
	s.run("id,time,lon,lat,v\na,2024-01-31T10:00:00Z,1.5,2,7\n", "import", "s", "-")
	logs, err := filepath.Glob(filepath.Join(s.dir, "groups", "*", "raft", "*.log"))
	if err != nil || len(logs) != 1 {
		t.Fatal(logs, err)
	}
	if o := octrail(t, "", "admin", "inspect", "--points", logs[0]); o.status != 0 || o.stdout != line {
		t.Error(o)
	}
	if o := octrail(t, "", "admin", "inspect", "--points", filepath.Join(s.dir, "IDENTITY")); o.status != 1 || !strings.Contains(o.stderr, ".sst") {
		t.Error(o)
	}
}
