package catalog

import (
	"errors"
	"fmt"
	"slices"

	"github.com/octrail/octrail/node/internal/storedpb"
)

// ErrRefused means that the cluster will not make a change as things stand.
var ErrRefused = errors.New("refused")

type refusal string

func (r refusal) Error() string { return string(r) }
func (refusal) Unwrap() error   { return ErrRefused }

// Refuse returns an ErrRefused that says only why.
func Refuse(format string, args ...any) error { return refusal(fmt.Sprintf(format, args...)) }

func turnAway(format string, args ...any) error {
	return Refuse("the cluster refuses this node: "+format, args...)
}

// found gives a founder that stores the first group at once, so that a lone node
// serves as soon as it has started.
func (v *View) found(m *storedpb.Found) {
	if v.ClusterID != "" {
		return
	}
	founder := decodeNode(m.GetNode())
	v.ClusterID, v.Replicas, v.layout = m.GetClusterId(), int(m.GetReplicas()), v.Index
	v.Nodes, v.Voters = []Node{founder}, []string{founder.ID}
	if founder.Roles&Storage != 0 {
		v.addGroup([]string{founder.ID})
		v.Groups[0].settle()
	}
}

// register changes nothing if it refuses.
func (v *View) register(m *storedpb.Register) error {
	node := decodeNode(m.GetNode())
	known, isKnown := v.Node(node.ID)
	namesake, isTaken := find(v.Members(0), func(n Node) bool { return n.Name == node.Name && n.ID != node.ID })
	replicas, isAlone := int(m.GetReplicas()), isKnown && len(v.Nodes) == 1
	switch {
	case known.Removed || m.GetReturning() && !isKnown:
		return turnAway("it was removed or another has taken its place, so its data is out of date; empty its data directory, and start it with --join and a --name that no running node has")
	case node.Version < v.Version:
		return turnAway("the cluster is at version %d, and this build reads up to %d; run a newer release", v.Version, node.Version)
	case replicas != 0 && replicas != v.Replicas && !isAlone:
		return turnAway("the cluster keeps %d copies of its data; pass --replicas %[1]d, or leave it out", v.Replicas)
	case isTaken && isKnown:
		return turnAway("another node is already called %q; leave out --name or, to replace that node, start on an empty data directory", node.Name)
	case isTaken && namesake.ID != m.GetReplaces():
		return turnAway("the node at %s is already called %q; pass another --name", namesake.Addr, node.Name)
	case isTaken:
		if v.needs(namesake.ID, nil) != nil {
			return cannotReplace(namesake)
		}
		namesake.Removed = true
		v.setNode(namesake)
	}
	if replicas != 0 {
		v.Replicas = replicas
	}
	node.Removed, node.Draining, node.Away = false, known.Draining, known.Away
	v.setNode(node)
	v.layout = v.Index
	return nil
}

// needs returns a group whose other replicas would be no majority without a node's,
// or nil. That keeps a disk that is merely not mounted from being written off. Only
// replicas that have voted count: any other may still be copying. With isUp, only
// those that are up do. For a group that is not settled, see checkWriteOff too.
func (v *View) needs(node string, isUp func(string) bool) *Group {
	for _, g := range v.Groups {
		if v.needsIn(g, node, isUp) {
			return &g
		}
	}
	return nil
}

func (v *View) needsIn(g Group, node string, isUp func(string) bool) bool {
	voted, left := 0, 0
	for _, r := range g.Replicas {
		if n, _ := v.Node(r.Node); r.Voted {
			if voted++; n.ID != node && !n.Removed && (isUp == nil || isUp(n.ID)) {
				left++
			}
		}
	}
	own, _ := g.On(node)
	return own.Voted && left <= voted/2
}

// MayDismiss refuses to drain or remove a node if that would lose data or a majority.
// With isUp it also allows for the nodes that are down.
func (v *View) MayDismiss(n Node, remove bool, isUp func(string) bool) error {
	others := slices.DeleteFunc(v.Hosts(), func(other Node) bool { return other.ID == n.ID })
	isLost := remove || isUp != nil && !isUp(n.ID)
	if len(others) == 0 && (n.Roles&Storage != 0 || len(v.Members(0)) == 1 || slices.Contains(v.Voters, n.ID)) {
		return Refuse("no other storage node could take over from %q; add one first", n.Name)
	}
	if g := v.needs(n.ID, isUp); g != nil && isLost {
		return cannotSpare(n, g.ID)
	}
	if i := slices.IndexFunc(others, func(other Node) bool { return isUp != nil && !isUp(other.ID) }); i >= 0 && !isLost && len(v.GroupsOn(n.ID)) > 0 {
		return Refuse("%q is down, so groups could lose their majority without %q; bring it back or remove it first", others[i].Name, n.Name)
	}
	return nil
}

