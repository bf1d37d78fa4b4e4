package e2e

import (
	"encoding/csv"
	"fmt"
	"image"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/octrail/octrail/internal/browser"
)

const (
	hostileID   = `<img src=x onerror=alert(1)>`
	hostileNote = `<script>alert(2)</script>'; touch ran; $(touch ran) \ ` + "`touch ran`"
)

// harbour is nine boats, each of which sails east along its own row of a square of nine by nine
// points, and one fix at 0,0. The boat in the middle has an id and a note that are full of markup.
func harbour() string {
	var text strings.Builder
	w := csv.NewWriter(&text)
	rows := [][]string{{"boat_id", "time", "lon", "lat", "note"}, {"boat 0", "2024-05-01T09:59:00Z", "0", "0", "no fix"}}
	for row := range 9 {
		id, note := fmt.Sprint("boat ", row), "plain"
		if row == 4 {
			id, note = hostileID, hostileNote
		}
		for column := range 9 {
			rows = append(rows, []string{id, fmt.Sprintf("2024-05-01T10:0%d:00Z", column), fmt.Sprintf("4.4%03d", 7*column), fmt.Sprintf("51.2%03d", 4*row), note})
		}
	}
	_ = w.WriteAll(rows) // a Builder does not fail
	return text.String()
}

func TestOutlinesAreThoseOfTheSubdomainsAtATime(t *testing.T) {
	t.Parallel()
	s := newStore(t).start()
	s.upload("s/import?id=boat_id", harbour())
	const world = `"coordinates":[[[[-180,-90],[180,-90],[180,90],[-180,90],[-180,-90]]]]`
	subdomain := strings.Trim(s.output("admin", "subdomains", "s", "--json"), "[]\n")
	for at, want := range map[string]string{"2024-05-01T10:00:00Z": `"properties":` + subdomain + `,"geometry":{"type":"MultiPolygon",` + world, "now": `"features":[]`, "noon": `"error":`} {
		if r := s.fetch("s/outlines?at="+at, ""); !strings.Contains(r.body, want) {
			t.Errorf("at %s: got %v, want %s", at, r, want)
		}
	}
}

// A visitor uses the console of a store that asks for tokens. Each step goes on from the last.
type visitor struct {
	*browser.Page
	t     *testing.T
	store *store
	token string
}

func TestAVisitToTheConsole(t *testing.T) {
	t.Parallel()
	s := newStore(t, "--auth").start()
	url := "http://" + s.server.HTTPAddr + "/"
	response, err := http.Get(url + "console/licences.txt")
	must(t, err)
	if must(t, response.Body.Close()); response.StatusCode == http.StatusNotFound {
		browser.Skip(t, "the binary lacks the map's libraries, which make console-libraries fetches")
	}
	token, err := os.ReadFile(filepath.Join(s.dir, "admin.token"))
	must(t, err)

	v := &visitor{Page: browser.Start(t), t: t, store: s, token: strings.TrimSpace(string(token))}
	v.Open(url)
	for _, step := range []func(){
		v.signsIn, v.importsAFile, v.countsInABox, v.opensATrack, v.copiesACommand, v.choosesATime,
		v.seesALivePoint, v.seesASplit, v.countsInAPolygon, v.seesADensity,
	} {
		step()
		if errs := v.Errors(); len(errs) > 0 || v.String(`document.querySelector("#error").hidden`) != "true" {
			t.Fatalf("the browser's console has %q, and the page says:\n%s", errs, v.String("document.body.innerText"))
		}
	}
}

func (v *visitor) run(stdin string, args ...string) {
	v.t.Helper()
	if o := v.store.run(stdin, append(args, "--token", v.token)...); o.status != 0 {
		v.t.Fatalf("octrail %q: %v", args, o)
	}
}

