package importer

import (
	"encoding/json"
	"net/url"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
)

// parseFlags reads flags as a command line has them, with no spaces in their values.
func parseFlags(t *testing.T, line string) Options {
	t.Helper()
	values := make(url.Values)
	for _, flag := range strings.Split(line, "--")[1:] {
		name, value, _ := strings.Cut(strings.TrimSpace(flag), " ")
		values.Add(name, strings.Trim(value, "'"))
	}
	options, err := ParseOptions(values)
	if err != nil {
		t.Fatal(err)
	}
	return options
}

func TestNamedValuesGiveOptionsAndNeverNameAFile(t *testing.T) {
	got := parseFlags(t, `--time d,t --text "a,b",c --text e --rename x,y=z --lon-360 --rejects f --include g --id n`)
	want := Options{Time: []string{"d", "t"}, Text: []string{"a,b", "c", "e"}, Rename: []string{"x,y=z"}, Lon360: true, ID: "n"}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	for name, value := range map[string]string{"id": "", "lon-360": "perhaps", "attrs": `"a`} {
		if _, err := ParseOptions(url.Values{name: {value}}); err == nil || !strings.Contains(err.Error(), "--"+name) {
			t.Errorf("%s=%s: got %v", name, value, err)
		}
	}
}

func TestDryRunOfAnUploadGivesItsMappingAndRowsAsJSON(t *testing.T) {
	im, err := New(Options{})
	if err != nil {
		t.Fatal(err)
	}
	var dry DryRun
	body := iotest.OneByteReader(strings.NewReader(zipped(t, "walk.gpx", gpxOf(trackPoint))))
	report, err := im.Run(t.Context(), []Input{Upload("", body)}, &dry)
	if err != nil {
		t.Fatal(err)
	}
	text, err := json.Marshal([]any{report, dry.Rows()})
	for _, want := range []string{`"input":"walk.gpx"`, `"attrs":["ele (float)"]`, `{"id":"walk","time":"2024-01-01T00:00:00Z","lon":1,"lat":2,"attrs":{"ele":5.5}}`} {
		if err != nil || !strings.Contains(string(text), want) {
			t.Errorf("got %s, %v; want %s in it", text, err, want)
		}
	}
}
