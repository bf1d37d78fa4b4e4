package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/octrail/octrail/node/internal/console"
	"github.com/octrail/octrail/node/internal/web"
)

// finishHTTPWithin is how long replies may take to leave, once the gRPC API has stopped.
const finishHTTPWithin = time.Second

// sites returns who may use HTTP from a browser. The node knows itself by the names in its flags, and by its machine's.
func (c Config) sites() (web.Sites, error) {
	machine, _ := os.Hostname()
	own := slices.DeleteFunc([]string{c.Listen, c.HTTP, c.Advertise, machine}, func(host string) bool { return host == "" })
	return web.NewSites(c.AllowOrigins, append(own, c.AllowHosts...))
}

func (c Config) basemap() console.Basemap {
	return console.Basemap{URL: c.Basemap, Credit: c.BasemapCredit}
}

// serveHTTP starts before recovery, so that a long one is not taken for a dead process.
func (n *Node) serveHTTP(l net.Listener, c Config) error {
	sites, err := c.sites()
	if err != nil {
		return err
	}
	if n.web, err = web.New(web.Config{Dial: n.Dial, Foresee: n.api.Foresee, TempDir: n.directory.join(scratchDir)}); err != nil {
		return err
	}
	server := &http.Server{
		Handler: n.guardRoutes(n.routes(c), sites), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute,
		ErrorLog: slog.NewLogLogger(n.logger.Handler(), slog.LevelWarn),
	}
	n.workers.Go(func() {
		if err := server.Serve(l); !errors.Is(err, http.ErrServerClosed) {
			n.fail(fmt.Errorf("serve HTTP: %w", err))
		}
	})
	n.onClose(func() error {
		ctx, cancel := context.WithTimeout(context.Background(), finishHTTPWithin)
		defer cancel()
		_ = server.Shutdown(ctx) // what has not finished is cut off
		return errors.Join(server.Close(), n.web.Close())
	})
	return nil
}

// stopWeb comes before the gRPC API stops, or watches and imports would wait for that to come back.
func (n *Node) stopWeb() {
	if n.web != nil {
		n.web.Stop()
	}
}
