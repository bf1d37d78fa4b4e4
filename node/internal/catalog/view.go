package catalog

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"math"
	"strings"
	"time"

	"github.com/google/btree"

	"github.com/octrail/octrail/hilbert"
	"github.com/octrail/octrail/internal/names"
	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/scheduler"
)

// ErrNoStream is about the name of a stream.
var ErrNoStream = errors.New("does not exist")

const (
	// DefaultMaxFuture lets through a clock in any time zone that is taken for UTC.
	DefaultMaxFuture = 24 * time.Hour

	// maxListed keeps an error readable, and within gRPC's limit on trailers.
	maxListed = 20
)

// Stream is a named set of points.
type Stream struct {
	Name      string
	MaxFuture time.Duration
	Retention time.Duration // 0 keeps points for ever
	expired   int64         // its Floor, counted from point.MinTime
	created   uint64        // the index of the entry that did so
}

// Number tells the stream from all others, even from those that have had its name.
func (s Stream) Number() uint64 { return s.created }

// Shard is the times [From, To) of one stream, in microseconds.
type Shard struct {
	ID         uint64 // that of the first subdomain that it had
	Stream     string
	From, To   int64
	Subdomains []Subdomain // they tile the shard
}

// Subdomain is its Shape's times by a range of Hilbert values.
type Subdomain struct {
	ID      uint64
	Shape   lsmoctree.Shape
	Hilbert hilbert.Range
	Group   uint64
	State   State

	Transferred bool // a transfer made it, so it did not begin empty
}

// Extent returns what the subdomain covers.
func (s Subdomain) Extent() scheduler.Extent {
	return scheduler.Extent{From: s.Shape.From, To: s.Shape.To, Hilbert: s.Hilbert}
}

// State is a step in a subdomain's life. The numbers are stored.
type State uint8

// The states, in the order that a subdomain goes through them.
const (
	Creating State = iota + 1 // its group may not have it yet, and no write has been sent to it
	Active
	Dropping // its stream or shard is gone, or its transfer aborted, but its group may still have it
)

// Active reports whether all of the shard's subdomains are.
func (s Shard) Active() bool {
	for _, sub := range s.Subdomains {
		if sub.State != Active {
			return false
		}
	}
	return true
}

// View is the catalog at one moment. It never changes, and neither may its
// callers change the slices that it gives them.
type View struct {
	Index       uint64 // of the last entry applied
	ClusterID   string
	Version     uint32 // every member can read what this cluster version allows
	Replicas    int    // the copies wanted of each group
	Nodes       []Node
	Voters      []string // the nodes that should vote in the catalog
	Groups      []Group  // by id
	LastReplica uint64   // the highest number given to a replica

	layout    uint64 // the index of the last change to any of those
	lastGroup uint64

	Transfers []Transfer // those under way, oldest first
	ended     []Transfer
	// Turn is the index of the last entry that ended a transfer, thawed a source, or dropped a stream or a shard.
	// A caller that a group finds stale waits for a later one.
	Turn uint64

	HasFirstToken bool                 // a node has made an admin token, though that may have been revoked since
	tokens        *btree.BTreeG[Token] // by hash

	superseded chan struct{}

	streams       *btree.BTreeG[Stream]
	shards        *btree.BTreeG[Shard]     // by stream and end, so the first past a time is the one that may hold it
	unsettled     *btree.BTreeG[unsettled] // by id: the reconciler's work
	lastSubdomain uint64
}

// unsettled is a subdomain that is creating or dropping.
type unsettled struct {
	Subdomain
	stream string // while it is creating
}

// Superseded is closed once the replica has a later view.
func (v *View) Superseded() <-chan struct{} { return v.superseded }

func emptyView() *View {
	const degree = 16
	return &View{
		superseded: make(chan struct{}),
		streams:    btree.NewG(degree, func(a, b Stream) bool { return a.Name < b.Name }),
		shards: btree.NewG(degree, func(a, b Shard) bool {
			if a.Stream != b.Stream {
				return a.Stream < b.Stream
			}
			return a.To < b.To
		}),
		unsettled: btree.NewG(degree, func(a, b unsettled) bool { return a.ID < b.ID }),
		tokens:    btree.NewG(degree, func(a, b Token) bool { return bytes.Compare(a.Hash[:], b.Hash[:]) < 0 }),
	}
}

