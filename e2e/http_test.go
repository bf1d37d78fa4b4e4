package e2e

import (
	"archive/zip"
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const (
	fleetCSV = `id,time,lon,lat,knots,note
ferry,2024-05-01T08:00:00Z,10.001,54.001,0,=1+1
ferry,2024-05-01T08:40:00.25Z,10.1,54.03,14.5,"<b>, ""x"""
007,2024-05-01T08:40:30Z,10.1005,54.03,,é
007,2024-05-01T09:10:00Z,-180,-90,2,
`
	quay = `{"type":"Feature","id":"quay","geometry":{"type":"Polygon","coordinates":[[[10,54],[11,54],[11,55],[10,55]]]}}`
)

// open sends a request for something under /v1/streams/. A body makes it a POST, and headers are names and values in turn.
func (s *store) open(path string, body io.Reader, headers ...string) *http.Response {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), commandLimit)
	s.t.Cleanup(cancel)
	method := http.MethodGet
	if body != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, method, "http://"+s.server.HTTPAddr+"/v1/streams/"+path, body)
	must(s.t, err)
	for header := range slices.Chunk(headers, 2) {
		if request.Header.Set(header[0], header[1]); header[0] == "Host" {
			request.Host = header[1]
		}
	}
	response, err := http.DefaultClient.Do(request)
	must(s.t, err)
	return response
}

type httpReply struct {
	status int
	header http.Header
	body   string
}

// fetch is open for a reply that ends. An empty body makes it a GET.
func (s *store) fetch(path, body string, headers ...string) httpReply {
	s.t.Helper()
	var r io.Reader
	if body != "" {
		r = strings.NewReader(body)
	}
	response := s.open(path, r, headers...)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(s.t, err)
	return httpReply{response.StatusCode, response.Header, string(text)}
}

func (s *store) upload(path, body string, headers ...string) {
	s.t.Helper()
	if r := s.fetch(path, body, headers...); r.status != http.StatusOK || !strings.Contains(r.body, `"rejected":0`) {
		s.t.Fatalf("%s: %v", path, r)
	}
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return packed.String()
}

func TestHTTPAndTheCommandLineGiveTheSameBytes(t *testing.T) {
	t.Parallel()
	s := newStore(t).start()
	s.upload("s/import", fleetCSV)
	const points, places, rows = "table csv ndjson geojson parquet gpx", "table csv ndjson geojson parquet", "table csv ndjson parquet"
	for question, formats := range map[string]string{
		"query?order=time&where=knots>=0&raw": points, "query?count": rows, "track?id=007": points, "track?summary": rows, "track?lines": "geojson",
		"latest?attrs=note": points, "nearest?near=10,54&k=3": points, "count?by=attr=knots": rows, "count?by=cell=0.1": places,
		"count?by=tile=8": rows, "visits?within=-": rows, "encounters?distance=1km": places,
	} {
		command, params, _ := strings.Cut(question, "?")
		args, body := append([]string{command, "s"}, strings.Split("--"+strings.ReplaceAll(params, "&", "&--"), "&")...), ""
		if params == "within=-" {
			params, body = "", quay
		}
		for format := range strings.FieldsSeq(points) {
			o := s.run(body, append(args, "--format", format)...)
			r := s.fetch("s/"+command+"?"+strings.ReplaceAll(params, ">", url.QueryEscape(">"))+"&format="+format, body)
			if !slices.Contains(strings.Fields(formats), format) {
				if o.status != 2 || o.stdout != "" || r.status != http.StatusBadRequest || !strings.Contains(strings.ToLower(r.body), format) {
					t.Errorf("%s as %s is not refused: %v\n%v", question, format, o, r)
				}
			} else if o.status != 0 || r.status != http.StatusOK || r.body != o.stdout || r.body == "" {
				t.Errorf("%s as %s: %v\nbut over HTTP: %v", question, format, o, r)
			}
		}
	}
	for path, command := range map[string]string{"../streams": "stream list", "s": "stream show s", "s/subdomains": "admin subdomains s", "../status": "admin status"} {
		if r, want := s.fetch(path, ""), s.output(words(command+" --json")...); r.body != want {
			t.Errorf("%s gives %v, want %s", path, r, want)
		}
	}
	first := s.fetch("s/query?order=time&limit=3&explain", "")
	rest := s.fetch("s/query?order=time&after="+first.header.Get("Octrail-Next"), "")
	if first.body+rest.body != s.output(words("query s --order time --format ndjson")...) || !strings.Contains(first.header.Get("Octrail-Explain"), "groups=1") {
		t.Errorf("the pages are %v and %v", first, rest)
	}
}

