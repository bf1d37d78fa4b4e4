package raftnode

import (
	"context"
	"sync"
	"time"
)

// Raft calls each follower some thirteen times a second with a heartbeat, and as
// often again to repeat the commit index. Its settings cannot slow the one without
// slowing elections, nor the other without leaving followers behind. So the
// transport holds those calls back, which spares an idle node most of its work.
const (
	heartbeatPause = heartbeatTimeout / 5
	repeatPause    = time.Second // unless something is proposed
)

// activity knows whether raft has been given anything to do.
type activity struct {
	mu       sync.Mutex
	underway int
	begun    chan struct{} // closed at the next begin; nil if nobody waits
}

func (a *activity) begin() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.underway++; a.begun != nil {
		close(a.begun)
		a.begun = nil
	}
}

func (a *activity) end() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.underway--
}

// isAlone reports whether just one thing is underway.
func (a *activity) isAlone() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.underway == 1
}

// rest waits for up to repeatPause, if nothing is underway and isIdle then holds.
func (a *activity) rest(ctx context.Context, isIdle func() bool) {
	a.mu.Lock()
	if a.begun == nil {
		a.begun = make(chan struct{})
	}
	begun, mayRest := a.begun, a.underway == 0
	a.mu.Unlock()
	if mayRest && isIdle() {
		select {
		case <-begun:
		case <-time.After(repeatPause):
		case <-ctx.Done():
		}
	}
}
