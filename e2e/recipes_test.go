package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// Each line of the page that begins with $ is run, in order. What follows a cat is a file to make,
// and a watch is interrupted once it has printed what is shown.
func TestTheRecipesPrintWhatTheyShow(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../docs/recipes.md")
	must(t, err)
	s, files := newStore(t).start(), make(map[string]string)
	commands := regexp.MustCompile("(?m)^\\$ (cat|octrail) (.*)\n((?:[^$`\n].*\n)*)").FindAllStringSubmatch(string(page), -1)
	for _, command := range commands {
		program, args, shown := command[1], words(command[2]), command[3]
		if program == "cat" {
			files[args[0]] = filepath.Join(t.TempDir(), args[0])
			must(t, os.WriteFile(files[args[0]], []byte(shown), 0o600))
			continue
		}
		for i, arg := range args {
			if path, found := files[arg]; found {
				args[i] = path
			}
		}
		if args[0] == "watch" {
			w := s.watchStream(args[1], args[2:]...)
			w.want(strings.Split(strings.TrimSuffix(shown, "\n"), "\n")...)
			w.interrupt()
		} else if got := s.output(args...); got != shown {
			t.Errorf("octrail %s prints:\n%s", command[2], got)
		}
	}
	if want := strings.Count(string(page), "\n$ "); len(commands) != want || want == 0 {
		t.Errorf("ran %d of %d commands", len(commands), want)
	}
}
