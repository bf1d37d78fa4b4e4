package gossip

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/memberlist"
)

const (
	// With these, a small cluster gives a silent node up in about three seconds.
	probeInterval = 500 * time.Millisecond
	probeTimeout  = 200 * time.Millisecond

	joinTimeout  = time.Second
	leaveTimeout = 500 * time.Millisecond
)

// Options describe a node to the others.
type Options struct {
	Cluster, Node string
	PeerAddr      string       // its node-to-node HOST:PORT
	Bind          *net.TCPAddr // for TCP and UDP; port 0 picks a free one
	Advertise     net.IP

	// Encrypt makes gossip unreadable and unforgeable to all who lack either Cluster
	// or Key. Key may be empty.
	Encrypt bool
	Key     []byte

	// OnChange hears that a node has come up or gone down. It must not block.
	OnChange func(node string, up bool)
}

// member is one run of a node. Each is a new member to memberlist, which would
// refuse a known name at a new address until the old one had timed out.
type member struct {
	Node     string `json:"node"`
	PeerAddr string `json:"peer"`
	Started  int64  `json:"started"`
	Full     bool   `json:"full"`
}

// Gossip is a node's part in the gossip. It is safe for concurrent use.
type Gossip struct {
	list     *memberlist.Memberlist
	onChange func(node string, up bool)
	self     member // but for Full
	full     atomic.Bool

	mu sync.RWMutex
	up map[string][]member // by node; several while a past run is timing out
}

// Start opens the port. The node is alone until it joins another, or is joined.
func Start(o Options) (*Gossip, error) {
	self := member{Node: o.Node, PeerAddr: o.PeerAddr, Started: time.Now().UnixNano()}
	meta, err := json.Marshal(self)
	if err != nil || len(meta) > memberlist.MetaMaxSize {
		return nil, errors.Join(err, fmt.Errorf("the address %.80q is too long", o.PeerAddr))
	}
	g := &Gossip{onChange: o.OnChange, self: self, up: make(map[string][]member)}
	config := memberlist.DefaultLANConfig()
	config.Name, config.Label = o.Node+"@"+strconv.FormatInt(self.Started, 36), o.Cluster
	if o.Encrypt {
		mac := hmac.New(sha256.New, o.Key)
		mac.Write([]byte(o.Cluster))
		config.SecretKey, config.Label = mac.Sum(nil), "" // a label is sent in the clear, and the key keeps clusters apart
	}
	config.BindAddr, config.BindPort = net.IPv4zero.String(), o.Bind.Port
	if o.Bind.IP != nil {
		config.BindAddr = o.Bind.IP.String()
	}
	config.AdvertiseAddr, config.AdvertisePort = o.Advertise.String(), o.Bind.Port
	config.ProbeInterval, config.ProbeTimeout, config.TCPTimeout = probeInterval, probeTimeout, joinTimeout
	config.Delegate, config.Events, config.LogOutput = metadata{g}, events{g}, io.Discard
	if g.list, err = memberlist.Create(config); err != nil {
		return nil, err
	}
	return g, nil
}

// Addr returns the address that other nodes join.
func (g *Gossip) Addr() string { return g.list.LocalNode().Address() }

// Join trades all that is known with the node at a gossip address.
func (g *Gossip) Join(addr string) error {
	_, err := g.list.Join([]string{addr})
	return err
}

// PeerAddr returns where a node that is up takes connections, and "" for any other.
func (g *Gossip) PeerAddr(node string) string { return g.newest(node).PeerAddr }

// IsFull reports whether a node is up, and has said that its disk is full.
func (g *Gossip) IsFull(node string) bool { return g.newest(node).Full }

func (g *Gossip) newest(node string) (newest member) {
	g.mu.RLock()
	defer g.mu.RUnlock()
	for _, m := range g.up[node] {
		if m.Started > newest.Started {
			newest = m
		}
	}
	return newest
}

// SetFull tells the others whether this node's disk is full.
func (g *Gossip) SetFull(full bool) {
	if g.full.Swap(full) != full {
		_ = g.list.UpdateNode(leaveTimeout) // it goes on spreading
	}
}

// Up returns the nodes that are up, this one among them, sorted.
func (g *Gossip) Up() []string {
	g.mu.RLock()
	defer g.mu.RUnlock()
	return slices.Sorted(maps.Keys(g.up))
}

// Close tells the others that the node is going, and closes the port.
func (g *Gossip) Close() error {
	_ = g.list.Leave(leaveTimeout) // those that do not hear will find out
	return g.list.Shutdown()
}

// events keeps Gossip.up. Memberlist calls it under its own lock.
type events struct{ *Gossip }

func (e events) NotifyJoin(n *memberlist.Node)   { e.set(n, true) }
func (e events) NotifyLeave(n *memberlist.Node)  { e.set(n, false) }
func (e events) NotifyUpdate(n *memberlist.Node) { e.set(n, true) }

func (e events) set(n *memberlist.Node, up bool) {
	var m member
	if json.Unmarshal(n.Meta, &m) != nil {
		return
	}
	e.mu.Lock()
	wasUp := len(e.up[m.Node]) > 0
	runs := slices.DeleteFunc(e.up[m.Node], func(other member) bool { return other.Started == m.Started })
	if up {
		runs = append(runs, m)
	}
	if e.up[m.Node] = runs; len(runs) == 0 {
		delete(e.up, m.Node)
	}
	e.mu.Unlock()
	if isUp := len(runs) > 0; isUp != wasUp {
		e.onChange(m.Node, isUp)
	}
}

// metadata is a memberlist.Delegate that has nothing else to say.
type metadata struct{ *Gossip }

func (m metadata) NodeMeta(int) []byte {
	self := m.self
	self.Full = m.full.Load()
	meta, _ := json.Marshal(self) // as in Start
	return meta
}

func (metadata) NotifyMsg([]byte)                {}
func (metadata) GetBroadcasts(_, _ int) [][]byte { return nil }
func (metadata) LocalState(bool) []byte          { return nil }
func (metadata) MergeRemoteState([]byte, bool)   {}
