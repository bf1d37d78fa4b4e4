package raftnode

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/raft"

	"github.com/octrail/octrail/internal/wait"
)

var (
	errHandoverTimeout = errors.New("it took too long")
	errStaleHandover   = errors.New("the handover is not from this replica's leader")
)

// ended is a future that has its outcome.
type ended struct{ err error }

func (e ended) Error() error { return e.err }

// stepAside has another voter call an election, once it has the whole log. It runs
// in submit, so proposals wait behind it: to go on if it fails, and else to be refused.
// Each of its three steps gets heartbeatTimeout.
//
// Raft's own LeadershipTransfer will not do. A second one to a follower that does not answer
// blocks, and raft refuses all proposals meanwhile. If the term ends then, it does so in every later one too.
func (h *Host) stepAside(ctx context.Context, id raft.ServerID) error {
	term := h.raft.CurrentTerm()
	await := func(done func() bool) error {
		for deadline := time.Now().Add(heartbeatTimeout); h.leads(term); {
			switch {
			case done():
				return nil
			case time.Now().After(deadline):
				return errHandoverTimeout
			}
			wait.For(h.life.ctx, time.Millisecond)
		}
		return ErrNotLeader
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	// What is still underway after this most likely waits only to be applied, which no election disturbs.
	_ = await(h.activity.isAlone)
	if err := await(func() bool { return h.followers.has(id, term, h.raft.LastIndex()) }); err != nil {
		return fmt.Errorf("bring %s up to date for a handover: %w", id, err)
	}

	refused := make(chan error, 1)
	h.handovers.Go(func() { // the call cannot be given up
		if err := h.transport.TimeoutNow(id, raft.ServerAddress(id), &raft.TimeoutNowRequest{RPCHeader: h.header()}, new(raft.TimeoutNowResponse)); err != nil {
			refused <- err
		}
	})
	err := await(func() bool { return len(refused) > 0 })
	if errors.Is(err, ErrNotLeader) {
		return h.life.err()
	}
	if err == nil {
		err = <-refused
	}
	return fmt.Errorf("hand over to %s: %w", id, err)
}
