package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/octrail/octrail/internal/wait"
)

// A node's ports. They are the same for all nodes, whose IP addresses differ.
const (
	grpcPort   = 17420
	peerPort   = grpcPort + 2
	gossipPort = grpcPort + 3
)

// subnet is 127.x.y.0/24, which Linux routes to loopback with no setting up. A node
// listens at its own address, where clients call it, and dials from there. It
// advertises its proxy's, so all that nodes say to each other passes through this process.
type subnet [2]byte

const proxyOffset = 100

func randomSubnet() subnet { return subnet{byte(1 + rand.N(250)), byte(rand.N(250))} }

func (s subnet) own(node int) netip.Addr {
	return netip.AddrFrom4([4]byte{127, s[0], s[1], byte(1 + node)})
}

func (s subnet) proxy(node int) netip.Addr { return s.own(proxyOffset + node) }

func (subnet) nodeAt(addr netip.AddrPort) int { return int(addr.Addr().Unmap().As4()[3]) - 1 }

func hostPort(ip netip.Addr, port uint16) string { return netip.AddrPortFrom(ip, port).String() }

// proxies carry traffic between nodes as the network allows. A cut link drops
// datagrams, and holds a connection's bytes, and its end, until the cut is lifted,
// as TCP would. Neither side is told.
type proxies struct {
	subnet
	*network
	sockets []*net.UDPConn // by node

	stop    context.CancelFunc
	running sync.WaitGroup
}

func startProxies(ctx context.Context, s subnet, nodes int) (*proxies, error) {
	p := &proxies{subnet: s, network: newNetwork()}
	ctx, p.stop = context.WithCancel(ctx)
	for node := range nodes {
		if err := p.listen(ctx, node); err != nil {
			p.close()
			return nil, err
		}
	}
	for node := range nodes {
		p.running.Go(func() { p.relayDatagrams(ctx, node) })
	}
	return p, nil
}

func (p *proxies) close() {
	p.stop()
	p.running.Wait()
}

// closeAtEnd closes something when ctx ends.
func (p *proxies) closeAtEnd(ctx context.Context, c io.Closer) {
	p.running.Go(func() {
		<-ctx.Done()
		_ = c.Close()
	})
}

func (p *proxies) listen(ctx context.Context, node int) error {
	for _, port := range []uint16{grpcPort, peerPort, gossipPort} {
		l, err := net.Listen("tcp", hostPort(p.proxy(node), port))
		if err != nil {
			return err
		}
		p.closeAtEnd(ctx, l)
		p.running.Go(func() {
			for ctx.Err() == nil {
				if caller, err := l.Accept(); err == nil {
					p.running.Go(func() { p.connect(ctx, caller, node, port) })
				}
			}
		})
	}
	socket, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(p.proxy(node), gossipPort)))
	if err == nil {
		p.closeAtEnd(ctx, socket)
		p.sockets = append(p.sockets, socket)
	}
	return err
}

func (p *proxies) connect(ctx context.Context, caller net.Conn, to int, port uint16) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	p.closeAtEnd(ctx, caller)
	from := p.nodeAt(caller.RemoteAddr().(*net.TCPAddr).AddrPort())
	if !p.awaitOpen(ctx, link{from, to}) {
		return
	}
	called, err := new(net.Dialer).DialContext(ctx, "tcp", hostPort(p.own(to), port))
	if err != nil {
		p.awaitOpen(ctx, link{to, from}) // a refusal has to travel too
		return
	}
	p.closeAtEnd(ctx, called)
	var carrying sync.WaitGroup
	carrying.Go(func() { p.carry(ctx, link{from, to}, caller, called) })
	p.carry(ctx, link{to, from}, called, caller)
	carrying.Wait()
}

// carry copies one direction of a connection. It reads ahead, so that a delay adds
// to latency without capping the rate.
func (p *proxies) carry(ctx context.Context, l link, from, to net.Conn) {
	const chunkBytes, chunksInFlight = 32 << 10, 64
	type chunk struct {
		data []byte
		due  time.Time
	}
	inFlight := make(chan chunk, chunksInFlight)
	p.running.Go(func() {
		defer close(inFlight)
		for buffer := make([]byte, chunkBytes); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			_, delay, _ := p.state(l)
			inFlight <- chunk{bytes.Clone(buffer[:n]), time.Now().Add(delay)}
		}
	})
	for c := range inFlight {
		if early := time.Until(c.due); early > 0 {
			wait.For(ctx, early)
		}
		if p.awaitOpen(ctx, l) {
			_, _ = to.Write(c.data) // the other direction carries the news of a failure
		}
	}
	p.awaitOpen(ctx, l)
	_ = to.(*net.TCPConn).CloseWrite()
}

// relayDatagrams sends each from its sender's proxy, so that the reply passes through too.
func (p *proxies) relayDatagrams(ctx context.Context, to int) {
	for buffer := make([]byte, 64<<10); ; {
		n, sender, err := p.sockets[to].ReadFromUDPAddrPort(buffer)
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			continue
		}
		from, data := p.nodeAt(sender), bytes.Clone(buffer[:n])
		if isCut, delay, _ := p.state(link{from, to}); !isCut && from >= 0 && from < len(p.sockets) {
			p.running.Go(func() {
				if wait.For(ctx, delay) {
					_, _ = p.sockets[from].WriteToUDPAddrPort(data, netip.AddrPortFrom(p.own(to), gossipPort))
				}
			})
		}
	}
}
