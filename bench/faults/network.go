package main

import (
	"context"
	"sync"
	"time"
)

// link is one direction between two nodes.
type link struct{ from, to int }

// both returns the links between two sets of nodes, in both directions.
func both(some, others []int) []link { return append(oneWay(some, others), oneWay(others, some)...) }

func oneWay(from, to []int) (links []link) {
	for _, f := range from {
		for _, t := range to {
			links = append(links, link{f, t})
		}
	}
	return links
}

// network is the state of the links. Faults add up, so each lifts only its own.
type network struct {
	mu      sync.Mutex
	cuts    map[link]int
	delays  map[link]time.Duration
	changed chan struct{} // closed and replaced when a cut is lifted
}

func newNetwork() *network {
	return &network{cuts: make(map[link]int), delays: make(map[link]time.Duration), changed: make(chan struct{})}
}

// cut makes links carry nothing until lift is called.
func (n *network) cut(links []link) (lift func()) {
	n.add(links, 1, 0)
	return func() { n.add(links, -1, 0) }
}

// delay makes links slow until lift is called.
func (n *network) delay(links []link, by time.Duration) (lift func()) {
	n.add(links, 0, by)
	return func() { n.add(links, 0, -by) }
}

func (n *network) add(links []link, cuts int, delay time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, l := range links {
		n.cuts[l] += cuts
		n.delays[l] += delay
	}
	close(n.changed)
	n.changed = make(chan struct{})
}

func (n *network) state(l link) (isCut bool, delay time.Duration, changed <-chan struct{}) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.cuts[l] > 0, n.delays[l], n.changed
}

// awaitOpen waits while a link is cut, and reports false if ctx ended first.
func (n *network) awaitOpen(ctx context.Context, l link) bool {
	for {
		isCut, _, changed := n.state(l)
		if !isCut {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}