func TestEveryExportOfPointsImportsAgain(t *testing.T) {
	t.Parallel()
	s := newStore(t).start()
	s.upload("s/import", gzipped(fleetCSV), "Content-Encoding", "gzip")
	exports := make(map[string]string)
	for _, format := range []string{"csv", "ndjson", "geojson", "parquet", "gpx"} {
		exports[format] = s.fetch("s/query?raw&format="+format, "").body
	}
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	member, err := w.Create("fleet/all.parquet")
	must(t, err)
	fmt.Fprint(member, exports["parquet"])
	must(t, w.Close())
	exports["zip"] = archive.String()
	want := s.fetch("s/query?order=time&format=csv", "").body
	for format, file := range exports {
		s.upload(format+"/import", file)
		if got := s.fetch(format+"/query?order=time&format=csv", "").body; got != want {
			t.Errorf("%s comes back as:\n%swant:\n%s", format, got, want)
		}
	}
}

func TestAWrongRequestIsRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	s := newStore(t, "--allow-origin", "https://maps.example").start()
	s.upload("s/import", fleetCSV, "Origin", "https://maps.example")
	s.upload("bell/import", "id,time,lon,lat\n\"a\ab\",2024-01-01,0,0\n")
	huge := strings.Repeat(" ", 16<<20) + quay
	for _, c := range []struct {
		path, body, header string
		status             int
		cause              string
	}{
		{"s/query?bbox=1,2,3", "", "", 400, "bbox: "},
		{"s/query?bbox=", "", "", 400, "bbox: "},
		{"s/query?id=a;b", "", "", 400, "%3B"},
		{"s/query?output=x.csv", "", "", 400, `unknown parameter \"output\"`},
		{"s/query?within=quay.geojson", "", "", 400, "POST"},
		{"s/query?ids=ids.txt", "", "", 400, "repeat id"},
		{"s/query", "bbox=1,2,3,4", "", 400, "the body"},
		{"s/query", huge, "", 413, "16 MiB"},
		{"s/query", gzipped(huge), "Content-Encoding gzip", 413, "16 MiB"},
		{"s/query?timeout=1us", "", "", 504, "timeout"},
		{"s/track", quay, "", 405, "GET"},
		{"s/watch?format=parquet", "", "", 400, "never ends"},
		{"s/watch", "", "Last-Event-ID x", 400, "token"},
		{"bell/query?format=gpx", "", "", 422, "U+0007"},
		{"%ff/query", "", "", 400, "UTF-8"},
		{"t/watch", "", "", 404, "bell, s"},
		{"s/delete", "", "", 404, "no route"},
		{"T/import", fleetCSV, "", 400, `\"T\"`},
		{"t/import?rejects=bad.csv", fleetCSV, "", 400, "unknown parameter"},
		{"t/import?tz=Mars", fleetCSV, "", 400, "tz"},
		{"t/import", "id,time,lon,lat\na,03/04/2021,1,1\n", "", 400, "date-order"},
		{"t/import", "id,time,lon,lat\na,2021-01-01,1,91\n", "", 400, `no row was good","read":1`},
		{"t/import", gzipped(fleetCSV)[:40], "", 400, "upload"},
		{"t/import", fleetCSV, "Content-Type multipart/form-data", 415, "--data-binary"},
		{"t/import", fleetCSV, "Content-Encoding br", 415, "gzip"},
		{"t/import", fleetCSV, "Origin https://other.example", 403, "--allow-origin"},
		{"t/import", fleetCSV, "Host rebound.example", 403, "--allow-host"},
		{"s/import?strict", fleetCSV + "a,2021-01-01,1,91,,\n", "", 400, `"written":4,"rejected":1`},
		{"t/import?dry-run", fleetCSV, "", 200, `"rows":[{"id":"ferry"`},
		{"t", "", "", 404, "bell, s"}, // so none of those has written
	} {
		r := s.fetch(c.path, c.body, strings.Fields(c.header)...)
		if r.status != c.status || !strings.Contains(r.body, c.cause) || r.header.Get("Content-Type") != "application/json" {
			t.Errorf("%s with %q: got %v, want %d and %s", c.path, c.header, r, c.status, c.cause)
		}
	}
}