// onMap returns the place so many pixels right of and below the middle of the map. The harbour's points are about 30 apart.
func (v *visitor) onMap(right, down int) image.Point {
	bounds := v.Bounds("#map")
	return bounds.Min.Add(bounds.Size().Div(2)).Add(image.Pt(right, down))
}

// seesColour waits for a pixel of the map to be more of one colour (0 red, 1 green, 2 blue) than the ground is.
func (v *visitor) seesColour(what string, at image.Point, channel int) {
	v.t.Helper()
	v.Until(what, func() bool {
		shot := v.Screenshot()
		for dy := -1; dy <= 1; dy++ {
			if r, g, b, _ := shot.At(at.X, at.Y+dy).RGBA(); []uint32{r, g, b}[channel] > 0x7000 {
				return true
			}
		}
		return false
	})
}

// wasRefused accounts for the line that a browser logs for every reply that is not a success.
func (v *visitor) wasRefused(status string) {
	v.t.Helper()
	if errs := v.Errors(); len(errs) != 1 || !strings.Contains(errs[0], "status of "+status) {
		v.t.Fatalf("the browser's console has %q, want only a refusal with %s", errs, status)
	}
}

func (v *visitor) signsIn() {
	v.Enter("#token", "not-a-token")
	v.Shows("#sign-in-error", "token")
	v.wasRefused("401")
	v.Enter("#token", v.token)
	v.Shows("#welcome", "Drop a file")
}

func (v *visitor) importsAFile() {
	path := filepath.Join(v.t.TempDir(), "Harbour.csv")
	must(v.t, os.WriteFile(path, []byte(harbour()), 0o600))
	v.Choose("#import-file", path)
	v.Shows("#import-outcome", "no column is surely the id,")
	v.wasRefused("400")
	v.Enter("#import-flags [name=id]", "boat_id")
	v.Shows("#import-mapping", "id boat_id")
	v.Shows("#import-outcome", "82 of 82 rows can be stored.")
	if o := v.store.run("", "stream", "show", "harbour", "--token", v.token); o.status == 0 {
		v.t.Fatal("showing the mapping stored points:", o)
	}
	v.Click("#import-run")
	v.Shows("#total", "82")
	v.Wait(`/map=4\.40\d+,51\.20\d+,15$/.test(location.hash)`) // which the fix at 0,0 has not spoilt
	v.seesColour("the point in the middle", v.onMap(0, 0), 0)
}

func (v *visitor) countsInABox() {
	v.Click("#draw-box")
	v.Drag(v.Bounds("#map").Min.Add(image.Pt(5, 5)), v.onMap(15, 15))
	v.Shows("#region-card", "25 points of 5 objects")
	v.Click("#visits")
	v.Shows("#visit-list", "5 visits")
	v.Shows("#visit-list", hostileID+" 2024-05-01 10:00 4 min 5")
}

func (v *visitor) opensATrack() {
	v.ClickAt(v.onMap(0, 0))
	v.Shows("#object-id", hostileID)
	v.Shows("#object-point", "time 2024-05-01 10:04:00 lon, lat 4.4028, 51.2016 note "+hostileNote)
	v.Shows("#object-track", "9 points, 390 m in 8 min")
	v.seesColour("the track between two points", v.onMap(48, 0), 1)
	if made := v.String(`document.querySelectorAll("aside img, aside script").length`); made != "0" {
		v.t.Fatalf("users' text became %s elements", made)
	}
	v.Enter("#search-id", "boat 9")
	v.Shows("#object-track", "No object has this id.")
	v.Click("#object-close")
}

func (v *visitor) copiesACommand() {
	v.Enter("#filter-text", `note = "`+hostileNote+`"`)
	v.Shows("#region-card", "5 points of 1 object")
	v.Click("#copy")
	v.Shows("#copy", "Copied")
	v.commandSelects(5)
	v.Click("#filters button")
	v.Shows("#total", "82")
}

