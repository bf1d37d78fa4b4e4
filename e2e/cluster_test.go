package e2e

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/child"
	"github.com/octrail/octrail/internal/fleet"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// cluster is real processes. Tests of one are not run side by side: on a small
// machine they would starve each other into elections.
type cluster struct {
	*child.Cluster
	t *testing.T
}

func newCluster(t *testing.T, flags ...[]string) *cluster {
	started, err := child.ServeCluster(t.Context(), binary, t.TempDir(), flags...)
	must(t, err)
	return own(t, started)
}

// own kills a cluster when the test ends, and shows its logs if that has failed.
func own(t *testing.T, started *child.Cluster) *cluster {
	c := &cluster{started, t}
	t.Cleanup(func() {
		for node, s := range c.Nodes {
			if s != nil && t.Failed() {
				t.Logf("the log of %s:\n%s", c.Name(node), s.Log())
			}
		}
		c.KillAll()
	})
	return c
}

// connect returns a client of the given nodes, or of all that run.
func (c *cluster) connect(nodes ...int) *client.Client {
	c.t.Helper()
	addrs := c.Addrs()
	if len(nodes) > 0 {
		addrs = nil
	}
	for _, node := range nodes {
		addrs = append(addrs, c.Nodes[node].Addr)
	}
	connected, err := client.New(client.Config{Addrs: addrs})
	must(c.t, err)
	c.t.Cleanup(func() { must(c.t, connected.Close()) })
	return connected
}

func (c *cluster) healthy() client.Status {
	c.t.Helper()
	status, err := c.AwaitHealthy(c.t.Context())
	must(c.t, err)
	return status
}

func (c *cluster) restart(nodes ...int) {
	c.t.Helper()
	for _, node := range nodes {
		must(c.t, c.Start(c.t.Context(), node))
	}
	c.healthy()
}

func (c *cluster) run(stdin string, args ...string) outcome {
	c.t.Helper()
	return octrail(c.t, stdin, append(args, "--addr", strings.Join(c.Addrs(), ","))...)
}

func (c *cluster) verify() {
	c.t.Helper()
	if o := c.run("", "admin", "verify"); o.status != 0 {
		c.t.Fatal(o)
	}
}

