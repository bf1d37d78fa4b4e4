package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const ships = `mmsi,time,lon,lat,SOG,name
007,2024-01-31T10:00:00Z,-74.1,40.6,12.5,=Ane
007,2024-01-31T10:01:00Z,-74,40.7,3,
b,2024-01-31T10:00:30.25Z,179.5,-10,,"Tug, small"
`

var wordSyntax = regexp.MustCompile(`'[^']*'|\S+`)

// words splits a command line as a shell would, knowing only single quotes.
func words(line string) []string {
	args := wordSyntax.FindAllString(line, -1)
	for i := range args {
		args[i] = strings.Trim(args[i], "'")
	}
	return args
}

// expect runs a command line, and fails unless it exits with status and says cause on standard error.
func expect(t *testing.T, status int, line, cause string) (stdout string) {
	t.Helper()
	var out, errs strings.Builder
	got := run(t.Context(), words(line), strings.NewReader(ships), &out, &errs)
	if got != status || !strings.Contains(errs.String(), cause) || status == exitUsage && out.Len() > 0 {
		t.Errorf("%s: exit %d, want %d and %q\nstdout: %s\nstderr: %s", line, got, status, cause, &out, &errs)
	}
	return out.String()
}

func writeFile(t *testing.T, name, text string) {
	t.Helper()
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// inScratch moves to a directory that holds only ships.csv. Its OCTRAIL_ADDR is
// no address, so that no command can reach a server that the test did not start.
func inScratch(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("OCTRAIL_ADDR", "nowhere")
	writeFile(t, "ships.csv", ships)
}

func eachCommand(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, sub := range cmd.Commands() {
		eachCommand(sub, visit)
	}
}

func TestEveryHelpHasExamplesThatParse(t *testing.T) {
	eachCommand(newRootCommand(), func(cmd *cobra.Command) {
		help := expect(t, exitDone, strings.TrimPrefix(cmd.CommandPath(), "octrail")+" --help", "")
		if !strings.Contains(cmd.Example, cmd.CommandPath()+" ") && !strings.Contains(cmd.Example+"\n", cmd.CommandPath()+"\n") ||
			!strings.Contains(help, cmd.Example) {
			t.Errorf("%s --help has no example of itself:\n%s", cmd.CommandPath(), help)
		}
		for line := range strings.Lines(cmd.Example) {
			_, args, _ := strings.Cut(line, "octrail ")
			root, reached := newRootCommand(), false
			eachCommand(root, func(cmd *cobra.Command) {
				if !cmd.HasSubCommands() {
					cmd.RunE = func(*cobra.Command, []string) error { reached = true; return nil }
				}
			})
			root.SetArgs(words(args))
			if err := root.Execute(); err != nil || !reached {
				t.Errorf("%s: %v", line, err)
			}
		}
	})
}

func TestTheQueryExamplesRun(t *testing.T) {
	inScratch(t)
	writeFile(t, "harbours.geojson", `{"type":"Feature","id":"Newark","geometry":{"type":"Polygon","coordinates":[[[-75,40],[-74,40],[-74,41]]]}}`)
	expect(t, exitDone, "import ships ships.csv --data store", "")
	expect(t, exitDone, "import taxis ships.csv --data store", "")
	for _, cmd := range []*cobra.Command{
		newQueryCommand(), newTrackCommand(), newLatestCommand(), newNearestCommand(), newCountCommand(), newVisitsCommand(), newEncountersCommand(),
	} {
		for line := range strings.Lines(cmd.Example) {
			expect(t, exitDone, strings.TrimPrefix(line, "  octrail ")+" --data store", "")
		}
	}
}

func TestTheDocsNameEveryCommandAndFlag(t *testing.T) {
	pages, _ := filepath.Glob(filepath.Join("..", "..", "docs", "*.md"))
	var text []byte
	for _, page := range pages {
		content, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		text = append(text, content...)
	}
	eachCommand(newRootCommand(), func(cmd *cobra.Command) {
		names := []string{cmd.CommandPath()}
		cmd.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, "--"+f.Name) })
		for _, name := range names {
			if !regexp.MustCompile(name + `[^\w-]`).Match(text) {
				t.Errorf("the docs leave out %s", name)
			}
		}
	})
}

