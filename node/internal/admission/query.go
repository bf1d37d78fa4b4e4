package admission

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// State is what a query is doing.
type State string

// The states.
const (
	Queued  State = "queued"  // waiting for a slot
	Running State = "running" // holding one
	Sending State = "sending" // waiting for its reader
)

// About is what a gate is told of a query, only to tell it again.
type About struct {
	Method, Stream, Token string
	Selection             string // what kind it is
}

// Info describes a query.
type Info struct {
	About
	ID          string
	State       State
	Age, Worked time.Duration // since it came; in a slot
	Bytes       int64         // the most that it has been charged
}

// Query is one query's passage through a gate. Its methods are called one at a time.
type Query struct {
	Account
	ctx  context.Context
	stop context.CancelCauseFunc

	about        About
	began, since time.Time // since is of the state
	state        State
	isOpen       bool
	worked       time.Duration
	granted      chan struct{} // closed when its wait for a slot is over
	timer        *time.Timer   // runs while it does
}

// Begin returns a query, which must be ended, and a context that carries its account.
// If the gate ends the query, the context's cause says why.
func (g *Gate) Begin(ctx context.Context) (context.Context, *Query) {
	q := &Query{Account: Account{gate: g, id: rand.Uint64() >> 16}, began: time.Now()}
	q.ctx, q.stop = context.WithCancelCause(ctx)
	return context.WithValue(q.ctx, accountKey{}, &q.Account), q
}

func (q *Query) name() string { return fmt.Sprintf("%012x", q.id) }

// Start waits for the query's first slot, or fails with ErrBusy.
func (q *Query) Start(about About) error {
	g := q.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.arriving) >= maxQueued {
		return g.queueFullLocked()
	}
	q.about, g.queries[q] = about, struct{}{}
	if g.running < g.limits.Slots && g.hasRoomLocked() { // so none is waiting
		q.runLocked()
		return nil
	}
	return q.awaitLocked(&g.arriving)
}

// Pause gives up the slot, while the query waits for its reader.
func (q *Query) Pause() {
	q.gate.mu.Lock()
	defer q.gate.mu.Unlock()
	q.pauseLocked()
	q.gate.dispatchLocked()
}

// Resume waits for a slot after a Pause, for as long as that takes.
func (q *Query) Resume() error {
	g := q.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.running < g.limits.Slots {
		q.runLocked()
		return nil
	}
	return q.awaitLocked(&g.resuming)
}

// awaitLocked releases the lock while it waits.
func (q *Query) awaitLocked(queue *[]*Query) error {
	g := q.gate
	q.state, q.since, q.granted, *queue = Queued, time.Now(), make(chan struct{}), append(*queue, q)
	for q.state == Queued && q.ctx.Err() == nil && (q.isOpen || time.Since(q.since) < queueFor) {
		if !q.isOpen && !g.hasRoomLocked() {
			g.evictLocked(func(*Query) bool { return true })
		}
		g.sleepLocked(q.ctx, q.granted)
	}
	if q.state == Running {
		return nil
	}
	*queue = slices.DeleteFunc(*queue, func(other *Query) bool { return other == q })
	if q.ctx.Err() != nil {
		return context.Cause(q.ctx)
	}
	return g.queueFullLocked()
}

// sleepLocked releases the lock until there is news, or it is time to look for stalled readers.
func (g *Gate) sleepLocked(ctx context.Context, news <-chan struct{}) {
	g.mu.Unlock()
	defer g.mu.Lock()
	select {
	case <-news:
	case <-ctx.Done():
	case <-time.After(lookEvery):
	}
}

func (q *Query) runLocked() {
	g := q.gate
	if g.running++; !q.isOpen {
		q.isOpen, g.open = true, g.open+1
	}
	switch q.state, q.since = Running, time.Now(); {
	case q.timer != nil:
		q.timer.Reset(g.limits.Timeout)
	case g.limits.Timeout > 0:
		q.timer = time.AfterFunc(g.limits.Timeout, q.timeOut)
	}
}

func (q *Query) pauseLocked() {
	if q.state != Running {
		return
	}
	if q.gate.running--; q.timer != nil {
		q.timer.Stop()
	}
	now := time.Now()
	q.state, q.since, q.worked = Sending, now, q.worked+now.Sub(q.since)
}

func (q *Query) timeOut() {
	g := q.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	q.stopLocked(TooSlow, fmt.Errorf("%w: it worked for %v with nothing to send; select less, or raise the node's --query-timeout", ErrTooSlow, g.limits.Timeout))
}

func (q *Query) stopLocked(reason Reason, cause error) {
	if q.ctx.Err() == nil {
		q.gate.refused[reason]++
		q.stop(cause)
	}
}

func (q *Query) infoLocked() Info {
	info := Info{About: q.about, ID: q.name(), State: q.state, Age: time.Since(q.began), Worked: q.worked, Bytes: q.peak}
	if q.state == Running {
		info.Worked += time.Since(q.since)
	}
	return info
}

// Info describes the query.
func (q *Query) Info() Info {
	q.gate.mu.Lock()
	defer q.gate.mu.Unlock()
	return q.infoLocked()
}

// End frees all that the query holds, and returns how long it has worked.
func (q *Query) End() time.Duration {
	g := q.gate
	q.stop(nil)
	g.mu.Lock()
	defer g.mu.Unlock()
	if q.pauseLocked(); q.isOpen {
		g.open--
	}
	delete(g.queries, q)
	q.closeLocked()
	g.dispatchLocked()
	return q.worked
}
