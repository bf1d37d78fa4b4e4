package coordinator

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/group"
)

// trio is a cluster of the nodes a, b and c, each of which holds every group.
type trio struct {
	Replicas // nil: nothing here compacts
	Catalog  // nil: nor is anything stale

	view       *catalog.View
	catalogErr error
	caughtUp   map[uint64][]string // by group, its leader first
	reports    map[string]group.Report
}

func newTrio() *trio {
	all := []string{"a", "b", "c"}
	c := &trio{view: &catalog.View{Replicas: 3, Voters: all}, caughtUp: map[uint64][]string{0: all, 1: all, 2: all, 3: all}}
	for i, id := range all {
		c.view.Nodes = append(c.view.Nodes, catalog.Node{ID: id, Name: strings.ToUpper(id), Roles: catalog.AllRoles})
		c.view.Groups = append(c.view.Groups, catalog.Group{
			ID: uint64(i + 1), Replicas: []catalog.Replica{{Node: "a"}, {Node: "b"}, {Node: "c"}}, Settled: true, Ready: true,
		})
	}
	return c
}

func (c *trio) View() *catalog.View                            { return c.view }
func (c *trio) Current(context.Context) (*catalog.View, error) { return c.view, c.catalogErr }
func (*trio) IsUp(node string) bool                            { return node != "c" }
func (*trio) IsFull(string) bool                               { return false }
func (*trio) Warnings(context.Context, string) []error         { return nil }
func (*trio) VerifyFiles(context.Context, string) []error      { return nil }

func (c *trio) CaughtUp(_ context.Context, id uint64) (string, []string) {
	if len(c.caughtUp[id]) == 0 {
		return "", nil
	}
	return c.caughtUp[id][0], c.caughtUp[id]
}

func (c *trio) Verify(_ context.Context, id uint64) (map[string]group.Report, error) {
	if id != 1 {
		return nil, nil
	}
	return c.reports, nil
}

func TestStatusNamesEachProblem(t *testing.T) {
	for want, change := range map[string]func(*trio){
		"":                      func(*trio) {},
		"group 2 has no leader": func(c *trio) { c.caughtUp[2] = nil },
		"the catalog has no leader; group 1 has 2 of its 3 replicas caught up": func(c *trio) {
			c.caughtUp[0], c.caughtUp[1], c.catalogErr = nil, []string{"a", "b"}, catalog.ErrUnavailable
		},
		"group 3 is being formed":         func(c *trio) { c.view.Groups[2].Ready = false },
		"group 1 is moving a replica":     func(c *trio) { c.view.Groups[0].Settled = false },
		"a new node has no group yet":     func(c *trio) { c.view.Groups = c.view.Groups[:2] },
		"this node is behind the catalog": func(c *trio) { c.catalogErr = catalog.ErrUnavailable },
		"no node has the storage role":    func(c *trio) { c.view.Nodes, c.view.Groups = []catalog.Node{{ID: "a", Name: "A"}}, nil },
	} {
		c := newTrio()
		change(c)
		if got := strings.Join((&Coordinator{Catalog: c, Replicas: c}).Status(t.Context()).Problems, "; "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestStatusCallsNodesByName(t *testing.T) {
	c := newTrio()
	c.caughtUp[2] = []string{"b", "a"}
	status := (&Coordinator{Catalog: c, Replicas: c}).Status(t.Context())
	want := GroupStatus{ID: 2, Leader: "B", Replicas: []string{"A", "B", "C"}, CaughtUp: []string{"A", "B"}}
	if !reflect.DeepEqual(status.Groups[1], want) || status.Catalog.Leader != "A" || !status.Nodes[1].Up || status.Nodes[2].Up {
		t.Errorf("got %+v", status)
	}
}

func TestVerifyNamesTheReplicasThatDiffer(t *testing.T) {
	holding := func(points int64, sum uint64) group.Report {
		return group.Report{Digests: map[uint64]group.Digest{7: {Points: points, Sum: sum}}}
	}
	const differ = "the replicas of group 1 differ in subdomain 7: " +
		"A has 5 points with digest 0000000000000001; B has 5 points with digest 0000000000000001; "
	for _, tc := range []struct {
		third group.Report
		want  []string
	}{
		{holding(5, 1), nil},
		{holding(5, 2), []string{differ + "C has 5 points with digest 0000000000000002"}},
		{holding(4, 1), []string{differ + "C has 4 points with digest 0000000000000001"}},
		{group.Report{}, []string{differ + "C lacks it"}},
		{group.Report{Report: lsmoctree.Report{Problems: []error{errors.New("C is down")}}}, []string{"C is down"}},
	} {
		c := newTrio()
		c.reports = map[string]group.Report{"a": holding(5, 1), "b": holding(5, 1), "c": tc.third}
		var got []string
		for _, problem := range must((&Coordinator{Catalog: c, Replicas: c}).Verify(t.Context())).Problems {
			got = append(got, fmt.Sprint(problem))
		}
		if !slices.Equal(got, tc.want) {
			t.Errorf("got %q, want %q", got, tc.want)
		}
	}
}
