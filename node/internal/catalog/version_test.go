package catalog

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/internal/vfs/memfs"
	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/node/internal/storedpb"
)

func startedAt(id string, version uint32) *storedpb.CatalogEntry {
	n := node(id)
	n.Version = version
	return registration(Registration{Node: n})
}

// ofNextRelease is an entry that needs the next cluster version.
func ofNextRelease() []byte {
	entry := must(storedpb.Encode(create("s", shard(0, 1))))
	entry[0] = Version + 1
	return entry
}

func TestTheClusterVersionFollowsTheLastNodeToBeUpgraded(t *testing.T) {
	m := founded(3, "b", "c")
	m.do(startedAt("a", Version), startedAt("b", Version), startedAt("c", Version))
	// Until then, a node can go back.
	v := m.do(startedAt("a", Version+1), startedAt("b", Version+1), startedAt("b", Version), startedAt("c", Version+1))
	if err := v.Allow(ofNextRelease()); v.Version != Version || !errors.Is(err, ErrRefused) {
		t.Errorf("with one node behind, the version is %d, and a new kind of entry gets %v", v.Version, err)
	}
	if v = m.do(startedAt("b", Version+1)); v.Version != Version+1 || v.Allow(ofNextRelease()) != nil {
		t.Errorf("with all upgraded, the version is %d", v.Version)
	}
	for _, id := range []string{"a", "new"} {
		if err := m.try(startedAt(id, Version)); !strings.Contains(fmt.Sprint(err), "run a newer release") {
			t.Errorf("%s with an older build: got %v", id, err)
		}
	}
	if err := emptyMachine().Restore("snapshot", must(storedpb.Encode(encodeView(v)))); !errors.Is(err, envelope.ErrNewer) {
		t.Errorf("this build opens that catalog with %v", err)
	}
}

func TestAnEntryThatAMemberCouldNotReadIsNotLogged(t *testing.T) {
	c := open(t, memfs.New(), &flakyGroup{active: make(map[uint64]lsmoctree.Shape)})
	if _, err := c.Lead(t.Context(), ofNextRelease()); !errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), "cluster version 2") {
		t.Errorf("got %v", err)
	}
	must(c.CreateShards(t.Context(), "s", []Shard{shard(0, 8)}, 0, 8)) // the replica would have stopped at it
}
