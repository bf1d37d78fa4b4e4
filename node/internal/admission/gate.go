package admission

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

const (
	// maxQueued and queueFor let a burst through, and turn a flood away.
	maxQueued = 256
	queueFor  = 5 * time.Second

	// stallAfter is how long a reader may leave a message untaken while others need its room.
	stallAfter = 2 * time.Second
	// lookEvery is how often a query that waits looks for such readers.
	lookEvery = stallAfter / 4
)

// RetryAfter says when to repeat a query that has failed with ErrBusy after some work. Were
// the large ones to come straight back, the work that they lose would leave none time to finish.
func RetryAfter(worked time.Duration) time.Duration {
	const least, most = 500 * time.Millisecond, 20 * time.Second // the Go client waits up to 30 s
	return min(least+4*worked, most)
}

// The ways in which a gate ends a query.
var (
	ErrBusy      = errors.New("the node is busy") // which passes by itself
	ErrTooLarge  = errors.New("the query is over the limit on memory")
	ErrTooSlow   = errors.New("the query is over the limit on time")
	ErrStalled   = errors.New("the answer was left unread while other queries needed its room; read it faster, or ask for less at a time")
	ErrCancelled = errors.New("an operator has cancelled the query")
)

// Limits are a Gate's.
type Limits struct {
	Slots   int           // queries that work at once
	Sending int           // further queries that may be open, because some wait for their readers
	Bytes   int64         // in all accounts
	Timeout time.Duration // for which a query may work and send nothing; 0: for ever
}

// Reason is why a query was refused or ended.
type Reason uint8

// The reasons, of which there are Reasons.
const (
	QueueFull Reason = iota
	MemoryBusy
	TooLarge
	TooSlow
	Stalled
	Cancelled
	Reasons
)

func (r Reason) String() string {
	return [Reasons]string{"queue_full", "memory_busy", "too_large", "too_slow", "stalled", "cancelled"}[r]
}

// Stats is how busy a gate is, and has been.
type Stats struct {
	Running, Queued, Sending int
	Bytes                    int64
	Refused                  [Reasons]uint64
}

// Gate admits a node's queries. It is safe for concurrent use, and needs no closing.
type Gate struct {
	limits Limits

	mu       sync.Mutex // also guards what changes in its queries and accounts
	queries  map[*Query]struct{}
	running  int
	open     int      // queries that have had a slot, and not ended
	arriving []*Query // that wait for their first slot, oldest first
	resuming []*Query // that wait for another
	resumed  bool     // the last slot went to one of those

	accounts map[*Account]struct{} // those that have drawn on bytes
	guests   map[uint64]*Account   // by id, those of other nodes' queries
	bytes    int64
	claimant *Account      // the one that waits for memory, if any
	freed    chan struct{} // closed when bytes falls; nil if nobody waits

	refused [Reasons]uint64
}

// NewGate returns a gate with at least one slot.
func NewGate(l Limits) *Gate {
	l.Slots = max(l.Slots, 1)
	return &Gate{limits: l, queries: make(map[*Query]struct{}), accounts: make(map[*Account]struct{}), guests: make(map[uint64]*Account)}
}

// Stats counts a query that waits to go on after a message as queued.
func (g *Gate) Stats() Stats {
	g.mu.Lock()
	defer g.mu.Unlock()
	return Stats{
		Running: g.running, Queued: len(g.arriving) + len(g.resuming), Sending: g.open - g.running - len(g.resuming),
		Bytes: g.bytes, Refused: g.refused,
	}
}

// List describes the queries, oldest first.
func (g *Gate) List() []Info {
	g.mu.Lock()
	defer g.mu.Unlock()
	var list []Info
	for q := range g.queries {
		list = append(list, q.infoLocked())
	}
	slices.SortFunc(list, func(a, b Info) int { return cmp.Compare(b.Age, a.Age) })
	return list
}

// Cancel tells the query with an id to end, and returns a list of just that one, if there is one.
func (g *Gate) Cancel(id string) []Info {
	g.mu.Lock()
	defer g.mu.Unlock()
	for q := range g.queries {
		if q.name() == id {
			q.stopLocked(Cancelled, ErrCancelled)
			return []Info{q.infoLocked()}
		}
	}
	return nil
}

func (g *Gate) hasRoomLocked() bool { return g.open < g.limits.Slots+g.limits.Sending }

// dispatchLocked hands out the free slots. New queries and resuming ones take turns, so
// that neither long answers nor a flood of short ones shut the others out.
func (g *Gate) dispatchLocked() {
	for g.running < g.limits.Slots {
		mayArrive, queue := len(g.arriving) > 0 && g.hasRoomLocked(), &g.arriving
		switch {
		case len(g.resuming) > 0 && (!g.resumed || !mayArrive):
			queue = &g.resuming
		case !mayArrive:
			return
		}
		q := (*queue)[0]
		*queue, g.resumed = slices.Delete(*queue, 0, 1), queue == &g.resuming
		q.runLocked()
		close(q.granted)
	}
}

// evictLocked ends the query whose reader has stalled for longest, among some.
func (g *Gate) evictLocked(among func(*Query) bool) {
	var worst *Query
	for q := range g.queries {
		if q.state == Sending && q.ctx.Err() == nil && among(q) && (worst == nil || q.since.Before(worst.since)) {
			worst = q
		}
	}
	if worst != nil && time.Since(worst.since) >= stallAfter {
		worst.stopLocked(Stalled, ErrStalled)
	}
}

func (g *Gate) queueFullLocked() error {
	g.refused[QueueFull]++
	return fmt.Errorf("%w: it is at its limit of %d queries at once (--max-queries), and %d more are waiting", ErrBusy, g.limits.Slots, len(g.arriving))
}
