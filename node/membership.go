package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/internal/wait"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/gossip"
	"github.com/octrail/octrail/node/internal/peer"
	"github.com/octrail/octrail/node/internal/peerpb"
	"github.com/octrail/octrail/node/internal/raftnode"
	"github.com/octrail/octrail/node/internal/remote"
	"github.com/octrail/octrail/node/internal/router"
	"github.com/octrail/octrail/node/internal/storedpb"
)

const (
	// rejoinEvery is how often the nodes that seem down are looked for. Gossip alone
	// would never heal a long partition.
	rejoinEvery = time.Second

	// downWithin is how long gossip may take to give up on a node that has died.
	downWithin = 10 * time.Second

	// usualPort needs no mention in a node's name.
	usualPort = "7420"
)

// describe works out how this node will appear in the catalog, but for its gossip address.
func (n *Node) describe(c Config, a addrs) {
	last := n.directory.identity
	host, err := os.Hostname()
	if err != nil || host == "" || checkLabel("", host) != nil {
		host = "node"
	}
	n.self = catalog.Node{ID: n.id, Zone: cmp.Or(c.Zone, last.GetZone()), CatalogReplica: last.GetCatalogReplica(), Auth: c.Auth, Version: catalog.Version}
	roles, _ := c.roles()
	if n.self.Roles = cmp.Or(roles, catalog.AllRoles); n.listener != nil {
		n.self.Roles = cmp.Or(roles, catalog.Roles(last.GetRoles()), catalog.AllRoles)
		n.self.Addr, n.self.PeerAddr = a.advertised(n.listener), a.advertised(n.peerListener)
		if _, port, _ := net.SplitHostPort(n.self.Addr); port != usualPort {
			host += "-" + port
		}
	}
	n.self.Name = cmp.Or(c.Name, last.GetName(), host)
}

// connect lets the node reach the others of a cluster, and them reach it.
func (n *Node) connect(found finding, a addrs) error {
	n.network = peer.New(found.cluster, func(node string) string { return n.locate(node, found.members) })
	n.network.TLS = n.peerTLS()
	n.network.OnStranger = sync.OnceFunc(func() {
		n.logger.Warn("nodes of another cluster are calling this address. If this node was recovered from theirs, stop them: their writes are not seen here. " +
			"If it was one of them and has lost its data, stop it, empty its data directory again, and start it with --join")
	})
	n.nodes = remote.Start(n.id, local{n}, n.network)
	n.onClose(n.nodes.Close)
	n.router = &router.Router{Self: n.id, Nodes: n.nodes, View: n.view, Up: n.up, Full: n.isFull}
	if n.listener == nil {
		return nil
	}
	n.workers.Go(func() { n.network.Serve(n.peerListener) })
	advertise := a.ip
	if a.hasOwnInterface(a.gossip) {
		advertise = a.gossip.IP
	}
	g, err := gossip.Start(gossip.Options{
		Cluster: found.cluster, Node: n.id, PeerAddr: n.self.PeerAddr, Bind: a.gossip, Advertise: advertise, OnChange: n.heard,
		Encrypt: n.tls != nil || n.gossipKey != nil, Key: n.gossipKey, // under TLS, only nodes are told the cluster's id
	})
	if err != nil {
		return fmt.Errorf("gossip: %w; pass another --gossip", err)
	}
	n.leave = sync.OnceValue(g.Close)
	n.onClose(n.leave)
	n.gossip.Store(g)
	n.self.GossipAddr = g.Addr()
	return nil
}

// locate returns a node's node-to-node address, from the freshest source that has one.
func (n *Node) locate(node string, members []greeting) (addr string) {
	g := n.gossip.Load()
	if g == nil { // a node with no ports calls nobody
		return ""
	}
	known, _ := n.view().Node(node)
	addr = cmp.Or(g.PeerAddr(node), known.PeerAddr)
	for _, member := range members {
		for _, told := range member.GetNodes() {
			if addr == "" && told.GetId() == node {
				addr = told.GetPeerAddr()
			}
		}
	}
	return addr
}

func (n *Node) up() []string {
	if g := n.gossip.Load(); g != nil {
		return g.Up()
	}
	return []string{n.id}
}

func (n *Node) heard(node string, up bool) {
	member, known := n.view().Node(node)
	switch {
	case node == n.id:
	case !up:
		n.network.HangUp(node)
		if known {
			n.logger.Warn("a node is down", "node", member.Name)
		}
	case known:
		n.logger.Info("a node is up", "node", member.Name)
	}
}

