package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// edit replaces text in one source file, for one build. The file itself is not touched.
type edit struct {
	file     string // from the repository's root, or from Go's if it begins with goSource
	old, new string // old must occur exactly once
}

const goSource = "GOROOT/"

// steeringEdits open the three places where a node meets the world.
func steeringEdits() []edit {
	return []edit{
		// The monotonic clock is left alone, as it is when a machine's time is set.
		{goSource + "src/time/time.go", "func Now() Time {\n\tsec, nsec, mono := runtimeNow()\n",
			"var SkewSeconds = func() int64 { return 0 }\n\n" +
				"func Now() Time {\n\tsec, nsec, mono := runtimeNow()\n\tsec += SkewSeconds()\n"},
		// On loopback every call comes from 127.0.0.1, and a proxy could not tell whose it is.
		{goSource + "src/net/dial.go", "func (d *Dialer) DialContext(ctx context.Context, network, address string) (Conn, error) {\n",
			"var DialFrom Addr\n\n" +
				"func (d *Dialer) DialContext(ctx context.Context, network, address string) (Conn, error) {\n" +
				"\tbound := *d\n\tbound.LocalAddr, d = DialFrom, &bound\n"},
		{"internal/vfs/os.go", "func OS() FS { return osFS{} }", "func OS() FS { return System }\n\nvar System FS = osFS{}"},
	}
}

// steeringSource is added to the command, and connects those places to package steered.
const steeringSource = `package main

import (
	"net"
	"os"
	"time"

	"github.com/octrail/octrail/internal/steered"
	"github.com/octrail/octrail/internal/vfs"
)

func init() {
	dir := os.Getenv(steered.DirVariable)
	if dir == "" {
		return
	}
	disk, err := steered.OpenDisk(dir, vfs.System)
	if err != nil {
		panic(err)
	}
	vfs.System, time.SkewSeconds = disk, disk.Knobs.SkewSeconds.Load
	net.DialFrom = &net.TCPAddr{IP: net.ParseIP(os.Getenv(steered.SourceVariable))}
}
`

// build compiles a server that can be steered, with any further edits, into dir.
func build(ctx context.Context, root, dir string, edits ...edit) (binary string, err error) {
	sources, err := editedSources(ctx, root, append(steeringEdits(), edits...))
	if err != nil {
		return "", err
	}
	sources[filepath.Join(root, "cmd/octrail/steering.go")] = steeringSource
	overlay := make(map[string]string)
	for path, text := range sources {
		overlay[path] = filepath.Join(dir, fmt.Sprintf("%d-%s.txt", len(overlay), filepath.Base(path)))
		if err := os.WriteFile(overlay[path], []byte(text), 0o600); err != nil {
			return "", err
		}
	}
	steered, err := filepath.Glob(filepath.Join(root, "bench/faults/steered/*.go"))
	if err != nil {
		return "", err
	}
	for _, path := range steered {
		overlay[filepath.Join(root, "internal/steered", filepath.Base(path))] = path
	}
	listing, err := json.Marshal(map[string]any{"Replace": overlay})
	if err != nil {
		return "", err
	}
	binary, overlayFile := filepath.Join(dir, "octrail"), filepath.Join(dir, "overlay.json")
	if err := os.WriteFile(overlayFile, listing, 0o600); err != nil {
		return "", err
	}
	_, err = goCommand(ctx, root, "build", "-overlay", overlayFile, "-o", binary, "./cmd/octrail")
	return binary, err
}

// editedSources returns the new text of each file, by its whole path.
func editedSources(ctx context.Context, root string, edits []edit) (map[string]string, error) {
	goRoot, err := goCommand(ctx, root, "env", "GOROOT")
	if err != nil {
		return nil, err
	}
	sources := make(map[string]string)
	for _, e := range edits {
		path := filepath.Join(root, e.file)
		if rest, isGo := strings.CutPrefix(e.file, goSource); isGo {
			path = filepath.Join(goRoot, rest)
		}
		if _, read := sources[path]; !read {
			text, err := os.ReadFile(path)
			if err != nil {
				return nil, err
			}
			sources[path] = string(text)
		}
		if n := strings.Count(sources[path], e.old); n != 1 {
			return nil, fmt.Errorf("%s has this text %d times, not once; bring its edit in bench/faults up to date:\n%s", path, n, e.old)
		}
		sources[path] = strings.Replace(sources[path], e.old, e.new, 1)
	}
	return sources, nil
}

func goCommand(ctx context.Context, root string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "go", args...)
	var complaints strings.Builder
	cmd.Dir, cmd.Env, cmd.Stderr = root, append(os.Environ(), "CGO_ENABLED=0"), &complaints
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w\n%s", args[0], err, &complaints)
	}
	return strings.TrimSpace(string(output)), nil
}
