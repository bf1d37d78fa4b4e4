package catalog

import (
	"errors"
	"fmt"
	"slices"

	"github.com/octrail/octrail/node/internal/storedpb"
)

// ErrRefused means that the cluster will not have a node as it is.
var ErrRefused = errors.New("the cluster refuses this node")

func refused(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrRefused, fmt.Sprintf(format, args...))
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
	case known.Replaced || m.GetReturning() && !isKnown:
		return refused("another has taken its place, so its data is out of date; empty its data directory, and start it under a new --name")
	case replicas != 0 && replicas != v.Replicas && !isAlone:
		return refused("the cluster keeps %d copies of its data; pass --replicas %[1]d, or leave it out", v.Replicas)
	case isTaken && isKnown:
		return refused("another node is already called %q; leave out --name or, to replace that node, start on an empty data directory", node.Name)
	case isTaken && namesake.ID != m.GetReplaces():
		return refused("the node at %s is already called %q; pass another --name", namesake.Addr, node.Name)
	case isTaken:
		if err := v.canDoWithout(namesake); err != nil {
			return err
		}
		namesake.Replaced = true
		v.setNode(namesake)
	}
	if replicas != 0 {
		v.Replicas = replicas
	}
	v.setNode(node)
	v.layout = v.Index
	return nil
}

// canDoWithout keeps a disk that is merely not mounted from being written off
// while it holds what no majority of others does. Only replicas that have voted
// count: any other may still be copying. The catalog has just shown a majority, by
// committing this entry.
func (v *View) canDoWithout(gone Node) error {
	for _, g := range v.Groups {
		voted, left := 0, 0
		for _, r := range g.Replicas {
			if n, _ := v.Node(r.Node); r.Voted {
				if voted++; n.ID != gone.ID && !n.Replaced {
					left++
				}
			}
		}
		if own, _ := g.On(gone.ID); own.Voted && left <= voted/2 {
			return refused("its data directory is empty, but the others cannot make up what %q held; "+
				"start it on its old directory, or as a new node under another --name", gone.Name)
		}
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
	for _, wanted := range m.GetGroups() {
		switch i := slices.IndexFunc(v.Groups, func(g Group) bool { return g.ID == wanted.GetGroup() }); {
		case i < 0 && len(wanted.GetNodes()) > 0:
			v.addGroup(wanted.GetNodes())
		case len(wanted.GetNodes()) > 0:
			v.moveGroup(&v.Groups[i], wanted.GetNodes())
		case i >= 0 && !v.Groups[i].Ready:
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