// enter makes the node a member, founding the cluster if that is its part, and
// opens its replica of the catalog. The data directory says so last: until then,
// the replica has never voted or served, and a later start makes it anew.
func (n *Node) enter(ctx context.Context, c Config, found finding) error {
	d := n.directory
	if err := errors.Join(d.fs.RemoveAll(d.join(catalogDir)), d.fs.SyncDir(d.path)); err != nil {
		return err
	}
	if !found.founds {
		if err := n.join(ctx, c, found.members); err != nil {
			return err
		}
	}
	if err := raftnode.Create(d.fs, d.join(catalogDir), n.self.CatalogID(), found.founds); err != nil {
		return err
	}
	if found.founds {
		if err := n.openCatalog(ctx, c); err != nil {
			return err
		}
		if err := n.catalog.Load().Found(ctx, found.cluster, n.self, cmp.Or(c.Replicas, DefaultReplicas)); err != nil {
			return err
		}
		n.logger.Info("founded a new cluster", "data", d.path)
	}
	if err := n.saveIdentity(found.cluster); err != nil || found.founds {
		return err
	}
	if err := n.openCatalog(ctx, c); err != nil {
		return err
	}
	return n.persist(ctx, "waiting for the catalog", func() error {
		_, err := n.catalog.Load().Current(ctx)
		return err
	})
}

// saveIdentity records what the next start defaults to, and the cluster.
func (n *Node) saveIdentity(cluster string) error {
	err := n.directory.update(func(identity *storedpb.Identity) {
		identity.ClusterId, identity.CatalogReplica = cluster, n.self.CatalogReplica
		identity.Name, identity.Zone, identity.Addr, identity.Roles = n.self.Name, n.self.Zone, n.self.Addr, uint32(n.self.Roles)
	})
	if err == nil {
		n.clusterID.Store(&cluster)
	}
	return err
}

func (n *Node) join(ctx context.Context, c Config, members []greeting) error {
	for _, other := range members[0].GetNodes() {
		if c.Name == "" && other.GetAddr() == n.self.Addr { // the same machine, with its disk emptied
			n.self.Name = other.GetName()
		}
	}
	return n.persist(ctx, "waiting to join", func() error {
		if err := n.gossipWith(members); err != nil {
			return fmt.Errorf("%w: gossip fails, as it does unless all nodes have the same --gossip-key: %w", catalog.ErrUnavailable, err)
		}
		replaces := n.deadNamesake(ctx, members[0])
		_, err := catalog.Register(ctx, n.router, catalog.Registration{Node: n.self, Replicas: c.Replicas, Replaces: replaces})
		if err == nil && replaces != "" {
			n.logger.Warn("this node's data directory is empty, so it replaces the node that had its name, and copies its data from the others",
				"name", n.self.Name)
		}
		return err
	})
}

// gossipWith succeeds if any of the members can be gossiped with.
func (n *Node) gossipWith(members []greeting) (err error) {
	reached := false
	for _, member := range members {
		failure := n.gossip.Load().Join(member.GetGossipAddr())
		reached, err = reached || failure == nil, errors.Join(err, failure)
	}
	if reached {
		return nil
	}
	return err
}

// deadNamesake returns the id of the node that has this one's name, if that is down.
func (n *Node) deadNamesake(ctx context.Context, member greeting) string {
	for _, other := range member.GetNodes() {
		if other.GetName() != n.self.Name || other.GetId() == n.id {
			continue
		}
		for began := time.Now(); time.Since(began) < downWithin && wait.For(ctx, helloEvery); {
			if _, err := n.nodes.Node(other.GetId()).Leader(ctx, new(peerpb.LeaderRequest)); err == nil {
				break
			}
			if !n.router.IsUp(other.GetId()) {
				return other.GetId()
			}
		}
	}
	return ""
}

// persist tries something for as long as the catalog is unavailable.
func (n *Node) persist(ctx context.Context, what string, try func() error) error {
	for reminded := time.Now().Add(-remindEvery); ; {
		err := try()
		if !errors.Is(err, catalog.ErrUnavailable) || !wait.For(ctx, helloEvery) {
			return err
		}
		if time.Since(reminded) >= remindEvery {
			reminded = time.Now()
			n.logger.Warn(what, "why", err)
		}
	}
}

func (n *Node) openCatalog(ctx context.Context, c Config) error {
	d := n.directory
	cat, err := catalog.Open(ctx, catalog.Options{
		Dir: d.join(catalogDir), Replica: n.self.CatalogID(), FS: d.fs, Network: n.network, Cluster: n.router,
		Logger: n.logger.With("group", "catalog"), ReplaceAfter: c.ReplaceAfter,
	})
	if err != nil {
		return err
	}
	n.onClose(cat.Close)
	n.catalog.Store(cat)
	n.workers.Go(func() {
		if <-cat.Done(); !errors.Is(cat.Err(), raftnode.ErrClosed) {
			n.failStorage(cat.Err())
		}
	})
	return nil
}

