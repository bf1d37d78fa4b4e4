package e2e

import (
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/query"
)

func (o outcome) wantRefusal(t *testing.T, holds string) {
	t.Helper()
	if o.status == 0 || !strings.Contains(o.stderr, holds) {
		t.Errorf("want a refusal that names %s, got %v", holds, o)
	}
}

func TestSIGTERMEndsTheServerThoughAClientHasStoppedReading(t *testing.T) {
	t.Parallel()
	s := newStore(t).start()
	s.output("import", "fleet", simulatedFile(t, 400_000)) // more than the connection buffers
	count := s.output("query", "fleet", "--count")
	c := s.connect()
	defer c.Close()
	stalled, err := c.Query(t.Context(), "fleet", query.Selection{}, client.QueryOptions{})
	must(t, err)
	defer stalled.Close()

	s.stop() // fails unless the exit status is 0
	s.wantOutput(count, "query", "fleet", "--count")
}

func TestAStoreInUseIsRefusedNamingItsHolder(t *testing.T) {
	t.Parallel()
	s := newStore(t).start()
	holder := strconv.Itoa(s.server.PID())
	octrail(t, "", "serve", "--data", s.dir, "--listen", "127.0.0.1:0").wantRefusal(t, holder)
	octrail(t, "", "stream", "list", "--data", s.dir).wantRefusal(t, holder)
	s.output("admin", "status") // the holder is none the worse

	s.kill()
	s.output("stream", "list") // and its lock dies with it
}

func TestServeRefusesToListenBeyondLoopback(t *testing.T) {
	t.Parallel()
	// The port is taken, so a server that went on to bind would fail with another
	// error rather than open itself to the network.
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()
	_, port, err := net.SplitHostPort(taken.Addr().String())
	must(t, err)
	for _, flags := range [][]string{
		{"--listen", "0.0.0.0:" + port},
		{"--listen", ":" + port},
		{"--listen", "127.0.0.1:0", "--http", "0.0.0.0:" + port},
	} {
		octrail(t, "", append([]string{"serve", "--data", t.TempDir()}, flags...)...).wantRefusal(t, "--insecure")
	}
}

func TestAServingNodeIsHealthyAndReady(t *testing.T) {
	t.Parallel()
	s := newStore(t).start()
	for path, want := range map[string]int{"/healthz": http.StatusOK, "/readyz": http.StatusOK, "/other": http.StatusNotFound} {
		response, err := http.Get("http://" + s.server.HTTPAddr + path)
		must(t, err)
		must(t, response.Body.Close())
		if response.StatusCode != want {
			t.Errorf("GET %s: %s, want %d", path, response.Status, want)
		}
	}
}

func TestAnExportToDevStdoutAppendsWhereTheShellDoes(t *testing.T) {
	t.Parallel()
	s, path := newStore(t), filepath.Join(t.TempDir(), "all.csv")
	if o := s.run("id,time,lon,lat\na,2024-01-01,1,2\n", "import", "s", "-"); o.status != 0 {
		t.Fatal(o)
	}
	must(t, os.WriteFile(path, []byte("earlier\n"), 0o600))
	all, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	must(t, err)
	defer all.Close()
	export := exec.CommandContext(t.Context(), binary, "query", "s", "--data", s.dir, "--format", "csv", "-o", "/dev/stdout")
	export.Stdout = all
	must(t, export.Run())
	if got, err := os.ReadFile(path); err != nil || string(got) != "earlier\nid,time,lon,lat\na,2024-01-01T00:00:00Z,1,2\n" {
		t.Errorf("the file holds %q: %v", got, err)
	}
}