func TestWrongUsageExitsWith2NamingItsCauseAndTouchesNothing(t *testing.T) {
	inScratch(t)
	for line, cause := range map[string]string{
		"":                                "name a command",
		"qurey s --count":                 "did you mean query?",
		"stream zzzzzz":                   "choose from drop, list, set, show",
		"help frob":                       `unknown command "frob"`,
		"query":                           "STREAM is missing",
		"query Ships":                     `stream name "Ships" must be 1 to 64`,
		"stream drop a/b":                 `stream name "a/b" must be 1 to 64`,
		"query ''":                        "STREAM is empty",
		"query s --where SOG > 10":        "a value with spaces needs quotes",
		"watch s --dwell 1m":              "--dwell is for --events",
		"watch s --events":                "--events needs a region",
		"watch s --resume ''":             "--resume names no token",
		"watch s --resume x -o ships.csv": "-o would replace",
		"query s --frob":                  "unknown flag: --frob",
		"query s --bbox":                  "needs an argument: --bbox",
		"query s --bbox 1,2,3 -o out.csv": "--bbox: ",
		"query s --from yesterday":        "--from: ",
		"query s --limit -1":              "--limit: ",
		"query s --where 'a=\xff'":        "not UTF-8",
		"query s --format xml":            `format "xml"`,
		"query s -o out.xlsx":             "cannot write a .xlsx file",
		"query s -o ''":                   "-o names no file",
		"query s --timeout soon":          "--timeout",
		"query s -o out.csv":              `OCTRAIL_ADDR: address "nowhere"`,
		"query s --addr nowhere":          `--addr: address "nowhere"`,
		"query s --addr ''":               "--addr names no server",
		"query s --data ''":               "--data names no directory",
		"query s --data d --addr nowhere": "not both",
		"import s":                        "FILE|DIR|- is missing",
		"import s - --data d --id ''":     "--id is empty",
		"import s - --data d --tz Mars":   "--tz",
		"admin compact '' --data d":       "STREAM is empty",
		"serve --listen 127.0.0.1:0":      "pass --data",
		"serve --data d --listen ''":      "--listen names no address",
		"serve --data d --memory lots":    "want a size",
		"serve --data d --listen 127.0.0.1:0 --memory 512": "64MiB or more",
	} {
		expect(t, exitUsage, line, cause)
	}
	if left, err := os.ReadDir("."); err != nil || len(left) != 1 {
		t.Errorf("left %v, %v", left, err)
	}
}

func TestAFailureExitsWith1NamingItsCause(t *testing.T) {
	inScratch(t)
	expect(t, exitDone, "import ships ships.csv --data store", "")
	writeFile(t, "bad.csv", "id,time,lon,lat\na,2024-01-31,181,0\n")
	writeFile(t, "empty.csv", "")
	for line, cause := range map[string]string{
		"query boats --data store -o out.csv":      "ships",
		"query ships --data typo":                  "there is no store in typo",
		"query ships --data store -o no/out.csv":   "cannot write no/out.csv",
		"query ships --data store --timeout 1ns":   "not done within --timeout 1ns",
		"import ships absent\x1b.csv --data typo":  `absent\x1b.csv`,
		"import ships bad.csv --data store":        "no row was good",
		"import ships empty.csv --data store":      "no rows",
		"import s - bad.csv --data store --strict": "--strict: 1 row rejected",
		"stream drop ships --data store":           "stream ships and its 3 points for good, and there is no terminal to ask on: pass --yes",
		"stream drop boats --data store --yes":     "ships",
		"admin inspect ships.csv":                  "ships.csv",
	} {
		expect(t, exitFailed, line, cause)
	}
	for _, name := range []string{"out.csv", "typo"} {
		if _, err := os.Stat(name); err == nil {
			t.Errorf("%s was left behind", name)
		}
	}
}

type failingWriter struct{ err error }

func (w failingWriter) Write([]byte) (int, error) { return 0, w.err }

func TestAClosedOutputIsNoFailureAndHidesNone(t *testing.T) {
	inScratch(t)
	expect(t, exitDone, "import ships ships.csv --data store", "")
	writeFile(t, "bad.csv", "id,time,lon,lat\na,2024-01-31,181,0\n")
	for _, c := range []struct {
		line string
		err  error
		want int
	}{
		{"query ships --data store", syscall.EPIPE, exitDone},
		{"query ships --data store", syscall.ENOSPC, exitFailed},
		{"import ships ships.csv --json --data store", syscall.EPIPE, exitDone},
		{"import ships ships.csv bad.csv --json --strict --data store", syscall.EPIPE, exitFailed},
		{"import ships ships.csv bad.csv --dry-run --strict", syscall.EPIPE, exitFailed},
	} {
		if got := run(t.Context(), words(c.line), nil, failingWriter{c.err}, io.Discard); got != c.want {
			t.Errorf("%s, with %v: exit %d, want %d", c.line, c.err, got, c.want)
		}
	}
}

func TestAClosedPipeForRejectsFailsTheImport(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs /dev/fd to open a pipe that has no reader")
	}
	inScratch(t)
	writeFile(t, "bad.csv", "id,time,lon,lat\na,2024-01-31,181,0\n")
	r, w, err := os.Pipe()
	if err != nil || r.Close() != nil {
		t.Fatal(err)
	}
	defer w.Close()
	expect(t, exitFailed, fmt.Sprint("import ships bad.csv ships.csv --data store --rejects /dev/fd/", w.Fd()), "broken pipe")
}

func TestOnlyYesConfirms(t *testing.T) {
	for answer, want := range map[string]bool{"y\n": true, "YES\r\n": true, "\n": false, "no\n": false, "": false} {
		if err := confirm(t.Context(), strings.NewReader(answer), io.Discard, "Sure?"); (err == nil) != want {
			t.Errorf("%q: %v", answer, err)
		}
	}
}
