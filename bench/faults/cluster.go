package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/octrail/octrail/bench/faults/steered"
	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/wait"
)

const (
	// settleWithin is how long a cluster with no fault in force may take to mend itself.
	settleWithin = 90 * time.Second

	// nodeMemory is the least allowed, so that rolls, spills and snapshots come soon.
	nodeMemory = "64MiB"
)

// cluster is supervised nodes, and the proxies between them.
type cluster struct {
	nodes   []*node
	proxies *proxies
	client  *client.Client // of all nodes
	history *history

	stop        context.CancelFunc
	supervising sync.WaitGroup
}

// startCluster returns at once. What goes wrong later is passed to fail.
func startCluster(ctx context.Context, p plan, binary, dir string, h *history, fail func(error)) (c *cluster, err error) {
	c = &cluster{history: h}
	if c.proxies, err = startProxies(ctx, randomSubnet(), p.nodes); err != nil {
		return nil, err
	}
	ctx, c.stop = context.WithCancel(ctx)
	var join []string
	for i := range p.nodes {
		join = append(join, hostPort(c.proxies.proxy(i), grpcPort))
	}
	for i := range p.nodes {
		name := fmt.Sprint("n", i+1)
		n := &node{
			name: name, addr: hostPort(c.proxies.own(i), grpcPort), history: h, fail: fail,
			dataDir: filepath.Join(dir, name, "data"), steerDir: filepath.Join(dir, name),
		}
		n.command = []string{
			binary, "serve", "--data", n.dataDir, "--name", name, "--listen", n.addr, "--advertise", c.proxies.proxy(i).String(),
			"--join", strings.Join(join, ","), "--replicas", "3", "--memory", nodeMemory, "--replace-after", p.replaceAfter.String(),
		}
		n.env = append(os.Environ(), steered.DirVariable+"="+n.steerDir, steered.SourceVariable+"="+c.proxies.own(i).String())
		if err := n.open(); err != nil {
			return nil, errors.Join(err, c.close())
		}
		c.nodes = append(c.nodes, n)
	}
	if c.client, err = c.connect(0); err != nil {
		return nil, errors.Join(err, c.close())
	}
	for _, n := range c.nodes {
		c.supervising.Go(func() { n.supervise(ctx) })
	}
	return c, nil
}

func (n *node) open() (err error) {
	if err := os.MkdirAll(n.dataDir, 0o700); err != nil {
		return err
	}
	if n.knobs, err = steered.OpenKnobs(n.steerDir); err != nil {
		return err
	}
	if n.client, err = client.New(client.Config{Addrs: []string{n.addr}}); err != nil {
		return errors.Join(err, n.knobs.Close())
	}
	return nil
}

// connect returns a client of all nodes, which begins with the given one.
func (c *cluster) connect(first int) (*client.Client, error) {
	var addrs []string
	for i := range c.nodes {
		addrs = append(addrs, c.nodes[(first+i)%len(c.nodes)].addr)
	}
	return client.New(client.Config{Addrs: addrs})
}

func (c *cluster) close() (err error) {
	c.stop()
	c.supervising.Wait()
	c.proxies.close()
	for _, n := range c.nodes {
		err = errors.Join(err, n.client.Close(), n.knobs.Close())
	}
	if c.client != nil {
		err = errors.Join(err, c.client.Close())
	}
	return err
}

// settle waits until every node says that the cluster is healthy, and its replicas
// verify. Verifying may be what first finds a flipped bit, and starts its repair.
func (c *cluster) settle(ctx context.Context) error {
	err := retry(ctx, settleWithin, func(ctx context.Context) error {
		if err := c.whyUnhealthy(ctx); err != nil {
			return err
		}
		report, err := c.client.Verify(ctx)
		if err == nil && len(report.Problems) > 0 {
			err = errors.New(strings.Join(report.Problems, "; "))
		}
		if err != nil {
			c.history.note("verify", "%v", err)
			return fmt.Errorf("verify: %w", err)
		}
		return c.whyUnhealthy(ctx)
	})
	if err != nil {
		return fmt.Errorf("the cluster has not mended itself in %v: %w", settleWithin, err)
	}
	c.history.note("verify", "the cluster is healthy, and its replicas agree")
	c.history.count(checked, "verifications")
	return nil
}

func (c *cluster) whyUnhealthy(ctx context.Context) error {
	for _, n := range c.nodes {
		status, err := n.client.Status(ctx)
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", n.name, err)
		case !status.Healthy:
			return fmt.Errorf("%s says: %s", n.name, strings.Join(status.Problems, "; "))
		case len(status.Nodes) != len(c.nodes) || slices.ContainsFunc(status.Nodes, func(n client.Node) bool { return n.State != "up" }):
			return fmt.Errorf("%s says that the nodes are %v", n.name, status.Nodes)
		}
	}
	return nil
}

// retry returns the last failure that was not for lack of time, if there was one.
func retry(ctx context.Context, within time.Duration, try func(context.Context) error) (err error) {
	const every = 200 * time.Millisecond
	ctx, cancel := context.WithTimeout(ctx, within)
	defer cancel()
	for {
		if latest := try(ctx); err == nil || !errors.Is(latest, context.DeadlineExceeded) {
			err = latest
		}
		if err == nil || !wait.For(ctx, every) {
			return err
		}
	}
}
