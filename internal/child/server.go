package child

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
)

// maxLogBytes is how much of the end of a server's output is kept.
const maxLogBytes = 64 << 10

// announcement is the line that serve prints once it is ready.
var announcement = regexp.MustCompile(`(?s)grpc=(127\.0\.0\.1:\d+).*http=(127\.0\.0\.1:\d+)\s`)

// Server is a running `octrail serve`.
type Server struct {
	Addr, HTTPAddr string

	cmd    *exec.Cmd
	output output
	exited chan struct{}
	err    error // why it exited; set before exited is closed
}

// Serve starts a binary's server on a data directory and waits until it is
// ready. The server is killed when ctx ends.
func Serve(ctx context.Context, binary, dir string, flags ...string) (*Server, error) {
	args := append([]string{"serve", "--data", dir, "--listen", "127.0.0.1:0"}, flags...)
	s := &Server{cmd: exec.CommandContext(ctx, binary, args...), exited: make(chan struct{})}
	// The caller's settings are for its own servers: OCTRAIL_JOIN would make this one join them.
	s.cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "OCTRAIL_") })
	announced := make(chan [2]string, 1)
	s.output.announced = announced
	s.cmd.Stdout, s.cmd.Stderr = &s.output, &s.output
	if err := s.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		s.err = s.cmd.Wait()
		close(s.exited)
	}()
	select {
	case addrs := <-announced:
		s.Addr, s.HTTPAddr = addrs[0], addrs[1]
		return s, nil
	case <-s.exited:
		return nil, errors.Join(fmt.Errorf("the server exited before it was ready:\n%s", s.Log()), s.err)
	}
}

// PID returns the server's process id.
func (s *Server) PID() int { return s.cmd.Process.Pid }

// Log returns the end of what the server has printed.
func (s *Server) Log() string {
	s.output.mu.Lock()
	defer s.output.mu.Unlock()
	return string(s.output.text)
}

// Stop sends SIGTERM and waits. It fails unless the server exits with status 0.
func (s *Server) Stop() error {
	err := s.cmd.Process.Signal(syscall.SIGTERM)
	<-s.exited
	if err = errors.Join(err, s.err); err != nil {
		return fmt.Errorf("stopping the server: %w\n%s", err, s.Log())
	}
	return nil
}

// Signal sends the server a signal, such as one to pause it.
func (s *Server) Signal(signal os.Signal) error { return s.cmd.Process.Signal(signal) }

// Kill is kill -9, and waits. It does nothing to a server that has exited.
func (s *Server) Kill() {
	_ = s.cmd.Process.Kill()
	<-s.exited
}

type output struct {
	mu        sync.Mutex
	text      []byte
	announced chan<- [2]string // nil once it has been used
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.text = append(o.text, p...)
	if o.announced != nil {
		if m := announcement.FindSubmatch(o.text); m != nil {
			o.announced <- [2]string{string(m[1]), string(m[2])}
			o.announced = nil
		}
	}
	o.text = o.text[max(0, len(o.text)-maxLogBytes):]
	return len(p), nil
}
