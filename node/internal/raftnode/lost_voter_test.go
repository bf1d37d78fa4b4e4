package raftnode

import (
	"slices"
	"testing"

	"github.com/hashicorp/raft"
)

func TestALostVoterGoesBeforeItsSuccessorVotes(t *testing.T) {
	servers := []raft.Server{{ID: "a"}, {ID: "b"}, {ID: "old"}, {ID: "new", Suffrage: raft.Nonvoter}}
	want := Members{Voters: []string{"a", "b", "new"}}
	for _, c := range []struct {
		caughtUp []raft.ServerID
		next     change
	}{
		{[]raft.ServerID{"a", "b", "new"}, change{demote, "old"}},
		{[]raft.ServerID{"a", "b", "old", "new"}, change{promote, "new"}},
		{[]raft.ServerID{"a", "new"}, change{promote, "new"}}, // b could not stand in for it
		{[]raft.ServerID{"a", "b"}, change{kind: waiting}},
	} {
		if got := nextChange(servers, want, "a", func(id raft.ServerID) bool { return slices.Contains(c.caughtUp, id) }); got != c.next {
			t.Errorf("with %v caught up: got %v, want %v", c.caughtUp, got, c.next)
		}
	}
}
