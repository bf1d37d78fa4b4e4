package child

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/octrail/octrail/client"
)

// Cluster is servers that have joined each other, named n1, n2 and so on.
type Cluster struct {
	Nodes []*Server // nil for one that has been killed

	access      client.Config // but for its Addrs
	binary, dir string
	flags       [][]string
}

// ServeCluster starts a node for each list of flags, with its data under dir, and
// waits until the cluster is healthy. The servers are killed when ctx ends.
func ServeCluster(ctx context.Context, binary, dir string, flags ...[]string) (*Cluster, error) {
	return ServeSecuredCluster(ctx, binary, dir, nil, flags...)
}

// ServeSecuredCluster is ServeCluster for flags that turn on TLS and --auth. The cluster's
// clients get that trust, and the admin token.
func ServeSecuredCluster(ctx context.Context, binary, dir string, trust *tls.Config, flags ...[]string) (*Cluster, error) {
	c := &Cluster{Nodes: make([]*Server, len(flags)), binary: binary, dir: dir, flags: flags, access: client.Config{TLS: trust}}
	var err error
	for i := 0; i < len(flags) && err == nil; i++ {
		err = c.Start(ctx, i)
	}
	if err == nil && trust != nil {
		var token []byte
		token, err = os.ReadFile(filepath.Join(c.Dir(0), "admin.token"))
		c.access.Token = strings.TrimSpace(string(token))
	}
	if err == nil {
		_, err = c.AwaitHealthy(ctx)
	}
	if err != nil {
		c.KillAll()
		return nil, err
	}
	return c, nil
}

// AdminToken returns the first token of a secured cluster.
func (c *Cluster) AdminToken() string { return c.access.Token }

// Name returns what the cluster calls a node.
func (*Cluster) Name(node int) string { return fmt.Sprint("n", node+1) }

// Index returns the node that has a name, or -1.
func (c *Cluster) Index(name string) int {
	for i := range c.Nodes {
		if c.Name(i) == name {
			return i
		}
	}
	return -1
}

// Dir returns a node's data directory.
func (c *Cluster) Dir(node int) string { return filepath.Join(c.dir, c.Name(node)) }

// Addrs returns the addresses of the nodes that run.
func (c *Cluster) Addrs() (addrs []string) {
	for _, s := range c.Nodes {
		if s != nil {
			addrs = append(addrs, s.Addr)
		}
	}
	return addrs
}

// Start starts a node that does not run, at a new address.
func (c *Cluster) Start(ctx context.Context, node int) error { return c.start(ctx, node) }

// Restart stops a node with SIGTERM, and starts it where its clients last found it.
func (c *Cluster) Restart(ctx context.Context, node int) error {
	const anyPort = "127.0.0.1:0"
	s := c.Nodes[node]
	c.Nodes[node] = nil
	if err := s.Stop(); err != nil {
		return err
	}
	return c.start(ctx, node, "--listen", s.Addr, "--http", anyPort, "--peer", anyPort, "--gossip", anyPort)
}

func (c *Cluster) start(ctx context.Context, node int, flags ...string) (err error) {
	flags = slices.Concat([]string{"--name", c.Name(node), "--join", strings.Join(c.Addrs(), ",")}, c.flags[node], flags)
	c.Nodes[node], err = Serve(ctx, c.binary, c.Dir(node), flags...)
	return err
}

// Add starts one more node, which joins the others.
func (c *Cluster) Add(ctx context.Context, flags ...string) error {
	c.Nodes, c.flags = append(c.Nodes, nil), append(c.flags, flags)
	return c.Start(ctx, len(c.Nodes)-1)
}

// Kill is kill -9 of a node, if it runs.
func (c *Cluster) Kill(node int) {
	if s := c.Nodes[node]; s != nil {
		s.Kill()
		c.Nodes[node] = nil
	}
}

// KillAll is kill -9 of every node at once.
func (c *Cluster) KillAll() {
	for _, s := range c.Nodes {
		if s != nil {
			_ = s.cmd.Process.Kill()
		}
	}
	for node := range c.Nodes {
		c.Kill(node)
	}
}

// Connect returns a client of the nodes that run, which the caller closes.
func (c *Cluster) Connect() (*client.Client, error) { return c.connect(c.Addrs()...) }

func (c *Cluster) connect(addrs ...string) (*client.Client, error) {
	config := c.access
	config.Addrs = addrs
	return client.New(config)
}

// AwaitHealthy waits until every node says that all are up and the cluster is
// healthy, with each group led by its first replica.
func (c *Cluster) AwaitHealthy(ctx context.Context) (status client.Status, err error) {
	const within, every = time.Minute, 50 * time.Millisecond
	ctx, cancel := context.WithTimeout(ctx, within)
	defer cancel()
	for _, addr := range c.Addrs() {
		one, err := c.connect(addr)
		if err != nil {
			return status, err
		}
		defer one.Close()
		for {
			latest, err := one.Status(ctx)
			if err == nil {
				status = latest
			}
			if err == nil && c.isAtRest(status) {
				break
			}
			if ctx.Err() != nil {
				return status, errors.Join(fmt.Errorf("the cluster is not healthy: %+v", status), err)
			}
			time.Sleep(every)
		}
	}
	return status, nil
}

func (c *Cluster) isAtRest(s client.Status) bool {
	return s.Healthy && len(s.Nodes) == len(c.Nodes) &&
		!slices.ContainsFunc(s.Nodes, func(n client.Node) bool { return n.State != "up" }) &&
		!slices.ContainsFunc(s.Groups, func(g client.Group) bool { return g.Leader != g.Replicas[0] })
}
