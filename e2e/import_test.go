package e2e

import (
	"encoding/csv"
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// figures are what expected.json says of a sample.
type figures struct {
	Flags                      string
	Rows, Written, Stored, IDs int
	First, Last                string
	West, South                float64
}

func TestRealFilesGiveTheirFigures(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile(filepath.Join(samples, "expected.json"))
	if err != nil {
		t.Skip(err)
	}
	var expected map[string]figures
	must(t, json.Unmarshal(text, &expected))
	s := newStore(t).start()
	for name, want := range expected {
		flags := strings.Fields(strings.ReplaceAll(want.Flags, "'", ""))
		var report struct{ Read, Written int }
		must(t, json.Unmarshal([]byte(s.output(append([]string{"import", name, filepath.Join(samples, name), "--json"}, flags...)...)), &report))
		got := figuresOf(t, s.output("query", name, "--order", "time", "--attrs", "none", "--raw"))
		if got.Flags, got.Rows, got.Written = want.Flags, report.Read, report.Written; got != want {
			t.Errorf("%s:\ngot  %+v\nwant %+v", name, got, want)
		}
	}
}

func figuresOf(t *testing.T, byTime string) figures {
	rows, err := csv.NewReader(strings.NewReader(byTime)).ReadAll()
	must(t, err)
	rows = rows[1:]
	f := figures{Stored: len(rows), First: rows[0][1], Last: rows[len(rows)-1][1], West: math.Inf(1), South: math.Inf(1)}
	ids := make(map[string]bool)
	for _, row := range rows {
		lon, err := strconv.ParseFloat(row[2], 64)
		must(t, err)
		lat, err := strconv.ParseFloat(row[3], 64)
		must(t, err)
		ids[row[0]], f.West, f.South = true, min(f.West, lon), min(f.South, lat)
	}
	f.IDs = len(ids)
	return f
}

// awkwardPoints have ids that look like something else, the ends of every range,
// and attributes named like the columns that import looks for.
const awkwardPoints = `{"id":"007","time":"0001-01-01T00:00:00Z","lon":-180,"lat":-90,"attrs":{"n":5,"mmsi":1,"longitude":3,"latitude":4,"ele":2.5}}
{"id":" a, \"b\" <&> ","time":"1970-01-01T00:00:00Z","lon":0,"lat":0,"attrs":{"n":5.0,"id":"x","time":"noon","geometry":"round","note":""}}
{"id":"=1+1","time":"2024-01-01T00:00:00.000001Z","lon":180,"lat":90,"attrs":{"n":"5","timestamp":7,"a b:c":true,"type":"Feature"}}
{"id":"# æ\r\n\tø","time":"2024-01-01T00:00:01Z","lon":0.0000001,"lat":-0.0000001,"attrs":{"n":1e300,"note":"[1]\n","datetimes":"x"}}
{"id":"NA","time":"2024-01-01T00:00:02Z","lon":12.3456789,"lat":55.5,"attrs":{"n":-9223372036854775808}}
`

func TestEveryExportImportsAgain(t *testing.T) {
	t.Parallel()
	s := newStore(t).start()
	if o := s.run(awkwardPoints, "import", "first", "-", "--strict"); o.status != 0 {
		t.Fatal(o)
	}
	for _, format := range []string{"csv", "ndjson", "geojson", "parquet", "gpx"} {
		path := filepath.Join(t.TempDir(), "points."+format)
		export, compare := []string{"query", "first", "-o", path}, []string{"--order", "time", "--format", "ndjson"}
		if format == "csv" {
			export = append(export, "--raw")
		}
		s.output(export...)
		s.output("import", format, path, "--strict")
		if columns, _, _ := strings.Cut(s.output("query", format), "\n"); strings.Count(columns, ",") != 16 {
			t.Errorf("%s: the 13 attributes came back as %s", format, columns)
		}
		if format != "ndjson" {
			compare = append(compare, "--attrs", "none")
		}
		want := s.output(append([]string{"query", "first"}, compare...)...)
		if got := s.output(append([]string{"query", format}, compare...)...); got != want || strings.Count(want, "\n") != 5 {
			t.Errorf("%s: got\n%swant\n%s", format, got, want)
		}
	}
}
