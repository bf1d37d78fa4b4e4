package scheduler

import (
	"cmp"
	"math"
	"slices"
)

// Node is a node that may hold replicas.
type Node struct {
	ID, Zone string
	Up       bool
}

// Group is the nodes that should hold a group. The first, its home, should lead it.
type Group struct {
	ID      uint64 // 0 in a plan: a new one
	Nodes   []string
	Settled bool // it has just those replicas, and all of them vote
}

// PlanGroups returns the groups whose nodes should change, and those to add.
//
// Every node is home to a group, which spreads leaders evenly. A group has as many
// replicas as is wanted and possible, in as many zones as possible, on the nodes
// that hold fewest. A replica that is merely ill placed moves only while all is
// well, and one at a time.
func PlanGroups(nodes []Node, groups []Group, replicas int) (changed []Group) {
	if len(nodes) == 0 {
		return nil
	}
	l := newLayout(nodes, groups)
	planned := l.giveHomes(groups)
	for i, g := range planned {
		if g.Nodes = l.fill(g.Nodes, replicas); i >= len(groups) || !slices.Equal(g.Nodes, groups[i].Nodes) {
			changed = append(changed, Group{ID: g.ID, Nodes: g.Nodes})
		}
	}
	if len(changed) > 0 || !l.allUp() || slices.ContainsFunc(groups, func(g Group) bool { return !g.Settled }) {
		return changed
	}
	l.nodes = l.shortlist(replicas)
	best := 0
	for _, g := range groups {
		if better, gain := l.improve(g.Nodes, true); gain > best {
			changed, best = []Group{{ID: g.ID, Nodes: better}}, gain
		}
	}
	return changed
}

// PlanVoters returns the nodes that should vote in the catalog, by the same rules
// but for having no home, and too little data to even out.
func PlanVoters(nodes []Node, voters []string, replicas int) []string {
	if len(nodes) == 0 {
		return voters
	}
	l := newLayout(nodes, nil)
	planned := l.fill(l.known(voters), replicas)
	if better, _ := l.improve(planned, false); better != nil && l.allUp() {
		return better
	}
	return planned
}

// layout is the nodes, and how many replicas each holds.
type layout struct {
	nodes []Node
	zone  map[string]string
	held  map[string]int
}

func newLayout(nodes []Node, groups []Group) *layout {
	l := &layout{nodes: nodes, zone: make(map[string]string), held: make(map[string]int)}
	for _, n := range nodes {
		l.zone[n.ID] = n.Zone
	}
	for _, g := range groups {
		for _, id := range g.Nodes {
			l.held[id]++
		}
	}
	return l
}

func (l *layout) allUp() bool {
	return !slices.ContainsFunc(l.nodes, func(n Node) bool { return !n.Up })
}

// known leaves out the nodes that may hold no replica.
func (l *layout) known(ids []string) []string {
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
		_, found := l.zone[id]
		return !found
	})
}

// giveHomes gives each node that is home to no group one that has lost its home or
// shares it, or else a new one.
func (l *layout) giveHomes(groups []Group) []Group {
	planned := slices.Clone(groups)
	isHome := make(map[string]bool)
	var spare []*Group
	for i, g := range groups {
		planned[i].Nodes = l.known(g.Nodes)
		if kept := planned[i].Nodes; len(kept) == 0 || kept[0] != g.Nodes[0] || isHome[kept[0]] {
			spare = append(spare, &planned[i])
		} else {
			isHome[kept[0]] = true
		}
	}
	var added []Group
	for _, n := range l.nodes {
		switch {
		case isHome[n.ID]:
		case len(spare) == 0:
			added = append(added, Group{Nodes: []string{n.ID}})
			l.held[n.ID]++
		default:
			g := spare[0]
			if spare = spare[1:]; !slices.Contains(g.Nodes, n.ID) {
				l.held[n.ID]++
			}
			g.Nodes = slices.Insert(slices.DeleteFunc(g.Nodes, func(id string) bool { return id == n.ID }), 0, n.ID)
		}
	}
	return append(planned, added...)
}

// fill returns a group's nodes with the right number of them.
func (l *layout) fill(ids []string, replicas int) []string {
	for ; len(ids) > replicas; ids = ids[:len(ids)-1] {
		l.held[ids[len(ids)-1]]--
	}
	for len(ids) < min(replicas, len(l.nodes)) {
		id := l.best(ids)
		ids = append(ids, id)
		l.held[id]++
	}
	return ids
}

// best returns the node to add to a group, which must lack one.
func (l *layout) best(ids []string) string {
	others := slices.DeleteFunc(slices.Clone(l.nodes), func(n Node) bool { return slices.Contains(ids, n.ID) })
	down := func(n Node) int {
		if n.Up {
			return 0
		}
		return 1
	}
	return slices.MinFunc(others, func(a, b Node) int {
		return cmp.Or(down(a)-down(b), l.inZone(ids, a.Zone)-l.inZone(ids, b.Zone), l.held[a.ID]-l.held[b.ID])
	}).ID
}

// shortlist returns the only nodes that can be best for fewer than n replicas, while all are
// up and none moves: the n that hold fewest in each of the n zones whose emptiest holds fewest.
// Weighing every group's moves then takes time by the groups, and not by their square.
func (l *layout) shortlist(n int) (listed []Node) {
	inZone := make(map[string]int)
	for _, node := range slices.SortedStableFunc(slices.Values(l.nodes), func(a, b Node) int { return l.held[a.ID] - l.held[b.ID] }) {
		if taken, isListed := inZone[node.Zone]; taken < n && (isListed || len(inZone) < n) {
			listed, inZone[node.Zone] = append(listed, node), taken+1
		}
	}
	return listed
}

func (l *layout) inZone(ids []string, zone string) (n int) {
	for _, id := range ids {
		if l.zone[id] == zone {
			n++
		}
	}
	return n
}

// improve returns a group's nodes with one replica moved to a zone that has fewer
// of them or, failing that, to a node that holds fewer; or nil. Each move lowers a
// sum of squares, so moves come to an end. The gain is greatest for a move from the
// fullest node, after which no other need be undone.
func (l *layout) improve(ids []string, hasHome bool) (better []string, gain int) {
	for i, from := range slices.Backward(ids) {
		if i == 0 && hasHome {
			break
		}
		rest := slices.Delete(slices.Clone(ids), i, i+1)
		to := l.best(rest)
		crowding := l.inZone(rest, l.zone[to]) - l.inZone(rest, l.zone[from])
		if crowding < 0 {
			return append(rest, to), math.MaxInt
		}
		if evening := l.held[from] - l.held[to] - 1; crowding == 0 && hasHome && evening > gain {
			better, gain = slices.Concat(rest, []string{to}), evening
		}
	}
	return better, gain
}
