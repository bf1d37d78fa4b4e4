package node

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/octrail/octrail/node/internal/admission"
	"github.com/octrail/octrail/node/internal/catalog"
)

// Config describes a node. Only Dir is required.
type Config struct {
	// Dir is the data directory. It is made if need be.
	Dir string

	// Listen is the gRPC address, HOST:PORT. If it is empty the node opens no
	// port at all, and is reached through Node.Dial. Port 0 picks a free one.
	Listen string
	// HTTP is the address of the HTTP API and the health checks, Peer that of node-to-node
	// traffic, and Gossip that of gossip. By default they are the three ports after
	// Listen's, or free ones if that is 0.
	HTTP, Peer, Gossip string
	// Advertise is the host at which others reach this node, if that is not Listen's.
	Advertise string
	// Insecure allows addresses other than loopback without both TLS and Auth. Anyone
	// who can reach them can then read, write and drop everything.
	Insecure bool
	// AllowOrigins lists the origins, like https://maps.example.com, whose pages
	// may call the HTTP API. AllowHosts lists further names by which HTTP requests
	// may address the node.
	AllowOrigins, AllowHosts []string
	// Basemap is the URL, with {z}, {x} and {y}, of raster tiles for the console to
	// draw under the data. BasemapCredit is the text that it shows with them.
	Basemap, BasemapCredit string

	// TLSCert, TLSKey and TLSCA name PEM files, all three or none, which are read again
	// when they change. They put every port under TLS. Whoever holds a certificate
	// that TLSCA has signed counts as a node. GenerateKeys makes them.
	TLSCert, TLSKey, TLSCA string
	// GossipKey names a file with the key that gossip is encrypted with.
	GossipKey string
	// Auth makes every call need a token, on all nodes of the cluster and through Dial
	// too. The first node to have it writes an admin token to admin.token in its Dir.
	// Without Auth and Listen, no token is needed whatever the store has been served with.
	Auth bool
	// NewAdminToken replaces that token at this start, for an operator who has lost it.
	NewAdminToken bool

	// Name and Zone label the node. Each defaults to what it was at the last
	// start, and the first Name to the host's, with the port if that is not 7420.
	// A group's replicas are put in different zones where there are any.
	Name, Zone string

	// Join lists the Listen addresses of other nodes. With none, a new node founds
	// a cluster. It may be one list for all nodes, and then its first founds it.
	Join []string
	// Roles are any of "ingest", "storage" and "coordinator". They default to
	// those of the last start, and at first to all.
	Roles []string
	// Replicas is how many copies the cluster keeps of its data. The node that founds
	// it decides, DefaultReplicas if 0. Any other gives 0 or the same.
	Replicas int

	// These two count while the node leads the catalog, so give all nodes the same.
	// ReplaceAfter is how long another may be down before its replicas are rebuilt
	// elsewhere: DefaultReplaceAfter if 0. NoRebalance leaves subdomains where they are,
	// unless an operator asks or their group is to go.
	ReplaceAfter time.Duration
	NoRebalance  bool

	// Memory is the bytes that the node sizes its buffers and caches for: 1 GiB
	// by default, and at least 64 MiB. For the process to stay near it, give the
	// same number to debug.SetMemoryLimit.
	Memory int64

	// MaxQueries is how many may work at once; others wait, or are told to come back. The
	// default is four for each processor, and at most one for each 16 MiB of Memory.
	MaxQueries int
	// QueryTimeout ends a query that works for so long with nothing to send. If 0, it is
	// DefaultQueryTimeout, or there is none if there is no Listen.
	QueryTimeout time.Duration
	// SlowQuery is how long a query may work without being logged: DefaultSlowQuery if 0.
	SlowQuery time.Duration

	// Logger is silent if nil.
	Logger *slog.Logger
}

// What the zeros of a Config stand for.
const (
	DefaultMemory       = 1 << 30
	DefaultReplicas     = 3
	DefaultReplaceAfter = 10 * time.Minute
	DefaultQueryTimeout = 5 * time.Minute
	DefaultSlowQuery    = time.Second
)

// ClusterVersion is the highest that this build can take part in. A cluster's version
// rises once all its nodes allow it, and from then on older builds are refused.
const ClusterVersion = catalog.Version

const (
	minMemory     = 64 << 20
	maxLabelBytes = 256
	maxReplicas   = 9
)

