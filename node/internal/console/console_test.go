package console

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/octrail/octrail/internal/browser"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// pageAlone is what a fresh clone embeds.
func pageAlone() fstest.MapFS {
	files := fstest.MapFS{}
	for _, name := range must(fs.Glob(embedded, "page/*")) {
		files[name] = &fstest.MapFile{Data: must(embedded.ReadFile(name))}
	}
	return files
}

func needLibraries(t *testing.T) {
	t.Helper()
	if _, err := fs.Stat(embedded, "libraries/licences.txt"); err != nil {
		t.Skip("the map's libraries are missing; make console-libraries fetches them")
	}
}

func get(h http.Handler, path string, header ...string) *httptest.ResponseRecorder {
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, path, nil)
	if len(header) > 0 {
		r.Header.Set(header[0], header[1])
	}
	h.ServeHTTP(w, r)
	return w
}

func TestTheLibrariesAreThoseLocked(t *testing.T) {
	text := must(os.ReadFile("package-lock.json"))
	if strings.Contains(string(text), `"resolved"`) {
		t.Error("package-lock.json names a registry; run npm install --omit-lockfile-registry-resolved")
	}
	var lock struct {
		Packages map[string]struct{ Version string }
	}
	must(0, json.Unmarshal(text, &lock))
	for _, l := range libraries() {
		if name, version, _ := strings.Cut(l.pkg, "@"); lock.Packages["node_modules/"+name].Version != version {
			t.Errorf("%s is locked at %q", l.pkg, lock.Packages["node_modules/"+name].Version)
		}
	}
	needLibraries(t)
	for _, l := range libraries() {
		if got := integrityOf(must(embedded.ReadFile("libraries/" + l.name()))); got != l.integrity {
			t.Errorf("the hash of the locked %s is %s, not %s", l.name(), got, l.integrity)
		}
	}
}

func TestLibrariesOfAnotherVersionAreNotUsed(t *testing.T) {
	files := pageAlone()
	for _, l := range libraries() {
		files["libraries/"+l.name()] = &fstest.MapFile{Data: []byte("old")}
	}
	var told settings
	must(0, json.Unmarshal(get(newHandler(Config{}, files, cdn), settingsPath).Body.Bytes(), &told))
	if got := told.Libraries["maplibre-gl.mjs"].URL; got != cdn+"/npm/"+mapLibre+"/dist/maplibre-gl.mjs" {
		t.Errorf("the map library is at %q", got)
	}
}

func TestItServesOnlyItsFiles(t *testing.T) {
	h := New(Config{})
	for path, want := range map[string]string{"/": "text/html", "/console/main.js": "text/javascript", "/console/icon.svg": "image/svg+xml", settingsPath: "application/json"} {
		w := get(h, path)
		if w.Code != http.StatusOK || !strings.HasPrefix(w.Header().Get("Content-Type"), want) {
			t.Errorf("%s: status %d, headers %v", path, w.Code, w.Header())
		}
		if again := get(h, path, "If-None-Match", w.Header().Get("ETag")); again.Code != http.StatusNotModified {
			t.Errorf("%s, when cached: status %d", path, again.Code)
		}
	}
	for _, path := range []string{"/console/", "/console/.gitignore", "/console/index.html", "/console/page/main.js", "/console/../console.go"} {
		if w := get(h, path); w.Code != http.StatusNotFound {
			t.Errorf("%s: status %d", path, w.Code)
		}
	}
}

func TestThePolicyNamesNoOtherHostThanTheBasemaps(t *testing.T) {
	needLibraries(t)
	h := New(Config{Basemap: Basemap{URL: "https://tiles.example.com:8443/{z}/{x}/{y}.png?key=a;b"}})
	const want = "default-src 'none'; script-src 'self'; worker-src 'self'; style-src 'self'; connect-src 'self' https://tiles.example.com:8443; "
	if got := get(h, "/").Header().Get("Content-Security-Policy"); !strings.HasPrefix(got, want) || strings.Contains(got, "unsafe") {
		t.Errorf("the policy is %q", got)
	}
}

func TestABasemapThatAPolicyCannotNameIsRefused(t *testing.T) {
	for _, b := range []Basemap{
		{URL: "https://tiles.example.com/tile.png"}, {URL: "/{z}/{x}/{y}.png"}, {URL: "https://{s}.example.com/{z}/{x}/{y}.png"},
		{URL: "https://a.example.com; script-src */{z}/{x}/{y}"}, {URL: "javascript://a/{z}/{x}/{y}"}, {Credit: "of nothing"},
	} {
		if err := b.Check(); err == nil || !strings.Contains(err.Error(), "--basemap") {
			t.Errorf("%+v: %v", b, err)
		}
	}
	if err := (Basemap{URL: "http://127.0.0.1:8080/{z}/{x}/{y}.png", Credit: "ours"}).Check(); err != nil {
		t.Error(err)
	}
}

// serveWithoutLibraries returns the address of the console of an empty store.
func serveWithoutLibraries(t *testing.T, cdn string) string {
	routes := http.NewServeMux()
	routes.Handle("/", newHandler(Config{}, pageAlone(), cdn))
	routes.HandleFunc("/v1/streams", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "[]") })
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	return server.URL
}

func TestWithoutLibrariesThePageTakesTheSameFromACDNOrSaysThatItCannot(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts a browser")
	}
	page := browser.Start(t) // which can resolve no name
	page.Open(serveWithoutLibraries(t, cdn))
	page.Shows("#failure", "could not be loaded from "+cdn+":")
	page.Shows("#failure", "make build.")

	needLibraries(t)
	var tampers atomic.Bool
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := path.Base(r.URL.Path)
		w.Header().Set("Access-Control-Allow-Origin", "*")
		w.Header().Set("Content-Type", mediaTypeOf(name))
		_, _ = w.Write(must(embedded.ReadFile("libraries/" + name))) // the browser may have gone
		if tampers.Load() && name == "maplibre-gl-worker.mjs" {
			fmt.Fprint(w, "\n// changed")
		}
	}))
	defer mirror.Close()
	url := serveWithoutLibraries(t, mirror.URL)
	tampers.Store(true)
	page.Open(url)
	page.Shows("#failure", "maplibre-gl-worker.mjs could not be loaded")

	tampers.Store(false)
	page.Open("about:blank")
	page.Errors()
	page.Open(url)
	page.Shows("#welcome", "Drop a file")
	if errs := page.Errors(); len(errs) > 0 {
		t.Errorf("the browser's console has %q", errs)
	}
}
