package peer

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"time"
)

// The dialer sends "greeting cluster address\n". The answer is an empty line, or
// one that says why not.
const (
	greeting     = "octrail-peer/1"
	maxLineBytes = 256

	// greetingTimeout is short because the kernel of a paused process still accepts.
	greetingTimeout = time.Second
)

// Address returns the address of something on a node.
func Address(node, name string) string { return node + "/" + name }

// NodeOf returns the node that an address is on, or "" for "".
func NodeOf(address string) string {
	node, _, _ := strings.Cut(address, "/")
	return node
}

// Network is one node's end of the connections in a cluster. It is safe for concurrent use.
type Network struct {
	// OnStranger, if it is set before Serve, hears of each call from another cluster.
	OnStranger func()
	// TLS, if it is set before Serve and Dial, secures both ends of every connection.
	TLS *tls.Config

	cluster string
	locate  func(node string) (hostPort string)

	mu        sync.Mutex
	listeners map[string]*listener
	dialed    map[*dialed]struct{}
}

// New returns a network that finds nodes by locate, which gives "" for one that
// it cannot place. Nothing can reach it until Serve is called.
func New(cluster string, locate func(node string) (hostPort string)) *Network {
	return &Network{cluster: cluster, locate: locate, listeners: make(map[string]*listener), dialed: make(map[*dialed]struct{})}
}

// Serve hands each connection to the listener that it asks for, until l is closed.
func (n *Network) Serve(l net.Listener) {
	var greetings sync.WaitGroup
	defer greetings.Wait()
	for {
		conn, err := l.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil { // out of file descriptors, for now
			time.Sleep(greetingTimeout / 10)
			continue
		}
		conn = n.secure(conn, tls.Server)
		greetings.Go(func() {
			if n.welcome(conn) != nil {
				_ = conn.Close()
			}
		})
	}
}

// secure leaves the handshake to the greeting, and so to its timeout.
func (n *Network) secure(conn net.Conn, end func(net.Conn, *tls.Config) *tls.Conn) net.Conn {
	if n.TLS == nil {
		return conn
	}
	return secured{end(conn, n.TLS)}
}

type secured struct{ *tls.Conn }

// Close says no farewell, which could wait seconds for a node that has stopped
// reading. All that is said on a connection marks its own end.
func (s secured) Close() error { return s.NetConn().Close() }

func (n *Network) welcome(conn net.Conn) error {
	if err := conn.SetDeadline(time.Now().Add(greetingTimeout)); err != nil {
		return err
	}
	line, err := readLine(conn)
	if err != nil {
		return err
	}
	l, err := n.find(line)
	if err != nil {
		fmt.Fprintln(conn, err)
		return err
	}
	if _, err := fmt.Fprintln(conn); err != nil {
		return err
	}
	if err := conn.SetDeadline(time.Time{}); err != nil {
		return err
	}
	select {
	case l.conns <- conn:
		return nil
	case <-l.closed:
		return net.ErrClosed
	case <-time.After(greetingTimeout):
		return errors.New("the listener is busy")
	}
}

func (n *Network) find(line string) (*listener, error) {
	words := strings.Fields(line)
	switch {
	case len(words) != 3 || words[0] != greeting:
		return nil, errors.New("this port is for other Octrail nodes; clients and --join take the --listen address")
	case words[1] != n.cluster:
		if n.OnStranger != nil {
			n.OnStranger()
		}
		return nil, errors.New("the node there is of another cluster")
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if l := n.listeners[words[2]]; l != nil {
		return l, nil
	}
	return nil, errors.New("it is not running there")
}

// readLine takes a byte at a time, since what follows the line is someone else's.
func readLine(r io.Reader) (string, error) {
	var line [maxLineBytes]byte
	for i := range line {
		if _, err := io.ReadFull(r, line[i:i+1]); err != nil {
			return "", err
		}
		if line[i] == '\n' {
			return string(line[:i]), nil
		}
	}
	return "", errors.New("the greeting is too long")
}

// Dial connects to an address on another node.
func (n *Network) Dial(ctx context.Context, address string) (net.Conn, error) {
	node := NodeOf(address)
	hostPort := n.locate(node)
	if hostPort == "" {
		return nil, fmt.Errorf("node %s has no known address", node)
	}
	ctx, cancel := context.WithTimeout(ctx, greetingTimeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", hostPort)
	if err != nil {
		return nil, err
	}
	conn = n.secure(conn, tls.Client)
	keep := context.AfterFunc(ctx, func() { _ = conn.Close() })
	if err = n.greet(conn, address); !keep() {
		err = ctx.Err()
	}
	if err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("connect to %s at %s: %w", address, hostPort, err)
	}
	d := &dialed{Conn: conn, network: n, node: node}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.dialed[d] = struct{}{}
	return d, nil
}

func (n *Network) greet(conn net.Conn, address string) error {
	if _, err := fmt.Fprintln(conn, greeting, n.cluster, address); err != nil {
		return err
	}
	refusal, err := readLine(conn)
	if refusal != "" {
		return errors.New(refusal)
	}
	return err
}

// HangUp closes the connections dialed to a node. For one that has gone silent,
// that ends calls long before TCP or their own timeouts would.
func (n *Network) HangUp(node string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for d := range n.dialed {
		if d.node == node {
			_ = d.Conn.Close()
		}
	}
}

type dialed struct {
	net.Conn
	network *Network
	node    string
}

func (d *dialed) Close() error {
	d.network.mu.Lock()
	delete(d.network.dialed, d)
	d.network.mu.Unlock()
	return d.Conn.Close()
}
