package console

import (
	"bytes"
	"cmp"
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/gzhttp"
)

//go:embed page all:libraries
var embedded embed.FS

// Config is what a node tells its console. Anyone who can reach the node can read it.
type Config struct {
	Auth     bool    `json:"auth"`      // the API asks for a token
	GRPCPort string  `json:"grpc_port"` // for the commands that the page offers
	Basemap  Basemap `json:"basemap"`
}

// New returns the handler of / and of the paths under /console/.
func New(config Config) http.Handler { return newHandler(config, embedded, cdn) }

func newHandler(config Config, files fs.FS, cdn string) http.Handler {
	// Most nodes are never looked at, and so need not read and hash their files.
	load := sync.OnceValues(func() (*site, error) { return newSite(config, files, cdn) })
	return gzhttp.GzipHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s, err := load()
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		s.serve(w, r)
	}))
}

// settings is the Settings of page/libraries.js.
type settings struct {
	Config
	CDN       string              `json:"cdn"` // empty if the libraries are embedded
	Libraries map[string]location `json:"libraries"`
}

type location struct {
	URL       string `json:"url"`
	Integrity string `json:"integrity"`
}

// A site is all that a console serves.
type site struct {
	files    fs.FS
	names    map[string]string // in files, by the path of the URL
	settings []byte
	policy   string
}

const settingsPath = "/console/settings.json"

func newSite(config Config, files fs.FS, cdn string) (*site, error) {
	if hasLibraries(files) {
		cdn = ""
	}
	told := settings{Config: config, CDN: cdn, Libraries: make(map[string]location)}
	for _, l := range libraries() {
		url := "console/" + l.name()
		if cdn != "" {
			url = cdn + "/npm/" + l.pkg + "/" + l.file
		}
		told.Libraries[l.name()] = location{url, l.integrity}
	}
	s := &site{files: files, names: map[string]string{"/": "page/index.html"}, policy: told.policy()}
	names, err := fs.Glob(files, "*/[^.]*")
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if name != s.names["/"] {
			s.names["/console/"+path.Base(name)] = name
		}
	}
	s.settings, err = json.Marshal(told)
	return s, err
}

// policy returns the Content-Security-Policy. A CDN is only fetched from: what it sent runs
// as a blob, once its hash has been checked.
func (s settings) policy() string {
	code, connect := []string{"'self'"}, []string{"'self'"}
	if s.CDN != "" {
		code = append(code, "blob:")
	}
	for _, l := range libraries() {
		if s.CDN != "" {
			connect = append(connect, s.Libraries[l.name()].URL)
		}
	}
	if origin := s.Basemap.origin(); origin != "" {
		connect = append(connect, origin)
	}
	return fmt.Sprintf("default-src 'none'; script-src %[1]s; worker-src %[1]s; style-src %[1]s; connect-src %[2]s; img-src 'self' data:; "+
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types map-worker",
		strings.Join(code, " "), strings.Join(connect, " "))
}

func (s *site) serve(w http.ResponseWriter, r *http.Request) {
	name, content, err := settingsPath, s.settings, error(nil)
	if r.URL.Path != settingsPath {
		name = s.names[r.URL.Path]
		content, err = fs.ReadFile(s.files, name)
	}
	if err != nil {
		http.NotFound(w, r)
		return
	}
	header := w.Header()
	header.Set("Content-Security-Policy", s.policy)
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Referrer-Policy", "strict-origin") // some servers of tiles refuse a request with none
	header.Set("Content-Type", mediaTypeOf(name))
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", `W/"`+integrityOf(content)+`"`)
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}

// mediaTypeOf does not ask package mime, whose answers are the machine's: a module of the wrong type is not run.
func mediaTypeOf(name string) string {
	return cmp.Or(map[string]string{
		".html": "text/html; charset=utf-8", ".css": "text/css; charset=utf-8", ".svg": "image/svg+xml",
		".js": "text/javascript; charset=utf-8", ".mjs": "text/javascript; charset=utf-8", ".json": "application/json",
	}[path.Ext(name)], "text/plain; charset=utf-8")
}
