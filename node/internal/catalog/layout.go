package catalog

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/octrail/octrail/node/internal/peer"
)

// GroupID stands for the catalog itself where a group is named. No other has it.
const GroupID = 0

// Node is a server process.
type Node struct {
	ID, Name, Zone             string
	Addr, PeerAddr, GossipAddr string // as at its last start
	Roles                      Roles
	CatalogReplica             uint64 // the number of its replica of the catalog

	// Each of these takes its replicas from it.
	Draining bool // until an operator says otherwise
	Away     bool // it has been down for too long, and until it is up
	Removed  bool // by an operator, or by another under its name; it is kept only until it holds none

	Auth    bool   // it was last started with --auth
	Version uint32 // the Version of its build
}

// CatalogID returns what Raft calls the node's replica of the catalog. No replica of a group has such a name.
func (n Node) CatalogID() string {
	return peer.Address(n.ID, "catalog-"+strconv.FormatUint(n.CatalogReplica, 10))
}

// Roles is a set of the things that a node does. The bits are stored.
type Roles uint8

// The roles.
const (
	Ingest Roles = 1 << iota
	Storage
	Coordinator
	AllRoles = Ingest | Storage | Coordinator
)

// Names returns the name of each role in the set.
func (r Roles) Names() (names []string) {
	for bit, name := range [...]string{"ingest", "storage", "coordinator"} {
		if r>>bit&1 != 0 {
			names = append(names, name)
		}
	}
	return names
}

// Group is a Raft group, and where its replicas should be.
type Group struct {
	ID       uint64
	Replicas []Replica // its home's first, and those that are leaving last
	Version  uint64    // the index of the entry that last placed it
	Settled  bool      // it has just these replicas, and all of them vote
	Ready    bool      // it has been settled, and so may be given subdomains
}

// Replica is one copy of a group. No two in a cluster ever have the same number.
type Replica struct {
	Node    string
	Number  uint64
	Founder bool // it starts the group, as its lone voter
	Leaving bool
	Voted   bool // it had caught up and got its vote when the group last settled
}

// ID returns what Raft calls the replica, which is also its address.
func (r Replica) ID() string { return peer.Address(r.Node, strconv.FormatUint(r.Number, 10)) }

// On finds the group's replica on a node.
func (g Group) On(node string) (Replica, bool) {
	return find(g.Replicas, func(r Replica) bool { return r.Node == node })
}

// Nodes returns those whose replicas are not leaving, its home first.
func (g Group) Nodes() (ids []string) {
	for _, r := range g.Replicas {
		if !r.Leaving {
			ids = append(ids, r.Node)
		}
	}
	return ids
}

// Node finds a node by its id.
func (v *View) Node(id string) (Node, bool) {
	return find(v.Nodes, func(n Node) bool { return n.ID == id })
}

// Members returns the nodes that have not been removed, and have all of the given roles.
func (v *View) Members(roles Roles) []Node {
	return slices.DeleteFunc(slices.Clone(v.Nodes), func(n Node) bool { return n.Removed || n.Roles&roles != roles })
}

// Name returns what people call a node.
func (v *View) Name(id string) string {
	if n, found := v.Node(id); found {
		return n.Name
	}
	return id
}

// Group finds a group. For GroupID it gives the catalog's voters.
func (v *View) Group(id uint64) (Group, bool) {
	if id != GroupID {
		i, found := slices.BinarySearchFunc(v.Groups, id, func(g Group, id uint64) int { return cmp.Compare(g.ID, id) })
		if !found {
			return Group{}, false
		}
		return v.Groups[i], true
	}
	g := Group{Version: v.layout, Ready: true}
	for _, node := range v.Voters {
		g.Replicas = append(g.Replicas, Replica{Node: node})
	}
	return g, true
}

// IsGone reports whether there was such a group, and it has been removed.
func (v *View) IsGone(group uint64) bool {
	_, found := v.Group(group)
	return !found && group <= v.lastGroup
}

// GroupsOn returns the groups that have a replica on a node.
func (v *View) GroupsOn(node string) (ids []uint64) {
	for _, g := range v.Groups {
		if _, found := g.On(node); found {
			ids = append(ids, g.ID)
		}
	}
	return ids
}

func find[T any](list []T, is func(T) bool) (found T, ok bool) {
	i := slices.IndexFunc(list, is)
	if i < 0 {
		return found, false
	}
	return list[i], true
}
