package raftnode

import (
	"context"
	"slices"

	"github.com/hashicorp/raft"
)

// Members is who a group should have, by their ids.
type Members struct {
	Voters, Nonvoters []string
	Leader            string // one of Voters, or "" for any
}

// change is one step towards some Members.
type change struct {
	kind changeKind
	id   raft.ServerID
}

type changeKind int

const (
	settled changeKind = iota
	waiting            // for a replica to catch up
	add
	promote
	demote
	remove
	handOver
)

// nextChange never lets the voters that are caught up fall short: a replica gets
// its vote once it has caught up, and loses it once all the wanted voters have, or
// just before that if it is lost.
func nextChange(servers []raft.Server, want Members, self raft.ServerID, isCaughtUp func(raft.ServerID) bool) change {
	votes := make(map[raft.ServerID]bool, len(servers))
	for _, s := range servers {
		votes[s.ID] = s.Suffrage == raft.Voter
	}
	wanted := make(map[raft.ServerID]bool)
	for _, id := range slices.Concat(want.Voters, want.Nonvoters) {
		if _, isMember := votes[raft.ServerID(id)]; !isMember {
			return change{add, raft.ServerID(id)}
		}
		wanted[raft.ServerID(id)] = true
	}
	allVote, allCaughtUp := true, len(want.Voters) > 0
	for _, text := range want.Voters {
		id := raft.ServerID(text)
		if !votes[id] && isCaughtUp(id) {
			if lost := lostVoter(servers, want, self, isCaughtUp); lost != "" {
				return change{demote, lost}
			}
			return change{promote, id}
		}
		allVote, allCaughtUp = allVote && votes[id], allCaughtUp && isCaughtUp(id)
	}
	for _, s := range servers {
		switch {
		case !votes[s.ID] && !wanted[s.ID]:
			return change{remove, s.ID}
		case !votes[s.ID] || slices.Contains(want.Voters, string(s.ID)):
		case !allCaughtUp:
			allVote = false
		case s.ID == self:
			return change{handOver, raft.ServerID(want.Voters[0])}
		default:
			return change{demote, s.ID}
		}
	}
	if id := raft.ServerID(want.Leader); id != self && votes[id] && isCaughtUp(id) {
		return change{handOver, id}
	}
	if !allVote {
		return change{kind: waiting}
	}
	return change{kind: settled}
}

// lostVoter returns one that is not wanted and does not keep up, if the others can do
// without it. Promoting beside it would raise the quorum, so that losing the new
// replica too, as when one disk fails twice, would leave the group no majority for good.
func lostVoter(servers []raft.Server, want Members, self raft.ServerID, isCaughtUp func(raft.ServerID) bool) (lost raft.ServerID) {
	voters, sound := 0, 0
	for _, s := range servers {
		if s.Suffrage != raft.Voter {
			continue
		}
		if voters++; s.ID == self || isCaughtUp(s.ID) {
			sound++
		} else if !slices.Contains(want.Voters, string(s.ID)) {
			lost = s.ID
		}
	}
	if 2*sound <= voters {
		return ""
	}
	return lost
}

// Reshape takes the steps towards the wanted members that can be taken now, and
// reports whether it got there. Only the leader can.
func (h *Host) Reshape(ctx context.Context, want Members) (bool, error) {
	if err := h.Barrier(ctx); err != nil {
		return false, err
	}
	select {
	case h.reshaping <- struct{}{}:
		defer func() { <-h.reshaping }()
	case <-ctx.Done():
		return false, ctx.Err()
	}
	for {
		servers := h.servers()
		next := nextChange(servers, want, h.id, h.isCaughtUp)
		if next.kind == settled {
			return h.fsm.hasApplied(servers), nil // or else it could still be undone
		}
		if next.kind == waiting {
			return false, nil
		}
		if err := h.carryOut(ctx, next); err != nil || next.kind == handOver {
			return false, err
		}
	}
}

func (h *Host) carryOut(ctx context.Context, c change) error {
	at := raft.ServerAddress(c.id)
	var what string
	var submit func() raft.Future
	switch c.kind {
	case add:
		what, submit = "added a replica", func() raft.Future { return h.raft.AddNonvoter(c.id, at, 0, 0) }
	case promote:
		what, submit = "a replica has caught up, and votes", func() raft.Future { return h.raft.AddVoter(c.id, at, 0, 0) }
	case demote:
		what, submit = "a replica votes no more", func() raft.Future { return h.raft.DemoteVoter(c.id, 0, 0) }
	case remove:
		what, submit = "removed a replica", func() raft.Future { return h.raft.RemoveServer(c.id, 0, 0) }
	default:
		what, submit = "handed over leadership", func() raft.Future { return ended{h.stepAside(ctx, c.id)} }
	}
	_, err := h.enqueue(ctx, 0, submit).Wait(ctx)
	if err == nil {
		h.logger.Info(what, "replica", c.id)
	}
	return err
}

// Resign hands leadership to another voter, if there is one that can take it, and
// otherwise lets it lapse. The replica never leads others again: its node is about to
// stop answering, and a leader that nobody can ask would keep the group from electing one.
func (h *Host) Resign(ctx context.Context) {
	h.resigned.Store(true)
	defer h.silent.Store(true)
	for _, id := range h.voters() {
		if id != h.id && h.isCaughtUp(id) && h.carryOut(ctx, change{handOver, id}) == nil {
			return
		}
	}
}

// CaughtUpVoters returns the voters that keep up with the leader, itself among
// them. Only the leader knows.
func (h *Host) CaughtUpVoters(ctx context.Context) (ids []string, err error) {
	if err := h.Barrier(ctx); err != nil {
		return nil, err
	}
	for _, id := range h.voters() {
		if h.isCaughtUp(id) {
			ids = append(ids, string(id))
		}
	}
	return ids, nil
}

// Leader returns the id of the replica that this one takes for the leader, or "".
// A follower that is waiting for room would not have heard of a new one.
func (h *Host) Leader() string {
	if _, id := h.raft.LeaderWithID(); h.life.err() == nil && (id == h.id || h.life.stalled.Load() == 0) {
		return string(id)
	}
	return ""
}

// Ready reports whether the replica has a leader, and has caught up since it opened.
func (h *Host) Ready() bool {
	return h.Leader() != "" && (h.caughtUp.Load() || h.raft.State() == raft.Leader) && h.hasShortBacklog()
}

// Stranded reports whether the replica votes and has no leader, so that none will bring it further just now.
func (h *Host) Stranded() bool { return h.Leader() == "" && slices.Contains(h.voters(), h.id) }

func (h *Host) leads(term uint64) bool {
	return h.life.err() == nil && h.raft.State() == raft.Leader && h.raft.CurrentTerm() == term
}

func (h *Host) isCaughtUp(id raft.ServerID) bool {
	term := h.raft.CurrentTerm()
	return h.leads(term) && (id == h.id || h.followers.isCaughtUp(id, term))
}

func (h *Host) servers() []raft.Server { return h.raft.GetConfiguration().Configuration().Servers }

func (h *Host) hasMember(id raft.ServerID) bool {
	return slices.ContainsFunc(h.servers(), func(s raft.Server) bool { return s.ID == id })
}

func (h *Host) voters() (ids []raft.ServerID) {
	for _, s := range h.servers() {
		if s.Suffrage == raft.Voter {
			ids = append(ids, s.ID)
		}
	}
	return ids
}
