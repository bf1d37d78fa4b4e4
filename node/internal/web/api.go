package web

import (
	"context"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/octrail/octrail/client"
)

// readAheadBytes is what a caller who has stopped reading costs in the client, which has no distance to make up for.
const readAheadBytes = 256 << 10

// Config describes an API.
type Config struct {
	// Dial connects to the node's gRPC API.
	Dial func(context.Context) (net.Conn, error)
	// Foresee returns the gRPC status with which that API would refuse a request's
	// read of a stream, or its write. It spares the node the bodies of such requests.
	Foresee func(ctx context.Context, stream string, writes bool) error
	// TempDir holds the uploads that must be read from their ends.
	TempDir string
}

// API serves every path under /v1/, to requests that have been admitted. It makes its calls with their contexts.
type API struct {
	Config
	client  *client.Client
	mux     *http.ServeMux
	imports chan struct{} // has a value for each that is running
	gzips   sync.Pool     // of *gzip.Writer, each about a megabyte

	stopping context.Context
	stop     context.CancelFunc
	running  sync.RWMutex // each request holds it to read
}

// New returns an API, which must be closed.
func New(config Config) (*API, error) {
	c, err := client.New(client.Config{Dial: config.Dial, NoWait: true, ReadAheadBytes: readAheadBytes})
	if err != nil {
		return nil, err
	}
	a := &API{Config: config, client: c, mux: http.NewServeMux(), imports: make(chan struct{}, maxImports)}
	a.stopping, a.stop = context.WithCancel(context.Background())
	paths := make(map[string]methods)
	for _, r := range routes() {
		if paths[r.pattern] == nil {
			paths[r.pattern] = make(methods)
			a.mux.Handle(strings.TrimSuffix(r.pattern, tileExtension), a.handler(paths[r.pattern].choose))
		}
		paths[r.pattern][r.method] = r
	}
	a.mux.Handle("/", a.handler(func(c *call) error {
		return refusef(http.StatusNotFound, "there is no route %.200q; /v1/openapi.json lists them", c.request.URL.Path)
	}))
	return a, nil
}

func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) { a.mux.ServeHTTP(w, r) }

// Refuse answers a request that was not admitted, given the gRPC status that says why.
func (a *API) Refuse(w http.ResponseWriter, r *http.Request, why error) {
	newReply(w, r, &a.gzips).end(unadmitted(why))
}

// handler runs a call, and ends its reply.
func (a *API) handler(serve func(*call) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		a.running.RLock()
		defer a.running.RUnlock()
		c := &call{api: a, request: r, stream: r.PathValue("stream"), reply: newReply(w, r, &a.gzips)}
		if a.stopping.Err() != nil {
			c.reply.end(errStopping)
			return
		}
		c.reply.end(serve(c))
	})
}

// methods has the routes of one path.
type methods map[string]route

func (m methods) choose(c *call) error {
	method := c.request.Method
	if method == http.MethodHead {
		method = http.MethodGet
	}
	if r, ok := m[method]; ok {
		return c.serve(r)
	}
	allowed := slices.Sorted(maps.Keys(m))
	c.reply.header().Set("Allow", strings.Join(allowed, ", "))
	return refusal{http.StatusMethodNotAllowed, fmt.Errorf("this route takes %s, not %.20s", strings.Join(allowed, " or "), method)}
}

// Stop refuses new requests, and ends the watches and imports, which might never end
// by themselves. Answers that are under way go on.
func (a *API) Stop() { a.stop() }

// Close waits for every request, so their connections must have been closed.
func (a *API) Close() error {
	a.stop()
	a.running.Lock()
	defer a.running.Unlock()
	return a.client.Close()
}
