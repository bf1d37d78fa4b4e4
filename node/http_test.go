package node

import (
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/node/internal/web"
	"github.com/octrail/octrail/point"
	pb "github.com/octrail/octrail/proto/octrail/v1"
)

// httpCaller calls a guarded node's HTTP port.
type httpCaller struct {
	*guarded
	client *http.Client
}

func startHTTP(t *testing.T) httpCaller {
	g := startGuarded(t)
	c := httpCaller{g, &http.Client{Transport: &http.Transport{TLSClientConfig: trusting(g.keys), ForceAttemptHTTP2: true}}}
	t.Cleanup(c.client.CloseIdleConnections)
	return c
}

// open gives a POST a body that its route takes.
func (c httpCaller) open(method, path, token string) *http.Response {
	body := ""
	if method == http.MethodPost && strings.Contains(path, "/import") {
		body = "id,time,lon,lat\na,2020-01-01,1,1\n"
	} else if method == http.MethodPost {
		body = `{"type":"Polygon","coordinates":[[[0,0],[2,0],[0,2]]]}`
	}
	request := must(http.NewRequestWithContext(c.t.Context(), method, "https://"+c.HTTPAddr()+path, strings.NewReader(body)))
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	return must(c.client.Do(request))
}

// try returns a reply's status and headers and, if it is an error, that.
func (c httpCaller) try(method, path, token string) (int, http.Header, string) {
	response := c.open(method, path, token)
	defer response.Body.Close()
	var failure struct{ Error string }
	if response.StatusCode != http.StatusOK {
		check(c.t, json.NewDecoder(response.Body).Decode(&failure))
	}
	return response.StatusCode, response.Header, failure.Error
}

type operation struct {
	OperationID string
	Parameters  []struct{ Name, In string }
}

// described returns the operations in the OpenAPI description, by path and method.
func (c httpCaller) described(token string) map[string]map[string]operation {
	response := c.open(http.MethodGet, "/v1/openapi.json", token)
	defer response.Body.Close()
	var description struct {
		Paths map[string]map[string]operation
	}
	if check(c.t, json.NewDecoder(response.Body).Decode(&description)); description.Paths["/v1/streams/{stream}/query"] == nil {
		c.t.Fatalf("the description has %v", description)
	}
	return description.Paths
}

// pathFor returns a path that a pattern matches, with the parameters that it cannot do without, and room for more.
func pathFor(pattern, stream string) string {
	path := strings.NewReplacer("{stream}", stream, "{z}", "0", "{x}", "0", "{y}", "0").Replace(pattern)
	return path + "?" + map[string]string{"nearest": "near=0,0&", "visits": "bbox=0,0,1,1&"}[path[strings.LastIndex(path, "/")+1:]]
}

func TestEveryHTTPRouteNeedsTheRightToken(t *testing.T) {
	c := startHTTP(t)
	worthless, admin := c.worthless(), c.token("admin")
	reader, writer := c.token("read", "mine"), c.token("write", "mine")
	for pattern, methods := range c.described(admin) {
		for method := range methods {
			want := func(status int, who, token, stream, params string) {
				t.Helper()
				got, header, text := c.try(strings.ToUpper(method), pathFor(pattern, stream)+params, token)
				if got != status || (status == http.StatusUnauthorized) != (header.Get("WWW-Authenticate") == "Bearer") {
					t.Errorf("%s %s?%s with %s: got %d %q, want %d", method, pattern, params, who, got, text, status)
				}
			}
			for who, token := range worthless {
				want(http.StatusUnauthorized, who, token, "mine", "")
			}
			want(http.StatusOK, "an admin's token", admin, "mine", "")
			right, wrong, variants := reader, writer, []string{""}
			switch pattern {
			case "/v1/openapi.json":
				want(http.StatusOK, "any token", writer, "", "")
				continue
			case "/v1/status", "/v1/streams/{stream}/subdomains", "/v1/streams/{stream}/outlines":
				want(http.StatusForbidden, "a reader's token", reader, "mine", "")
				continue
			case "/v1/streams/{stream}/import":
				right, wrong, variants = writer, reader, []string{"", "dry-run"}
			}
			for _, params := range variants {
				want(http.StatusOK, "the least token", right, "mine", params)
				if want(http.StatusForbidden, "the wrong scope", wrong, "mine", params); strings.Contains(pattern, "{stream}") {
					want(http.StatusForbidden, "the wrong stream", right, "secret", params)
				}
			}
		}
	}
}

func TestOnlyHealthAndTheConsoleNeedNoToken(t *testing.T) {
	g := startGuarded(t)
	trust, worthless := trusting(g.keys), g.worthless()
	open := map[string]string{"GET /healthz": "/healthz", "GET /readyz": "/readyz", "GET /{$}": "/", "GET /console/": "/console/main.js"}
	for _, r := range g.routes(Config{}) {
		path, want := open[r.pattern], http.StatusOK
		if path == "" {
			_, rest, _ := strings.Cut(r.pattern, "/")
			path, want = "/"+rest, http.StatusUnauthorized
			if strings.HasSuffix(path, "/") {
				path += "anything"
			}
		}
		delete(open, r.pattern)
		for who, token := range worthless {
			if got, body := g.fetch(trust, path, token); got != want {
				t.Errorf("%s with %s: got %d %.100q, want %d", path, who, got, body, want)
			}
		}
	}
	if len(open) > 0 {
		t.Errorf("these are not routes: %v", open)
	}
}

