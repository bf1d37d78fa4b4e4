package catalog

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/octrail/octrail/node/internal/storedpb"
)

func dismissal(node string, remove bool) *storedpb.CatalogEntry {
	return &storedpb.CatalogEntry{Change: &storedpb.CatalogEntry_Dismiss{Dismiss: &storedpb.Dismiss{Node: node, Drain: !remove, Remove: remove}}}
}

func among(ids ...string) func(string) bool {
	return func(id string) bool { return slices.Contains(ids, id) }
}

func TestADrainedNodesGroupGoesOnceItIsEmpty(t *testing.T) {
	m := founded(3, "b", "c", "d")
	s := shard(0, 8)
	s.Subdomains[0].Group = 4
	m.do(create("s", s), dismissal("d", false), registration(Registration{Node: node("d"), Returning: true}))
	if v := m.converge(); len(v.GroupsOn("d")) > 0 || !slices.Equal(v.Retiring(), []uint64{4}) {
		t.Fatalf("d holds %v, and %v are retiring", v.GroupsOn("d"), v.Retiring())
	}
	m.do(drop(m.view.Load(), "s"), &storedpb.CatalogEntry{Change: &storedpb.CatalogEntry_Reconciled{Reconciled: &storedpb.Reconciled{Dropped: []uint64{1}}}})
	m.converge()
	if v := m.do(create("s", s)); !v.IsGone(4) || len(v.Groups) != 3 || v.SubdomainsIn(4) > 0 {
		t.Errorf("the groups are %+v, and a late shard put %d subdomains in the last", v.Groups, v.SubdomainsIn(4))
	}
	if m.do(dismissal("d", true)); len(m.converge().Nodes) != 3 {
		t.Errorf("the nodes are %+v", m.view.Load().Nodes)
	}
}

func TestADismissalThatWouldLoseDataOrAMajorityIsRefused(t *testing.T) {
	for _, c := range []struct {
		m    *Machine
		up   []string
		want string
	}{
		{founded(3), []string{"a"}, "no other storage node"},
		{founded(1, "b"), []string{"a", "b"}, ""},
		{founded(1, "b"), []string{"b"}, "group 1 has no majority"},
		{founded(3, "b", "c"), []string{"b", "c"}, ""},
		{founded(3, "b", "c"), []string{"b"}, "group 1 has no majority"},
		{founded(3, "b", "c"), []string{"a", "b"}, `"c" is down`},
	} {
		err := c.m.view.Load().MayDismiss(node("a"), false, among(c.up...))
		if (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("with %v up: got %v, want %q", c.up, err, c.want)
		}
	}
	if m := founded(3, "b", "c"); m.try(dismissal("a", true)) != nil || m.try(dismissal("b", true)) == nil {
		t.Error("of two removals that race, just the first should be taken")
	}
}

func TestANodeIsDoneWithoutOnlyIfOthersCanTakeItsPlace(t *testing.T) {
	for _, c := range []struct {
		m    *Machine
		up   []string
		away bool
	}{
		{founded(3, "b", "c", "d"), []string{"b", "c", "d"}, true},
		{founded(3, "b", "c"), []string{"b", "c"}, false},
		{founded(1, "b", "c"), []string{"b", "c"}, false},
		{founded(3, "b", "c", "d"), []string{"c", "d"}, false},
	} {
		v := c.m.view.Load()
		if early := v.Plan(among(c.up...), none); early != nil {
			t.Errorf("before it is overdue: %v", early)
		}
		place := v.Plan(among(c.up...), among("a"))
		if (len(place.GetAway()) > 0) != c.away {
			t.Fatalf("with %v up: %v", c.up, place)
		}
		if !c.away {
			continue
		}
		v = c.m.do(placement(place))
		if v = c.m.do(placement(v.Plan(among(c.up...), among("a")))); slices.ContainsFunc(v.Groups, func(g Group) bool { return slices.Contains(g.Nodes(), "a") }) {
			t.Errorf("the groups are %+v", v.Groups)
		}
		if v = c.m.converge(); len(v.GroupsOn("a")) != 3 {
			t.Errorf("once it is back, the groups are %+v", v.Groups)
		}
	}
}

func TestOnlyOneReplicaOfThreeIsRebuiltAtATime(t *testing.T) {
	m := founded(3, "b", "c")
	old := m.view.Load().Groups[0].Replicas
	rebuilding := func(r Replica) *storedpb.CatalogEntry {
		return &storedpb.CatalogEntry{Change: &storedpb.CatalogEntry_Rebuild{Rebuild: &storedpb.Rebuild{Group: 1, Number: r.Number}}}
	}
	v := m.do(rebuilding(old[0]), rebuilding(old[0]))
	if got := v.Groups[0].Replicas[0]; got != (Replica{Node: "a", Number: v.LastReplica}) || v.Groups[0].Settled || m.try(rebuilding(old[1])) == nil {
		t.Errorf("the replica is %+v, or a second was rebuilt", got)
	}
	m.converge()
	m.do(rebuilding(old[1]))
}
