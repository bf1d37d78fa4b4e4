package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func wantOutput(t *testing.T, line, want string) {
	t.Helper()
	if got := expect(t, exitDone, line, ""); got != want {
		t.Errorf("%s:\n%s\nwant:\n%s", line, got, want)
	}
}

func TestQueryPrintsWhatItsFlagsSelect(t *testing.T) {
	inScratch(t)
	for _, input := range []string{"ships.csv", "-"} { // the second changes nothing
		wantOutput(t, "import ships --json --data store "+input, `{"read":3,"written":3,"rejected":0}`+"\n")
	}
	const (
		header = "id,time,lon,lat,SOG,name\n"
		first  = "007,2024-01-31T10:00:00Z,-74.1,40.6,12.5,'=Ane\n"
		second = "b,2024-01-31T10:00:30.25Z,179.5,-10,,\"Tug, small\"\n"
		third  = "007,2024-01-31T10:01:00Z,-74,40.7,3,\n"
	)
	for flags, want := range map[string]string{
		"":                            header + first + second + third,
		"--bbox -74.1,40.6,-74,40.7":  header + first + third,
		"--bbox 179,-90,-74.05,90":    header + first + second,
		"--to 2024-01-31T10:01:00Z":   header + first + second,
		"--from 2024-01-31T10:01:00Z": header + third,
		"--id 7":                      header,
		"--id b --id 007 --limit 2":   header + first + second,
		"--where 'SOG != 12.5'":       header + third,
		"--limit 1 --raw":             header + strings.Replace(first, "'", "", 1),
		"--count":                     "3\n",
		"--count --limit 2":           "2\n",
		"--id b --attrs none":         "id,time,lon,lat\nb,2024-01-31T10:00:30.25Z,179.5,-10\n",

		"--where 'SOG > 1' --where 'SOG < 4' --format ndjson": `{"id":"007","time":"2024-01-31T10:01:00Z","lon":-74,"lat":40.7,"attrs":{"SOG":3.0}}` + "\n",
		"--limit 1 --attrs SOG --format table":                "id   time                  lon    lat   SOG\n007  2024-01-31T10:00:00Z  -74.1  40.6  12.5\n",
	} {
		wantOutput(t, "query ships --order time --data store "+flags, want)
	}
	if got := expect(t, exitDone, "query ships --count --explain --data store", "points returned        3\n"); got != "3\n" {
		t.Errorf("--explain spoils the answer: %q", got)
	}
	wantOutput(t, "query ships --id b --attrs none -o out.ndjson --data store", "")
	if got, err := os.ReadFile("out.ndjson"); err != nil || !json.Valid(got) {
		t.Errorf("out.ndjson: %q, %v", got, err)
	}
}

func TestAMisspeltAttributeGivesAnEmptyAnswerAndANote(t *testing.T) {
	inScratch(t)
	expect(t, exitDone, "import ships ships.csv --data store", "")
	const note = `no point has the attribute "sog"; the attributes are: SOG, name` + "\n"
	for flags, want := range map[string]string{"--count": "0\n", "--attrs none": "id,time,lon,lat\n"} {
		if got := expect(t, exitDone, "query ships --where sog>1 --data store "+flags, note); got != want {
			t.Errorf("%s: got %q, want %q", flags, got, want)
		}
	}
}

func TestARawExportImportsAgainToTheSameIdentities(t *testing.T) {
	inScratch(t)
	text := []byte("key,at,x,y,id,vehicle_id,timestamp,latitude,longitude,Lon\n")
	for i, id := range []string{"007", "=1", "# a", " padded ", "a,\"\"b\"\"", "two\nlines", "NA", "é"} {
		text = fmt.Appendf(text, "\"%s\",%04d-01-01T00:00:00.000001Z,-180,0.000000%d,1,2,2020-01-01,3,4,5\n", id, 1+i*200, i)
	}
	writeFile(t, "odd.csv", string(text))
	expect(t, exitDone, "import a odd.csv --id key --time at --lon x --lat y --strict --data store", "")
	expect(t, exitDone, "query a --raw -o export.csv --data store", "")
	expect(t, exitDone, "import b export.csv --strict --data store", "8 written")
	const identities = " --order time --attrs none --format ndjson --data store"
	wantOutput(t, "query b"+identities, expect(t, exitDone, "query a"+identities, ""))
}

func TestADryRunNeedsNoStoreAndMakesNone(t *testing.T) {
	inScratch(t)
	if got := expect(t, exitDone, "import ships ships.csv --dry-run", "3 good (dry run"); !strings.Contains(got, "Tug, small") {
		t.Errorf("the preview is %q", got)
	}
	got := expect(t, exitDone, "import ships ships.csv --dry-run --json --data store", "3 good (dry run")
	if !strings.HasPrefix(got, `{"read":3,"written":3,"rejected":0,"mappings":[{"input":"ships.csv",`) || !strings.Contains(got, `"id":["mmsi"]`) {
		t.Errorf("the report is %q", got)
	}
	if _, err := os.Stat("store"); err == nil {
		t.Error("a store was made")
	}
}

