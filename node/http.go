package node

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"
)

// serveHTTP starts before recovery, so that a long one is not taken for a dead process.
func (n *Node) serveHTTP(l net.Listener) {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		why := n.whyUnready()
		if why != "" {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprintln(w, cmp.Or(why, "ok"))
	})
	server := &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	n.workers.Go(func() {
		if err := server.Serve(l); !errors.Is(err, http.ErrServerClosed) {
			n.fail(fmt.Errorf("serve HTTP: %w", err))
		}
	})
	n.onClose(server.Close)
}
