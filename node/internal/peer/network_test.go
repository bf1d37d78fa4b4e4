package peer

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// serve starts a node that echoes at an address, and returns its port.
func serve(t *testing.T, cluster, address string) (echo net.Listener, hostPort string) {
	t.Helper()
	port, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	n := New(cluster, nil)
	echo = n.Listen(address)
	var running sync.WaitGroup
	running.Go(func() { n.Serve(port) })
	running.Go(func() {
		for conn, err := echo.Accept(); err == nil; conn, err = echo.Accept() {
			running.Go(func() {
				_, _ = io.Copy(conn, conn)
				_ = conn.Close()
			})
		}
	})
	t.Cleanup(func() {
		must(t, errors.Join(port.Close(), echo.Close()))
		running.Wait()
	})
	return echo, port.Addr().String()
}

func dialer(places map[string]string) *Network {
	return New("ours", func(node string) string { return places[node] })
}

func dial(t *testing.T, n *Network, address string) net.Conn {
	t.Helper()
	conn, err := n.Dial(t.Context(), address)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func echoes(conn net.Conn) bool {
	_, err := io.WriteString(conn, "hello\n")
	line, _ := readLine(conn)
	return err == nil && line == "hello"
}

func TestDialFindsANodeWhereItNowIs(t *testing.T) {
	places := make(map[string]string)
	n := dialer(places)
	for range 2 {
		var echo net.Listener
		echo, places["a"] = serve(t, "ours", Address("a", "7/files"))
		if !echoes(dial(t, n, "a/7/files")) || echo.Addr().String() != "a/7/files" {
			t.Errorf("no echo from %v at %s", echo.Addr(), places["a"])
		}
		must(t, echo.Close())
	}
}

func TestDialIsRefusedUnlessClusterAndAddressAreRight(t *testing.T) {
	_, a := serve(t, "ours", "a/1")
	_, b := serve(t, "theirs", "b/1")
	closed, c := serve(t, "ours", "c/1")
	must(t, closed.Close())
	n := dialer(map[string]string{"a": a, "b": b, "c": c, "moved": a})
	for address, want := range map[string]string{
		"b/1":       "another cluster",
		"a/2":       "not running there",
		"c/1":       "not running there",
		"moved/1":   "not running there",
		"unknown/1": "no known address",
	} {
		if _, err := n.Dial(t.Context(), address); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", address, err, want)
		}
	}
}

func TestDialGivesUpOnAPortThatNeverAnswers(t *testing.T) {
	port, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	defer port.Close()
	if _, err := dialer(map[string]string{"a": port.Addr().String()}).Dial(t.Context(), "a/1"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestHangUpEndsTheConnectionsToOneNode(t *testing.T) {
	_, a := serve(t, "ours", "a/1")
	_, b := serve(t, "ours", "b/1")
	n := dialer(map[string]string{"a": a, "b": b})
	toA, toB := dial(t, n, "a/1"), dial(t, n, "b/1")
	read := make(chan error)
	go func() {
		_, err := readLine(toA)
		read <- err
	}()
	n.HangUp("a")
	if err := <-read; !errors.Is(err, net.ErrClosed) {
		t.Errorf("a waiting read gave %v", err)
	}
	if !echoes(toB) || !echoes(dial(t, n, "a/1")) {
		t.Error("another node's connection, or a later one, does not work")
	}
	if _, _ = toA.Close(), toB.Close(); len(n.dialed) != 1 {
		t.Errorf("%d connections are remembered, of 1 that is open", len(n.dialed))
	}
}

func TestSilentCallerAndBusyListenerAreGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := New("ours", nil)
		n.Listen("a/1")
		silent, _ := net.Pipe()
		for _, conn := range []net.Conn{silent, &script{in: strings.NewReader(greeting + " ours a/1\n")}} {
			if n.welcome(conn) == nil {
				t.Errorf("a %T was welcomed", conn)
			}
		}
	})
}

// script is a connection whose caller has said all that it will.
type script struct {
	net.Conn
	in  io.Reader
	out bytes.Buffer
}

func (s *script) Read(p []byte) (int, error)  { return s.in.Read(p) }
func (s *script) Write(p []byte) (int, error) { return s.out.Write(p) }
func (*script) SetDeadline(time.Time) error   { return nil }

func FuzzGreeting(f *testing.F) {
	for _, said := range []string{
		greeting + " ours a/1\nand more\n", greeting + " ours a/1", greeting + " theirs a/1\n", greeting + " ours a/2\n",
		"octrail-peer/2 ours a/1\n", "GET / HTTP/1.1\r\n\r\n", "\n", strings.Repeat(" ", maxLineBytes) + greeting + " ours a/1\n",
	} {
		f.Add(said)
	}
	f.Fuzz(func(t *testing.T, said string) {
		n := New("ours", nil)
		n.Listen("a/1").(*listener).conns = make(chan net.Conn, 1)
		conn := &script{in: strings.NewReader(said)}
		err := n.welcome(conn)
		line, rest, whole := strings.Cut(said, "\n")
		want := whole && len(line) < maxLineBytes && slices.Equal(strings.Fields(line), []string{greeting, "ours", "a/1"})
		if (err == nil) != want || (conn.out.String() == "\n") != want || conn.out.Len() > maxLineBytes {
			t.Fatalf("answered %q, with error %v", &conn.out, err)
		}
		if left, _ := io.ReadAll(conn); want && string(left) != rest {
			t.Errorf("the listener got %q, want %q", left, rest)
		}
	})
}
