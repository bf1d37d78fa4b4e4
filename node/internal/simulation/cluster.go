package main

import (
	"fmt"

	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/storedpb"
	"github.com/octrail/octrail/scheduler"
)

const (
	replicas, zones = 3, 3
	streamName      = "fleet"
)

// cluster is a catalog whose nodes are always up, and whose groups do at once what it intends.
type cluster struct {
	catalog.Machine
	entries, entryBytes int // applied so far
}

// newCluster starts so many nodes together, and places their replicas.
func newCluster(nodes int) *cluster {
	c := new(cluster)
	must(0, c.Restore("", nil))
	c.apply(&storedpb.CatalogEntry{Change: &storedpb.CatalogEntry_Found{Found: &storedpb.Found{ClusterId: "simulated", Node: c.nextNode(), Replicas: replicas}}})
	for range nodes - 1 {
		c.join()
	}
	c.reconcile()
	return c
}

func (c *cluster) apply(entry *storedpb.CatalogEntry) {
	data := must(storedpb.Encode(entry))
	c.entries, c.entryBytes = c.entries+1, c.entryBytes+len(data)
	refusal, _ := must(c.Apply(uint64(c.entries), data)).(error)
	must(0, refusal)
}

func (c *cluster) nextNode() *storedpb.Node {
	n := len(c.View().Nodes)
	name := fmt.Sprint("node-", n)
	return catalog.EncodeNode(catalog.Node{
		ID: fmt.Sprintf("%016x", n), Name: name, Zone: fmt.Sprint("zone-", n%zones), Addr: name + ":1", PeerAddr: name + ":2", GossipAddr: name + ":3",
		Roles: catalog.AllRoles, Version: catalog.Version,
	})
}

func (c *cluster) join() {
	c.apply(&storedpb.CatalogEntry{Change: &storedpb.CatalogEntry_Register{Register: &storedpb.Register{Node: c.nextNode()}}})
}

func (c *cluster) plan() *storedpb.Place {
	return c.View().Plan(func(string) bool { return true }, func(string) bool { return false })
}

// reconcile places replicas until all are where they should be.
func (c *cluster) reconcile() {
	for place := c.plan(); place != nil; place = c.plan() {
		c.apply(&storedpb.CatalogEntry{Change: &storedpb.CatalogEntry_Place{Place: place}})
		for _, g := range c.View().Groups {
			if !g.Settled {
				c.apply(&storedpb.CatalogEntry{Change: &storedpb.CatalogEntry_Settled{Settled: &storedpb.Settled{Group: g.ID, Version: g.Version}}})
			}
		}
	}
}

// createShard returns the ids of its subdomains, which have yet to be activated.
func (c *cluster) createShard(from, to int64, cuts []scheduler.Subdomain) (ids []uint64) {
	shard := &storedpb.Shard{From: from, To: to}
	for _, cut := range cuts {
		shard.Subdomains = append(shard.Subdomains, encodeTarget(scheduler.Target{Extent: scheduler.Extent{From: from, To: to, Hilbert: cut.Hilbert}, Group: cut.Group}))
	}
	c.apply(&storedpb.CatalogEntry{Change: &storedpb.CatalogEntry_CreateShards{CreateShards: &storedpb.CreateShards{Stream: streamName, Shards: []*storedpb.Shard{shard}}}})
	created, _ := c.View().ShardAt(streamName, from)
	for _, sub := range created.Subdomains {
		ids = append(ids, sub.ID)
	}
	return ids
}

func encodeTarget(t scheduler.Target) *storedpb.Subdomain {
	shape := lsmoctree.FitShape(t.Extent.From, t.Extent.To, nil)
	return catalog.EncodeSubdomain(catalog.Subdomain{Shape: shape, Hilbert: t.Extent.Hilbert, Group: t.Group})
}

func (c *cluster) activate(ids ...uint64) {
	c.apply(&storedpb.CatalogEntry{Change: &storedpb.CatalogEntry_Reconciled{Reconciled: &storedpb.Reconciled{Activated: ids}}})
}

// begin records a transfer, and returns it with its ids.
func (c *cluster) begin(source catalog.Subdomain, targets []scheduler.Target, reason string) catalog.Transfer {
	t := &storedpb.Transfer{Token: uint64(c.entries), Stream: streamName, Sources: []*storedpb.Subdomain{catalog.EncodeSubdomain(source)}, Reason: reason}
	for _, target := range targets {
		t.Targets = append(t.Targets, encodeTarget(target))
	}
	c.apply(&storedpb.CatalogEntry{Change: &storedpb.CatalogEntry_Begin{Begin: t}})
	begun, _ := c.View().TransferOf(source.ID)
	return begun
}

// finish takes a transfer through all its states.
func (c *cluster) finish(t catalog.Transfer) {
	for _, to := range []catalog.TransferState{catalog.Copying, catalog.Committed, catalog.Ended} {
		c.apply(&storedpb.CatalogEntry{Change: &storedpb.CatalogEntry_Advance{Advance: &storedpb.Advance{Transfer: t.ID, To: storedpb.TransferState(to)}}})
	}
}

// survey returns what the planner is given: every group, and every subdomain as measure fills it in.
func (c *cluster) survey(measure func(*scheduler.Usage)) (groups []scheduler.Capacity, subdomains []scheduler.Usage) {
	for _, g := range c.View().Groups {
		groups = append(groups, scheduler.Capacity{Group: g.ID})
	}
	for shard := range c.View().AllShards(streamName) {
		for _, sub := range shard.Subdomains {
			subdomains = append(subdomains, scheduler.Usage{ID: sub.ID, Shard: shard.ID, Group: sub.Group, Extent: sub.Extent()})
			measure(&subdomains[len(subdomains)-1])
		}
	}
	return groups, subdomains
}

// skew returns the greatest of the groups' loads against the mean of all, listed or not.
func (c *cluster) skew(loads map[uint64]float64) float64 {
	var most, sum float64
	for _, load := range loads {
		most, sum = max(most, load), sum+load
	}
	return most * float64(len(c.View().Groups)) / sum
}
