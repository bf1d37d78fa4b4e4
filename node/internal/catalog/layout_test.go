package catalog

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/octrail/octrail/hilbert"
	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/node/internal/storedpb"
)

func node(id string) Node { return Node{ID: id, Name: id, Addr: id + ":1", Roles: AllRoles} }

func allUp(string) bool { return true }
func none(string) bool  { return false }

func registration(r Registration) *storedpb.CatalogEntry {
	m := &storedpb.Register{Node: EncodeNode(r.Node), Replicas: uint32(r.Replicas), Returning: r.Returning, Replaces: r.Replaces}
	return &storedpb.CatalogEntry{Change: &storedpb.CatalogEntry_Register{Register: m}}
}

// emptied registers a node that has come back under a new id, with nothing on its disk.
func emptied(n Node) Registration {
	r := Registration{Node: n, Replaces: n.ID}
	r.Node.ID += "+"
	return r
}

func placement(p *storedpb.Place) *storedpb.CatalogEntry {
	return &storedpb.CatalogEntry{Change: &storedpb.CatalogEntry_Place{Place: p}}
}

func settlement(g Group) *storedpb.CatalogEntry {
	return &storedpb.CatalogEntry{Change: &storedpb.CatalogEntry_Settled{Settled: &storedpb.Settled{Group: g.ID, Version: g.Version}}}
}

// try applies the next entry, and returns its refusal.
func (m *Machine) try(entry *storedpb.CatalogEntry) error {
	refusal, _ := must(m.Apply(m.view.Load().Index+1, must(storedpb.Encode(entry)))).(error)
	return refusal
}

func (m *Machine) do(entries ...*storedpb.CatalogEntry) *View {
	for _, entry := range entries {
		must(0, m.try(entry))
	}
	return m.view.Load()
}

// step does one thing that the reconciler would, unless nothing is left.
func (m *Machine) step(r *rand.Rand) bool {
	var next []*storedpb.CatalogEntry
	v := m.view.Load()
	if place := v.Plan(allUp, none); place != nil {
		next = append(next, placement(place))
	}
	for _, g := range v.Groups {
		if !g.Settled && (g.Ready || !v.lostFounder(g)) {
			next = append(next, settlement(g))
		}
	}
	if len(next) > 0 {
		m.do(next[r.IntN(len(next))])
	}
	return len(next) > 0
}

func (m *Machine) converge() *View {
	r := rand.New(rand.NewPCG(0, 0))
	for steps := 0; m.step(r); steps++ {
		if steps == 1000 {
			panic(fmt.Sprintf("the layout never settles: %+v", m.view.Load()))
		}
	}
	return m.view.Load()
}

// founded returns a settled cluster of node a and some others.
func founded(replicas uint32, others ...string) *Machine {
	m := emptyMachine()
	m.do(&storedpb.CatalogEntry{Change: &storedpb.CatalogEntry_Found{Found: &storedpb.Found{ClusterId: "c", Node: EncodeNode(node("a")), Replicas: replicas}}})
	for _, id := range others {
		m.do(registration(Registration{Node: node(id)}))
	}
	m.converge()
	return m
}

// sameState compares all but the indexes of two views.
func sameState(a, b *View) bool {
	x, y := encodeView(a), encodeView(b)
	x.Index = y.GetIndex()
	return proto.Equal(x, y)
}

