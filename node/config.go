package node

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Config describes a node. Only Dir is required.
type Config struct {
	// Dir is the data directory. It is made if need be.
	Dir string

	// Listen is the gRPC address, HOST:PORT. If it is empty the node opens no
	// port at all, and is reached through Node.Dial. Port 0 picks a free one.
	Listen string
	// HTTP is the address of /healthz and /readyz. By default it is the port
	// after Listen's, or a free one if that is 0.
	HTTP string
	// Insecure allows addresses other than loopback, where anyone who can reach
	// them can read, write and drop everything.
	Insecure bool

	// Name and Zone label the node. Each defaults to what it was at the last
	// start, and the first Name to the host's.
	Name, Zone string

	// Memory is the bytes that the node sizes its buffers and caches for: 1 GiB
	// by default, and at least 64 MiB. For the process to stay near it, give the
	// same number to debug.SetMemoryLimit.
	Memory int64

	// Logger is silent if nil.
	Logger *slog.Logger
}

// DefaultMemory is what a zero Config.Memory stands for.
const DefaultMemory = 1 << 30

const (
	minMemory     = 64 << 20
	maxLabelBytes = 256
)

// budget divides a node's memory. What it leaves is for requests and answers in
// transit, and for the garbage collector to work in.
type budget struct {
	engine   int64 // C0s, caches and merges
	sorting  int64 // lent to ordered queries
	decoding int64 // write requests being decoded, by their size as sent
	snapshot int64 // log between snapshots, all of which is in memory during a replay
}

func divide(memory int64) budget {
	// More log than this would slow a restart after a crash, and gain little.
	const maxSnapshotBytes = 48 << 20
	return budget{engine: memory / 5 * 2, sorting: memory / 8, decoding: memory / 64, snapshot: min(memory/8, maxSnapshotBytes)}
}

// Check reports what Start would refuse whatever the data directory holds.
func (c Config) Check() error {
	c, err := c.complete()
	if err == nil {
		_, err = c.resolve()
	}
	return err
}

// complete fills in the defaults, and refuses what cannot work.
func (c Config) complete() (Config, error) {
	c.Memory = cmp.Or(c.Memory, DefaultMemory)
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	switch {
	case c.Dir == "":
		return c, errors.New("no data directory; pass --data DIR")
	case c.Memory < minMemory:
		return c, fmt.Errorf("%d bytes of memory is too little; pass --memory 64MiB or more", c.Memory)
	case c.Listen == "" && c.HTTP != "":
		return c, errors.New("an HTTP address needs a gRPC address too; pass --listen")
	}
	return c, cmp.Or(checkLabel("--name", c.Name), checkLabel("--zone", c.Zone))
}

func checkLabel(flag, label string) error {
	if len(label) > maxLabelBytes || !utf8.ValidString(label) || strings.ContainsFunc(label, unicode.IsControl) {
		return fmt.Errorf("%s %.80q must be printable text of at most %d bytes", flag, label, maxLabelBytes)
	}
	return nil
}
