package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/octrail/octrail/bench/overlay"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestEveryEditFindsItsText(t *testing.T) {
	for _, m := range allMutants() {
		_, err := overlay.Sources(t.Context(), "../..", append(steeringEdits(), m.edits...))
		_, unknown := chooseKinds(m.kinds...)
		if err := errors.Join(err, unknown); err != nil {
			t.Errorf("%s: %v", m.name, err)
		}
	}
	_, err := overlay.Sources(t.Context(), "../..", []overlay.Edit{{File: "go.mod", Old: "no such text", New: ""}})
	if err == nil || !strings.Contains(err.Error(), "0 times") {
		t.Errorf("an edit of text that is not there gave %v", err)
	}
}

func TestTheServerStillSaysWhatTheRunsListenFor(t *testing.T) {
	var source []byte
	for _, path := range findFiles("../../node", func(name string) bool { return strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go") }) {
		text, err := os.ReadFile(path)
		must(t, err)
		source = append(source, text...)
	}
	for _, e := range append(loggedEvents(), loggedEvent{message: digestMessage}, loggedEvent{message: recoveredMessage}) {
		if !bytes.Contains(source, []byte(e.message)) {
			t.Errorf("nothing under node/ says %q", e.message)
		}
	}
}

func TestOnlyUnequalDigestsAreADivergence(t *testing.T) {
	for problem, want := range map[string]bool{
		"n1 has 5 points with digest 0a; n2 has 5 points with digest 0a; n3 has 5 points with digest 0b": true,
		"n1 has 5 points with digest 0a; n2 has 5 points with digest 0a; n3 lacks it":                    false,
		"table a.sst: damaged": false,
	} {
		if isDivergence(problem) != want {
			t.Errorf("%q: want %v", problem, want)
		}
	}
}

func TestAPlanHasEveryKindAndHarmsOneNodeARound(t *testing.T) {
	for seed := range uint64(50) {
		kinds := make(map[string]bool)
		for _, round := range makePlan(seed, allKinds(), len(allKinds())).rounds {
			harmed := make(map[int]bool)
			for _, f := range round {
				if kinds[f.name] = true; f.harms {
					harmed[f.target] = true
				}
			}
			if len(harmed) > 1 {
				t.Errorf("seed %d harms the nodes %v in one round", seed, harmed)
			}
		}
		if len(kinds) != len(allKinds()) {
			t.Errorf("seed %d has only %v", seed, kinds)
		}
	}
}

// expect reads a text from a connection or, for "", makes sure that nothing comes, not even its end.
func expect(t *testing.T, conn net.Conn, want string) {
	t.Helper()
	patience, wantErr := 10*time.Second, error(nil)
	if want == "" {
		patience, wantErr = 100*time.Millisecond, os.ErrDeadlineExceeded
	}
	must(t, conn.SetReadDeadline(time.Now().Add(patience)))
	buffer := make([]byte, 100)
	n, err := io.ReadAtLeast(conn, buffer, max(len(want), 1))
	if got := string(buffer[:n]); got != want || !errors.Is(err, wantErr) {
		t.Fatalf("got %q and %v, want %q", got, err, want)
	}
}

func twoProxies(t *testing.T) *proxies {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has all of 127.0.0.0/8 on loopback")
	}
	p, err := startProxies(t.Context(), randomSubnet(), 2)
	must(t, err)
	t.Cleanup(p.close)
	return p
}

func TestACutHoldsOneDirectionOfAConnectionUntilItIsLifted(t *testing.T) {
	p := twoProxies(t)
	l, err := net.Listen("tcp", hostPort(p.own(1), peerPort))
	must(t, err)
	defer l.Close()
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: p.own(0).AsSlice()}}
	caller, err := dialer.Dial("tcp", hostPort(p.proxy(1), peerPort))
	must(t, err)
	defer caller.Close()
	called, err := l.Accept()
	must(t, err)
	defer called.Close()

	lift := p.cut([]link{{0, 1}})
	fmt.Fprint(caller, "held")
	fmt.Fprint(called, "back")
	expect(t, caller, "back")
	expect(t, called, "")
	lift()
	expect(t, called, "held")

	const by = 50 * time.Millisecond
	p.delay([]link{{0, 1}}, by)
	began := time.Now()
	fmt.Fprint(caller, "slow")
	if expect(t, called, "slow"); time.Since(began) < by {
		t.Errorf("a delay of %v took %v", by, time.Since(began))
	}
}

func TestACutDropsDatagrams(t *testing.T) {
	p := twoProxies(t)
	var ends [2]net.Conn
	for i := range ends {
		dialer := net.Dialer{LocalAddr: &net.UDPAddr{IP: p.own(i).AsSlice(), Port: gossipPort}}
		conn, err := dialer.Dial("udp", hostPort(p.proxy(1-i), gossipPort))
		must(t, err)
		defer conn.Close()
		ends[i] = conn
	}
	p.cut([]link{{0, 1}})
	fmt.Fprint(ends[0], "lost")
	fmt.Fprint(ends[1], "back")
	expect(t, ends[0], "back")
	expect(t, ends[1], "")
}
