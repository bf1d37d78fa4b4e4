package catalog

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/octrail/octrail/node/internal/storedpb"
)

// withShard returns a cluster of a, b and c, whose stream "s" has subdomain 1 in group 1.
func withShard() *Machine {
	m := founded(3, "b", "c")
	m.do(create("s", shard(0, 8)), &storedpb.CatalogEntry{Change: &storedpb.CatalogEntry_Reconciled{Reconciled: &storedpb.Reconciled{Activated: []uint64{1}}}})
	return m
}

func part(from, to int64, group uint64) Subdomain {
	sub := shard(from, to).Subdomains[0]
	sub.Group = group
	return sub
}

func beginning(token, source uint64, targets ...Subdomain) *storedpb.CatalogEntry {
	t := Transfer{token: token, Stream: "s", Sources: []Subdomain{{ID: source}}, Targets: targets}
	return &storedpb.CatalogEntry{Change: &storedpb.CatalogEntry_Begin{Begin: encodeTransfer(t)}}
}

func advancing(id uint64, to TransferState) *storedpb.CatalogEntry {
	return &storedpb.CatalogEntry{Change: &storedpb.CatalogEntry_Advance{Advance: &storedpb.Advance{Transfer: id, To: storedpb.TransferState(to)}}}
}

func listed(v *View) (ids []uint64) {
	shard, _ := v.ShardAt("s", 0)
	return mapAll(shard.Subdomains, func(s Subdomain) uint64 { return s.ID })
}

func TestATransferMustCoverJustItsSources(t *testing.T) {
	for want, entry := range map[string]*storedpb.CatalogEntry{
		"subdomain 5 is not":  beginning(1, 5, part(0, 8, 2)),
		"must cover just":     beginning(1, 1, part(0, 4, 2), part(5, 8, 2)),
		"must cover just wha": beginning(1, 1, part(0, 9, 2)),
		"must cover ju":       beginning(1, 1),
		"there is no group 4": beginning(1, 1, part(0, 8, 4)),
		"there is no group 0": beginning(1, 1, part(0, 8, 0)),
	} {
		m := withShard()
		before := m.view.Load()
		if err := m.try(entry); !errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), want) || !sameState(before, m.view.Load()) {
			t.Errorf("got %v, want %q and no change", err, want)
		}
	}
}

func TestCommitAndAbortCompeteAndTheFirstWins(t *testing.T) {
	for first, second := range map[TransferState]TransferState{Committed: Aborted, Aborted: Committed} {
		m, split := withShard(), beginning(1, 1, part(4, 8, 2), part(0, 4, 3))
		v := m.do(split, split)
		if err := m.try(beginning(2, 1, part(0, 8, 2))); err == nil || len(v.Transfers) != 1 {
			t.Fatalf("a second transfer of the source: got %v and %v", err, v.Transfers)
		}
		id, turn := v.Transfers[0].ID, v.Turn
		for _, c := range []struct {
			to TransferState
			ok bool
		}{{Committed, false}, {Ended, false}, {Copying, true}, {Copying, false}, {first, true}, {second, false}} {
			if err := m.try(advancing(id, c.to)); (err == nil) != c.ok {
				t.Fatalf("%d first: advancing to %d gave %v", first, c.to, err)
			}
			must(0, m.Restore("dir", must(must(m.Snapshot()).Save(t.Context(), "dir"))))
		}
		if v = m.view.Load(); !slices.Equal(listed(v), []uint64{1}) || v.Turn != turn {
			t.Errorf("before its end, the shard has %v at turn %d", listed(v), v.Turn)
		}
		v = m.do(advancing(id, Ended), split)
		want, dropping := []uint64{3, 2}, 0
		if first == Aborted {
			want, dropping = []uint64{1}, 2
		}
		if outcome, _ := v.Outcome(id); !slices.Equal(listed(v), want) || v.unsettled.Len() != dropping || v.Turn <= turn || outcome.State != first || len(v.Transfers) > 0 {
			t.Errorf("%d first: the shard has %v, %d are dropping, and the outcome is %+v", first, listed(v), v.unsettled.Len(), outcome)
		}
	}
}

func TestADropTakesATransfersTargetsWithIt(t *testing.T) {
	m := withShard()
	id := m.do(beginning(1, 1, part(0, 8, 2))).Transfers[0].ID
	v := m.do(advancing(id, Copying), advancing(id, Committed), drop(m.view.Load(), "s"))
	_, source := v.stepsOf(1)
	_, target := v.stepsOf(2)
	if len(v.Transfers) > 0 || len(source) != 1 || len(target) != 1 || m.try(advancing(id, Ended)) == nil {
		t.Errorf("the transfers are %v, and the groups drop %v and %v", v.Transfers, source, target)
	}
}