func TestARegistrationIsRefusedOrTakenWhole(t *testing.T) {
	replaced := func(settle bool) *Machine {
		m := founded(3, "b", "c")
		if m.do(registration(emptied(node("b")))); settle {
			m.converge()
		}
		return m
	}
	for name, c := range map[string]struct {
		cluster *Machine
		r       Registration
		refusal string
	}{
		"a new node":                    {founded(3), Registration{Node: node("b"), Replicas: 3}, ""},
		"a new address":                 {founded(3, "b"), Registration{Node: Node{ID: "b", Name: "b", Addr: "b:2"}, Returning: true}, ""},
		"a taken name":                  {founded(3, "b"), Registration{Node: Node{ID: "x", Name: "b"}}, `at b:1 is already called "b"`},
		"a member taking a name":        {founded(3, "b", "c"), Registration{Node: Node{ID: "c", Name: "b"}, Replaces: "b"}, "already called"},
		"replacing the wrong node":      {founded(3, "b", "c"), Registration{Node: Node{ID: "x", Name: "b"}, Replaces: "c"}, "already called"},
		"other replicas":                {founded(3), Registration{Node: node("b"), Replicas: 5}, "pass --replicas 3"},
		"other replicas for a member":   {founded(3, "b"), Registration{Node: node("a"), Replicas: 5}, "pass --replicas 3"},
		"other replicas while alone":    {founded(3), Registration{Node: node("a"), Replicas: 5}, ""},
		"one emptied of three":          {founded(3, "b", "c"), emptied(node("b")), ""},
		"the same again":                {replaced(false), emptied(node("b")), ""},
		"one emptied of two":            {founded(3, "b"), emptied(node("b")), "cannot make up"},
		"the only copy emptied":         {founded(1, "b", "c"), emptied(node("b")), "cannot make up"},
		"a second emptied too soon":     {replaced(false), emptied(node("c")), "cannot make up"},
		"a second emptied afterwards":   {replaced(true), emptied(node("c")), ""},
		"a replaced node":               {replaced(false), Registration{Node: node("b")}, "taken its place"},
		"a replaced and forgotten node": {replaced(true), Registration{Node: Node{ID: "b", Name: "x"}, Returning: true}, "taken its place"},
	} {
		before := c.cluster.view.Load()
		err := c.cluster.try(registration(c.r))
		after := c.cluster.view.Load()
		if c.refusal != "" {
			if !errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), c.refusal) || !sameState(before, after) {
				t.Errorf("%s: got %v, with nodes %v", name, err, after.Nodes)
			}
		} else if n, _ := after.Node(c.r.Node.ID); err != nil || n != c.r.Node || c.r.Replicas != 0 && after.Replicas != c.r.Replicas {
			t.Errorf("%s: got %v, with nodes %v and %d replicas", name, err, after.Nodes, after.Replicas)
		}
	}
}

func TestAPlanFromAnOlderLayoutChangesNothing(t *testing.T) {
	m := founded(3)
	outdated := placement(m.do(registration(Registration{Node: node("b")})).Plan(allUp, none))
	before := m.do(registration(Registration{Node: node("c")}))
	if !sameState(before, m.do(outdated)) {
		t.Error("a plan that missed a node was applied")
	}
	current := placement(before.Plan(allUp, none))
	if placed := m.do(current); len(placed.Groups) != 3 || !sameState(placed, m.do(current)) {
		t.Errorf("a plan and its repeat left %v", m.view.Load().Groups)
	}
}

func TestAGroupSettlesOnlyAtItsLatestVersion(t *testing.T) {
	m := founded(1, "b", "c")
	move := func(to string) Group {
		wanted := []*storedpb.Wanted{{Group: 1, Nodes: []string{to}}}
		return m.do(placement(&storedpb.Place{Layout: m.view.Load().layout, Groups: wanted})).Groups[0]
	}
	first, second := move("b"), move("c")
	if g := m.do(settlement(first)).Groups[0]; g.Settled || len(g.Replicas) != 3 {
		t.Errorf("after the old report: %+v", g)
	}
	if g := m.do(settlement(second)).Groups[0]; !g.Settled || len(g.Replicas) != 1 || g.Replicas[0].ID() != second.Replicas[0].ID() || !g.Replicas[0].Voted {
		t.Errorf("after the new report: %+v", g)
	}
	if again := move("b"); again.Replicas[0].Number == first.Replicas[0].Number {
		t.Errorf("a replica that had left came back under its number: %+v", again)
	}
}

