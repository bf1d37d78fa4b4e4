package raftnode

import (
	"slices"

	"github.com/hashicorp/raft"
)

// Consumer gives raft the calls that admitCalls lets through.
func (t *transport) Consumer() <-chan raft.RPC { return t.admitted }

// SetHeartbeatHandler keeps raft's shortcut for the heartbeats that change
// nothing. One that changes the term or the role must not race with raft's loop.
func (t *transport) SetHeartbeatHandler(handle func(raft.RPC)) {
	t.NetworkTransport.SetHeartbeatHandler(func(call raft.RPC) {
		h := t.host
		<-h.started
		if h.raft.State() == raft.Follower && h.raft.CurrentTerm() == call.Command.(*raft.AppendEntriesRequest).Term {
			handle(call)
		} else {
			call.Respond(t.pass(call))
		}
	})
}

// admitCalls hands calls to raft, one at a time, until the replica stops.
func (t *transport) admitCalls() {
	for {
		select {
		case <-t.host.life.ctx.Done():
			return
		case call := <-t.NetworkTransport.Consumer():
			call.Respond(t.admit(call))
		}
	}
}

func (t *transport) admit(call raft.RPC) (any, error) {
	h := t.host
	switch req := call.Command.(type) {
	case *raft.AppendEntriesRequest:
		return t.admitEntries(call, req)
	case *raft.InstallSnapshotRequest:
		// One of its own that finished later would take raft's last index back.
		h.snapshotting.Lock()
		defer h.snapshotting.Unlock()
	case *raft.TimeoutNowRequest:
		if err := h.whyNotLead(); err != nil {
			return nil, err
		}
		if h.Leader() != string(req.ID) { // raft would obey one from any past term, and even as the leader
			return nil, errStaleHandover
		}
	case *raft.RequestPreVoteRequest, *raft.RequestVoteRequest:
		// Of two voters, the other has every committed entry, so electing it loses none.
		// This replica counts as one whatever its log says: its promotion may have been cut.
		others := slices.DeleteFunc(h.voters(), func(id raft.ServerID) bool { return id == h.id })
		if h.mayLackEntries.Load() && len(others) > 1 {
			return nil, errMayLackEntries
		}
		if !h.mayLackEntries.Load() {
			h.vouchFor(req)
		}
	}
	return t.pass(call)
}

// vouchFor lets a candidate be judged by its log alone, if that is the longer.
//
// Raft refuses one that it does not know to be a voter. But the candidate's log may
// hold the very entry that made it one, and then neither could elect the other. Raft
// uses the id for that check only, and gives the vote to the address.
func (h *Host) vouchFor(request any) {
	var header *raft.RPCHeader
	var last uint64
	switch req := request.(type) {
	case *raft.RequestPreVoteRequest:
		header, last = &req.RPCHeader, req.LastLogIndex
	case *raft.RequestVoteRequest:
		header, last = &req.RPCHeader, req.LastLogIndex
	}
	if voters := h.voters(); last > h.raft.LastIndex() && len(voters) > 0 && !slices.Contains(voters, raft.ServerID(header.ID)) {
		header.ID = []byte(voters[0])
	}
}

func (t *transport) admitEntries(call raft.RPC, req *raft.AppendEntriesRequest) (any, error) {
	h := t.host
	if err := h.fsm.await(h.life.ctx, h.hasShortBacklog); err != nil {
		return nil, err
	}
	// A heartbeat comes this way if it arrived before raft had started.
	isLast := !isHeartbeat(req) && len(req.Entries) < entriesPerSync // of what the leader had
	isLevel := req.LeaderCommitIndex <= req.PrevLogEntry+uint64(len(req.Entries))
	// Raft would commit all that it holds, though only this much is known to match.
	req.LeaderCommitIndex = min(req.LeaderCommitIndex, req.PrevLogEntry+uint64(len(req.Entries)))
	// A snapshot holds committed entries, which match any leader's. Raft would look
	// for them in the log, miss them, and send the leader further back for ever.
	if s := h.directory.snapshots.current(); s != nil && req.PrevLogEntry <= s.Index {
		req.PrevLogEntry, req.PrevLogTerm = 0, 0
		req.Entries = slices.DeleteFunc(req.Entries, func(entry *raft.Log) bool { return entry.Index <= s.Index })
	}
	resp, err := t.pass(call)
	if appended, ok := resp.(*raft.AppendEntriesResponse); ok && appended.Success && isLast {
		h.caughtUp.Store(isLevel || h.caughtUp.Load())
		h.hasAllAgain()
	}
	return resp, err
}

// pass hands a call to raft, and returns its answer.
func (t *transport) pass(call raft.RPC) (any, error) {
	life, answers := t.host.life, make(chan raft.RPCResponse, 1)
	call.RespChan = answers
	select {
	case t.admitted <- call:
	case <-life.ctx.Done():
		return nil, life.err()
	}
	select {
	case answer := <-answers:
		return answer.Response, answer.Error
	case <-life.ctx.Done():
		return nil, life.err()
	}
}

// hasShortBacklog bounds what a follower has queued for its state machine. Raft
// bounds that queue only by count, at gigabytes of our entries.
func (h *Host) hasShortBacklog() bool { return h.backlogBytes() < h.pendingBytes/2 }

// backlogBytes returns the size of the entries that wait for the state machine.
func (h *Host) backlogBytes() int64 {
	return h.directory.log.bytesIn(h.fsm.applied.Load()+1, h.raft.AppliedIndex())
}

// hasAllAgain notes that the log holds all that a leader's did after this replica
// last answered it, and so whatever was cut from it.
func (h *Host) hasAllAgain() {
	if h.mayLackEntries.Load() && h.life.check(h.directory.removeKept()) == nil {
		h.mayLackEntries.Store(false)
		h.logger.Info("the leader has replaced what was cut from the log")
	}
}
