package gossip

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/memberlist"
)

// node is a Gossip that keeps what OnChange last heard of each node.
type node struct {
	*Gossip
	heard sync.Map
}

func options(cluster, id, peerAddr string) Options {
	loopback := net.IPv4(127, 0, 0, 1)
	return Options{Cluster: cluster, Node: id, PeerAddr: peerAddr, Bind: &net.TCPAddr{IP: loopback}, Advertise: loopback}
}

func start(t *testing.T, cluster, id, peerAddr string) *node {
	t.Helper()
	n, o := new(node), options(cluster, id, peerAddr)
	o.OnChange = func(id string, up bool) { n.heard.Store(id, up) }
	var err error
	if n.Gossip, err = Start(o); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(n.kill)
	return n
}

// kill stops a node without a word to the others.
func (n *node) kill() { _ = n.list.Shutdown() }

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for start := time.Now(); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (n *node) join(t *testing.T, other *node) {
	t.Helper()
	await(t, "a join", func() bool { return n.Join(other.Addr()) == nil })
}

// sees waits until a node is up at an address, or down if that is "".
func (n *node) sees(t *testing.T, id, peerAddr string) {
	t.Helper()
	await(t, fmt.Sprintf("%s at %q", id, peerAddr), func() bool {
		up, _ := n.heard.Load(id)
		return n.PeerAddr(id) == peerAddr && up == (peerAddr != "") && up == slices.Contains(n.Up(), id)
	})
}

func TestNodesAreUpUntilTheyLeaveOrFallSilent(t *testing.T) {
	t.Parallel()
	a, b, c := start(t, "ours", "a", "a:1"), start(t, "ours", "b", "b:1"), start(t, "ours", "c", "c:1")
	b.join(t, a)
	a.sees(t, "b", "b:1")
	c.join(t, a)
	a.sees(t, "a", "a:1")
	a.sees(t, "c", "c:1")
	c.sees(t, "b", "b:1")
	if err := b.Close(); err != nil {
		t.Fatal(err)
	}
	a.sees(t, "b", "")
	c.kill()
	a.sees(t, "c", "")
}

func TestNodeThatIsBackElsewhereIsFoundThere(t *testing.T) {
	t.Parallel()
	a, b := start(t, "ours", "a", "a:1"), start(t, "ours", "b", "b:1")
	b.join(t, a)
	a.sees(t, "b", "b:1")
	back := start(t, "ours", "b", "b:2")
	b.kill()
	back.join(t, a)
	a.sees(t, "b", "b:2")
	await(t, "the past run to time out", func() bool { return a.list.NumMembers() == 2 })
	a.sees(t, "b", "b:2")
}

func TestNodeOfAnotherClusterCannotJoin(t *testing.T) {
	t.Parallel()
	a, b := start(t, "ours", "a", "a:1"), start(t, "theirs", "b", "b:1")
	if err := b.Join(a.Addr()); err == nil || len(a.Up()) != 1 || len(b.Up()) != 1 {
		t.Errorf("the join gave %v, and they see %v and %v", err, a.Up(), b.Up())
	}
}

func TestAddressTooLongToGossipIsRefused(t *testing.T) {
	if _, err := Start(options("ours", "a", strings.Repeat("x", memberlist.MetaMaxSize))); err == nil || !strings.Contains(err.Error(), "too long") {
		t.Errorf("got %v", err)
	}
}

func TestNodeIsUpAtItsNewestRunWhileAnyRunIs(t *testing.T) {
	var changes []bool
	e := events{&Gossip{up: make(map[string][]member), onChange: func(_ string, up bool) { changes = append(changes, up) }}}
	const older, newer = `{"node":"b","peer":"b:1","started":1}`, `{"node":"b","peer":"b:2","started":2}`
	for i, step := range []struct {
		meta string
		up   bool
		want string
	}{{"not JSON", true, ""}, {newer, true, "b:2"}, {older, true, "b:2"}, {older, false, "b:2"}, {newer, false, ""}, {newer, false, ""}} {
		if e.set(&memberlist.Node{Meta: []byte(step.meta)}, step.up); e.PeerAddr("b") != step.want {
			t.Errorf("step %d: it is at %q, want %q", i, e.PeerAddr("b"), step.want)
		}
	}
	if !slices.Equal(changes, []bool{true, false}) || len(e.Up()) > 0 {
		t.Errorf("heard %v, and %v are up", changes, e.Up())
	}
}