// commandSelects pastes the page's command into a shell.
func (v *visitor) commandSelects(points int) {
	v.t.Helper()
	command := v.String(`document.querySelector("#command").textContent`)
	shell := exec.CommandContext(v.t.Context(), "sh", "-c", command+" --count && ls")
	shell.Dir = v.t.TempDir()
	shell.Env = append(os.Environ(), "OCTRAIL_TOKEN="+v.token, "PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH"))
	if out, err := shell.CombinedOutput(); err != nil || string(out) != fmt.Sprintln(points) {
		v.t.Fatalf("%s\nprinted %q (error %v), want %d and no file", command, out, err, points)
	}
}

func (v *visitor) choosesATime() {
	bars := v.Bounds("#histogram") // of the nine minutes from 9:59
	minute := func(n float64) image.Point { return bars.Min.Add(image.Pt(int(n/9*float64(bars.Dx())), 10)) }
	v.Drag(minute(0.5), minute(2.5))
	v.Shows("#total", "18")
	v.Shows("#region-card", "10 points of 5 objects")
	v.Click("#play")
	v.Wait(`document.querySelector("#from").value >= "2024-05-01 10:00:01"`)
	v.Click("#time-all")
	v.Shows("#total", "82")
}

func (v *visitor) seesALivePoint() {
	v.Click("#mode-live")
	v.Shows("aside", "9 objects · watching")
	v.Shows("#events-note", "Crossings, newest first:")
	v.run("id,time,lon,lat\n<b>new</b>,2024-05-01T10:09:00Z,4.40245,51.2018\n", "import", "harbour", "-")
	v.Shows("#live-objects", "10")
	v.Shows("#events", "enter <b>new</b> 2024-05-01 10:09:00")
	v.seesColour("the new point", v.onMap(-16, -15), 1)
}

func (v *visitor) seesASplit() {
	const rows = `document.querySelectorAll("#subdomains tbody tr")`
	v.Click("#mode-cluster")
	v.Shows("#health", "Healthy")
	v.Wait(rows + ".length === 1")
	v.run("", "admin", "split", v.String(rows+"[0].cells[0].innerText"))
	v.Wait(rows + ".length === 2")
	v.Until("a subdomain on the map, which a click marks in the list", func() bool {
		v.ClickAt(v.onMap(0, 100))
		return strings.Contains(v.String(`document.querySelector("#subdomains").innerText`), "▸")
	})
}

func (v *visitor) countsInAPolygon() {
	v.Click("#mode-explore")
	v.Shows("#total", "83")
	v.Click("#draw-polygon")
	for _, corner := range []image.Point{{-10, -10}, {65, -10}, {-10, 60}, {-10, -10}} {
		v.ClickAt(v.onMap(corner.X, corner.Y))
	}
	v.Shows("#region-card", "3 points of 2 objects")
	v.commandSelects(3)

	v.Wait(`location.hash.includes("polygon=")`)
	v.Open(v.String("location.href"))
	v.Shows("#region-card", "3 points of 2 objects")
}

// seesADensity looks at more points than are drawn one by one, on both sides of the antimeridian.
func (v *visitor) seesADensity() {
	var text strings.Builder
	text.WriteString("id,time,lon,lat\n")
	for i := range 200 * 200 {
		east := float64(i%200)/50_000 - 0.002
		lon := 180 + east
		if east > 0 {
			lon = -180 + east
		}
		fmt.Fprintf(&text, "a,2024-05-01T10:00:00Z,%.5f,%.5f\n", lon, float64(i/200)/50_000)
	}
	v.run(text.String(), "import", "reef", "-")
	v.String(`location.hash = "stream=reef"`)
	v.Shows("#total", "40,000")
	v.Wait(`/map=-?(179\.99\d+|180),0\.00\d+,15$/.test(location.hash)`)
	v.seesColour("the west of the reef", v.onMap(-70, 70), 0)
	v.seesColour("the east of the reef", v.onMap(70, -70), 0)
}
