package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/test/bufconn"

	"github.com/octrail/octrail/internal/vfs"
	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/node/internal/admission"
	"github.com/octrail/octrail/node/internal/api"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/coordinator"
	"github.com/octrail/octrail/node/internal/disk"
	"github.com/octrail/octrail/node/internal/gossip"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/node/internal/ingest"
	"github.com/octrail/octrail/node/internal/keys"
	"github.com/octrail/octrail/node/internal/mover"
	"github.com/octrail/octrail/node/internal/peer"
	"github.com/octrail/octrail/node/internal/remote"
	"github.com/octrail/octrail/node/internal/roster"
	"github.com/octrail/octrail/node/internal/router"
	"github.com/octrail/octrail/node/internal/sorter"
	"github.com/octrail/octrail/node/internal/watch"
	"github.com/octrail/octrail/node/internal/web"
	"github.com/octrail/octrail/scheduler"
)

const (
	// pipeBytes is what each direction of an in-memory connection buffers.
	pipeBytes = 256 << 10

	// resignWithin is how long a node that is stopping tries to hand leadership over.
	resignWithin = 2 * time.Second
)

// Node is a running server. It is safe for concurrent use.
type Node struct {
	id        string
	self      catalog.Node
	logger    *slog.Logger
	logged    logged
	directory *directory
	disk      *disk.Disk

	listener, peerListener net.Listener // nil if there are no ports
	httpAddr               string
	inMemory               *bufconn.Listener
	tls                    *keys.TLS // nil if there is none
	gossipKey              []byte

	gate     *admission.Gate
	network  *peer.Network
	nodes    *remote.Nodes
	router   *router.Router
	api      *api.Server
	web      *web.API // nil if there are no ports
	replicas replicas
	leave    func() error // the gossip

	// Other nodes may call before these are set.
	clusterID atomic.Pointer[string]
	gossip    atomic.Pointer[gossip.Gossip]
	catalog   atomic.Pointer[catalog.Catalog]
	ingester  atomic.Pointer[ingest.Ingester]
	mover     atomic.Pointer[mover.Mover]

	unready      atomic.Pointer[string] // why /readyz fails whatever the replicas do; nil while the node serves
	unregistered atomic.Bool            // the catalog may not know where the node now runs
	failed       chan error

	workers   sync.WaitGroup
	closers   []func() error // in the order that their parts were started
	closeOnce sync.Once
	closeErr  error
}

// Start opens the data directory, recovers what it holds and returns once the node
// is serving. A new node with Config.Join waits until it has joined; one that has
// been a member waits for no other. The context bounds only the start. The node
// must be closed.
func Start(ctx context.Context, c Config) (*Node, error) { return start(ctx, c, vfs.OS()) }

