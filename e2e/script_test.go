package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// A script in testdata is a list of cases, each of which starts on an empty store:
//
//	== NAME          begins a case
//	< TEXT           a line of the next command's standard input
//	$ WORDS          a command, after `octrail`; 'quotes' keep spaces in a word
//	> TEXT           a line of its output, which must be exactly these lines
//	~ TEXT           or text that its output holds
//	! STATUS TEXT    its exit status, by default 0, and text that stderr holds
//	# TEXT           a comment
type script struct {
	name, path string
	steps      []*step
}

type step struct {
	line        int
	stdin       string
	args        []string
	status      int
	stdout      *string // nil: not compared
	stdoutHolds []string
	stderrHolds []string
}

// words splits a command line as a shell would, for the little that is used here.
func words(line string) []string {
	found := regexp.MustCompile(`'[^']*'|\S+`).FindAllString(line, -1)
	for i := range found {
		found[i] = strings.Trim(found[i], "'")
	}
	return slices.Clip(found) // so that each append copies
}

func readScripts(t *testing.T, path string) []*script {
	text, err := os.ReadFile(path)
	must(t, err)
	var scripts []*script
	var stdin strings.Builder
	var last *step
	for i, line := range strings.Split(string(text), "\n") {
		switch mark, rest, _ := strings.Cut(line, " "); {
		case mark == "" && rest == "", mark == "#":
		case mark == "==":
			scripts, last = append(scripts, &script{name: rest, path: path}), nil
		case mark == "<":
			stdin.WriteString(rest + "\n")
		case mark == "$" && len(scripts) > 0:
			last = &step{line: i + 1, stdin: stdin.String(), args: words(rest)}
			stdin.Reset()
			s := scripts[len(scripts)-1]
			s.steps = append(s.steps, last)
		case mark == ">" && last != nil:
			if last.stdout == nil {
				last.stdout = new(string)
			}
			*last.stdout += rest + "\n"
		case mark == "~" && last != nil:
			last.stdoutHolds = append(last.stdoutHolds, rest)
		case mark == "!" && last != nil:
			status, holds, _ := strings.Cut(rest, " ")
			last.status, err = strconv.Atoi(status)
			must(t, err)
			last.stderrHolds = append(last.stderrHolds, holds)
		default:
			t.Fatalf("%s:%d: %q does not belong here", path, i+1, line)
		}
	}
	return scripts
}

// difference says how an outcome is not the expected one, or returns "".
func (s *step) difference(o outcome) string {
	if o.status != s.status {
		return "want exit status " + strconv.Itoa(s.status)
	}
	if s.stdout != nil && o.stdout != *s.stdout {
		return "want stdout:\n" + *s.stdout
	}
	for _, text := range s.stdoutHolds {
		if !strings.Contains(o.stdout, text) {
			return "want on stdout: " + text
		}
	}
	for _, text := range s.stderrHolds {
		if !strings.Contains(o.stderr, text) {
			return "want on stderr: " + text
		}
	}
	return ""
}

func (s *step) writes() bool {
	return s.args[0] == "import" || s.args[0] == "delete" && s.status == 0 || s.args[0] == "stream" && (s.args[1] == "drop" || s.args[1] == "set")
}

// Every case must hold wherever its points happen to lie.
func TestScriptsHoldInEveryStateOfTheStore(t *testing.T) {
	t.Parallel()
	states := []struct {
		name       string
		served     bool
		afterWrite func(*store)
	}{
		{"in C0", true, func(*store) {}},
		{"after compact", true, func(s *store) { s.output("admin", "compact") }},
		{"after a restart", true, func(s *store) { s.stop(); s.start() }},
		{"after kill -9", true, func(s *store) { s.kill(); s.start() }},
		{"with --data", false, func(*store) {}},
	}
	for _, script := range allScripts(t) {
		for _, state := range states {
			t.Run(script.name+"/"+state.name, func(t *testing.T) {
				t.Parallel()
				s := newStore(t)
				if state.served {
					s.start()
				}
				script.play(t, s.run, func() { state.afterWrite(s) })
			})
		}
	}
}

func TestScriptsHoldOnACluster(t *testing.T) {
	c := newCluster(t, nil, nil, nil)
	connected := c.connect()
	for _, script := range allScripts(t) {
		t.Run(script.name, func(t *testing.T) { script.play(t, c.run, func() {}) })
		streams, err := connected.Streams(t.Context())
		must(t, err)
		for _, stream := range streams {
			must(t, connected.DropStream(t.Context(), stream.Name))
		}
	}
}

func allScripts(t *testing.T) (scripts []*script) {
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatal("found no scripts:", err)
	}
	for _, path := range paths {
		scripts = append(scripts, readScripts(t, path)...)
	}
	return scripts
}

func (s *script) play(t *testing.T, run func(stdin string, args ...string) outcome, afterWrite func()) {
	for _, step := range s.steps {
		o := run(step.stdin, step.args...)
		if difference := step.difference(o); difference != "" {
			t.Fatalf("%s:%d: octrail %q\n%s\ngot %v", s.path, step.line, step.args, difference, o)
		}
		if step.writes() {
			afterWrite()
		}
	}
}