// clone shares everything with v until either is changed.
func (v *View) clone() *View {
	c := *v
	c.superseded = make(chan struct{})
	c.streams, c.shards, c.unsettled, c.tokens = v.streams.Clone(), v.shards.Clone(), v.unsettled.Clone(), v.tokens.Clone()
	return &c
}

// Stream finds a stream.
func (v *View) Stream(name string) (Stream, bool) { return v.streams.Get(Stream{Name: name}) }

// Has reports whether a stream is still there, and is no other that has taken its name.
func (v *View) Has(s Stream) bool {
	now, found := v.Stream(s.Name)
	return found && now.created == s.created
}

// Streams yields every stream, by name.
func (v *View) Streams() iter.Seq[Stream] {
	return func(yield func(Stream) bool) { v.streams.Ascend(yield) }
}

// Require fails if there is no such stream, and lists some that there are.
func (v *View) Require(name string) error {
	if _, found := v.Stream(name); found {
		return nil
	}
	if err := names.Check(name); err != nil {
		return err
	}
	return &NoStreamError{name: name, view: v}
}

// NoStreamError is an ErrNoStream that lists the streams that there are.
type NoStreamError struct {
	name    string
	view    *View
	visible func(stream string) bool // nil if all are
}

// Among returns the error for a caller who may see only some streams.
func (e *NoStreamError) Among(visible func(stream string) bool) error {
	return &NoStreamError{e.name, e.view, visible}
}

func (e *NoStreamError) Unwrap() error { return ErrNoStream }

func (e *NoStreamError) Error() string {
	var names []string
	for s := range e.view.Streams() {
		if e.visible == nil || e.visible(s.Name) {
			names = append(names, s.Name)
		}
	}
	if len(names) == 0 {
		return fmt.Sprintf("stream %q %v; there are no streams, and the first write creates one", e.name, ErrNoStream)
	}
	if more := len(names) - maxListed; more > 0 {
		names = append(names[:maxListed], fmt.Sprintf("and %d more", more))
	}
	return fmt.Sprintf("stream %q %v; the streams are: %s", e.name, ErrNoStream, strings.Join(names, ", "))
}

// Shards yields the shards of a stream that meet the times [from, to), in order.
func (v *View) Shards(stream string, from, to int64) iter.Seq[Shard] {
	return func(yield func(Shard) bool) {
		if from < to {
			v.shards.AscendGreaterOrEqual(Shard{Stream: stream, To: from + 1}, func(s Shard) bool {
				return s.Stream == stream && s.From < to && yield(s)
			})
		}
	}
}

// AllShards yields every shard of a stream, in order.
func (v *View) AllShards(stream string) iter.Seq[Shard] {
	return v.Shards(stream, math.MinInt64, math.MaxInt64)
}

// StartOfLast returns where the last n shards that have ended by a time begin, if there are any before those.
func (v *View) StartOfLast(stream string, n int, by int64) (from int64, found bool) {
	v.shards.DescendLessOrEqual(Shard{Stream: stream, To: by}, func(s Shard) bool {
		if s.Stream != stream || n == 0 {
			found = s.Stream == stream
			return false
		}
		from, n = s.From, n-1
		return true
	})
	return from, found
}

// Subdomain finds a subdomain and its shard, by looking at all.
func (v *View) Subdomain(id uint64) (sub Subdomain, shard Shard, found bool) {
	v.shards.Ascend(func(s Shard) bool {
		sub, found = find(s.Subdomains, hasID(id))
		shard = s
		return !found
	})
	return sub, shard, found
}

// ShardAt finds the shard that holds a time.
func (v *View) ShardAt(stream string, micros int64) (Shard, bool) {
	for s := range v.Shards(stream, micros, micros+1) {
		return s, true
	}
	return Shard{}, false
}

// Covers reports whether active shards hold all the times [from, to). Where they
// do not, a later view may have points that this one knows nothing of.
func (v *View) Covers(stream string, from, to int64) bool {
	for s := range v.Shards(stream, from, to) {
		if s.From > from || !s.Active() {
			return false
		}
		from = s.To
	}
	return from >= to
}
