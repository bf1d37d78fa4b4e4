package scheduler

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// cluster carries out every plan at once.
type cluster struct {
	*testing.T
	replicas int
	nodes    []Node
	groups   []Group
	voters   []string
}

func newCluster(t *testing.T, nodes int) *cluster {
	c := &cluster{T: t, replicas: 3}
	for i := range nodes {
		c.nodes = append(c.nodes, Node{ID: fmt.Sprint("n", i), Up: true})
	}
	c.settle()
	return c
}

func (c *cluster) settle() {
	c.Helper()
	for range 500 {
		before := fmt.Sprint(c.groups, c.voters)
		changed, voters := PlanGroups(c.nodes, c.groups, c.replicas), PlanVoters(c.nodes, c.voters, c.replicas)
		if fmt.Sprint(c.groups, c.voters) != before {
			c.Fatalf("planning changed its arguments, %s", before)
		}
		if len(changed) == 0 && slices.Equal(voters, c.voters) {
			return
		}
		c.voters = voters
		for _, g := range changed {
			if g.ID == 0 {
				c.groups = append(c.groups, Group{})
				g.ID = uint64(len(c.groups))
			}
			c.groups[g.ID-1] = Group{ID: g.ID, Nodes: g.Nodes, Settled: true}
		}
	}
	c.Fatalf("plans never end for %v: %v and %v", c.nodes, c.groups, c.voters)
}

// check returns how many replicas each node holds.
func (c *cluster) check() (held map[string]int) {
	c.Helper()
	held, zone, zones, homes := make(map[string]int), make(map[string]string), make(map[string]bool), make(map[string]bool)
	for _, n := range c.nodes {
		zone[n.ID], zones[n.Zone] = n.Zone, true
	}
	for _, g := range append([]Group{{Nodes: c.voters}}, c.groups...) {
		in, on := make(map[string]bool), make(map[string]bool)
		for _, id := range g.Nodes {
			if _, known := zone[id]; !known || on[id] {
				c.Fatalf("%v is on an unknown node, or twice on one", g)
			}
			if in[zone[id]], on[id] = true, true; g.ID != 0 {
				held[id]++
				homes[g.Nodes[0]] = true
			}
		}
		if len(on) != min(c.replicas, len(c.nodes)) || len(in) != min(c.replicas, len(zones)) {
			c.Fatalf("%v is in %d zones of %v, for %d replicas", g, len(in), c.nodes, c.replicas)
		}
	}
	if len(homes) != len(c.nodes) {
		c.Fatalf("%d of %d nodes are a home in %v", len(homes), len(c.nodes), c.groups)
	}
	return held
}

func TestGrowingClusterHasAGroupForEachNodeAndSpreadsEvenly(t *testing.T) {
	for _, zones := range []int{1, 3, 5} {
		for _, atOnce := range []int{1, 7} {
			c := &cluster{T: t, replicas: 3}
			for i := range 50 {
				if c.nodes = append(c.nodes, Node{ID: fmt.Sprint("n", i), Zone: fmt.Sprint(i % zones), Up: true}); i%atOnce != 0 {
					continue
				}
				c.settle()
				held := c.check()
				for _, a := range c.nodes {
					for _, b := range c.nodes {
						// Zones come first. With as many as replicas, a smaller zone's nodes must hold more.
						more := held[a.ID] - held[b.ID]
						if more > 1 && a.Zone == b.Zone || more > 2 && zones != c.replicas || len(c.groups) != len(c.nodes) {
							t.Fatalf("%d zones: %d groups, and the nodes hold %v", zones, len(c.groups), held)
						}
					}
				}
			}
		}
	}
}