func TestTheLayoutConvergesAsNodesJoinAndAreRemoved(t *testing.T) {
	for seed := range uint64(100) {
		r := rand.New(rand.NewPCG(seed, 0))
		m := founded([]uint32{1, 3, 5}[r.IntN(3)])
		history := make(map[*View]*storedpb.CatalogState)
		for i := range 12 {
			n, members := node(fmt.Sprint("n", i)), m.view.Load().Members(0)
			n.Zone, n.Roles = fmt.Sprint(r.IntN(3)), []Roles{AllRoles, Storage, Ingest}[r.IntN(3)]
			if r.IntN(3) > 0 {
				m.do(registration(Registration{Node: n}))
			} else {
				_ = m.try(registration(emptied(members[r.IntN(len(members))]))) // a refusal changes nothing
			}
			for range r.IntN(8) {
				history[m.view.Load()] = proto.CloneOf(encodeView(m.view.Load()))
				m.step(r)
			}
		}
		v := m.converge()
		storage := v.Members(Storage)
		homes, numbers := make(map[string]bool), make(map[uint64]bool)
		voters, _ := v.Group(GroupID)
		for _, g := range append([]Group{voters}, v.Groups...) {
			distinct := slices.Compact(slices.Sorted(slices.Values(g.Nodes())))
			ok := len(distinct) == len(g.Replicas) && len(distinct) == min(v.Replicas, len(storage))
			for _, replica := range g.Replicas {
				n, _ := v.Node(replica.Node)
				ok = ok && slices.Contains(storage, n) && (g.ID == GroupID || !numbers[replica.Number])
				numbers[replica.Number] = true
			}
			if !ok {
				t.Fatalf("seed %d: %+v among %v", seed, g, v.Nodes)
			}
			if g.ID != GroupID {
				homes[g.Replicas[0].Node] = true
			}
		}
		if len(homes) != len(storage) || len(v.Nodes) != len(v.Members(0)) {
			t.Fatalf("seed %d: the homes are %v among %v", seed, homes, v.Nodes)
		}
		for view, was := range history {
			if !proto.Equal(encodeView(view), was) {
				t.Fatalf("seed %d: the view at %d has changed", seed, view.Index)
			}
		}
	}
}

func TestAGroupWhoseFounderIsLostBeforeItFormsIsStartedAnew(t *testing.T) {
	m := founded(3, "b", "c")
	m.do(placement(m.do(registration(Registration{Node: node("d")})).Plan(allUp, none)), registration(emptied(node("d"))))
	v := m.converge()
	if last := v.Groups[len(v.Groups)-1]; len(v.Groups) != 4 || last.ID != 5 || last.Replicas[0].Node != "d+" || !last.Replicas[0].Founder {
		t.Errorf("got %+v", v.Groups)
	}
}

// zeroFields names the fields, at any depth, that a value leaves unset.
func zeroFields(path string, v reflect.Value) (zero []string) {
	switch {
	case v.IsZero():
		return []string{path}
	case v.Kind() == reflect.Slice:
		return zeroFields(path, v.Index(0))
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			zero = append(zero, zeroFields(path+"."+field.Name, value)...)
		}
	}
	return zero
}

