package output_test

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/output"
	"github.com/octrail/octrail/point"
)

type attrs = map[string]point.Value

var (
	asCSV    = output.Options{Format: output.FormatCSV}
	asRaw    = output.Options{Format: output.FormatCSV, Raw: true}
	asNDJSON = output.Options{Format: output.FormatNDJSON}
	asTable  = output.Options{Format: output.FormatTable}
)

func batch(t *testing.T, points ...point.Point) *point.Batch {
	b := new(point.Batch)
	for _, p := range points {
		if err := b.Append(p); err != nil {
			t.Fatal(err)
		}
	}
	return b
}

func write(t *testing.T, options output.Options, b *point.Batch) string {
	t.Helper()
	for _, column := range slices.Backward(b.Attrs) {
		options.Attrs = append(options.Attrs, column.Name)
	}
	var text strings.Builder
	w := output.NewPointWriter(&text, options)
	if err := errors.Join(w.Write(b), w.Flush()); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func records(t *testing.T, text string) [][]string {
	t.Helper()
	all, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	if err != nil {
		t.Fatalf("%v in %q", err, text)
	}
	return all
}

func TestEachFormatWritesTheSamePoints(t *testing.T) {
	b := batch(t,
		point.Point{ID: "007", Time: time.Unix(0, 0), Attrs: attrs{"n": point.Float(5), "ok": point.Bool(false), "s": point.Text("")}},
		point.Point{ID: "東京", Time: time.UnixMilli(-500), Lon: -0.0000001, Lat: 90, Attrs: attrs{"n": point.Int(5), "s": point.Text(`a,"b"`)}},
		point.Point{ID: "#3", Lon: -180, Lat: 1.25},
	)
	for format, want := range map[output.Format]string{
		output.FormatCSV: `id,time,lon,lat,n,ok,s
007,1970-01-01T00:00:00Z,0,0,5,false,""
東京,1969-12-31T23:59:59.5Z,-0.0000001,90,5,,"a,""b"""
"#3",0001-01-01T00:00:00Z,-180,1.25,,,
`,
		output.FormatNDJSON: `{"id":"007","time":"1970-01-01T00:00:00Z","lon":0,"lat":0,"attrs":{"n":5.0,"ok":false,"s":""}}
{"id":"東京","time":"1969-12-31T23:59:59.5Z","lon":-0.0000001,"lat":90,"attrs":{"n":5,"s":"a,\"b\""}}
{"id":"#3","time":"0001-01-01T00:00:00Z","lon":-180,"lat":1.25,"attrs":{}}
`,
		output.FormatTable: `id    time                    lon         lat   n  ok     s
007   1970-01-01T00:00:00Z    0           0     5  false
東京  1969-12-31T23:59:59.5Z  -0.0000001  90    5         a,"b"
#3    0001-01-01T00:00:00Z    -180        1.25
`,
	} {
		if got := write(t, output.Options{Format: format}, b); got != want {
			t.Errorf("%s:\n%s\nwant:\n%s", format, got, want)
		}
	}
	if got := write(t, asCSV, batch(t)); got != "id,time,lon,lat\n" {
		t.Errorf("no points as CSV: %q", got)
	}
}

func TestTimesAndNumbersAgreeWithTheStandardLibrary(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	var b point.Batch
	b.AppendFixed("a", point.MaxTime, geo.MaxLon, -geo.MaxLat)
	for micros := int64(0); b.Len() < 10_000; micros += r.Int64N(2e10) - 1e10 { // to and fro over midnight
		if b.Len()%100 == 0 {
			micros = point.MinTime/2 + r.Int64N(point.MaxTime)
		}
		unit := int32(math.Pow10(r.IntN(8)))
		b.AppendFixed("a", micros/int64(unit)*int64(unit), r.Int32N(geo.MaxLon)/unit*unit, -r.Int32N(geo.MaxLat)/unit*unit)
		b.AddAttr("f").Append(b.Len()-1, point.Float(r.NormFloat64()*math.Pow10(r.IntN(60)-30)))
	}
	for row, got := range records(t, write(t, asCSV, &b))[1:] {
		p := b.Point(row)
		want := []string{
			"a", p.Time.Format(time.RFC3339Nano), strconv.FormatFloat(p.Lon, 'f', -1, 64), strconv.FormatFloat(p.Lat, 'f', -1, 64),
			p.Attrs["f"].String(),
		}
		if f, _ := strconv.ParseFloat(got[4], 64); !slices.Equal(got, want) || f != p.Attrs["f"].Float() {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
}

func TestCSVGuardsFormulasUnlessRaw(t *testing.T) {
	for text, guarded := range map[string]bool{
		"=1+1": true, "+A1": true, "-A1": true, "-1+1": true, "@SUM(A1)": true, "\t=1": true, "\r=1": true, "  =1": true,
		"-12.5": false, "a=1": false, " ": false, "'x": false,
	} {
		b := batch(t, point.Point{ID: text, Lon: -1, Attrs: attrs{text: point.Text(text)}})
		for _, options := range []output.Options{asCSV, asRaw} {
			want := text
			if guarded && !options.Raw {
				want = "'" + text
			}
			if got := records(t, write(t, options, b)); got[0][4] != want || got[1][0] != want || got[1][4] != want || got[1][2] != "-1" {
				t.Errorf("raw %v: got %q, want %q as name, id and value", options.Raw, got, want)
			}
		}
	}
}

func TestAnAttributeNamedLikeACoreColumnIsRenamedWithoutAClash(t *testing.T) {
	b := batch(t, point.Point{ID: "a", Attrs: attrs{"id": point.Int(1), "attr_id": point.Int(2), "Time": point.Int(3), "lat": point.Int(4)}})
	want := "id,time,lon,lat,attr_Time,attr_id,attr_attr_id,attr_lat\na,0001-01-01T00:00:00Z,0,0,3,2,1,4\n"
	if got := write(t, asCSV, b); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnAttributeMissingFromTheHeaderIsAnError(t *testing.T) {
	b := batch(t, point.Point{ID: "a", Attrs: attrs{"late": point.Int(1)}})
	for _, options := range []output.Options{asCSV, asTable} {
		if err := output.NewPointWriter(new(strings.Builder), options).Write(b); err == nil || !strings.Contains(err.Error(), `"late"`) {
			t.Errorf("%s: %v", options.Format, err)
		}
	}
}

func TestEscapeShowsWhatWouldSteerATerminal(t *testing.T) {
	for text, want := range map[string]string{
		"Køge \ufffd": "Køge \ufffd", "a\nb": `a\nb`, "\x1b[2J": `\x1b[2J`, "\u009b\u202e\u2028": `\u009b\u202e\u2028`, "\xffé": `\xffé`,
	} {
		if got := output.Escape(text); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func FuzzTextStaysText(f *testing.F) {
	for _, text := range []string{"a,\"b\"\nc", "\x1b]0;x\a\x00\x7f", "\u009b\u202e\u2028", `\"}`, " 🚢 "} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var b point.Batch
		if b.Append(point.Point{ID: text, Attrs: attrs{text: point.Text(text)}}) != nil {
			return
		}
		read := strings.ReplaceAll(text, "\r\n", "\n") // as encoding/csv does
		if got := records(t, write(t, asRaw, &b)); len(got) != 2 || got[1][0] != read || got[1][4] != read {
			t.Errorf("CSV gives back %q", got)
		}
		var line struct {
			ID    string
			Attrs map[string]string
		}
		if err := json.Unmarshal([]byte(write(t, asNDJSON, &b)), &line); err != nil || line.ID != text || line.Attrs[text] != text {
			t.Errorf("NDJSON gives back %q: %v", line, err)
		}
		plain, _ := json.Marshal(text)
		escaped := output.EscapeJSON(plain)
		if err := json.Unmarshal(escaped, &read); err != nil || read != text {
			t.Errorf("JSON gives back %q: %v", read, err)
		}
		for shown, lines := range map[string]int{
			write(t, asTable, &b): 2, write(t, asNDJSON, &b): 1, string(escaped): 0,
			write(t, output.Options{Format: output.FormatCSV, Raw: true, Terminal: true}, &b): 2,
		} {
			steers := func(r rune) bool { return r != '\n' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) }
			if strings.Count(shown, "\n") != lines || strings.ContainsFunc(shown, steers) || !utf8.ValidString(shown) {
				t.Errorf("a terminal would get %q", shown)
			}
		}
	})
}

type fullDisk struct{}

var errFull = errors.New("disk full")

func (fullDisk) Write([]byte) (int, error) { return 0, errFull }

func TestWritersStreamAndReportAFailedWrite(t *testing.T) {
	var b point.Batch
	for i := range 10_000 {
		b.AppendFixed(fmt.Sprint(i), 0, 0, 0)
	}
	for _, options := range []output.Options{asCSV, asNDJSON, asTable, asGeoJSON, asGPX} {
		if err := output.NewPointWriter(fullDisk{}, options).Write(&b); !errors.Is(err, errFull) {
			t.Errorf("%s, before Flush: %v", options.Format, err)
		}
		w := output.NewPointWriter(fullDisk{}, options)
		if err := errors.Join(w.Write(batch(t, point.Point{ID: "a"})), w.Flush()); !errors.Is(err, errFull) {
			t.Errorf("%s, one point: %v", options.Format, err)
		}
		if got := write(t, options, &b); strings.Count(got, "1970-01-01T00:00:00Z") != b.Len() {
			t.Errorf("%s does not hold every row once", options.Format)
		}
	}
}

func TestDurationsLoseOnlyTheirEmptyUnits(t *testing.T) {
	for _, want := range []string{"0s", "10s", "10m", "1m30s", "24h", "1h10m", "1h0m10s", "1h0m0.5s", "100ms"} {
		d, _ := time.ParseDuration(want)
		if got := output.Duration(d); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
