package node

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/proto"

	"github.com/octrail/octrail/internal/fleet"
	"github.com/octrail/octrail/internal/vfs"
	"github.com/octrail/octrail/internal/vfs/memfs"
	"github.com/octrail/octrail/node/internal/disk"
	"github.com/octrail/octrail/point"
	pb "github.com/octrail/octrail/proto/octrail/v1"
	"github.com/octrail/octrail/query"
)

func get(t *testing.T, n *testNode, path string) (code int, body string) {
	transport := &http.Transport{DisableKeepAlives: true} // and no proxy
	resp, err := transport.RoundTrip(must(http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+n.HTTPAddr()+path, nil)))
	check(t, err)
	defer resp.Body.Close()
	return resp.StatusCode, string(must(io.ReadAll(resp.Body)))
}

func wantRefusal(t *testing.T, fsys vfs.FS, c Config, texts ...string) {
	t.Helper()
	n, err := tryStart(t, fsys, c)
	if err == nil {
		check(t, n.stop())
	}
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("%+v: got %v, want a refusal with %q", c, err, text)
		}
	}
}

func TestNodeServesOnItsPortsAndRemembersItsLabels(t *testing.T) {
	fsys := memfs.New()
	check(t, startOn(t, fsys, Config{Name: "one", Zone: "z"}).stop())
	n := startOn(t, fsys, Config{Listen: "localhost:0"})
	for _, path := range []string{"/healthz", "/readyz"} {
		if code, body := get(t, n, path); code != http.StatusOK {
			t.Errorf("%s gave %d %q", path, code, body)
		}
	}
	conn := must(grpc.NewClient(n.Addr(), grpc.WithNoProxy(), grpc.WithTransportCredentials(insecure.NewCredentials())))
	defer conn.Close()
	want := &pb.StatusResponse{
		Healthy: true,
		Nodes:   []*pb.Node{{Name: "one", Zone: "z", Addr: n.Addr(), State: pb.NodeState_NODE_STATE_UP, Roles: []string{"ingest", "storage", "coordinator"}}},
		Groups:  []*pb.Group{{Id: 1, Leader: "one", Replicas: []string{"one"}, CaughtUp: []string{"one"}}},
		Catalog: &pb.Group{Leader: "one", Replicas: []string{"one"}, CaughtUp: []string{"one"}},
	}
	if got := must(pb.NewAdminServiceClient(conn).Status(t.Context(), &pb.StatusRequest{})); !proto.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	wantRefusal(t, memfs.New(), Config{Listen: n.Addr()}, "pass another --listen")
	wantRefusal(t, memfs.New(), Config{Listen: "127.0.0.1:0", HTTP: n.HTTPAddr()}, "pass another --http")
}

// These only resolve: no test opens a port other than loopback's.
func TestOnlyLoopbackIsAllowedUnlessInsecure(t *testing.T) {
	for _, c := range []Config{
		{Listen: ":7420"}, {Listen: "0.0.0.0:7420"}, {Listen: "[::]:7420"}, {Listen: "192.0.2.1:7420"},
		{Listen: "127.0.0.1:7420", HTTP: ":80"}, {Listen: "127.0.0.1:7420", HTTP: "0.0.0.0:80"},
	} {
		if _, err := c.resolve(); !strings.Contains(fmt.Sprint(err), "--insecure") {
			t.Errorf("%+v: got %v", c, err)
		}
		c.Insecure = true
		if _, err := c.resolve(); err != nil {
			t.Errorf("%+v: got %v", c, err)
		}
	}
	for listen, wantHTTP := range map[string]string{"127.0.0.2:7420": "127.0.0.2:7421", "[::1]:7430": "[::1]:7431", "127.0.0.1:0": "127.0.0.1:0"} {
		if a, err := (Config{Listen: listen}).resolve(); err != nil || a.http.String() != wantHTTP {
			t.Errorf("%s: got HTTP at %v and %v", listen, a.http, err)
		}
	}
}

func TestABadConfigIsRefusedBeforeAnyFileIsMade(t *testing.T) {
	fsys := memfs.New()
	wantRefusal(t, fsys, Config{Memory: 1 << 20}, "--memory 64MiB")
	wantRefusal(t, fsys, Config{Listen: "127.0.0.1"}, "--listen", "HOST:PORT")
	wantRefusal(t, fsys, Config{Listen: "127.0.0.1:65535"}, "--http")
	wantRefusal(t, fsys, Config{HTTP: "127.0.0.1:0"}, "--listen")
	wantRefusal(t, fsys, Config{Name: "a\x1b[2J"}, "--name")
	if made := must(fsys.List("/")); len(made) > 0 {
		t.Errorf("made %v", made)
	}
}