// eventually tries until it succeeds.
func eventually(t *testing.T, try func() error) {
	t.Helper()
	for deadline := time.Now().Add(commandLimit); ; time.Sleep(20 * time.Millisecond) {
		if err := try(); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

func (c *cluster) writeFleet(rows int) {
	c.t.Helper()
	w := c.connect().NewWriter(c.t.Context(), "fleet", client.WriterOptions{})
	for b := range (fleet.Config{Seed: 1, Objects: 2000, Rows: rows}).Batches(5000) {
		must(c.t, w.WriteBatch(b, nil))
	}
	must(c.t, w.Close())
}

func TestAFleetInOneCityIsSpreadOverAllGroups(t *testing.T) {
	c := newCluster(t, nil, nil, nil)
	c.writeFleet(300_000)
	c.wantEven(3)
}

func (c *cluster) wantEven(groups int) {
	c.t.Helper()
	subdomains, err := c.connect().Subdomains(c.t.Context(), "fleet")
	must(c.t, err)
	points, total := make(map[uint64]int64), int64(0)
	for _, s := range subdomains {
		points[s.Group], total = points[s.Group]+s.Points, total+s.Points
	}
	if largest := slices.Max(slices.Collect(maps.Values(points))); len(points) != groups || float64(largest) > 1.2*float64(total)/float64(groups) {
		c.t.Errorf("the groups hold %v", points)
	}
}

// writeThrough writes so many batches, and calls midway once a third are acknowledged.
func (f *feed) writeThrough(ctx context.Context, c *client.Client, batches int, midway func()) error {
	var acting sync.WaitGroup
	defer acting.Wait()
	w, acks := c.NewWriter(ctx, "feed", client.WriterOptions{}), 0
	first := f.acked
	for i := range int64(batches) {
		_ = w.WriteBatch(f.next(first+i*5000, 5000), func(ack client.Ack) { // Close says why not
			if f.acked, acks = f.acked+int64(ack.Written), acks+1; acks == batches/3 {
				acting.Go(midway)
			}
		})
	}
	return w.Close()
}

func TestKillingAnyNodeUnderWritesLosesAndDoublesNothing(t *testing.T) {
	c := newCluster(t, nil, nil, nil)
	var f feed
	for node := range c.Nodes { // the first leads the catalog
		writer := c.connect(node, (node+1)%3)
		must(t, f.writeThrough(t.Context(), writer, 60, func() { c.Kill(node) }))
		must(t, f.check(t.Context(), writer))
		if node != 1 { // the others' logs no longer reach back to where it stopped
			eventually(t, func() error {
				_, err := writer.Compact(t.Context(), "")
				return err
			})
		}
		c.restart(node)
		if copied := strings.Contains(c.Nodes[node].Log(), "copied the leader's snapshot"); node != 1 && !copied {
			t.Errorf("%s caught up without table files", c.Name(node))
		}
		must(t, f.check(t.Context(), c.connect(node)))
		c.verify()
	}
	if f.acked != f.sent {
		t.Errorf("%d of %d points were acknowledged", f.acked, f.sent)
	}
}

func TestKillingAllNodesAtOnceLosesNothing(t *testing.T) {
	c := newCluster(t, nil, nil, nil)
	var f feed
	for range 2 {
		ctx, cancel := context.WithCancel(t.Context())
		_ = f.writeThrough(ctx, c.connect(), 90, func() { // it may have finished first
			c.KillAll()
			cancel()
		})
		cancel()
		c.restart(2, 0, 1)
		must(t, f.check(t.Context(), c.connect()))
	}
	c.verify()
}

func TestAMinorityRefusesAllButStaleReads(t *testing.T) {
	c := newCluster(t, nil, nil, nil)
	c.writeFleet(30_000)
	c.verify() // after which every replica has it all
	whole := c.run("", "query", "fleet", "--count").stdout
	c.Kill(0)
	c.Kill(2)
	survivor := c.connect()
	eventually(t, func() error {
		status, err := survivor.Status(t.Context())
		if status.Healthy || err == nil && (status.Nodes[0].State != "down" || status.Nodes[2].State != "down") {
			return fmt.Errorf("the status is %+v", status)
		}
		return err
	})

	var asking sync.WaitGroup
	asking.Go(func() {
		w := survivor.NewWriter(t.Context(), "fleet", client.WriterOptions{RetryFor: time.Millisecond})
		_ = w.Write(point.Point{ID: "late", Time: time.Date(2024, 3, 4, 6, 1, 0, 0, time.UTC)})
		if err := w.Close(); !errors.Is(err, client.ErrUnavailable) || !strings.Contains(err.Error(), "n1, n3") {
			t.Errorf("a write ended with %v", err)
		}
	})
	if o := c.run("", "query", "fleet", "--count"); o.status != 1 || o.stdout != "" || !strings.Contains(o.stderr, "n1, n3") {
		t.Errorf("a default read: %v", o)
	}
	asking.Wait()
	if o := c.run("", "query", "fleet", "--count", "--stale"); o.status != 0 || o.stdout != whole {
		t.Errorf("a stale read: %v", o)
	}
}

func TestAPartialAnswerSaysWhatItLacks(t *testing.T) {
	one := []string{"--replicas", "1"}
	c := newCluster(t, one, one)
	c.writeFleet(30_000)
	subdomains, err := c.connect().Subdomains(t.Context(), "fleet")
	must(t, err)
	var left int64
	for _, s := range subdomains {
		if s.Group == 1 {
			left += s.Points
		}
	}
	c.Kill(1)
	if o := c.run("", "query", "fleet", "--count"); o.status != 1 || !strings.Contains(o.stderr, "group 2") {
		t.Errorf("a default read: %v", o)
	}
	if o := c.run("", "query", "fleet", "--count", "--partial"); o.status != 3 || o.stdout != fmt.Sprintln(left) || !strings.Contains(o.stderr, "group 2") {
		t.Errorf("a partial count, of %d: %v", left, o)
	}
	if o := c.run("", "query", "fleet", "--order", "time", "--partial"); o.status != 3 || int64(strings.Count(o.stdout, "\n")) != 1+left {
		t.Errorf("partial rows, of %d: %v", left, o)
	}
}

func TestALeaderThatWasPausedNeverServesAnOldAnswer(t *testing.T) {
	c := newCluster(t, nil, nil, nil)
	moment := time.Date(2024, 3, 4, 6, 0, 0, 0, time.UTC)
	write := func(to *client.Client, version int64) {
		_, err := to.Write(t.Context(), "s", point.Point{ID: "a", Time: moment, Attrs: map[string]point.Value{"version": point.Int(version)}})
		must(t, err)
	}
	write(c.connect(), 0)
	// Its shard covers these times, so only the group's own barrier stands in the way.
	sel := query.Selection{From: &moment, To: new(moment.Add(time.Microsecond))}
	for version := range int64(2) {
		subdomains, err := c.connect().Subdomains(t.Context(), "s")
		must(t, err)
		status := c.healthy()
		leader := c.Index(status.Groups[slices.IndexFunc(status.Groups, func(g client.Group) bool { return g.ID == subdomains[0].Group })].Leader)
		reader := c.connect(leader)
		_, err = collect(t.Context(), reader, "s", sel, client.QueryOptions{})
		must(t, err)

		must(t, c.Nodes[leader].Signal(syscall.SIGSTOP))
		write(c.connect((leader+1)%3), version+1)
		var reading sync.WaitGroup
		for range 20 { // these wait in its socket, and are the first things that it sees
			reading.Go(func() {
				got, err := collect(t.Context(), reader, "s", sel, client.QueryOptions{Attrs: query.Attrs{Only: true, Names: []string{"version"}}})
				if err != nil || len(got) != 1 || got[0].Attrs["version"].Int() != version+1 {
					t.Errorf("got %v and %v, want version %d", got, err, version+1)
				}
			})
		}
		_, err = c.connect((leader + 1) % 3).Status(t.Context()) // time for them to be sent
		must(t, errors.Join(err, c.Nodes[leader].Signal(syscall.SIGCONT)))
		reading.Wait()
	}
}

func TestTheClusterDemoLosesNothing(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	if o := octrail(t, "", "demo", "--nodes", "3"); o.status != 0 || !strings.Contains(o.stdout, "kill -9") || !strings.Contains(o.stdout, "Nothing was lost") {
		t.Error(o)
	}
}

func TestAnOperatorEvensOutDrainsAndRemoves(t *testing.T) {
	still := []string{"--no-rebalance", "--replicas", "2"}
	c := newCluster(t, still, still, still)
	c.writeFleet(200_000)
	want := func(status int, stdout, stderr string, args ...string) {
		t.Helper()
		if o := c.run("", args...); o.status != status || !strings.Contains(o.stdout, stdout) || !strings.Contains(o.stderr, stderr) {
			t.Fatalf("%q: %v", args, o)
		}
	}
	whole := c.run("", "query", "fleet", "--order", "time").stdout
	want(0, "", "split subdomain 1", "admin", "split", "1")
	want(1, "", "there is no subdomain 1", "admin", "move", "1", "2")
	want(2, "", `"one" is not an id`, "admin", "merge", "one", "2")
	subdomains, err := c.connect().Subdomains(t.Context(), "fleet")
	must(t, err)
	for _, s := range subdomains {
		want(0, `{"steps":["`, "", "admin", "move", fmt.Sprint(s.ID), "1", "--json")
	}
	want(0, "times the mean", "", "admin", "rebalance", "--dry-run")
	want(0, "", ": done", "admin", "rebalance")
	c.wantEven(3)

	want(1, "", "drain", "admin", "remove", "n2")
	want(0, "", "n2 holds nothing", "admin", "drain", "n2")
	want(0, `"state":"draining"`, "", "admin", "status", "--json")
	want(0, "", "n2 is removed", "admin", "remove", "n2")
	c.Kill(1)
	want(0, `{"healthy":true`, "", "admin", "status", "--json")
	want(0, whole, "", "query", "fleet", "--order", "time")
	c.verify()
}
