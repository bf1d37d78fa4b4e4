package node

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/octrail/octrail/internal/twin"
	"github.com/octrail/octrail/internal/vfs/memfs"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/peerpb"
	pb "github.com/octrail/octrail/proto/octrail/v1"
	"github.com/octrail/octrail/query"
)

// member describes a node on free ports that joins some others.
func member(name string, join ...*testNode) Config {
	c := Config{Name: name, Listen: "127.0.0.1:0", Memory: minMemory}
	for _, n := range join {
		c.Join = append(c.Join, n.Addr())
	}
	return c
}

// startCluster starts nodes named by letters, each on a disk of its own.
func startCluster(t *testing.T, count int) (nodes []*testNode, disks []*memfs.FS) {
	for i := range count {
		disks = append(disks, memfs.New())
		nodes = append(nodes, startOn(t, disks[i], member(string(rune('a'+i)), nodes...)))
	}
	awaitHealthy(t, nodes...)
	return nodes, disks
}

func eventually(t *testing.T, try func() error) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		if err := try(); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

// awaitHealthy waits until these, and no others, are the cluster, and all are ready.
func awaitHealthy(t *testing.T, nodes ...*testNode) (s *pb.StatusResponse) {
	t.Helper()
	for _, n := range nodes {
		eventually(t, func() error {
			s = must(n.Status(t.Context(), new(pb.StatusRequest)))
			if !s.Healthy || len(s.Nodes) != len(nodes) || len(n.up()) != len(nodes) || n.whyUnready() != "" ||
				slices.ContainsFunc(s.Groups, func(g *pb.Group) bool { return g.Leader != g.Replicas[0] }) {
				return fmt.Errorf("%q, and the status is %v", n.whyUnready(), s)
			}
			return nil
		})
	}
	return s
}

// retry is what a client does when leadership moves.
func retry(t *testing.T, try func() error) {
	t.Helper()
	eventually(t, func() error {
		err := try()
		if status.Code(err) != codes.Unavailable {
			check(t, err)
		}
		return err
	})
}

func fill(t *testing.T, n *testNode, model *twin.Store, seed uint64) {
	t.Helper()
	r := rand.New(rand.NewPCG(seed, 0))
	for range 5 {
		b := twin.RandomBatch(r, 400)
		retry(t, func() error { return n.write("s", b) })
		model.Write(b)
	}
}

func wantAllAgree(t *testing.T, model *twin.Store, nodes ...*testNode) {
	t.Helper()
	for _, n := range nodes {
		retry(t, func() error { return n.agrees("s", model, query.Selection{}) })
	}
	if report := must(nodes[0].Verify(t.Context(), new(pb.VerifyRequest))); len(report.Problems) > 0 {
		t.Errorf("verify finds %q", report.Problems)
	}
}

func wantTurnedAway(t *testing.T, fsys *memfs.FS, c Config, text string) {
	t.Helper()
	n, err := tryStart(t, fsys, c)
	if err == nil {
		select {
		case err = <-n.Failed():
		case <-time.After(time.Minute):
		}
		_ = n.stop()
	}
	if !strings.Contains(fmt.Sprint(err), text) {
		t.Errorf("got %v, want %q", err, text)
	}
}

func TestALoneNodeGrowsIntoAClusterByBeingJoined(t *testing.T) {
	var model twin.Store
	first := startOn(t, memfs.New(), member("a"))
	fill(t, first, &model, 1)
	check(t, first.compact())
	fill(t, first, &model, 2)
	nodes := []*testNode{first, startOn(t, memfs.New(), member("b", first)), startOn(t, memfs.New(), member("c", first))}
	s := awaitHealthy(t, nodes...)
	if len(s.Groups) != 3 || len(s.Catalog.CaughtUp) != 3 || len(s.Groups[0].CaughtUp) != 3 {
		t.Errorf("the status is %v", s)
	}
	wantAllAgree(t, &model, nodes...)

	check(t, first.stop())
	fill(t, nodes[1], &model, 3)
	retry(t, func() error { return nodes[2].agrees("s", &model, query.Selection{}) })
	if report := must(nodes[1].Verify(t.Context(), new(pb.VerifyRequest))); !strings.Contains(fmt.Sprint(report.Problems), "node a:") {
		t.Errorf("with a node down, verify finds %q", report.Problems)
	}
}