func TestARouteThatStatesNoNeedIsClosed(t *testing.T) {
	g := startGuarded(t)
	handler := g.guardRoutes([]route{{pattern: "/new", handler: http.HandlerFunc(tellHealth)}}, web.Sites{})
	for token, want := range map[string]int{"": http.StatusUnauthorized, g.token("admin"): http.StatusForbidden} {
		request, got := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "https://localhost/new", nil), httptest.NewRecorder()
		request.Header.Set("Authorization", "Bearer "+token)
		if handler.ServeHTTP(got, request); got.Code != want {
			t.Errorf("got %d %q, want %d", got.Code, got.Body, want)
		}
	}
}

func TestABodyIsNotReadForATokenThatCouldNotUseIt(t *testing.T) {
	g := startGuarded(t)
	handler := g.guardRoutes(g.routes(Config{}), web.Sites{})
	for path, token := range map[string]string{
		"mine/query": g.token("write"), "secret/count": g.token("read", "mine"), "mine/import": g.token("read"),
	} {
		body, got := strings.NewReader("not GeoJSON"), httptest.NewRecorder()
		request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "https://localhost/v1/streams/"+path, body)
		request.Header.Set("Authorization", "Bearer "+token)
		if handler.ServeHTTP(got, request); got.Code != http.StatusForbidden || int64(body.Len()) != body.Size() {
			t.Errorf("%s: got %d %q, with %d bytes unread", path, got.Code, got.Body, body.Len())
		}
	}
}

func TestAnHTTPRequestCountsOnceAgainstTheRate(t *testing.T) {
	c := startHTTP(t)
	must(c.admin.Write(t.Context(), "mine", point.Point{ID: "b", Time: time.Unix(1e9, 0), Attrs: map[string]point.Value{"n": point.Int(1)}}))
	hourly := func() string {
		_, token := c.issue(client.Grant{Scopes: []string{"admin"}, Rate: 1.0 / 3600}, 0)
		return token
	}
	for _, request := range []string{
		"GET /v1/streams/mine/query?format=parquet", "GET /v1/streams/mine/watch?format=csv", "GET /v1/openapi.json", "GET /metrics",
		"POST /v1/streams/mine/import", "POST /v1/streams/mine/import?dry-run",
	} {
		method, path, _ := strings.Cut(request, " ")
		token := hourly()
		for _, want := range []int{http.StatusOK, http.StatusTooManyRequests} {
			if got, _, text := c.try(method, path, token); got != want {
				t.Errorf("%s: got %d %q, want %d", request, got, text, want)
			}
		}
	}

	// A caller cannot say for itself that it has paid.
	paid, token := metadata.AppendToOutgoingContext(t.Context(), "octrail-receipt", "yes"), hourly()
	check(t, call(paid, c.conn, pb.StreamService_ListStreams_FullMethodName[1:], token, ""))
	wantStatus(t, call(paid, c.conn, pb.StreamService_ListStreams_FullMethodName[1:], token, ""), codes.ResourceExhausted, "requests a second")
}

func TestTheOpenAPIDescriptionAndTheDocsAgreeWithTheRoutes(t *testing.T) {
	c := startHTTP(t)
	admin, page, names := c.token("admin"), string(must(os.ReadFile("../docs/http.md"))), make(map[string]bool)
	for pattern, methods := range c.described(admin) {
		if last := pattern[strings.LastIndex(pattern, "/")+1:]; !strings.HasPrefix(last, "{") && !strings.Contains(page, "/"+last+"`") {
			t.Errorf("docs/http.md leaves out %s", pattern)
		}
		status, header, _ := c.try(http.MethodDelete, pathFor(pattern, "mine"), admin)
		if want := strings.Join(slices.Sorted(maps.Keys(methods)), ", "); status != http.StatusMethodNotAllowed || !strings.EqualFold(header.Get("Allow"), want) {
			t.Errorf("%s gives %d and takes %s, not %s", pattern, status, header.Get("Allow"), want)
		}
		for method, op := range methods {
			var params []string
			for _, p := range op.Parameters {
				if p.In == "query" {
					params = append(params, p.Name)
				}
			}
			status, _, text := c.try(strings.ToUpper(method), pathFor(pattern, "mine")+"other=1", admin)
			if status != http.StatusBadRequest || !strings.HasSuffix(text, "takes "+strings.Join(params, ", ")) || names[op.OperationID] {
				t.Errorf("%s %s is described as %+v, and gives %d %q", method, pattern, op, status, text)
			}
			names[op.OperationID] = true
		}
	}
}

func TestHTTPKeepsATokensRateAndEndsItsWatchWhenItIsRevoked(t *testing.T) {
	c := startHTTP(t)
	name, hourly := c.issue(client.Grant{Scopes: []string{"read"}, Rate: 1.0 / 3600}, time.Hour)
	watch := c.open(http.MethodGet, "/v1/streams/mine/watch", hourly)
	defer watch.Body.Close()
	if status, header, text := c.try(http.MethodGet, "/v1/streams", hourly); status != http.StatusTooManyRequests || len(header.Get("Retry-After")) != len("3600") {
		t.Errorf("over the rate: %d %v %q", status, header, text)
	}
	check(t, c.admin.RevokeToken(t.Context(), name))
	if events, err := io.ReadAll(watch.Body); err == nil || !strings.Contains(string(events), "event: error\ndata: {\"error\":\"not authenticated") {
		t.Errorf("the watch ends with %q, %v", events, err)
	}
}
