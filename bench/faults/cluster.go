package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/octrail/octrail/bench/faults/steered"
	"github.com/octrail/octrail/client"
)

// nodeMemory is the least allowed, so that rolls, spills and snapshots come soon.
const nodeMemory = "64MiB"

// cluster is supervised nodes, and the proxies between them.
type cluster struct {
	nodes   []*node
	proxies *proxies
	client  *client.Client // of all nodes
	history *history
	spared  atomic.Bool // it is slow to mend, so the operator leaves it alone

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
