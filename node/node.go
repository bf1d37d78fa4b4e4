package node

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/test/bufconn"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/internal/vfs"
	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/node/internal/api"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/coordinator"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/node/internal/ingest"
	"github.com/octrail/octrail/node/internal/raftnode"
	"github.com/octrail/octrail/node/internal/sorter"
)

// pipeBytes is what each direction of an in-memory connection buffers.
const pipeBytes = 256 << 10

// Node is a running server. It is safe for concurrent use.
type Node struct {
	logger    *slog.Logger
	directory *directory
	catalog   *catalog.Catalog
	groups    map[uint64]*group.Group // fixed once Start returns

	listener net.Listener // nil if there are no ports
	httpAddr string
	inMemory *bufconn.Listener

	unready atomic.Pointer[string] // why /readyz fails; nil while the node serves
	failed  chan error

	workers   sync.WaitGroup
	closers   []func() error // in the order that their parts were started
	closeOnce sync.Once
	closeErr  error
}

// Start opens the data directory, recovers what it holds and returns once the
// node is serving. The context bounds only the start. The node must be closed.
func Start(ctx context.Context, c Config) (*Node, error) { return start(ctx, c, vfs.OS()) }

func start(ctx context.Context, c Config, fsys vfs.FS) (*Node, error) {
	c, err := c.complete()
	if err != nil {
		return nil, err
	}
	n := &Node{logger: c.Logger, groups: make(map[uint64]*group.Group), failed: make(chan error, 1)}
	n.unready.Store(new("starting"))
	if err := n.start(ctx, c, fsys); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

func (n *Node) start(ctx context.Context, c Config, fsys vfs.FS) error {
	addrs, err := c.resolve()
	if err != nil {
		return err
	}
	if n.directory, err = openDirectory(fsys, c.Dir); err != nil {
		return err
	}
	n.onClose(n.directory.lock.Close)
	if addrs.grpc != nil {
		if err := n.listen(addrs); err != nil {
			return err
		}
		if err := n.directory.announce(n.Addr()); err != nil {
			return err
		}
	}
	memory := divide(c.Memory)
	sorting, err := sorter.NewSpace(fsys, n.directory.join(scratchDir), memory.sorting)
	if err != nil {
		return err
	}
	if err := n.openCatalog(ctx); err != nil {
		return err
	}
	if err := n.openGroups(ctx, memory); err != nil {
		return err
	}
	if err := n.register(ctx, c); err != nil {
		return err
	}
	n.reconcile()
	n.serve(sorting, memory)
	return nil
}

func (n *Node) id() string { return n.directory.identity.GetNodeId() }

// openCatalog founds a cluster of this node and one group if there is none.
func (n *Node) openCatalog(ctx context.Context) (err error) {
	d := n.directory
	if err := d.require(d.join(catalogDir)); err != nil {
		return err
	}
	n.catalog, err = catalog.Open(ctx, catalog.Options{
		Dir: d.join(catalogDir), NodeID: n.id(), FS: d.fs, Logger: n.logger.With("group", "catalog"),
	})
	if err != nil {
		return err
	}
	n.onClose(n.catalog.Close)
	if !d.founded() {
		return n.catalog.Found(ctx, rand.Text(), catalog.Placement{Group: 1, Replicas: []string{n.id()}})
	}
	if n.catalog.View().ClusterID != d.identity.GetClusterId() {
		return fmt.Errorf("%s is %w: its catalog is not that of cluster %s", d.path, envelope.ErrDamaged, d.identity.GetClusterId())
	}
	return nil
}

func (n *Node) openGroups(ctx context.Context, memory budget) error {
	d, view := n.directory, n.catalog.View()
	engine := lsmoctree.NewEngine(lsmoctree.Options{Memory: memory.engine, Logger: n.logger, FS: d.fs})
	n.onClose(engine.Close)
	for _, p := range view.Groups {
		if err := d.require(group.DurableDir(d.groupDir(p.Group))); err != nil {
			return err
		}
		g, err := group.Open(ctx, group.Options{
			ID: p.Group, NodeID: n.id(), Dir: d.groupDir(p.Group), FS: d.fs, Engine: engine, Logger: n.logger,
			SnapshotBytes: memory.snapshot,
		})
		if err != nil {
			return err
		}
		n.onClose(g.Close)
		n.groups[p.Group] = g
	}
	if d.founded() {
		return nil
	}
	d.identity.ClusterId = view.ClusterID
	return d.writeIdentity()
}

// register tells the catalog this node's name, zone and address.
func (n *Node) register(ctx context.Context, c Config) error {
	var last catalog.Node
	nodes := n.catalog.View().Nodes
	if i := slices.IndexFunc(nodes, func(node catalog.Node) bool { return node.ID == n.id() }); i >= 0 {
		last = nodes[i]
	}
	host, err := os.Hostname()
	if err != nil || checkLabel("", host) != nil {
		host = ""
	}
	return n.catalog.Register(ctx, catalog.Node{
		ID: n.id(), Name: cmp.Or(c.Name, last.Name, host, "node"), Zone: cmp.Or(c.Zone, last.Zone), Addr: n.Addr(),
	})
}

func (n *Node) reconcile() {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { n.catalog.Reconcile(ctx, func(id uint64) catalog.Group { return n.groups[id] }) })
	n.onClose(func() error {
		cancel()
		running.Wait()
		return nil
	})
}

func (n *Node) serve(sorting *sorter.Space, memory budget) {
	server := api.NewServer(api.Options{
		Ingester: &ingest.Ingester{
			Catalog: n.catalog, Group: func(id uint64) ingest.Group { return n.groups[id] }, Now: time.Now,
		},
		Coordinator: &coordinator.Coordinator{
			NodeID: n.id(), Catalog: n.catalog, Group: func(id uint64) coordinator.Group { return n.groups[id] }, Sorting: sorting,
		},
		Catalog: n.catalog, Logger: n.logger, DecodeBytes: memory.decoding, VerifyFiles: n.verifyFiles,
	})
	n.onClose(func() error {
		server.Stop()
		return nil
	})
	n.unready.Store(nil)
	n.watch(n.catalog, server)
	for _, g := range n.groups {
		n.watch(g, server)
	}
	n.inMemory = bufconn.Listen(pipeBytes)
	for _, l := range []net.Listener{n.inMemory, n.listener} {
		if l != nil {
			n.workers.Go(func() {
				if err := server.Serve(l); err != nil {
					n.fail(fmt.Errorf("serve gRPC: %w", err))
				}
			})
		}
	}
}

// replica is the catalog or a group.
type replica interface {
	Done() <-chan struct{}
	Err() error
}

// watch reports a replica that stops other than by Close.
func (n *Node) watch(r replica, server *api.Server) {
	n.workers.Go(func() {
		<-r.Done()
		if err := r.Err(); !errors.Is(err, raftnode.ErrClosed) {
			server.SetUnhealthy()
			n.fail(fmt.Errorf("storage has stopped: %w", err))
		}
	})
}

func (n *Node) fail(err error) {
	n.logger.Error("the node has failed", "error", err)
	n.unready.Store(new("failed: " + err.Error()))
	select {
	case n.failed <- err:
	default: // the first is the cause
	}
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

// Failed delivers the fault that stopped the node, such as a failed write to its
// disk. Nothing acknowledged is lost by it. The node must still be closed.
func (n *Node) Failed() <-chan error { return n.failed }

func (n *Node) onClose(closer func() error) { n.closers = append(n.closers, closer) }

// Close acknowledges the writes in flight, gives queries three seconds to
// finish, saves what the next start would otherwise replay, and unlocks the
// data directory. It may be called again.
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
