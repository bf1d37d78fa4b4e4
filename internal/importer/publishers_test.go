package importer

import (
	"encoding/csv"
	"path/filepath"
	"strings"
	"testing"
)

func TestFilesOfManyPublishersGiveTheirPoint(t *testing.T) {
	for _, part := range strings.Split(readFile(t, filepath.Join("testdata", "publishers.txt")), "\n-- ")[1:] {
		title, text, _ := strings.Cut(part, " --\n")
		command, id, _ := strings.Cut(title, " = ")
		r := csv.NewReader(strings.NewReader(command))
		r.Comma = ' '
		words, err := r.Read()
		must(t, err)
		t.Run(words[0], func(t *testing.T) {
			values := map[string][]string{"attrs": {"none"}}
			for i := 1; i < len(words); i += 2 {
				values[strings.TrimPrefix(words[i], "--")] = words[i+1 : i+2]
			}
			options, err := ParseOptions(values)
			must(t, err)
			writeFiles(t, words[0], text+"\n")
			o := importPaths(t, options, words[0])
			if want := id + " 2024-01-31T08:15:00Z -3.5 51.25"; o.err != nil || len(o.points) != 1 || o.lines()[0] != want {
				t.Errorf("got %q, %v; want %s", o.lines(), o.err, want)
			}
		})
	}
}