func (v *View) dismiss(m *storedpb.Dismiss) error {
	n, found := v.Node(m.GetNode())
	if !found || n.Removed {
		return nil
	}
	if m.GetDrain() || m.GetRemove() {
		if err := v.MayDismiss(n, m.GetRemove(), nil); err != nil {
			return err
		}
	}
	n.Draining, n.Removed = m.GetDrain(), m.GetRemove()
	v.setNode(n)
	v.layout = v.Index
	return nil
}

func (v *View) rebuild(m *storedpb.Rebuild) error {
	for i, g := range v.Groups {
		j := slices.IndexFunc(g.Replicas, func(r Replica) bool { return r.Number == m.GetNumber() })
		if g.ID != m.GetGroup() || j < 0 {
			continue
		}
		if v.needsIn(g, g.Replicas[j].Node, nil) {
			return Refuse("the other replicas of group %d are no majority", g.ID)
		}
		v.LastReplica++
		g.Replicas, g.Version, g.Settled = slices.Clone(g.Replicas), v.Index, false
		g.Replicas[j] = Replica{Node: g.Replicas[j].Node, Number: v.LastReplica, Leaving: g.Replicas[j].Leaving}
		v.layout, v.Groups = v.Index, slices.Clone(v.Groups)
		v.Groups[i] = g
	}
	return nil
}

func (v *View) setNode(node Node) {
	v.Nodes = slices.Clone(v.Nodes)
	if i := slices.IndexFunc(v.Nodes, func(n Node) bool { return n.ID == node.ID }); i >= 0 {
		v.Nodes[i] = node
	} else {
		v.Nodes = append(v.Nodes, node)
	}
}

func (v *View) place(m *storedpb.Place) {
	if m.GetLayout() != v.layout {
		return
	}
	v.layout, v.Voters, v.Groups = v.Index, m.GetVoters(), slices.Clone(v.Groups)
	v.Nodes = slices.DeleteFunc(slices.Clone(v.Nodes), func(n Node) bool { return slices.Contains(m.GetForget(), n.ID) })
	for i, n := range v.Nodes {
		v.Nodes[i].Away = slices.Contains(m.GetAway(), n.ID) || n.Away && !slices.Contains(m.GetBack(), n.ID)
	}
	for _, wanted := range m.GetGroups() {
		switch i := slices.IndexFunc(v.Groups, func(g Group) bool { return g.ID == wanted.GetGroup() }); {
		case i < 0 && len(wanted.GetNodes()) > 0:
			v.addGroup(wanted.GetNodes())
		case len(wanted.GetNodes()) > 0:
			v.moveGroup(&v.Groups[i], wanted.GetNodes())
		case i >= 0 && v.SubdomainsIn(wanted.GetGroup()) == 0:
			v.Groups = slices.Delete(v.Groups, i, i+1)
		}
	}
}

func (v *View) addGroup(nodes []string) {
	v.lastGroup++
	g := Group{ID: v.lastGroup}
	v.moveGroup(&g, nodes)
	g.Replicas[0].Founder = true
	v.Groups = append(v.Groups, g)
}

func (v *View) moveGroup(g *Group, nodes []string) {
	var replicas []Replica
	for _, node := range nodes {
		r, found := g.On(node)
		if r.Leaving = false; !found {
			v.LastReplica++
			r = Replica{Node: node, Number: v.LastReplica}
		}
		replicas = append(replicas, r)
	}
	for _, r := range g.Replicas {
		if r.Leaving = true; !slices.Contains(nodes, r.Node) {
			replicas = append(replicas, r)
		}
	}
	g.Replicas, g.Version, g.Settled = replicas, v.Index, false
}

func (v *View) settled(m *storedpb.Settled) {
	i := slices.IndexFunc(v.Groups, func(g Group) bool { return g.ID == m.GetGroup() && g.Version == m.GetVersion() })
	if i < 0 {
		return
	}
	v.layout, v.Groups = v.Index, slices.Clone(v.Groups)
	v.Groups[i].settle()
}

func (g *Group) settle() {
	g.Settled, g.Ready = true, true
	g.Replicas = slices.DeleteFunc(slices.Clone(g.Replicas), func(r Replica) bool { return r.Leaving })
	for i := range g.Replicas {
		g.Replicas[i].Voted = true
	}
}
