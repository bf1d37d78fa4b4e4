// Package overlay builds changed copies of a program, so that the product needs no
// switch that only an experiment would use. No source file is touched.
package overlay

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Edit replaces text in one source file, for one build.
type Edit struct {
	File     string // from the repository's root, or from Go's if it begins with GoSource
	Old, New string // Old must occur exactly once; if it is empty, New is a file to add
}

// GoSource begins the name of a file of Go's own.
const GoSource = "GOROOT/"

// Build compiles the package in a directory of the repository at root, with edits.
// It leaves the edited files beside the binary.
func Build(ctx context.Context, root, pkg, binary string, edits []Edit) error {
	root, err := filepath.Abs(root)
	if err != nil {
		return err
	}
	if binary, err = filepath.Abs(binary); err != nil {
		return err
	}
	sources, err := Sources(ctx, root, edits)
	if err != nil {
		return err
	}
	dir, replaced := filepath.Dir(binary), make(map[string]string)
	for path, text := range sources {
		replaced[path] = filepath.Join(dir, fmt.Sprintf("%d-%s.txt", len(replaced), filepath.Base(path)))
		if err := os.WriteFile(replaced[path], []byte(text), 0o600); err != nil {
			return err
		}
	}
	listing, err := json.Marshal(map[string]any{"Replace": replaced})
	if err != nil {
		return err
	}
	overlayFile := filepath.Join(dir, "overlay.json")
	if err := os.WriteFile(overlayFile, listing, 0o600); err != nil {
		return err
	}
	_, err = goCommand(ctx, filepath.Join(root, pkg), "build", "-overlay", overlayFile, "-o", binary, ".")
	return err
}

// Sources returns the new text of each file, by its path.
func Sources(ctx context.Context, root string, edits []Edit) (map[string]string, error) {
	goRoot, err := goCommand(ctx, root, "env", "GOROOT")
	if err != nil {
		return nil, err
	}
	sources := make(map[string]string)
	for _, e := range edits {
		path := filepath.Join(root, e.File)
		if rest, isGo := strings.CutPrefix(e.File, GoSource); isGo {
			path = filepath.Join(goRoot, rest)
		}
		if e.Old == "" {
			sources[path] = e.New
			continue
		}
		if _, read := sources[path]; !read {
			text, err := os.ReadFile(path)
			if err != nil {
				return nil, err
			}
			sources[path] = string(text)
		}
		if n := strings.Count(sources[path], e.Old); n != 1 {
			return nil, fmt.Errorf("%s has this text %d times, not once; bring its edit in bench/ up to date:\n%s", path, n, e.Old)
		}
		sources[path] = strings.Replace(sources[path], e.Old, e.New, 1)
	}
	return sources, nil
}

func goCommand(ctx context.Context, dir string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "go", args...)
	var complaints strings.Builder
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), "CGO_ENABLED=0"), &complaints
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w\n%s", args[0], err, &complaints)
	}
	return strings.TrimSpace(string(output)), nil
}
