package e2e

import (
	"bufio"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// watching is a watch command that is running.
type watching struct {
	t     *testing.T
	cmd   *exec.Cmd
	lines *bufio.Scanner
}

func (s *store) watch(args ...string) *watching {
	s.t.Helper()
	return s.watchStream("s", args...)
}

// watchStream returns once the command says that it has begun.
func (s *store) watchStream(stream string, args ...string) *watching {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	s.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, binary, append([]string{"watch", stream, "--addr", s.server.Addr}, args...)...)
	stdout, err := cmd.StdoutPipe()
	must(s.t, err)
	stderr, err := cmd.StderrPipe()
	must(s.t, err)
	must(s.t, cmd.Start())
	if said, _ := bufio.NewReader(stderr).ReadString('\n'); !strings.HasPrefix(said, "watching "+stream) {
		s.t.Fatalf("the watch says %q", said)
	}
	return &watching{s.t, cmd, bufio.NewScanner(stdout)}
}

// want reads a line that begins with each prefix, and returns the last.
func (w *watching) want(prefixes ...string) string {
	w.t.Helper()
	for _, prefix := range prefixes {
		if w.lines.Scan(); !strings.HasPrefix(w.lines.Text(), prefix) {
			w.t.Fatalf("got %q, want %q", w.lines.Text(), prefix)
		}
	}
	return w.lines.Text()
}

func (w *watching) interrupt() {
	w.t.Helper()
	must(w.t, w.cmd.Process.Signal(os.Interrupt))
	must(w.t, w.cmd.Wait())
}

func TestWatchPrintsEachLineAtOnceAndGoesOnThroughARestart(t *testing.T) {
	t.Parallel()
	s := newStore(t).start()
	write := func(csv string) {
		t.Helper()
		if o := s.run(csv, "import", "s", "-"); o.status != 0 {
			t.Fatal(o)
		}
	}
	write("id,time,lon,lat,speed\na,2024-01-01T00:00:00Z,1,1,3\n")
	flat, lines := s.watch("--from", "2024-01-01"), s.watch("--format", "ndjson")
	events := s.watch("--bbox", "0,0,2,2", "--events", "--from", "2024-01-01")
	flat.want("id,time,lon,lat,speed", "a,2024-01-01T00:00:00Z,1,1,3")
	events.want("event,region,id,time,lon,lat", "enter,,a,2024-01-01T00:00:00Z,1,1")

	write("id,time,lon,lat,new\nb,2024-01-01T00:01:00Z,5,5,x\nc,2024-01-01T00:01:00Z,5,5,x\n")
	flat.want("b,2024-01-01T00:01:00Z,5,5,", "c,")
	var first struct{ Resume string }
	must(t, json.Unmarshal([]byte(lines.want(`{"id":"b","time":"2024-01-01T00:01:00Z","lon":5,"lat":5,"attrs":{"new":"x"},"resume":"`)), &first))
	lines.interrupt()

	s.flags = []string{"--listen", s.server.Addr, "--http", "127.0.0.1:0", "--peer", "127.0.0.1:0", "--gossip", "127.0.0.1:0"}
	s.stop()
	write("id,time,lon,lat\na,2024-01-01T00:02:00Z,3,3\n")
	s.start()
	flat.want("a,2024-01-01T00:02:00Z,3,3,")
	events.want("exit,,a,2024-01-01T00:02:00Z,3,3")
	lines = s.watch("--format", "ndjson", "--resume", first.Resume)
	lines.want(`{"id":"b"`, `{"id":"c"`, `{"id":"a"`)
	for _, w := range []*watching{flat, events, lines} {
		w.interrupt()
	}

	s.output("admin", "compact")
	if o := s.run("", "watch", "s", "--resume", first.Resume); o.status != 1 || o.stdout != "" || !strings.Contains(o.stderr, "expired") {
		t.Errorf("an expired token: %v", o)
	}
}
