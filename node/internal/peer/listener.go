package peer

import (
	"net"
	"sync"
)

// Listen takes the connections to an address on this node, which must have no listener.
func (n *Network) Listen(address string) net.Listener {
	l := &listener{network: n, address: addr(address), conns: make(chan net.Conn), closed: make(chan struct{})}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.listeners[address] != nil {
		panic("peer: two listeners at " + address)
	}
	n.listeners[address] = l
	return l
}

type listener struct {
	network *Network
	address addr
	conns   chan net.Conn
	closed  chan struct{}
	closing sync.Once
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.closing.Do(func() {
		l.network.mu.Lock()
		defer l.network.mu.Unlock()
		delete(l.network.listeners, string(l.address))
		close(l.closed)
	})
	return nil
}

// Addr returns the address that was given to Listen.
func (l *listener) Addr() net.Addr { return l.address }

type addr string

func (addr) Network() string  { return "peer" }
func (a addr) String() string { return string(a) }