func TestReplicasSpreadOverZonesAndOntoNewNodes(t *testing.T) {
	var model twin.Store
	var nodes []*testNode
	zoneOf := map[string]string{"a": "x", "b": "x", "c": "y", "d": "z"}
	for _, name := range []string{"a", "b", "c", "d"} {
		c := member(name, nodes...)
		c.Zone = zoneOf[name]
		nodes = append(nodes, startOn(t, memfs.New(), c))
		fill(t, nodes[0], &model, uint64(len(nodes)))
	}
	eventually(t, func() error {
		s := awaitHealthy(t, nodes...)
		held := 0
		for _, g := range append(s.Groups, s.Catalog) {
			zones := make(map[string]bool)
			for _, name := range g.CaughtUp {
				zones[zoneOf[name]] = true
			}
			if len(zones) != 3 {
				return fmt.Errorf("group %d is on %v", g.Id, g.CaughtUp)
			}
		}
		for _, n := range nodes {
			held += len(must(n.directory.fs.List(n.directory.join(groupsDir))))
		}
		if held != 4*3 {
			return fmt.Errorf("the disks hold %d replicas", held)
		}
		return nil
	})
	wantAllAgree(t, &model, nodes...)
}

func TestAPowerCutOfAllNodesLosesNothingAcknowledged(t *testing.T) {
	var model twin.Store
	nodes, disks := startCluster(t, 3)
	r := rand.New(rand.NewPCG(1, 0))
	for round := range uint64(2) {
		fill(t, nodes[round], &model, round)
		for i := range disks {
			disks[i] = disks[i].Crash(r)
		}
		var stopping sync.WaitGroup
		for _, n := range nodes {
			stopping.Go(func() { _ = n.stop() })
		}
		stopping.Wait()
		for i := range nodes { // at new addresses
			nodes[i] = startOn(t, disks[i], member("", nodes[:i]...))
		}
		awaitHealthy(t, nodes...)
		wantAllAgree(t, &model, nodes...)
	}
}

func TestAnEmptiedDiskUnderAnOldNameIsFilledAgain(t *testing.T) {
	var model twin.Store
	nodes, disks := startCluster(t, 3)
	fill(t, nodes[0], &model, 1)
	check(t, nodes[0].stop())
	nodes[0] = startOn(t, memfs.New(), member("a", nodes[1:]...))
	if s := awaitHealthy(t, nodes...); len(s.Groups) != 3 {
		t.Errorf("the status is %v", s)
	}
	wantAllAgree(t, &model, nodes...)
	wantTurnedAway(t, disks[0], member("a", nodes...), "another has taken its place")
}

func TestNodesThatDoNotBelongAreRefused(t *testing.T) {
	keepsOne := member("a")
	keepsOne.Replicas = 1
	a, diskB := startOn(t, memfs.New(), keepsOne), memfs.New()
	b := startOn(t, diskB, member("b", a))
	awaitHealthy(t, a, b)

	wantTurnedAway(t, memfs.New(), member("b", a), `is already called "b"`)
	wantTurnedAway(t, diskB.Crash(rand.New(rand.NewPCG(1, 0))), member("c", a), "is a copy of the data directory")
	keepsThree := member("c", a)
	keepsThree.Replicas = 3
	wantTurnedAway(t, memfs.New(), keepsThree, "pass --replicas 1")

	strangersDisk := memfs.New()
	stranger := startOn(t, strangersDisk, member("s"))
	wantTurnedAway(t, memfs.New(), member("c", a, stranger), "different clusters")
	check(t, stranger.stop())
	wantTurnedAway(t, strangersDisk, member("s", a), "of another cluster")

	check(t, b.stop())
	wantTurnedAway(t, diskB, Config{}, "is one node of a cluster")
	wantTurnedAway(t, memfs.New(), member("b", a), `cannot make up what "b" held`)
	awaitHealthy(t, a, startOn(t, diskB, member("b", a)))
}

func TestANodeWithoutARoleNamesOneThatHasIt(t *testing.T) {
	c := member("a")
	c.Roles = []string{"ingest"}
	ingester := startOn(t, memfs.New(), c)
	if why := ingester.whyUnready(); why != "" {
		t.Error(why)
	}
	wantStatus(t, ingester.write("s", onePoint("a", 0)), codes.Unavailable, "storage role")
	c = member("b", ingester)
	c.Roles = []string{"Storage", "coordinator"}
	other := startOn(t, memfs.New(), c)
	awaitHealthy(t, ingester, other)

	retry(t, func() error { return ingester.write("s", onePoint("a", 0)) })
	wantStatus(t, other.write("s", onePoint("a", 0)), codes.FailedPrecondition, ingester.Addr())
	_, err := ingester.count("s", query.Selection{})
	wantStatus(t, err, codes.FailedPrecondition, other.Addr())
	if self, _ := other.view().Node(other.id); must(other.count("s", query.Selection{})) != 1 || self.Roles != catalog.Storage|catalog.Coordinator {
		t.Errorf("the node is %+v", self)
	}
}

