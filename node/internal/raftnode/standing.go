package raftnode

import "time"

// Standing is how a replica is doing, as far as it knows without asking another.
type Standing struct {
	Term         uint64
	BacklogBytes int64 // committed, and not applied yet

	// The rest is known only to a leader.
	Leads          bool
	CaughtUpVoters int
	Lags           map[string]time.Duration // how old the oldest entry may be that each other replica lacks
}

// Standing is for people to look at. No guarantee rests on it.
func (h *Host) Standing() Standing {
	s := Standing{Term: h.raft.CurrentTerm(), BacklogBytes: h.backlogBytes()}
	if s.Leads = h.leads(s.Term); !s.Leads {
		return s
	}
	s.Lags = make(map[string]time.Duration)
	for _, server := range h.servers() {
		if server.ID != h.id {
			s.Lags[string(server.ID)] = h.followers.lag(server.ID, s.Term, h.raft.CommitIndex())
		}
	}
	for _, id := range h.voters() {
		if h.isCaughtUp(id) {
			s.CaughtUpVoters++
		}
	}
	return s
}
