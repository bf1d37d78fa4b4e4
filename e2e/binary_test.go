package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/child"
)

// binary is set once, before any test runs. go test cannot see what its build
// reads, so run these tests with -count=1, as `make test` does.
var binary string

// commandLimit turns a hang into a failure that names the command.
const commandLimit = 2 * time.Minute

func TestMain(m *testing.M) {
	if err := buildAndRun(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func buildAndRun(m *testing.M) error {
	dir, err := os.MkdirTemp("", "octrail-e2e-")
	if err != nil {
		return err
	}
	binary = filepath.Join(dir, "octrail")
	build := exec.Command("go", "build", "-o", binary, "../cmd/octrail")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	build.Stderr = os.Stderr
	if err = build.Run(); err == nil {
		m.Run()
	}
	return errors.Join(err, os.RemoveAll(dir))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// outcome is what a command left behind.
type outcome struct {
	status         int
	stdout, stderr string
}

func (o outcome) String() string {
	return fmt.Sprintf("exit status %d\nstdout:\n%.2000s\nstderr:\n%.2000s", o.status, o.stdout, o.stderr)
}

func octrail(t *testing.T, stdin string, args ...string) outcome {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), commandLimit)
	defer cancel()
	cmd := exec.CommandContext(ctx, binary, args...)
	var stdout, stderr bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil || ctx.Err() != nil {
		t.Fatalf("octrail %q: %v\n%s", args, errors.Join(err, ctx.Err()), &stderr)
	}
	return outcome{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// store is a data directory, and the server on it if there is one.
type store struct {
	t      *testing.T
	dir    string
	flags  []string // for serve
	server *child.Server
}

func newStore(t *testing.T, flags ...string) *store {
	s := &store{t: t, dir: filepath.Join(t.TempDir(), "data"), flags: flags}
	t.Cleanup(func() {
		if s.server != nil {
			s.server.Kill()
			if t.Failed() {
				t.Logf("the server's log:\n%s", s.server.Log())
			}
		}
	})
	return s
}

func (s *store) start() *store {
	s.t.Helper()
	var err error
	s.server, err = child.Serve(s.t.Context(), binary, s.dir, s.flags...)
	must(s.t, err)
	return s
}

func (s *store) stop() {
	s.t.Helper()
	must(s.t, s.server.Stop())
	s.server = nil
}

func (s *store) kill() {
	s.server.Kill()
	s.server = nil
}

// run runs a client command against the server or, with none, on the directory.
func (s *store) run(stdin string, args ...string) outcome {
	s.t.Helper()
	if s.server == nil {
		return octrail(s.t, stdin, append(args, "--data", s.dir)...)
	}
	return octrail(s.t, stdin, append(args, "--addr", s.server.Addr)...)
}

// output runs a client command that must succeed.
func (s *store) output(args ...string) string {
	s.t.Helper()
	o := s.run("", args...)
	if o.status != 0 {
		s.t.Fatalf("octrail %q: %v", args, o)
	}
	return o.stdout
}

// connect returns a client of the present server, which the caller closes.
func (s *store) connect() *client.Client {
	s.t.Helper()
	c, err := client.New(client.Config{Addrs: []string{s.server.Addr}})
	must(s.t, err)
	return c
}