// budget divides a node's memory. What it leaves is for requests and answers in
// transit, and for the garbage collector to work in.
type budget struct {
	engine   int64 // C0s, caches and merges
	sorting  int64 // lent to ordered queries
	decoding int64 // write requests being decoded, by their size as sent
	waiting  int64 // those that wait their turn, and what their writers have sent ahead
	queries  int64 // counts, objects' ends, neighbours and regions, while queries hold them
	proposed int64 // entries that each replica has yet to apply
	snapshot int64 // log between snapshots, all of which is in memory during a replay
	tail     int64 // recent writes that each replica keeps for watches
	rosters  int64 // where objects were last seen
	watching int64 // points that wait for watchers to take them
}

func divide(memory int64) budget {
	// More log than this would slow a restart after a crash, and gain little.
	const maxSnapshotBytes = 48 << 20
	return budget{
		engine: memory / 5 * 2, sorting: memory / 16, decoding: memory / 64, snapshot: min(memory/8, maxSnapshotBytes),
		tail: memory / 32, watching: memory / 16, waiting: memory / 8, queries: memory / 3, proposed: memory / 32, rosters: memory / 16,
	}
}

// queryLimits is for a complete Config.
func (c Config) queryLimits() admission.Limits {
	// A query holds a step of its search and a message or two, which are not charged to it.
	const slotBytes, sendingBytes, slotsPerProcessor = 16 << 20, 8 << 20, 4
	l := admission.Limits{
		Slots:   cmp.Or(c.MaxQueries, min(slotsPerProcessor*runtime.GOMAXPROCS(0), int(c.Memory/slotBytes))),
		Sending: int(c.Memory / sendingBytes), Bytes: divide(c.Memory).queries, Timeout: c.QueryTimeout,
	}
	if c.Listen != "" {
		l.Timeout = cmp.Or(l.Timeout, DefaultQueryTimeout)
	}
	return l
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
	c.ReplaceAfter = cmp.Or(c.ReplaceAfter, DefaultReplaceAfter)
	c.SlowQuery = cmp.Or(c.SlowQuery, DefaultSlowQuery)
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	switch {
	case c.Dir == "":
		return c, errors.New("no data directory; pass --data DIR")
	case c.Memory < minMemory:
		return c, fmt.Errorf("%d bytes of memory is too little; pass --memory 64MiB or more", c.Memory)
	case c.Listen == "" && (c.HTTP+c.Peer+c.Gossip+c.Advertise != "" || len(c.Join) > 0):
		return c, errors.New("any other address needs a gRPC address too; pass --listen")
	case (c.TLSCert == "") != (c.TLSKey == "") || (c.TLSCert == "") != (c.TLSCA == ""):
		return c, errors.New("TLS needs all of --tls-cert, --tls-key and --tls-ca; `octrail admin keygen` makes the files")
	case c.NewAdminToken && !c.Auth:
		return c, errors.New("--new-admin-token needs --auth")
	case c.ReplaceAfter < 0:
		return c, fmt.Errorf("--replace-after %v is negative", c.ReplaceAfter)
	case c.MaxQueries < 0 || c.QueryTimeout < 0 || c.SlowQuery < 0:
		return c, errors.New("none of --max-queries, --query-timeout and --slow-query may be negative")
	case c.Replicas < 0 || c.Replicas > maxReplicas:
		return c, fmt.Errorf("--replicas %d is not from 1 to %d", c.Replicas, maxReplicas)
	}
	for _, addr := range c.Join {
		host, port, _ := net.SplitHostPort(addr)
		if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 || host == "" {
			return c, fmt.Errorf("--join %.80q is not HOST:PORT; give another node's --listen address", addr)
		}
	}
	if _, err := c.sites(); err != nil {
		return c, err
	}
	_, err := c.roles()
	return c, cmp.Or(err, c.basemap().Check(), checkLabel("--name", c.Name), checkLabel("--zone", c.Zone))
}

func (c Config) roles() (roles catalog.Roles, err error) {
	for _, name := range c.Roles {
		bit := slices.Index(catalog.AllRoles.Names(), strings.ToLower(name))
		if bit < 0 {
			return 0, fmt.Errorf("--roles: %.40q is not ingest, storage or coordinator", name)
		}
		roles |= 1 << bit
	}
	return roles, nil
}

func checkLabel(flag, label string) error {
	if len(label) > maxLabelBytes || !utf8.ValidString(label) || strings.ContainsFunc(label, unicode.IsControl) {
		return fmt.Errorf("%s %.80q must be printable text of at most %d bytes", flag, label, maxLabelBytes)
	}
	return nil
}
