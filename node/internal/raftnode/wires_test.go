package raftnode

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"sync"
)

// wires is a network in memory, whose links can be cut.
type wires struct {
	mu        sync.Mutex
	listeners map[string]*wireListener
	side      map[string]int // replicas reach those on the same side
	conns     []net.Conn
}

func newWires() *wires { return &wires{listeners: make(map[string]*wireListener)} }

// split breaks every connection, and lets some replicas reach only each other. With
// none, it heals the network.
func (w *wires) split(ids ...string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.side = make(map[string]int)
	for _, id := range ids {
		w.side[id] = 1
	}
	for _, conn := range w.conns {
		_ = conn.Close()
	}
	w.conns = slices.Delete(w.conns, 0, len(w.conns))
}

func (w *wires) end(id string) Network { return wireEnd{w, id} }

type wireEnd struct {
	*wires
	id string
}

func (e wireEnd) Listen(address string) net.Listener {
	l := &wireListener{address: address, conns: make(chan net.Conn)}
	l.open, l.close = context.WithCancel(context.Background())
	e.mu.Lock()
	defer e.mu.Unlock()
	e.listeners[address] = l
	return l
}

func (e wireEnd) Dial(ctx context.Context, address string) (net.Conn, error) {
	e.mu.Lock()
	l := e.listeners[address]
	if l == nil || l.open.Err() != nil || e.side[e.id] != e.side[strings.TrimSuffix(address, filesSuffix)] {
		e.mu.Unlock()
		return nil, errors.New("unreachable")
	}
	near, far := net.Pipe()
	e.conns = append(e.conns, near)
	e.mu.Unlock()
	select {
	case l.conns <- far:
		return near, nil
	case <-l.open.Done():
		return nil, net.ErrClosed
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

type wireListener struct {
	address string
	conns   chan net.Conn
	open    context.Context
	close   context.CancelFunc
}

func (l *wireListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.open.Done():
		return nil, net.ErrClosed
	}
}

func (l *wireListener) Close() error {
	l.close()
	return nil
}

func (l *wireListener) Addr() net.Addr { return &net.UnixAddr{Name: l.address} }