// nextEvent returns the next server-sent event that has data.
func nextEvent(t *testing.T, lines *bufio.Scanner) (id, data string) {
	t.Helper()
	for lines.Scan() {
		if text, found := strings.CutPrefix(lines.Text(), "id: "); found {
			id = text
		} else if data, found := strings.CutPrefix(lines.Text(), "data: "); found {
			return id, data
		}
	}
	t.Fatalf("the events have ended: %v", lines.Err())
	return "", ""
}

func TestEventsResumeAndAStoppingNodeEndsWatchesAndImports(t *testing.T) {
	t.Parallel()
	s := newStore(t).start()
	row := func(id string) string { return "id,time,lon,lat\n\"" + id + "\",2024-01-01,1,1\n" }
	s.upload("s/import", row("before"))
	watch := s.open("s/watch?format=csv", nil)
	defer watch.Body.Close()
	s.upload("s/import", row("a\n\nid: forged"))
	lines := bufio.NewScanner(watch.Body)
	_, header := nextEvent(t, lines)
	id, data := nextEvent(t, lines)
	if header != "id,time,lon,lat" || data != `a\n\nid: forged,2024-01-01T00:00:00Z,1,1` {
		t.Errorf("the events are %q and %q", header, data)
	}
	s.upload("s/import", row("missed"))

	// The server asks for a body once the import is reading it, and this one never comes.
	stalled, err := net.Dial("tcp", s.server.HTTPAddr)
	must(t, err)
	defer stalled.Close()
	fmt.Fprint(stalled, "POST /v1/streams/s/import HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\nExpect: 100-continue\r\n\r\n")
	_, err = io.ReadFull(stalled, make([]byte, len("HTTP/1.1 100 Continue\r\n\r\n")))
	must(t, err)
	s.stop()
	refusal, _ := io.ReadAll(stalled)
	if rest, err := io.ReadAll(watch.Body); err != nil || !bytes.HasPrefix(refusal, []byte("HTTP/1.1 503")) || !bytes.Contains(rest, []byte("shutting down")) {
		t.Errorf("the import ends with %q, and the watch with %q, %v", refusal, rest, err)
	}

	resumed := s.start().open("s/watch", nil, "Last-Event-ID", id)
	defer resumed.Body.Close()
	if _, data := nextEvent(t, bufio.NewScanner(resumed.Body)); !strings.HasPrefix(data, `{"id":"missed"`) {
		t.Errorf("it resumes with %s", data)
	}
}

// Each line of the page that begins with $ is run, in order. What follows a cat is a file to make. A command
// must print what is shown, in which … is any text, and is then stopped if it is a watch.
func TestTheHTTPExamplesPrintWhatTheyShow(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip("there is no curl on PATH")
	}
	page, err := os.ReadFile("../docs/http.md")
	must(t, err)
	s, dir := newStore(t).start(), t.TempDir()
	commands := regexp.MustCompile("(?m)^\\$ (.*)\n((?:[^$`\n].*\n)*)").FindAllStringSubmatch(string(page), -1)
	for _, command := range commands {
		args, shown := words(strings.ReplaceAll(command[1], "127.0.0.1:7421", s.server.HTTPAddr)), command[2]
		if args[0] == "cat" {
			must(t, os.WriteFile(filepath.Join(dir, args[1]), []byte(shown), 0o600))
		} else if _, err := exec.LookPath(args[0]); err != nil {
			t.Logf("there is no %s on PATH, so its example is skipped", args[0])
		} else if got, ok := prints(t, dir, args, shown); !ok {
			t.Errorf("%s prints:\n%s", command[1], got)
		}
	}
	if want := strings.Count(string(page), "\n$ "); len(commands) != want || want == 0 {
		t.Errorf("ran %d of %d commands", len(commands), want)
	}
}

func prints(t *testing.T, dir string, args []string, shown string) (got string, ok bool) {
	ctx, cancel := context.WithTimeout(t.Context(), commandLimit)
	defer cancel()
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "no_proxy=127.0.0.1")
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	want := regexp.MustCompile("(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(shown), "…", ".*") + "$")
	isWatch := strings.Contains(args[len(args)-1], "/watch")
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if got += lines.Text() + "\n"; isWatch && want.MatchString(got) {
			cancel()
			_ = cmd.Wait() // it has been killed
			return got, true
		}
	}
	return got, cmd.Wait() == nil && want.MatchString(got)
}
