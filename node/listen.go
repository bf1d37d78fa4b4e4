package node

import (
	"crypto/tls"
	"fmt"
	"math"
	"net"
	"strconv"
)

// addrs is where a node listens. All are nil if it opens no port.
//
// Names are resolved once, and the node binds the very address that it checked.
type addrs struct {
	grpc, http, peer, gossip *net.TCPAddr

	host string // at which others reach it
	ip   net.IP // the same, for gossip, which takes no names
}

func (c Config) resolve() (a addrs, err error) {
	if c.Listen == "" {
		return a, nil
	}
	if a.grpc, err = c.resolveOne("--listen", c.Listen); err != nil {
		return a, err
	}
	for i, port := range []struct {
		flag, given string
		addr        **net.TCPAddr
	}{{"--http", c.HTTP, &a.http}, {"--peer", c.Peer, &a.peer}, {"--gossip", c.Gossip, &a.gossip}} {
		switch next := new(*a.grpc); {
		case port.given != "":
			if *port.addr, err = c.resolveOne(port.flag, port.given); err != nil {
				return a, err
			}
		case next.Port == 0:
			*port.addr = next
		case next.Port+i+1 > math.MaxUint16:
			return a, fmt.Errorf("--listen %s leaves too few ports after it; pass %s", c.Listen, port.flag)
		default:
			next.Port += i + 1
			*port.addr = next
		}
	}
	if c.Advertise == "" {
		a.ip = reachable(a.grpc.IP)
		a.host = a.ip.String()
		return a, nil
	}
	advertised, err := net.ResolveIPAddr("ip", c.Advertise)
	if err != nil || advertised.IP.IsUnspecified() {
		return a, fmt.Errorf("--advertise %.80q is not a host that other nodes can reach; give a name or an IP address, with no port", c.Advertise)
	}
	a.host, a.ip = c.Advertise, advertised.IP
	return a, nil
}

func (c Config) resolveOne(flag, text string) (*net.TCPAddr, error) {
	addr, err := net.ResolveTCPAddr("tcp", text)
	if err != nil {
		return nil, fmt.Errorf("%s %q is not a usable HOST:PORT: %w", flag, text, err)
	}
	if isSecured := c.TLSCert != "" && c.Auth; !addr.IP.IsLoopback() && !isSecured && !c.Insecure { // no host means every interface, and is not loopback
		return nil, fmt.Errorf("%s %s is not a loopback address, so anyone who can reach it could read and drop all data; "+
			"use 127.0.0.1, turn on both TLS (--tls-cert) and --auth, or pass --insecure", flag, text)
	}
	return addr, nil
}

// reachable returns a bound address or, for one that means every interface, the machine's first.
func reachable(bound net.IP) net.IP {
	if bound != nil && !bound.IsUnspecified() {
		return bound
	}
	all, _ := net.InterfaceAddrs()
	for _, addr := range all {
		if network, ok := addr.(*net.IPNet); ok && network.IP.To4() != nil && network.IP.IsGlobalUnicast() {
			return network.IP
		}
	}
	return net.IPv4(127, 0, 0, 1)
}

// advertised returns the HOST:PORT at which others reach a listener. One that is
// bound to an interface of its own is reached there.
func (a addrs) advertised(l net.Listener) string {
	bound, host := l.Addr().(*net.TCPAddr), a.host
	if a.hasOwnInterface(bound) {
		host = bound.IP.String()
	}
	return net.JoinHostPort(host, strconv.Itoa(bound.Port))
}

func (a addrs) hasOwnInterface(bound *net.TCPAddr) bool {
	return bound.IP != nil && !bound.IP.IsUnspecified() && !bound.IP.Equal(a.grpc.IP)
}

// listen opens the TCP ports, and serves HTTP. Connections to the others wait
// until something serves them.
func (n *Node) listen(c Config, a addrs) (err error) {
	open := func(flag string, addr *net.TCPAddr) (l net.Listener) {
		if err != nil {
			return nil
		}
		if l, err = net.Listen("tcp", addr.String()); err != nil {
			err = fmt.Errorf("%w; pass another %s", err, flag)
			return nil
		}
		n.onClose(func() error {
			_ = l.Close() // whatever served it may have done so
			return nil
		})
		return l
	}
	n.listener, n.peerListener = open("--listen", a.grpc), open("--peer", a.peer)
	if web := open("--http", a.http); err == nil {
		n.httpAddr = web.Addr().String()
		if n.tls != nil {
			web = tls.NewListener(web, n.tls.ForClients())
		}
		return n.serveHTTP(web, c)
	}
	return err
}
