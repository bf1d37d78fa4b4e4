package main

import (
	"context"
	"os"
	"path/filepath"

	"github.com/octrail/octrail/bench/overlay"
)

// steeringEdits open the three places where a node meets the world.
func steeringEdits() []overlay.Edit {
	return []overlay.Edit{
		// The monotonic clock is left alone, as it is when a machine's time is set.
		{File: overlay.GoSource + "src/time/time.go", Old: "func Now() Time {\n\tsec, nsec, mono := runtimeNow()\n",
			New: "var SkewSeconds = func() int64 { return 0 }\n\n" +
				"func Now() Time {\n\tsec, nsec, mono := runtimeNow()\n\tsec += SkewSeconds()\n"},
		// On loopback every call comes from 127.0.0.1, and a proxy could not tell whose it is.
		{File: overlay.GoSource + "src/net/dial.go", Old: "func (d *Dialer) DialContext(ctx context.Context, network, address string) (Conn, error) {\n",
			New: "var DialFrom Addr\n\n" +
				"func (d *Dialer) DialContext(ctx context.Context, network, address string) (Conn, error) {\n" +
				"\tbound := *d\n\tbound.LocalAddr, d = DialFrom, &bound\n"},
		{File: "internal/vfs/os.go", Old: "func OS() FS { return osFS{} }", New: "func OS() FS { return System }\n\nvar System FS = osFS{}"},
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
func build(ctx context.Context, root, dir string, edits ...overlay.Edit) (binary string, err error) {
	edits = append(edits, overlay.Edit{File: "cmd/octrail/steering.go", New: steeringSource})
	steered, err := filepath.Glob(filepath.Join(root, "bench/faults/steered/*.go"))
	if err != nil {
		return "", err
	}
	for _, path := range steered {
		text, err := os.ReadFile(path)
		if err != nil {
			return "", err
		}
		edits = append(edits, overlay.Edit{File: "internal/steered/" + filepath.Base(path), New: string(text)})
	}
	binary = filepath.Join(dir, "octrail")
	return binary, overlay.Build(ctx, root, "cmd/octrail", binary, append(steeringEdits(), edits...))
}
