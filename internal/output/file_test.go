package output_test

import (
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/octrail/octrail/internal/output"
)

func writing(text string, failure error) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return errors.Join(err, failure)
	}
}

func wantFiles(t *testing.T, dir string, want map[string]string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	got := make(map[string]string)
	for _, entry := range entries {
		text, readErr := os.ReadFile(filepath.Join(dir, entry.Name()))
		got[entry.Name()], err = string(text), errors.Join(err, readErr)
	}
	if err != nil || !maps.Equal(got, want) {
		t.Fatalf("the directory holds %q, want %q: %v", got, want, err)
	}
}

func TestAFailedExportLeavesThePathAsItWas(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "out.csv")
	for _, step := range []struct {
		text    string
		failure error
		want    map[string]string
	}{
		{"half", errFull, nil},
		{"whole", nil, map[string]string{"out.csv": "whole"}},
		{"half", errFull, map[string]string{"out.csv": "whole"}},
		{"new", nil, map[string]string{"out.csv": "new"}},
	} {
		if err := output.WriteFile(path, writing(step.text, step.failure)); !errors.Is(err, step.failure) {
			t.Fatalf("got %v, want %v", err, step.failure)
		}
		wantFiles(t, dir, step.want)
	}
}

func TestAnExportFollowsALinkAndKeepsAFilePrivate(t *testing.T) {
	dir := t.TempDir()
	file, link := filepath.Join(dir, "file"), filepath.Join(dir, "link")
	if err := errors.Join(os.WriteFile(file, nil, 0o600), os.Symlink(file, link), output.WriteFile(link, writing("new", nil))); err != nil {
		t.Fatal(err)
	}
	wantFiles(t, dir, map[string]string{"file": "new", "link": "new"})
	if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("%v, %v", info, err)
	}
}

func TestAPathThatCannotBeWrittenIsNamed(t *testing.T) {
	dir := t.TempDir()
	for _, path := range []string{dir, filepath.Join(dir, "absent", "out.csv")} {
		if err := output.WriteFile(path, writing("x", nil)); err == nil || !strings.HasPrefix(err.Error(), "cannot write "+path+": ") {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestAnExtensionChoosesTheFormatOrIsRefused(t *testing.T) {
	for path, want := range map[string]output.Format{
		"a.CSV": output.FormatCSV, "v1.2/a": output.FormatCSV, "a.jsonl": output.FormatNDJSON, "a.txt": output.FormatTable,
		"a.json": "", "a.csv.gz": "",
	} {
		if got, err := output.FormatOfPath(path); got != want || (err != nil) != (want == "") {
			t.Errorf("%s: got %q, %v", path, got, err)
		}
	}
}
