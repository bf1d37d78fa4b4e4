package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/geojson"
	"github.com/octrail/octrail/internal/twin"
	"github.com/octrail/octrail/query"
)

// samples holds real files that may not be redistributed with the repository.
const samples = "../../shared/samples"

func usualColumns() [4]string { return [4]string{"id", "time", "lon", "lat"} }

func TestASimulatedFileAnswersAsBruteForceInEveryState(t *testing.T) {
	t.Parallel()
	path := simulatedFile(t, 12_000)
	checkInEveryState(t, path, readCSV(t, path, usualColumns()))
}

func TestRealFilesAnswerAsBruteForceInEveryState(t *testing.T) {
	t.Parallel()
	for _, file := range []struct {
		name   string
		core   [4]string
		points int64
	}{
		{"ais_virginia_beach.csv", usualColumns(), 39_822},
		{"ais_new_york.csv", [4]string{"MMSI", "BaseDateTime", "LON", "LAT"}, 8_687},
	} {
		t.Run(file.name, func(t *testing.T) {
			t.Parallel()
			path := filepath.Join(samples, file.name)
			if _, err := os.Stat(path); err != nil {
				t.Skip(err)
			}
			plain := readCSV(t, path, file.core)
			if n := plain.Count(query.Selection{}); n != file.points {
				t.Fatalf("the file has %d points, want %d", n, file.points)
			}
			checkInEveryState(t, path, plain)
		})
	}
}

func TestEarthquakesByCountryAreTheTwins(t *testing.T) {
	t.Parallel()
	quakes, countries := filepath.Join(samples, "earthquakes.csv"), filepath.Join(samples, "countries.geojson")
	file, err := os.Open(countries)
	if err != nil {
		t.Skip(err)
	}
	defer file.Close()
	regions, _, err := geojson.Read(file, nil)
	must(t, err)
	want := "region,count\n"
	buckets := readCSV(t, quakes, [4]string{"id", "time", "longitude", "latitude"}).CountBy(query.Selection{Within: regions}, query.Grouping{By: query.ByRegion})
	for _, b := range buckets {
		want = fmt.Sprintf("%s%s,%d\n", want, b.Value, b.Count)
	}
	s := newStore(t).start()
	s.output("import", "quakes", quakes)
	if got := s.output("count", "quakes", "--by", "region", "--within", countries); got != want || len(buckets) < 10 {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
}

func checkInEveryState(t *testing.T, path string, plain *twin.Store) {
	s := newStore(t).start()
	load := func() { s.output("import", "points", path) }
	selections := append(edgeSelections(t, plain, 9), query.Selection{})
	for _, state := range []struct {
		name  string
		reach func()
	}{
		{"in C0", load},
		{"after kill -9", func() { s.kill(); s.start() }},
		{"after compact", func() { s.output("admin", "compact") }},
		{"after importing again", load},
	} {
		state.reach()
		for _, sel := range selections {
			args := append([]string{"query", "points"}, flagsOf(sel)...)
			if err := plain.Check(sel, readNDJSON(t, s.output(append(args, "--format", "ndjson")...))); err != nil {
				t.Fatalf("%s: octrail %q: %v", state.name, args, err)
			}
			if got, want := s.output(append(args, "--count")...), fmt.Sprintln(plain.Count(sel)); got != want {
				t.Fatalf("%s: octrail %q counts %q, want %q", state.name, args, got, want)
			}
		}
	}
}

// edgeSelections spans each selection between two stored points, so that every
// edge of its box and of its time range lies exactly on one.
func edgeSelections(t *testing.T, plain *twin.Store, n int) []query.Selection {
	points := plain.Select(query.Selection{})
	r := rand.New(rand.NewPCG(1, 0))
	selections := make([]query.Selection, n)
	for i := range selections {
		first := r.IntN(len(points) - len(points)/10)
		a, b := points[first], points[first+r.IntN(len(points)/10)]
		if i%3 == 2 { // a box with no area
			b.Lon, b.Lat = a.Lon, a.Lat
		}
		box, err := geo.NewBox(min(a.Lon, b.Lon), min(a.Lat, b.Lat), max(a.Lon, b.Lon), max(a.Lat, b.Lat))
		must(t, err)
		selections[i] = query.Selection{Box: &box, From: &a.Time, To: &b.Time}
		if i%3 == 1 { // b is on the box's edge, and now in time as well
			selections[i].To = new(b.Time.Add(time.Microsecond))
		}
	}
	return selections
}

func flagsOf(sel query.Selection) []string {
	if sel.Box == nil {
		return nil
	}
	b := sel.Box
	return []string{
		"--bbox", fmt.Sprintf("%.7f,%.7f,%.7f,%.7f", geo.Degrees(b.West), geo.Degrees(b.South), geo.Degrees(b.East), geo.Degrees(b.North)),
		"--from", sel.From.Format(time.RFC3339Nano), "--to", sel.To.Format(time.RFC3339Nano),
	}
}
