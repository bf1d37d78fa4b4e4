package node

import (
	"errors"
	"fmt"
	"math"
	"net"
	"net/http"
	"time"
)

// addrs is where a node listens. Both are nil if it opens no port.
//
// Names are resolved once, and the node binds the very address that it checked.
type addrs struct {
	grpc, http *net.TCPAddr
}

func (c Config) resolve() (a addrs, err error) {
	if c.Listen == "" {
		return a, nil
	}
	if a.grpc, err = c.resolveOne("--listen", c.Listen); err != nil {
		return a, err
	}
	if c.HTTP != "" {
		a.http, err = c.resolveOne("--http", c.HTTP)
		return a, err
	}
	a.http = new(*a.grpc)
	switch a.http.Port {
	case 0:
	case math.MaxUint16:
		return a, fmt.Errorf("--listen %s leaves no next port for HTTP; pass --http", c.Listen)
	default:
		a.http.Port++
	}
	return a, nil
}

func (c Config) resolveOne(flag, text string) (*net.TCPAddr, error) {
	addr, err := net.ResolveTCPAddr("tcp", text)
	if err != nil {
		return nil, fmt.Errorf("%s %q is not a usable HOST:PORT: %w", flag, text, err)
	}
	if !addr.IP.IsLoopback() && !c.Insecure { // no host means every interface, and is not loopback
		return nil, fmt.Errorf("%s %s is not a loopback address, so anyone who can reach it could read and drop all data; "+
			"use 127.0.0.1, or pass --insecure", flag, text)
	}
	return addr, nil
}

// listen opens the ports. Connections wait there until something serves them.
func (n *Node) listen(a addrs) error {
	grpcListener, err := net.ListenTCP("tcp", a.grpc)
	if err != nil {
		return fmt.Errorf("%w; pass another --listen", err)
	}
	httpListener, err := net.ListenTCP("tcp", a.http)
	if err != nil {
		return errors.Join(fmt.Errorf("HTTP: %w; pass another --http", err), grpcListener.Close())
	}
	n.listener, n.httpAddr = grpcListener, httpListener.Addr().String()
	n.onClose(func() error {
		_ = grpcListener.Close() // the gRPC server has done so, if the node got as far as having one
		return nil
	})
	n.serveHTTP(httpListener)
	return nil
}

// serveHTTP starts before recovery, so that a long one is not taken for a dead process.
func (n *Node) serveHTTP(l net.Listener) {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if why := n.unready.Load(); why != nil {
			http.Error(w, *why, http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	server := &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	n.workers.Go(func() {
		if err := server.Serve(l); !errors.Is(err, http.ErrServerClosed) {
			n.fail(fmt.Errorf("serve HTTP: %w", err))
		}
	})
	n.onClose(server.Close)
}