func start(ctx context.Context, c Config, fsys vfs.FS) (*Node, error) {
	c, err := c.complete()
	if err != nil {
		return nil, err
	}
	n := &Node{failed: make(chan error, 1), gate: admission.NewGate(c.queryLimits())}
	n.logger, n.replicas.node = slog.New(namingHandler{c.Logger.Handler(), n}), n
	n.unready.Store(new("starting"))
	if err := n.start(ctx, c, fsys); err != nil {
		if vfs.IsFull(err) {
			err = fmt.Errorf("the disk of %s is full, with no reserve left to start on; free 1 MiB or more there: %w", c.Dir, err)
		}
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

func (n *Node) start(ctx context.Context, c Config, fsys vfs.FS) error {
	addrs, err := c.resolve()
	if err != nil {
		return err
	}
	if err := n.loadKeys(c); err != nil {
		return err
	}
	n.api, n.inMemory = api.NewServer(n.logger, discovery{node: n}, n.tls), bufconn.Listen(pipeBytes)
	stopAPI := sync.OnceValue(func() error {
		n.stopWeb()
		n.api.Stop()
		return nil
	})
	n.onClose(stopAPI)
	n.disk = disk.New(fsys, c.Dir)
	if n.directory, err = openDirectory(n.disk, c.Dir); err != nil {
		return err
	}
	n.onClose(n.directory.lock.Close)
	if err := n.directory.checkRecovered(); err != nil {
		return err
	}
	if n.id = n.directory.identity.GetNodeId(); n.directory.founded() {
		n.clusterID.Store(new(n.directory.identity.GetClusterId()))
	}
	if addrs.grpc != nil {
		if err := n.listen(c, addrs); err != nil {
			return err
		}
		if err := n.directory.announce(n.Addr()); err != nil {
			return err
		}
	}
	n.describe(c, addrs)
	n.serveAPI()
	n.onClose(stopAPI)

	found, err := n.findCluster(ctx, c.Join)
	if err == nil {
		err = checkReach(addrs, found.members)
	}
	if err == nil {
		err = n.connect(found, addrs)
	}
	if err == nil && n.directory.founded() {
		err = n.reenter(ctx, c, found)
	} else if err == nil {
		err = n.enter(ctx, c, found)
	}
	if err == nil {
		err = n.startRoles(ctx, c)
	}
	if err != nil {
		return err
	}
	n.onClose(n.resign)
	err = n.startAccess(ctx, c)
	if n.onClose(stopAPI); err != nil {
		return err
	}
	n.unready.Store(nil)
	return nil
}

func (n *Node) serveAPI() {
	for _, l := range []net.Listener{n.inMemory, n.listener} {
		if l != nil {
			n.workers.Go(func() {
				if err := n.api.Serve(l); err != nil {
					n.fail(fmt.Errorf("serve gRPC: %w", err))
				}
			})
		}
	}
}

// startRoles starts the parts of all three: a node without a role still answers
// operators, and holds its replicas until they have moved.
func (n *Node) startRoles(ctx context.Context, c Config) error {
	d, memory, cat := n.directory, divide(c.Memory), n.catalog.Load()
	n.keepReserve()
	sorting, err := sorter.NewSpace(d.fs, d.join(scratchDir), memory.sorting)
	if err != nil {
		return err
	}
	engine := lsmoctree.NewEngine(lsmoctree.Options{Memory: memory.engine, Logger: n.logger, FS: d.fs})
	n.onClose(engine.Close)
	n.replicas.options = group.Options{
		FS: d.fs, Engine: engine, Sorting: sorting, Network: n.network, Logger: n.logger, SnapshotBytes: memory.snapshot, Full: n.disk.Full,
		RoomForPoints: n.disk.RoomForPoints, TailBytes: memory.tail, PendingBytes: memory.proposed, Rosters: roster.NewCache(memory.rosters),
	}
	n.onClose(n.replicas.close)
	if err := n.replicas.start(ctx); err != nil {
		return err
	}
	ingester, moves := ingest.New(cat, n.router), mover.New(cat, n.router, n.logger)
	n.ingester.Store(ingester)
	n.mover.Store(moves)
	queries := &coordinator.Coordinator{Catalog: cat, Groups: n.router, Replicas: n.router, Sorting: sorting}
	eraser := &coordinator.Eraser{Coordinator: queries, Catalog: cat, Cluster: n.router}
	// A store that is opened inside one command is left as that finds it.
	automatic := !c.NoRebalance && n.listener != nil
	n.background(n.replicas.keepFollowing, n.keepRepairing, n.keepScrubbing, n.keepWatchingDisk, ingester.CutAhead, moves.Drive,
		func(ctx context.Context) { moves.Balance(ctx, automatic) },
		func(ctx context.Context) { eraser.KeepExpiring(ctx, n.logger) },
		func(ctx context.Context) { n.stayInGossip(ctx, c.Join) }, func(ctx context.Context) { n.stayRegistered(ctx, c) })
	n.background(n.keepFreeing)
	n.api.Open(api.Options{
		Ingester: ingester, Coordinator: queries, Eraser: eraser, Watches: watch.NewHub(cat, n.router, queries, memory.watching),
		Mover: moves, Catalog: cat, Name: n.self.Name, Roles: n.self.Roles, DecodeBytes: memory.decoding, Access: c.access(),
		WaitingBytes: memory.waiting, Gate: n.gate, SlowQuery: c.SlowQuery,
	})
	return nil
}

// background runs some loops until the node closes.
func (n *Node) background(loops ...func(context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for _, loop := range loops {
		running.Go(func() { loop(ctx) })
	}
	n.onClose(func() error {
		cancel()
		running.Wait()
		return nil
	})
}

// resign hands over what the node leads, so that nobody has to wait for an
// election, and then stops answering other nodes.
func (n *Node) resign() error {
	ctx, cancel := context.WithTimeout(context.Background(), resignWithin)
	defer cancel()
	var resigning sync.WaitGroup
	for _, g := range n.replicas.all() {
		resigning.Go(func() { g.Resign(ctx) })
	}
	n.catalog.Load().Resign(ctx)
	resigning.Wait()
	n.nodes.StopServing()
	if n.leave == nil {
		return nil
	}
	return n.leave()
}

func (n *Node) view() *catalog.View {
	if c := n.catalog.Load(); c != nil {
		return c.View()
	}
	return new(catalog.View)
}

// local is the node as other nodes' calls find it.
type local struct{ *Node }

func (l local) Catalog() *catalog.Catalog    { return l.catalog.Load() }
func (l local) Group(id uint64) *group.Group { return l.replicas.group(id) }
func (l local) Gate() *admission.Gate        { return l.gate }
func (l local) VerifyFiles() []error         { return l.verifyFiles() }

func (l local) Sample(shard uint64) []scheduler.Sample {
	if in := l.ingester.Load(); in != nil {
		return in.Sample(shard)
	}
	return nil
}

func (l local) Send(ctx context.Context, from *group.Group, round group.Round, targets []catalog.Subdomain) (int64, error) {
	if m := l.mover.Load(); m != nil {
		return m.Send(ctx, from, round, targets)
	}
	return 0, fmt.Errorf("the node is starting, and is %w", group.ErrUnavailable)
}

func (n *Node) failStorage(err error) {
	n.api.SetUnhealthy()
	n.fail(fmt.Errorf("storage has stopped: %w", err))
}

func (n *Node) fail(err error) {
	n.logger.Error("the node has failed", "error", err)
	n.unready.Store(new("failed: " + err.Error()))
	select {
	case n.failed <- err:
	default: // the first is the cause
	}
}

// whyUnready returns "" once the node has caught up and is serving.
func (n *Node) whyUnready() string {
	if why := n.unready.Load(); why != nil {
		return *why
	}
	if n.unregistered.Load() || !n.catalog.Load().Ready() {
		return "the catalog has no leader, or its replica here is catching up"
	}
	return n.replicas.whyUnready(n.view())
}

// Addr returns the gRPC address, with the port that was picked, or "" if there is none.
func (n *Node) Addr() string {
	if n.listener == nil {
		return ""
	}
	return n.listener.Addr().String()
}

// HTTPAddr returns the HTTP address, or "" if there is none.
func (n *Node) HTTPAddr() string { return n.httpAddr }

// Dial returns a connection to the gRPC API that stays inside the process.
func (n *Node) Dial(ctx context.Context) (net.Conn, error) { return n.inMemory.DialContext(ctx) }

// Failed delivers the fault that stopped the node, such as a disk error that it cannot
// heal, or its cluster refusing it. Nothing acknowledged is lost by it. The node must still be closed.
func (n *Node) Failed() <-chan error { return n.failed }

func (n *Node) onClose(closer func() error) { n.closers = append(n.closers, closer) }

// Close acknowledges the writes in flight, gives queries three seconds to finish,
// hands over leadership, saves what the next start would otherwise replay, and
// unlocks the data directory. It may be called again.
func (n *Node) Close() error {
	n.closeOnce.Do(func() {
		n.unready.Store(new("shutting down"))
		for _, closer := range slices.Backward(n.closers) {
			n.closeErr = errors.Join(n.closeErr, closer())
		}
		n.workers.Wait()
	})
	return n.closeErr
}