func TestStreamAndAdminDescribeTheStore(t *testing.T) {
	inScratch(t)
	expect(t, exitDone, "import ships ships.csv --data store", "")
	const stream = `\{"name":"ships","points":3,"bytes":[1-9]\d*,"first":"2024-01-31T10:00:00Z","last":"2024-01-31T10:01:00Z",` +
		`"bbox":\[-74.1,-10,179.5,40.7\],"attrs":\["SOG","name"\],"shards":1,"subdomains":1,"max_future":"24h","retention":"forever"\}`
	for _, step := range [][2]string{
		{"admin compact --json", `\{"bytes":[1-9]\d*\}`},
		{"stream show ships --json", stream},
		{"stream list --json", `\[` + stream + `\]`},
		{"stream show ships", `(?s)name +ships\npoints +3\n.*\nbbox +-74.1,-10,179.5,40.7\nattributes +SOG, name\n.*`},
		{"stream list", `name .*\nships +3 .*`},
		{"admin status --json", `\{"healthy":true,"problems":\[\],"nodes":\[\{"name":".+","addr":"","zone":"","state":"up","roles":\[.+\],"full":false\}\],` +
			`"catalog":\{.+\},"groups":\[\{"id":1,"leader":".+","replicas":\[".+"\],"caught_up":\[".+"\]\}\],"transfers":\[\],"warnings":\[\]\}`},
		{"admin status", `(?s)healthy\n.* up .*`},
		{"admin subdomains ships --json", `\[\{"id":\d+,"from":".+Z","to":".+Z","hilbert_from":0,"hilbert_to":\d+,"group":1,"points":3,"bytes":\d+\}\]`},
		{"admin subdomains ships", `id +from .*\n\d+ .* 0-\d+ +1 +3 .*`},
		{"admin verify --json", `\{"tables":1,"bytes":\d+,"problems":\[\]\}`},
		{"admin verify", `ok: 1 table, .*`},
		{"stream drop ships --yes --json", `\{"dropped":"ships"\}`},
		{"stream list --json", `\[\]`},
	} {
		if got := expect(t, exitDone, step[0]+" --data store", ""); !regexp.MustCompile(`^` + step[1] + `\n$`).MatchString(got) {
			t.Errorf("%s:\n%s\nwant %s", step[0], got, step[1])
		}
	}
}

func TestDamageFailsVerifyAndAnExportButNotADrop(t *testing.T) {
	inScratch(t)
	expect(t, exitDone, "import ships ships.csv --data store", "")
	expect(t, exitDone, "admin compact --data store", "Compacted")
	err := filepath.WalkDir("store", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".sst" {
			return err
		}
		expect(t, exitDone, "admin inspect "+path, "")
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		data[len(data)-1] ^= 1 // in the footer, which every read needs
		defer writeFile(t, path, string(data))
		return os.Remove(path) // a table may have several names, and each gets its own flip
	})
	if err != nil {
		t.Fatal(err)
	}
	if got := expect(t, exitFailed, "admin verify --data store", "the store fails its checks"); !strings.Contains(got, ".sst") {
		t.Errorf("verify names no table: %q", got)
	}
	expect(t, exitFailed, "query ships -o out.csv --data store", "damaged")
	if _, err := os.Stat("out.csv"); err == nil {
		t.Error("the failed export left a file")
	}
	expect(t, exitDone, "delete ships --near -74.1,40.7 --radius 1000km --yes --data store", "an unknown number")
	expect(t, exitDone, "stream drop ships --yes --data store", "Removed")
}

func TestServeAnswersAtItsAddressUntilToldToStop(t *testing.T) {
	inScratch(t)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	logs, stderr := io.Pipe()
	status := make(chan int, 1)
	go func() {
		defer stderr.Close()
		status <- run(ctx, words("serve --data store --listen 127.0.0.1:0"), nil, io.Discard, stderr)
	}()
	addr := ""
	for lines := bufio.NewScanner(logs); addr == "" && lines.Scan(); {
		if m := regexp.MustCompile(`msg=serving grpc=(\S+)`).FindStringSubmatch(lines.Text()); m != nil {
			addr = m[1]
		}
	}
	if addr == "" {
		t.Fatalf("serve exited with %d before serving", <-status)
	}
	go func() { _, _ = io.Copy(io.Discard, logs) }()

	expect(t, exitDone, "import ships - --addr '"+addr+"'", "3 written")
	t.Setenv("OCTRAIL_ADDR", addr)
	wantOutput(t, "query ships --count", "3\n")
	expect(t, exitFailed, "query ships --data store", addr)
	if stop(); <-status != exitDone {
		t.Error("serve failed")
	}
	wantOutput(t, "query ships --count --data store", "3\n")
}
