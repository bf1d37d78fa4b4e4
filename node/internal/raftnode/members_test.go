package raftnode

import (
	"strings"
	"testing"

	"github.com/hashicorp/raft"
)

// Replicas are letters, and "a" leads.
func TestNextChangeNeverLetsCaughtUpVotersFallShort(t *testing.T) {
	for _, c := range []struct {
		name                                  string
		voters, nonvoters, caughtUp           string
		wantVoters, wantNonvoters, wantLeader string
		want                                  change
	}{
		{"as wanted", "abc", "d", "abcd", "abc", "d", "a", change{kind: settled}},
		{"as wanted, with one behind", "abc", "", "ab", "abc", "", "", change{kind: settled}},
		{"a new voter starts without a vote", "a", "", "a", "ab", "", "", change{add, "b"}},
		{"a new non-voter", "a", "", "a", "a", "b", "", change{add, "b"}},
		{"it has not caught up", "a", "b", "a", "ab", "", "", change{kind: waiting}},
		{"it has caught up", "a", "b", "ab", "ab", "", "", change{promote, "b"}},
		{"one behind holds up no other", "a", "bc", "ac", "abc", "", "", change{promote, "c"}},
		{"an unwanted non-voter goes at once", "ab", "c", "a", "ab", "", "", change{remove, "c"}},
		{"a voter stays until its successor votes", "abc", "d", "abc", "abd", "", "", change{kind: waiting}},
		{"and while a wanted voter is behind", "abcd", "", "acd", "abd", "", "", change{kind: waiting}},
		{"and then loses its vote", "abcd", "", "abd", "abd", "", "", change{demote, "c"}},
		{"a voter that is wanted as a non-voter", "ab", "", "ab", "a", "b", "", change{demote, "b"}},
		{"an unwanted leader hands over", "ab", "", "ab", "b", "", "", change{handOver, "b"}},
		{"but not to one behind", "ab", "", "a", "b", "", "", change{kind: waiting}},
		{"another should lead", "abc", "", "abc", "abc", "", "c", change{handOver, "c"}},
		{"but is behind", "abc", "", "ab", "abc", "", "c", change{kind: settled}},
		{"the last voters stay", "ab", "", "ab", "", "", "", change{kind: waiting}},
	} {
		var servers []raft.Server
		for _, id := range ids(c.voters) {
			servers = append(servers, raft.Server{ID: raft.ServerID(id), Suffrage: raft.Voter})
		}
		for _, id := range ids(c.nonvoters) {
			servers = append(servers, raft.Server{ID: raft.ServerID(id), Suffrage: raft.Nonvoter})
		}
		want := Members{Voters: ids(c.wantVoters), Nonvoters: ids(c.wantNonvoters), Leader: c.wantLeader}
		isCaughtUp := func(id raft.ServerID) bool { return strings.Contains(c.caughtUp, string(id)) }
		if got := nextChange(servers, want, "a", isCaughtUp); got != c.want {
			t.Errorf("%s: got %+v, want %+v", c.name, got, c.want)
		}
	}
}