// rebuildCatalog replaces a damaged replica of the catalog by an empty one with the
// next number. That the others accept it shows that they have a majority without this node.
func (n *Node) rebuildCatalog(ctx context.Context, c Config, found finding, damage error) error {
	d := n.directory
	if len(found.members) == 0 {
		return fmt.Errorf("%w; in a cluster, pass --join a node that is up, and the catalog is copied from the others", damage)
	}
	n.logger.Error("this node's replica of the catalog is damaged, and will be rebuilt from the others", "error", damage)
	n.self.CatalogReplica++
	err := n.persist(ctx, "waiting for the other nodes", func() error {
		_ = n.gossipWith(found.members) // if that fails, so does the next
		return n.register(ctx, c)
	})
	if err != nil {
		return err
	}
	// The number is saved first, so that what a crash leaves of the old one never runs.
	if err := n.saveIdentity(found.cluster); err != nil {
		return err
	}
	if err := errors.Join(d.fs.RemoveAll(d.join(catalogDir)), d.fs.SyncDir(d.path)); err != nil {
		return err
	}
	if err := raftnode.Create(d.fs, d.join(catalogDir), n.self.CatalogID(), false); err != nil {
		return err
	}
	return n.openCatalog(ctx, c)
}

// reenter opens the catalog of a node that has been a member. Unless that is damaged, it waits for no other node.
func (n *Node) reenter(ctx context.Context, c Config, found finding) error {
	d := n.directory
	err := cmp.Or(d.require(d.join(catalogDir)), ctx.Err())
	if err == nil {
		err = n.openCatalog(ctx, c)
	}
	if errors.Is(err, envelope.ErrDamaged) {
		err = n.rebuildCatalog(ctx, c, found, err)
	}
	if err != nil {
		return err
	}
	view, leads := n.view(), n.catalog.Load().Leads()
	if known, found := view.Node(n.id); found && c.Name == "" {
		n.self.Name = known.Name // the last that was accepted
	}
	switch {
	case view.ClusterID != found.cluster && (leads || view.ClusterID != ""):
		return fmt.Errorf("%s is %w: its catalog is that of another cluster", d.path, envelope.ErrDamaged)
	case n.listener == nil && (!leads || len(view.Nodes) > 1):
		return fmt.Errorf("%s is one node of a cluster, and holds only a part of its data; serve it, and use --addr", d.path)
	case !leads || len(view.Nodes) > 1:
		_ = n.gossipWith(found.members) // stayInCluster goes on trying
		n.unregistered.Store(true)
	case view.Nodes[0] != n.self || c.Replicas != 0 && c.Replicas != view.Replicas:
		if err := n.register(ctx, c); err != nil {
			return err
		}
	}
	return n.saveIdentity(found.cluster)
}

func (n *Node) register(ctx context.Context, c Config) error {
	_, err := catalog.Register(ctx, n.router, catalog.Registration{Node: n.self, Replicas: c.Replicas, Returning: true})
	return err
}

// stayRegistered tells the catalog where the node now runs. It asks again whenever
// the catalog's leader has stopped calling, as it does for a node that was removed.
func (n *Node) stayRegistered(ctx context.Context, c Config) {
	for silent := 0; ctx.Err() == nil; wait.For(ctx, rejoinEvery) {
		const patience = 3
		if silent++; n.catalog.Load().Leader() != "" {
			silent = 0
		}
		if self, _ := n.view().Node(n.id); !n.unregistered.Load() && silent < patience && !self.Removed {
			continue
		}
		err := n.persist(ctx, "waiting for the other nodes", func() error { return n.register(ctx, c) })
		if errors.Is(err, catalog.ErrRefused) {
			n.fail(err)
			return
		}
		n.unregistered.Store(err != nil)
	}
}

// stayInGossip looks for the nodes that seem down: where they last were, and through --join.
func (n *Node) stayInGossip(ctx context.Context, join []string) {
	for g := n.gossip.Load(); g != nil && ctx.Err() == nil; wait.For(ctx, rejoinEvery) {
		view := n.view()
		down := slices.DeleteFunc(view.Members(0), func(member catalog.Node) bool { return n.router.IsUp(member.ID) })
		if len(down) == 0 && len(view.Nodes) > 0 && !n.unregistered.Load() {
			continue
		}
		var looking sync.WaitGroup
		for _, member := range down {
			looking.Go(func() { _ = g.Join(member.GossipAddr) })
		}
		for _, found := range n.greetAll(ctx, join) {
			if found.GetClusterId() == *n.clusterID.Load() && !n.router.IsUp(found.GetNodeId()) && found.GetGossipAddr() != "" {
				looking.Go(func() { _ = g.Join(found.GetGossipAddr()) })
			}
		}
		looking.Wait()
	}
}
