package web

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/octrail/octrail/internal/view"
)

// anyName allows every origin, or every host.
const anyName = "*"

// Sites keeps other sites' pages out. A browser sends their requests wherever they
// ask, to loopback too, where a store may well have no tokens.
//
// A page has two ways in. It may name the node, and then the browser says whose page it
// is, in Origin or Sec-Fetch-Site. Or it may point its own name at the node's address,
// and then that name is in Host.
type Sites struct {
	origins, hosts []string
}

// NewSites allows the pages of some origins, and requests that call the node by some names.
func NewSites(origins, hosts []string) (s Sites, err error) {
	for _, text := range origins {
		origin, ok := parseOrigin(text)
		if !ok {
			return s, fmt.Errorf("--allow-origin %.80q is not a scheme and a host with no path, like https://maps.example.com or http://localhost:3000", text)
		}
		s.origins = append(s.origins, origin)
	}
	for _, host := range hosts {
		if host == "" || host != anyName && strings.ContainsAny(host, "/* ") {
			return s, fmt.Errorf("--allow-host %.80q is not a host's name, like octrail.example.com", host)
		}
		s.hosts = append(s.hosts, hostName(host))
	}
	return s, nil
}

// parseOrigin returns an origin as a browser writes it.
func parseOrigin(text string) (origin string, ok bool) {
	if text == anyName {
		return text, true
	}
	text = strings.ToLower(strings.TrimSuffix(text, "/"))
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || text != u.Scheme+"://"+u.Host || strings.Contains(text, anyName) {
		return "", false
	}
	return strings.TrimSuffix(text, map[string]string{"http": ":80", "https": ":443"}[u.Scheme]), true
}

// hostName returns a HOST or HOST:PORT's name, in one spelling.
func hostName(host string) string {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	return strings.ToLower(strings.Trim(host, "[]."))
}

// Protect refuses what other sites' pages ask of a handler, and lets those that are allowed read its replies.
func (s Sites) Protect(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header, origin := w.Header(), r.Header.Get("Origin")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cross-Origin-Resource-Policy", "same-origin") // for browsers that say nothing of an image or a script
		header.Add("Vary", "Origin")
		switch {
		case !s.knowsHost(r):
			forbid(w, fmt.Sprintf("this node is not called %.80q; if it is, start it with --allow-host", hostName(r.Host)))
		case origin != "" && allows(s.origins, origin):
			header.Set("Access-Control-Allow-Origin", origin)
			header.Set("Access-Control-Expose-Headers", toldFields+", Content-Disposition, Retry-After")
			if r.Method != http.MethodOptions {
				next.ServeHTTP(w, r)
				return
			}
			header.Set("Access-Control-Allow-Methods", "GET, POST")
			header.Set("Access-Control-Allow-Headers", "Authorization, Cache-Control, Content-Encoding, Content-Type, Last-Event-ID")
			header.Set("Access-Control-Max-Age", "600")
			w.WriteHeader(http.StatusNoContent)
		case isFromAnotherSite(r):
			forbid(w, "pages from other origins may not use this node, unless it is started with --allow-origin ORIGIN")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func allows(list []string, name string) bool {
	return slices.Contains(list, name) || slices.Contains(list, anyName)
}

// knowsHost trusts the names that nobody else can point here. Under TLS that is all of them, for the browser checks.
func (s Sites) knowsHost(r *http.Request) bool {
	name := hostName(r.Host)
	_, err := netip.ParseAddr(name)
	return r.TLS != nil || err == nil || name == "" || name == "localhost" || allows(s.hosts, name)
}

func isFromAnotherSite(r *http.Request) bool {
	site, origin := r.Header.Get("Sec-Fetch-Site"), r.Header.Get("Origin")
	switch {
	case site == "same-origin": // even if a proxy has changed Host
		return false
	case origin != "":
		_, host, _ := strings.Cut(origin, "://")
		return site != "" || host == "" || !strings.EqualFold(host, r.Host)
	case site == "" || site == "none": // not a browser, or an address that was typed
		return false
	}
	// A link may be followed: the page that had it does not see where it leads.
	return r.Method != http.MethodGet || r.Header.Get("Sec-Fetch-Mode") != "navigate" || r.Header.Get("Sec-Fetch-Dest") != "document"
}

func forbid(w http.ResponseWriter, why string) {
	w.Header().Set("Content-Type", mediaJSON)
	w.WriteHeader(http.StatusForbidden)
	_ = view.Write(w, failure{why}) // the caller has gone
}