func TestAStoreInUseIsRefusedNamingItsHolder(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "data")
	n := startOn(t, vfs.OS(), Config{Dir: dir, Listen: "127.0.0.1:0"})
	wantRefusal(t, vfs.OS(), Config{Dir: dir, Listen: n.Addr()}, "in use", fmt.Sprint("process ", os.Getpid()), n.Addr())
	check(t, n.stop())
	startOn(t, vfs.OS(), Config{Dir: dir})
}

func TestADirectoryThatIsNotOursIsRefusedUntouched(t *testing.T) {
	newer := identityFormat()
	newer.Version++
	for _, c := range []struct {
		name, want string
		data       []byte
	}{
		{"notes.txt", "not an Octrail data directory", nil},
		{identityFile, "newer version", newer.Seal(nil)},
		{identityFile, "damaged", []byte("somebody else's identity")},
	} {
		fsys := memfs.New()
		check(t, errors.Join(fsys.MkdirAll("data"), vfs.WriteFile(fsys, "data/"+c.name, c.data)))
		fsys.SetHook(func(call memfs.Call) error {
			if call.Mutates {
				t.Errorf("%s: the directory was touched: %+v", c.want, call)
			}
			return nil
		})
		wantRefusal(t, fsys, Config{}, c.want)
	}
}

func TestADirectoryThatLostAPartIsRefused(t *testing.T) {
	whole := memfs.New()
	n := startOn(t, whole, Config{})
	check(t, errors.Join(n.write("s", onePoint("a", 0)), n.stop()))
	for _, part := range []string{"data/catalog", "data/groups", "data/groups/1/raft"} {
		fsys := whole.Crash(nil)
		check(t, fsys.RemoveAll(part))
		wantRefusal(t, fsys, Config{}, "damaged", "missing")
	}
}

// bytesOutsideTables is what a start would have to read.
func bytesOutsideTables(fsys vfs.FS) (total int) {
	for _, path := range files(fsys, "data") {
		if filepath.Ext(path) != ".sst" && filepath.Base(path) != disk.ReserveName {
			total += len(must(vfs.ReadFile(fsys, path)))
		}
	}
	return total
}

func TestCompactCloseAndDropEachLeaveNoLog(t *testing.T) {
	const tiny = 4 << 10
	fsys := memfs.New()
	n := startOn(t, fsys, Config{})
	for _, c := range []struct {
		step   func() error
		tables int
	}{{n.compact, 1}, {n.compact, 1}, {func() error { return n.drop("s") }, 0}, {n.stop, 1}} {
		for b := range (fleet.Config{Rows: 5000}).Batches(1000) {
			check(t, n.write("s", b))
		}
		before := bytesOutsideTables(fsys)
		check(t, c.step())
		if after := bytesOutsideTables(fsys); before < tiny || after > tiny || len(tables(fsys)) != c.tables {
			t.Fatalf("%d bytes outside tables became %d, in %v", before, after, files(fsys, "data"))
		}
	}
}

func TestTheLogIsCutWhileWritesGoOn(t *testing.T) {
	fsys := memfs.New()
	n := startOn(t, fsys, Config{Memory: minMemory})
	saved := make(chan struct{})
	once := sync.OnceFunc(func() { close(saved) })
	fsys.SetHook(func(c memfs.Call) error {
		if c.Op == "RemoveAll" && filepath.Ext(c.Path) == ".log" {
			once()
		}
		return nil
	})
	rows := int(divide(minMemory).snapshot / 16) // each takes over 20 bytes of log
	b := new(point.Batch)
	for i := range rows {
		if b.AppendFixed("a", int64(i), 0, 0); b.Len() == 20_000 || i == rows-1 {
			check(t, n.write("s", b))
			b.Reset()
		}
	}
	<-saved
	if count := must(startOn(t, fsys.Crash(nil), Config{}).count("s", query.Selection{})); count != int64(rows) {
		t.Errorf("%d of %d points are left after a crash", count, rows)
	}
}
