package node

import (
	"cmp"
	"fmt"
	"net"
	"net/http"

	"github.com/octrail/octrail/node/internal/api"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/console"
	"github.com/octrail/octrail/node/internal/metrics"
	"github.com/octrail/octrail/node/internal/web"
)

// A route is a part of the HTTP port. One that does not say otherwise is closed to
// every token, and to other sites' pages.
type route struct {
	pattern string // as http.ServeMux takes it
	handler http.Handler
	needs   api.Need
	anySite bool // probes and Prometheus call a node by whatever name they have found it
}

// routes is all that the HTTP port serves.
func (n *Node) routes(c Config) []route {
	_, port, _ := net.SplitHostPort(n.Addr())
	page := console.New(console.Config{Auth: c.Auth, GRPCPort: port, Basemap: c.basemap()})
	return []route{
		{pattern: "GET /healthz", handler: http.HandlerFunc(tellHealth), needs: api.NoToken(), anySite: true},
		{pattern: "GET /readyz", handler: http.HandlerFunc(n.tellReadiness), needs: api.NoToken(), anySite: true},
		{pattern: "GET /{$}", handler: page, needs: api.NoToken()},
		{pattern: "GET /console/", handler: page, needs: api.NoToken()},
		{pattern: "GET /metrics", handler: n.metricsHandler(c), needs: api.ScopeOn(metricsStream, catalog.Read), anySite: true},
		{pattern: "GET " + metrics.ProfilePath, handler: http.HandlerFunc(metrics.ServeProfile), needs: api.ScopeOnAll(catalog.Admin)},
		{pattern: "/", handler: n.web, needs: api.AnyToken()}, // all under /v1/, and the word that there is nothing else
	}
}

// guardRoutes returns a handler that serves each route to those who meet its needs.
func (n *Node) guardRoutes(routes []route, sites web.Sites) http.Handler {
	mux := http.NewServeMux()
	for _, to := range routes {
		var guarded http.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			ctx, err := n.api.AdmitHTTP(r.Context(), to.needs, r.Header.Values("Authorization"))
			if err != nil {
				n.web.Refuse(w, r, err)
				return
			}
			to.handler.ServeHTTP(w, r.WithContext(ctx))
		})
		if !to.anySite {
			guarded = sites.Protect(guarded)
		}
		mux.Handle(to.pattern, guarded)
	}
	return mux
}

func tellHealth(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") }

func (n *Node) tellReadiness(w http.ResponseWriter, _ *http.Request) {
	why := n.whyUnready()
	if why != "" {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	fmt.Fprintln(w, cmp.Or(why, "ok"))
}