func TestAStartThatWaitsToJoinCanBeGivenUp(t *testing.T) {
	gone := startOn(t, memfs.New(), member("a"))
	check(t, gone.stop())
	ctx, cancel := context.WithTimeout(t.Context(), 3*helloEvery)
	defer cancel()
	c := member("b", gone)
	c.Dir = "data"
	if _, err := start(ctx, c, memfs.New()); !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), gone.Addr()) {
		t.Errorf("got %v", err)
	}
}

func TestOnlyTheFirstOnASharedListFoundsAndOnlyOnceAllHaveAnswered(t *testing.T) {
	says := func(node, cluster, gossip string) greeting {
		return greeting{addr: node, HelloResponse: &peerpb.HelloResponse{NodeId: node, ClusterId: cluster, GossipAddr: gossip}}
	}
	me, blank, silent := says("me", "", ""), says("other", "", ""), greeting{err: errors.New("silent")}
	for _, c := range []struct {
		own       string
		greetings []greeting
		want      string
	}{
		{"", nil, "founds"},
		{"", []greeting{me, blank}, "founds"},
		{"", []greeting{me, blank, silent}, "waits"},
		{"", []greeting{blank, me}, "waits"},
		{"", []greeting{blank}, "waits"},
		{"", []greeting{me, says("other", "c", "")}, "waits"},
		{"", []greeting{me, silent, says("other", "c", "g")}, "joins c"},
		{"c", []greeting{silent}, "joins c"},
		{"c", []greeting{says("other", "d", "g")}, "fails"},
	} {
		found, waiting, err := decide("me", c.own, c.greetings)
		got := "joins " + found.cluster
		switch {
		case err != nil:
			got = "fails"
		case waiting != nil:
			got = "waits"
		case found.founds:
			got = "founds"
		}
		if got != c.want {
			t.Errorf("a node of cluster %q that hears %v %s, want %q", c.own, c.greetings, got, c.want)
		}
	}
}

func TestANodeThatRestartsAloneGivesStaleAnswersAndKeepsAnAcceptedName(t *testing.T) {
	var model twin.Store
	nodes, disks := startCluster(t, 3)
	fill(t, nodes[0], &model, 1)
	check(t, nodes[0].catalog.Load().Snapshot(t.Context()))
	disk := disks[0].Crash(nil) // whose groups have no snapshot yet
	check(t, nodes[0].stop())
	wantTurnedAway(t, disks[0], member("b", nodes[1]), `is already called "b"; leave out --name`)
	nodes[0] = startOn(t, disks[0], member("", nodes[1]))
	awaitHealthy(t, nodes...)
	for _, n := range nodes {
		check(t, n.stop())
	}
	alone := startOn(t, disk, member("a"))
	if resp, err := alone.Count(t.Context(), &pb.CountRequest{Stream: "s", Read: &pb.ReadOptions{Stale: true}}); err != nil || resp.Stats.Groups == 0 {
		t.Errorf("got %v and %v", resp, err)
	}
}

func TestRolesAreKeptAndAnEmptiedDiskAtAMembersAddressTakesItsName(t *testing.T) {
	nodes, _ := startCluster(t, 3)
	c, disk := member("d", nodes...), memfs.New()
	c.Roles = []string{"ingest"}
	check(t, startOn(t, disk, c).stop())
	again := startOn(t, disk, member("", nodes...))
	if again.self.Roles != catalog.Ingest || again.self.Name != "d" {
		t.Errorf("it came back as %+v", again.self)
	}
	awaitHealthy(t, append(nodes, again)...)
	check(t, again.stop())

	c = member("", nodes...)
	c.Listen, c.HTTP, c.Peer, c.Gossip = again.Addr(), "127.0.0.1:0", "127.0.0.1:0", "127.0.0.1:0"
	if emptied := startOn(t, memfs.New(), c); emptied.self.Name != "d" {
		t.Errorf("it joined as %+v", emptied.self)
	}
}
