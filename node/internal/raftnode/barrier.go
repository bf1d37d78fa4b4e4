package raftnode

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/octrail/octrail/internal/wait"
)

// Barrier returns once the state machine holds every proposal that succeeded, on
// any replica, before the call. It fails with ErrNotLeader on all but the leader.
//
// It writes to the log once a term, and uses no clock. The argument has two halves:
//
//   - A leader acknowledges only what it has applied. So once an entry of its term
//     has been applied, it is behind no earlier leader, and never behind itself.
//   - A later leader needs the votes of a majority, each of which leaves that voter
//     in a later term for good. So if a majority, asked after the call began, is
//     still in this term, no later leader had acknowledged anything by then.
//
// Raft's VerifyLeader will not do for the second: it counts non-voters, and
// answers to questions asked before the call.
func (h *Host) Barrier(ctx context.Context) error {
	if err := h.life.err(); err != nil {
		return err
	}
	term := h.raft.CurrentTerm()
	if h.caughtUpTerm.Load() == term {
		return h.confirm(ctx, term)
	}
	if err := h.logBarrier(ctx); err != nil {
		return err
	}
	h.caughtUpTerm.Store(term) // if the term has changed since, this one is never seen again
	return nil
}

// FullBarrier is Barrier, and also waits for every entry that a follower may have
// applied, although its proposer has not been answered yet.
func (h *Host) FullBarrier(ctx context.Context) error {
	committed := h.raft.CommitIndex()
	if err := h.Barrier(ctx); err != nil || committed <= h.finished.Load() {
		return err
	}
	return h.logBarrier(ctx)
}

// logBarrier sends an empty entry through the log, and waits for it.
func (h *Host) logBarrier(ctx context.Context) error {
	_, err := h.enqueue(ctx, 0, func() raft.Future { return h.raft.Barrier(0) }).Wait(ctx)
	// Raft answers a barrier even when Apply has skipped the entries before it.
	return cmp.Or(h.life.err(), err)
}

// polls is the state of asking the other voters for their term. Each is asked one
// question at a time, whose answer serves all the barriers that began before it.
type polls struct {
	mu       sync.Mutex
	barriers uint64 // how many have begun
	of       map[raft.ServerID]*poll
	answered chan struct{} // closed and replaced at each answer
	asking   sync.WaitGroup
	ended    bool // no more questions are begun
}

type poll struct {
	inFlight bool
	term     uint64 // the voter was still in it
	after    uint64 // once this many barriers had begun
}

// confirm waits for a majority to say that it is still in the term.
func (h *Host) confirm(ctx context.Context, term uint64) error {
	p := &h.polls
	p.mu.Lock()
	p.barriers++
	barrier := p.barriers
	p.mu.Unlock()
	for h.leads(term) {
		answered := h.countOrAsk(term, barrier)
		if answered == nil {
			return nil
		}
		select {
		case <-answered:
		case <-time.After(redialEvery): // raft steps down without telling
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return cmp.Or(h.life.err(), ErrNotLeader)
}

// countOrAsk returns nil if a majority has answered. Otherwise it asks those who
// have not, and returns a channel that the next answer closes.
func (h *Host) countOrAsk(term, barrier uint64) <-chan struct{} {
	p, voters := &h.polls, h.voters()
	p.mu.Lock()
	defer p.mu.Unlock()
	var silent []raft.ServerID
	for _, id := range voters {
		if answer := p.of[id]; id != h.id && (answer == nil || answer.term != term || answer.after < barrier) {
			silent = append(silent, id)
		}
	}
	if len(voters)-len(silent) > len(voters)/2 {
		return nil
	}
	for _, id := range silent {
		if p.of[id] == nil {
			p.of[id] = new(poll)
		}
		if !p.of[id].inFlight && !p.ended {
			p.of[id].inFlight = true
			after := p.barriers
			p.asking.Go(func() { h.ask(id, term, after) })
		}
	}
	return p.answered
}

// ask sends a heartbeat, which succeeds unless the voter has seen a later term.
func (h *Host) ask(id raft.ServerID, term, after uint64) {
	req := raft.AppendEntriesRequest{RPCHeader: h.header(), Term: term}
	var resp raft.AppendEntriesResponse
	confirmed := h.transport.deliver(id, raft.ServerAddress(id), &req, &resp) == nil && resp.Success
	if !confirmed {
		wait.For(h.life.ctx, redialEvery)
	}
	p := &h.polls
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.of[id].inFlight = false; confirmed {
		p.of[id].term, p.of[id].after = term, after
	}
	close(p.answered)
	p.answered = make(chan struct{})
}

// wait is for after the replica's life has ended.
func (p *polls) wait() {
	p.mu.Lock()
	p.ended = true
	p.mu.Unlock()
	p.asking.Wait()
}
