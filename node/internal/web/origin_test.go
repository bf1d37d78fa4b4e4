package web

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestOtherSitesPagesAreKeptOutUnlessAllowed(t *testing.T) {
	sites, err := NewSites([]string{"HTTPS://Maps.example:443/"}, []string{"Octrail.example:7420"})
	if err != nil {
		t.Fatal(err)
	}
	const served, refused, local = http.StatusTeapot, http.StatusForbidden, "http://127.0.0.1:7421/"
	const link = "Sec-Fetch-Site=cross-site Sec-Fetch-Mode=navigate Sec-Fetch-Dest="
	for _, c := range []struct {
		method, url, headers string
		status               int
		readableBy           string
	}{
		{"POST", local, "", served, ""},
		{"GET", "http://[::1]:7421/", "Sec-Fetch-Site=none", served, ""},
		{"POST", "http://localhost:7421/", "Origin=http://localhost:7421", served, ""},
		{"POST", local, "Origin=https://proxy.example Sec-Fetch-Site=same-origin", served, ""},
		{"GET", "http://octrail.example.:80/", "", served, ""},
		{"GET", "https://any.example/", "", served, ""},
		{"GET", local, link + "document", served, ""},
		{"POST", local, "Origin=https://maps.example Sec-Fetch-Site=cross-site", served, "https://maps.example"},
		{"OPTIONS", local, "Origin=https://maps.example", http.StatusNoContent, "https://maps.example"},

		{"GET", local, "Origin=https://other.example", refused, ""},
		{"OPTIONS", local, "Origin=https://other.example", refused, ""},
		{"POST", local, "Origin=null", refused, ""},
		{"POST", local, "Origin=http://127.0.0.1:3000", refused, ""},
		{"POST", local, "Origin=http://maps.example", refused, ""},
		{"POST", local, "Origin=https://maps.example.other.example", refused, ""},
		{"POST", local, "Origin=https://127.0.0.1:7421 Sec-Fetch-Site=cross-site", refused, ""},
		{"GET", local, "Sec-Fetch-Site=same-site Sec-Fetch-Mode=no-cors", refused, ""},
		{"GET", local, link + "iframe", refused, ""},
		{"POST", local, link + "document", refused, ""},
		{"GET", "http://rebound.example:7421/", "Sec-Fetch-Site=same-origin", refused, ""},
		{"POST", "http://localhost.rebound.example/", "Origin=http://localhost.rebound.example", refused, ""},
		{"GET", "http://rebound.example/", "Origin=https://maps.example", refused, ""},
	} {
		request, reply := httptest.NewRequest(c.method, c.url, nil), httptest.NewRecorder()
		for header := range strings.FieldsSeq(c.headers) {
			name, value, _ := strings.Cut(header, "=")
			request.Header.Set(name, value)
		}
		sites.Protect(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(served) })).ServeHTTP(reply, request)
		if reply.Code != c.status || reply.Header().Get("Access-Control-Allow-Origin") != c.readableBy ||
			c.status == refused && !strings.Contains(reply.Body.String(), "--allow-") {
			t.Errorf("%s %s with %s: got %d %v %s", c.method, c.url, c.headers, reply.Code, reply.Header(), reply.Body)
		}
	}
}

func TestWhatCouldMatchNoPageIsRefused(t *testing.T) {
	for _, origin := range []string{"", "null", "maps.example", "localhost:3000", "https://maps.example/app", "https://*.example", "https://me@maps.example"} {
		if _, err := NewSites([]string{origin}, nil); err == nil {
			t.Errorf("the origin %q is taken", origin)
		}
	}
	for _, host := range []string{"", "http://octrail.example", "*.example"} {
		if _, err := NewSites(nil, []string{host}); err == nil {
			t.Errorf("the host %q is taken", host)
		}
	}
}
