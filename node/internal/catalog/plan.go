package catalog

import (
	"slices"

	"github.com/octrail/octrail/node/internal/storedpb"
	"github.com/octrail/octrail/scheduler"
)

// Hosts returns the nodes that should hold replicas.
func (v *View) Hosts() []Node {
	return slices.DeleteFunc(v.Members(Storage), func(n Node) bool { return n.Draining || n.Away })
}

// Retiring returns the groups that are home to no host, and so are to be emptied and removed.
func (v *View) Retiring() (ids []uint64) {
	homes := make(map[string]bool)
	for _, n := range v.Hosts() {
		homes[n.ID] = true
	}
	for _, g := range v.Groups {
		if !homes[g.Replicas[0].Node] {
			ids = append(ids, g.ID)
		}
		delete(homes, g.Replicas[0].Node)
	}
	if len(homes) > 0 || len(ids) == len(v.Groups) { // a host that has no group is about to get one of these
		return nil
	}
	return ids
}

// SubdomainsIn counts those that a group holds, may still hold, or is about to.
func (v *View) SubdomainsIn(group uint64) (n int) {
	count := func(subs ...Subdomain) {
		for _, sub := range subs {
			if sub.Group == group {
				n++
			}
		}
	}
	for shard := range v.shards.Ascend {
		count(shard.Subdomains...)
	}
	for u := range v.unsettled.Ascend {
		if u.State == Dropping {
			count(u.Subdomain)
		}
	}
	for _, t := range v.Transfers {
		count(t.Targets...)
	}
	return n
}

// Plan returns the next change to the layout, or nil if it is as it should be. A node
// is overdue once it has been down for long enough to be replaced.
func (v *View) Plan(isUp, isOverdue func(node string) bool) *storedpb.Place {
	if place := v.planAbsences(isUp, isOverdue); place != nil {
		return place
	}
	var nodes []scheduler.Node
	up := 0
	for _, n := range v.Hosts() {
		if nodes = append(nodes, scheduler.Node{ID: n.ID, Zone: n.Zone, Up: isUp(n.ID)}); nodes[len(nodes)-1].Up {
			up++
		}
	}
	place := &storedpb.Place{Layout: v.layout, Voters: scheduler.PlanVoters(nodes, v.Voters, v.Replicas)}
	var groups []scheduler.Group
	retiring := v.Retiring()
	for _, g := range v.Groups {
		held := g.Nodes()
		switch {
		case !g.Ready && v.cannotForm(g), slices.Contains(retiring, g.ID) && v.SubdomainsIn(g.ID) == 0:
			place.Groups = append(place.Groups, &storedpb.Wanted{Group: g.ID})
			continue
		case !g.Ready && up >= v.Replicas: // it holds nothing, and need not wait for a node that has died
			held = slices.DeleteFunc(held, func(id string) bool { return !isUp(id) && id != g.Replicas[0].Node })
		}
		groups = append(groups, scheduler.Group{ID: g.ID, Nodes: held, Settled: g.Settled})
	}
	for _, g := range scheduler.PlanGroups(nodes, groups, v.Replicas) {
		place.Groups = append(place.Groups, &storedpb.Wanted{Group: g.ID, Nodes: g.Nodes})
	}
	for _, n := range v.Nodes {
		if n.Removed && !slices.Contains(place.Voters, n.ID) && len(v.GroupsOn(n.ID)) == 0 {
			place.Forget = append(place.Forget, n.ID)
		}
	}
	if len(place.Groups)+len(place.Forget) == 0 && slices.Equal(place.Voters, v.Voters) {
		return nil
	}
	return place
}

// planAbsences does without a node only if there is another to take its place, and a majority to copy from.
func (v *View) planAbsences(isUp, isOverdue func(node string) bool) *storedpb.Place {
	up := slices.DeleteFunc(v.Hosts(), func(n Node) bool { return !isUp(n.ID) })
	for _, n := range v.Members(0) {
		switch {
		case n.Away && isUp(n.ID):
			return &storedpb.Place{Layout: v.layout, Voters: v.Voters, Back: []string{n.ID}}
		case !n.Away && n.Roles&Storage != 0 && isOverdue(n.ID) && len(up) >= v.Replicas && v.needs(n.ID, isUp) == nil:
			return &storedpb.Place{Layout: v.layout, Voters: v.Voters, Away: []string{n.ID}}
		}
	}
	return nil
}

// lostFounder reports whether the replica that was to start a group is gone.
func (v *View) lostFounder(g Group) bool {
	return !slices.ContainsFunc(g.Replicas, func(r Replica) bool {
		n, _ := v.Node(r.Node)
		return r.Founder && !n.Removed && !n.Away
	})
}

// cannotForm reports whether a new group should be started anew. A replica on a removed
// node may have got its vote, and left the others no majority.
func (v *View) cannotForm(g Group) bool {
	return v.lostFounder(g) || slices.ContainsFunc(g.Replicas, func(r Replica) bool {
		n, _ := v.Node(r.Node)
		return n.Removed
	})
}
