package admission

import (
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/octrail/octrail/query"
)

const (
	// freeBytes are each account's own, so that large queries never hold up small ones.
	freeBytes = 256 << 10
	// chargeBytes is the unit of a charge, so that a structure seldom takes the gate's lock.
	chargeBytes = 32 << 10
)

// Account is the memory that one query holds on one node.
//
// When memory is short, the largest account waits for it, and any other that grows is
// refused until later. So no two wait for each other, and the largest either gets what it
// needs or learns that it never will.
type Account struct {
	gate *Gate
	id   uint64 // the query's

	bytes, peak int64
	calls       int   // that have it open for another node
	refusal     error // once it has had one, so that the query's other parts neither wait nor count
	isClosed    bool
}

type accountKey struct{}

// QueryID returns the id of the query whose account a context has, for Open on another node.
func QueryID(ctx context.Context) (id uint64, found bool) {
	a, found := ctx.Value(accountKey{}).(*Account)
	if !found {
		return 0, false
	}
	return a.id, true
}

// Open returns a context with the account of a query that another node coordinates.
// Its calls share one, or they might turn each other away for ever.
func (g *Gate) Open(ctx context.Context, id uint64) (_ context.Context, closeAccount func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	a := g.guests[id]
	if a == nil {
		a = &Account{gate: g, id: id}
		g.guests[id] = a
	}
	a.calls++
	return context.WithValue(ctx, accountKey{}, a), func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		if a.calls--; a.calls == 0 {
			delete(g.guests, id)
			a.closeLocked()
		}
	}
}

// Budget returns one for a single structure, which charges the context's account until
// it is told 0 or the account is closed. It is nil if there is no account.
func Budget(ctx context.Context) query.Budget {
	a, _ := ctx.Value(accountKey{}).(*Account)
	if a == nil {
		return nil
	}
	var charged int64
	return func(bytes int64) error {
		bytes = bytes / chargeBytes * chargeBytes
		if bytes == charged {
			return nil
		}
		err := a.charge(ctx, bytes-charged)
		if err == nil {
			charged = bytes
		}
		return err
	}
}

// drawn is how much of some bytes in an account comes from the gate's.
func drawn(bytes int64) int64 { return max(bytes-freeBytes, 0) }

func (a *Account) charge(ctx context.Context, more int64) error {
	g := a.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	for began := time.Now(); !a.isClosed; {
		needed := drawn(a.bytes+more) - drawn(a.bytes)
		switch {
		case needed > 0 && a.refusal != nil:
			return a.refusal
		case needed <= 0, g.bytes+needed <= g.limits.Bytes && (g.claimant == nil || g.claimant == a):
			a.setLocked(a.bytes + more)
			return nil
		case drawn(a.bytes+more) > g.limits.Bytes:
			g.refused[TooLarge]++
			a.refusal = fmt.Errorf("%w: it needs more than the %s that a node gives to queries; ask for less, or serve with a larger --memory",
				ErrTooLarge, humanize.IBytes(uint64(g.limits.Bytes)))
			return a.refusal
		case ctx.Err() != nil:
			return context.Cause(ctx)
		}
		g.evictLocked(func(q *Query) bool { return drawn(q.bytes) > 0 })
		if !a.mayWaitLocked(more) || time.Since(began) >= queueFor {
			g.refused[MemoryBusy]++
			a.refusal = fmt.Errorf("%w: other queries hold the %s of its --memory that is for them", ErrBusy, humanize.IBytes(uint64(g.limits.Bytes)))
			return a.refusal
		}
		if g.claimant = a; g.freed == nil {
			g.freed = make(chan struct{})
		}
		if g.sleepLocked(ctx, g.freed); g.claimant == a {
			g.claimant = nil
		}
	}
	return nil
}

func (a *Account) mayWaitLocked(more int64) bool {
	if claimant := a.gate.claimant; claimant != nil {
		return claimant == a
	}
	for other := range a.gate.accounts {
		if other.bytes > a.bytes+more {
			return false
		}
	}
	return true
}

func (a *Account) setLocked(bytes int64) {
	g, change := a.gate, drawn(bytes)-drawn(a.bytes)
	a.bytes, a.peak, g.bytes = bytes, max(a.peak, bytes), g.bytes+change
	switch {
	case change > 0:
		g.accounts[a] = struct{}{}
	case change < 0 && drawn(bytes) == 0:
		delete(g.accounts, a)
	}
	if change < 0 && g.freed != nil {
		close(g.freed)
		g.freed = nil
	}
}

func (a *Account) closeLocked() {
	a.setLocked(0)
	a.isClosed = true
}