func TestPlansEndWellPlacedWhateverNodesComeAndGo(t *testing.T) {
	for seed := range uint64(60) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 0))
			c, zones, most := &cluster{T: t, replicas: 1 + r.IntN(5)}, 1+r.IntN(6), 0
			for step := range 15 {
				for i := range r.IntN(4) {
					c.nodes = append(c.nodes, Node{ID: fmt.Sprint(step, "-", i), Zone: fmt.Sprint(r.IntN(zones))})
				}
				if c.nodes = slices.DeleteFunc(c.nodes, func(Node) bool { return r.IntN(12) == 0 }); len(c.nodes) == 0 {
					continue
				}
				if r.IntN(5) == 0 {
					c.replicas = 1 + r.IntN(5)
				}
				for _, upInFour := range []int{3, 4} {
					for i := range c.nodes {
						c.nodes[i].Up = r.IntN(4) < upInFour
					}
					c.settle()
				}
				c.check()
				if most = max(most, len(c.nodes)); len(c.groups) != most {
					t.Fatalf("%d groups, for at most %d nodes", len(c.groups), most)
				}
			}
		})
	}
}

func TestIllPlacedReplicasMoveOneAtATimeAndOnlyWhileAllIsWell(t *testing.T) {
	c := newCluster(t, 6)
	for i := range c.nodes {
		if !slices.Contains(c.voters, c.nodes[i].ID) {
			c.nodes[i].Zone = fmt.Sprint(i)
		}
	}
	changed := PlanGroups(c.nodes, c.groups, 3)
	if len(changed) != 1 || len(without(changed[0].Nodes, c.groups[changed[0].ID-1].Nodes)) != 1 {
		t.Errorf("%v changed in %v", changed, c.groups)
	}
	if voters := PlanVoters(c.nodes, c.voters, 3); len(without(voters, c.voters)) != 1 {
		t.Errorf("the voters went from %v to %v", c.voters, voters)
	}
	c.groups[5].Settled = false
	if changed := PlanGroups(c.nodes, c.groups, 3); len(changed) > 0 {
		t.Errorf("%v changed while a group was unsettled", changed)
	}
	c.groups[5].Settled, c.nodes[0].Up = true, false
	if changed, voters := PlanGroups(c.nodes, c.groups, 3), PlanVoters(c.nodes, c.voters, 3); len(changed) > 0 || !slices.Equal(voters, c.voters) {
		t.Errorf("%v changed, and the voters are %v, while a node was down", changed, voters)
	}
}

func without(ids, others []string) []string {
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return slices.Contains(others, id) })
}

func TestRemovedNodeIsReplacedByOneThatIsUpAndNothingElseMoves(t *testing.T) {
	c := newCluster(t, 8)
	c.nodes = c.nodes[1:]
	c.nodes[6].Up = false
	changed := PlanGroups(c.nodes, c.groups, 3)
	for _, g := range changed {
		old := c.groups[g.ID-1].Nodes
		if !slices.Equal(without(old, g.Nodes), []string{"n0"}) || slices.Contains(without(g.Nodes, old), "n7") {
			t.Errorf("%v became %v", old, g.Nodes)
		}
	}
	if len(changed) == 0 {
		t.Error("nothing changed")
	}
}

func TestWithNoNodesNothingChanges(t *testing.T) {
	c := newCluster(t, 3)
	if changed, voters := PlanGroups(nil, c.groups, 3), PlanVoters(nil, c.voters, 3); len(changed) > 0 || !slices.Equal(voters, c.voters) {
		t.Errorf("%v changed, and the voters are %v", changed, voters)
	}
}

func TestTheShortlistHoldsTheBestOfAllNodes(t *testing.T) {
	for seed := range uint64(2000) {
		r := rand.New(rand.NewPCG(seed, 0))
		replicas, zones := 1+r.IntN(5), 1+r.IntN(8)
		nodes := make([]Node, replicas+r.IntN(40))
		for i := range nodes {
			nodes[i] = Node{ID: fmt.Sprint(i), Zone: fmt.Sprint(r.IntN(zones)), Up: true}
		}
		l := newLayout(nodes, nil)
		var others []string
		for i, n := range r.Perm(len(nodes)) {
			if l.held[nodes[n].ID] = r.IntN(4); i < replicas-1 {
				others = append(others, nodes[n].ID)
			}
		}
		want := l.best(others)
		l.nodes = l.shortlist(replicas)
		if got := l.best(others); got != want || len(l.nodes) > replicas*replicas {
			t.Fatalf("seed %d: the best of %v is %s, and of all %s", seed, l.nodes, got, want)
		}
	}
}