func TestASnapshotKeepsEveryField(t *testing.T) {
	type contents struct {
		view      View
		streams   []Stream
		shards    []Shard
		unsettled []unsettled
	}
	contentsOf := func(v *View) contents {
		return contents{*v, slices.Collect(v.Streams()), slices.Collect(v.AllShards("s")), slices.Collect(func(yield func(unsettled) bool) { v.unsettled.Ascend(yield) })}
	}
	v := emptyView()
	v.Index, v.ClusterID, v.Replicas, v.Voters, v.LastReplica, v.layout, v.lastGroup, v.lastSubdomain = 1, "c", 2, []string{"v"}, 3, 4, 5, 6
	v.Nodes = []Node{{ID: "i", Name: "n", Zone: "z", Addr: "a", PeerAddr: "p", GossipAddr: "g", Roles: Storage, CatalogReplica: 23, Draining: true, Away: true, Removed: true,
		Auth: true, Version: 29}}
	v.Version, v.HasFirstToken = Version, true
	v.Groups = []Group{
		{ID: 7, Version: 8, Settled: true, Ready: true, Replicas: []Replica{{"i", 9, true, true, true}, {"j", 10, true, false, false}}},
		{ID: 11, Ready: true},
	}
	sub := Subdomain{ID: 12, Shape: lsmoctree.Shape{From: 13, To: 14, CubeLevel: 15}, Hilbert: hilbert.Range{From: 16, To: 17}, Group: 18, State: Creating, Transferred: true}
	transfer := Transfer{ID: 24, Stream: "s", Sources: []Subdomain{sub}, Targets: []Subdomain{sub, sub}, State: Aborted, Reason: "r", Failure: "f", token: 25}
	v.Transfers, v.ended, v.Turn = []Transfer{transfer}, []Transfer{transfer, transfer}, 26
	v.streams.ReplaceOrInsert(Stream{Name: "s", MaxFuture: DefaultMaxFuture, created: 19, Retention: 2 * DefaultMaxFuture, expired: 28})
	v.insertShard(Shard{ID: 27, Stream: "s", From: 20, To: 21, Subdomains: []Subdomain{sub}})
	sub.ID, sub.State = 22, Dropping
	v.unsettled.ReplaceOrInsert(unsettled{Subdomain: sub})
	want := contentsOf(v)
	if unset := zeroFields("", reflect.ValueOf(want)); unset != nil {
		t.Fatalf("the test does not set %v", unset)
	}

	m := emptyMachine()
	must(0, m.Restore("dir", must(snapshot{v}.Save(t.Context(), "dir"))))
	got := contentsOf(m.view.Load())
	got.view.superseded, got.view.streams, got.view.shards, got.view.unsettled = v.superseded, v.streams, v.shards, v.unsettled
	got.view.tokens = v.tokens // which have a test of their own
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestAReplicaThatIsStillCopyingNeitherStandsInNorStandsInTheWay(t *testing.T) {
	place := func(m *Machine) { m.do(placement(m.view.Load().Plan(allUp, none))) }
	growing := founded(3)
	growing.do(registration(Registration{Node: node("b")}), registration(Registration{Node: node("c")}))
	place(growing)
	if err := growing.try(registration(emptied(node("a")))); !errors.Is(err, ErrRefused) {
		t.Errorf("the only copy was written off: %v", err)
	}

	mending, first := founded(3, "b", "c"), emptied(node("c"))
	mending.do(registration(first))
	place(mending)
	if err := mending.try(registration(emptied(first.Node))); err != nil {
		t.Errorf("a disk that was emptied twice is refused: %v", err)
	}
}

func TestANewGroupDoesNotWaitForANodeThatDiedAsItWasPlaced(t *testing.T) {
	m := founded(3, "b", "c")
	m.do(registration(Registration{Node: node("d")}))
	placed := m.do(placement(m.view.Load().Plan(allUp, none))).Groups[3]
	dead := placed.Nodes()[1]
	isUp := func(id string) bool { return id != dead }
	v := m.do(placement(m.view.Load().Plan(isUp, none)))
	if nodes := v.Groups[3].Nodes(); len(nodes) != 3 || slices.Contains(nodes, dead) || v.Plan(isUp, none) != nil {
		t.Errorf("with %s dead, the group went from %v to %v", dead, placed.Nodes(), nodes)
	}
}

func TestANewGroupThatLosesANodeForGoodIsStartedAnew(t *testing.T) {
	m := founded(3, "b", "c")
	forming := m.do(placement(m.do(registration(Registration{Node: node("d")})).Plan(allUp, none))).Groups[3]
	v := m.do(registration(emptied(node(forming.Nodes()[1]))))
	if v = m.do(placement(v.Plan(allUp, none))); !v.IsGone(forming.ID) || len(m.converge().Groups) != 4 {
		t.Errorf("got %+v, and then %+v", v.Groups, m.view.Load().Groups)
	}
}
