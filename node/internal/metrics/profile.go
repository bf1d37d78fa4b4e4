package metrics

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"runtime/pprof"
	"runtime/trace"
	"strconv"
	"strings"
	"time"

	"github.com/octrail/octrail/internal/wait"
)

// ProfilePath is where ServeProfile expects to be.
const ProfilePath = "/debug/pprof/"

const maxProfileSeconds = 300

// ServeProfile answers as `go tool pprof` expects. Importing net/http/pprof instead
// would also open profiles, unguarded, on the default mux of any program that embeds a node.
func ServeProfile(w http.ResponseWriter, r *http.Request) {
	name := strings.TrimPrefix(r.URL.Path, ProfilePath)
	switch profile := pprof.Lookup(name); {
	case name == "":
		fmt.Fprintln(w, "profile?seconds=30\ntrace?seconds=1")
		for _, p := range pprof.Profiles() {
			fmt.Fprintln(w, p.Name())
		}
	case name == "profile":
		record(w, r, "30", pprof.StartCPUProfile, pprof.StopCPUProfile)
	case name == "trace":
		record(w, r, "1", trace.Start, trace.Stop)
	case profile == nil:
		http.Error(w, fmt.Sprintf("there is no profile %.80q; %s lists them", name, ProfilePath), http.StatusNotFound)
	case r.FormValue("seconds") != "":
		http.Error(w, "only profile and trace take seconds; fetch this twice, and compare with go tool pprof -base", http.StatusBadRequest)
	default:
		if r.FormValue("gc") == "1" {
			runtime.GC()
		}
		debug, _ := strconv.Atoi(r.FormValue("debug")) // 0 is the binary format
		w.Header().Set("Content-Type", "application/octet-stream")
		if debug != 0 {
			w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		}
		_ = profile.WriteTo(w, debug) // the caller has gone
	}
}

func record(w http.ResponseWriter, r *http.Request, defaultSeconds string, start func(io.Writer) error, stop func()) {
	seconds, err := strconv.ParseFloat(cmp.Or(r.FormValue("seconds"), defaultSeconds), 64)
	if isInRange := seconds > 0 && seconds <= maxProfileSeconds; err != nil || !isInRange {
		http.Error(w, fmt.Sprintf("seconds must be above 0 and at most %d", maxProfileSeconds), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	if err := start(w); err != nil { // the runtime takes one at a time
		http.Error(w, err.Error(), http.StatusConflict)
		return
	}
	defer stop()
	wait.For(r.Context(), time.Duration(seconds*float64(time.Second)))
}
