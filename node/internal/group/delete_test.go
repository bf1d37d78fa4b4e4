package group

import (
	"bytes"
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/octrail/octrail/hilbert"
	"github.com/octrail/octrail/internal/vfs"
	"github.com/octrail/octrail/internal/vfs/memfs"
	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/node/internal/raftnode"
	"github.com/octrail/octrail/node/internal/storedpb"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
	"github.com/octrail/octrail/scheduler"
)

func deleteOf(id string, parts ...DeletePart) Entry {
	return must(DeleteEntry(query.Selection{IDs: []string{id}}, parts))
}

func TestADeleteSparesLaterWritesThroughEveryRecovery(t *testing.T) {
	fsys := memfs.New()
	g := open(t, fsys)
	check(t, write(t, g, Fence{}, 1, 1, 2))
	apply(t, g, deleteOf("a", DeletePart{Subdomain: 1}, DeletePart{Subdomain: 2}))
	check(t, write(t, g, Fence{}, 2, 2))
	eachRecovery(t, fsys, g, func(t *testing.T, g *Group) {
		if first, second := stored(t, g, 1), stored(t, g, 2); first != 0 || second != 2 {
			t.Errorf("got versions %d and %d", first, second)
		}
	})
}

func TestFrozenAndUnservedSubdomainsRefuseADelete(t *testing.T) {
	g := open(t, memfs.New())
	check(t, write(t, g, Fence{}, 1, 1, 2))
	apply(t, g, must(FreezeEntry(20, 1)))
	apply(t, g, chunk(1, 1))
	if err := try(t, g, must(ExpireEntry([]uint64{1}, 6e6))); !errors.Is(err, ErrStale) {
		t.Errorf("expiry: got %v", err)
	}
	entry := deleteOf("a", DeletePart{Subdomain: 1}, DeletePart{Subdomain: 2}, DeletePart{Subdomain: 9}, DeletePart{Subdomain: 77})
	result := must(g.Propose(t.Context(), entry)(t.Context()))
	if !slices.Equal(result.Refused, []int{0, 2, 3}) || stored(t, g, 1) != 1 || stored(t, g, 2) != 0 {
		t.Errorf("refused %v, leaving versions %d and %d", result.Refused, stored(t, g, 1), stored(t, g, 2))
	}
}

func TestADeleteKeepsToItsExtent(t *testing.T) {
	g, value := open(t, memfs.New()), hilbert.Value(0, 0)
	check(t, write(t, g, Fence{}, 1, 1))
	for _, c := range []struct {
		only scheduler.Extent
		left int64
	}{
		{scheduler.Extent{To: 5e6, Hilbert: hilbert.All()}, 1},
		{scheduler.Extent{To: 6e6, Hilbert: hilbert.Range{To: value}}, 1},
		{scheduler.Extent{To: 6e6, Hilbert: hilbert.Range{To: value + 1}}, 0},
	} {
		if apply(t, g, deleteOf("a", DeletePart{Subdomain: 1, Only: &c.only})); stored(t, g, 1) != c.left {
			t.Errorf("%+v left version %d", c.only, stored(t, g, 1))
		}
	}
}

// A replica that missed a delete must not keep its own tree when it takes a snapshot.
func TestDeletesAndExpiryCountAsChanges(t *testing.T) {
	g := open(t, memfs.New())
	for _, entry := range []Entry{deleteOf("nobody", DeletePart{Subdomain: 1}), must(ExpireEntry([]uint64{1}, 0))} {
		if index := apply(t, g, entry); g.machine.held[1].changed.Load() != index {
			t.Errorf("entry %d left it changed at %d", index, g.machine.held[1].changed.Load())
		}
	}
}

func TestADeleteFailsTheNextRoundOfATransferAndExpiryDoesNot(t *testing.T) {
	g := open(t, memfs.New())
	read := func(number uint32) error {
		_, err := g.ReadRound(t.Context(), Round{Transfer: 20, Source: 1, Number: number}, func(*point.Batch) error { return nil })
		return err
	}
	check(t, errors.Join(write(t, g, Fence{}, 1, 1), read(0)))
	apply(t, g, must(ExpireEntry([]uint64{1}, 6e6)))
	check(t, errors.Join(write(t, g, Fence{}, 2, 1), read(1)))
	if apply(t, g, deleteOf("a", DeletePart{Subdomain: 1})); read(2) == nil {
		t.Error("the transfer went on")
	}
}

func TestScouringAStreamEndsTheReadsOfOnlyItsRetirees(t *testing.T) {
	for stream, want := range map[string]error{"other": nil, "s": ErrStale, "": ErrStale} {
		g := open(t, memfs.New())
		check(t, write(t, g, Fence{}, 1, 1, 2))
		_, err := g.Search(t.Context(), SearchRequest{Read: of(1, 2), Limit: math.MaxInt64}, func(*point.Batch, Step) error {
			return errors.Join(try(t, g, must(RetireEntry("s", 2))), g.Scour(t.Context(), stream))
		})
		if !errors.Is(err, want) {
			t.Errorf("scouring %q: got %v", stream, err)
		}
	}
}

// holding returns the files under a path that have some bytes.
func holding(fsys vfs.FS, path, text string) (paths []string) {
	names, err := fsys.List(path)
	if err != nil && bytes.Contains(must(vfs.ReadFile(fsys, path)), []byte(text)) {
		return []string{path}
	}
	for _, name := range names {
		paths = append(paths, holding(fsys, filepath.Join(path, name), text)...)
	}
	return paths
}

func TestNoFileKeepsADeletedIDAfterASweepOrAScour(t *testing.T) {
	const secret = "Zq7-unique"
	for name, erase := range map[string]func(*Group){
		"sweep": func(g *Group) {
			g.machine.pins.expire(0) // as its age would
			check(t, g.machine.held[1].tree.Compact(t.Context()))
			g.sweep()
		},
		"scour": func(g *Group) {
			must(g.Compact(t.Context(), 0, []uint64{1}))
			check(t, g.Scour(t.Context(), ""))
		},
	} {
		fsys, cut := memfs.New(), "g/raft/00000000000000000009-00000000.cut"
		check(t, errors.Join(fsys.MkdirAll("g/raft"), vfs.WriteFile(fsys, cut, []byte(secret))))
		g, b := open(t, fsys), version(1)
		b.AppendFixed(secret, 7e6, 0, 0)
		apply(t, g, must(WriteEntry(WriteRequest{Parts: []Part{{Subdomain: 1, Points: b}}})))
		apply(t, g, must(MarkEntry(true)))
		apply(t, g, deleteOf(secret, DeletePart{Subdomain: 1}))
		check(t, g.Snapshot(t.Context()))
		apply(t, g, deleteOf(secret, DeletePart{Subdomain: 2}))
		check(t, errors.Join(fsys.MkdirAll("g/raft/incoming.tmp"), vfs.WriteFile(fsys, "g/raft/incoming.tmp/a.sst", []byte(secret))))
		if before := holding(fsys, "g", secret); len(before) < 5 { // the cut, the copy, the log, the manifest and a table
			t.Errorf("%s: at first it is only in %v", name, before)
		}
		erase(g)
		if after := holding(fsys, "g", secret); len(after) > 0 || stored(t, g, 1) != 1 {
			t.Errorf("%s: it is still in %v", name, after)
		}
		if err := raftnode.Inspect(io.Discard, fsys, cut); errors.Is(err, os.ErrNotExist) || len(g.PossibleLoss()) != 1 {
			t.Errorf("%s: the possible loss is forgotten: %v", name, err)
		}
	}
}

// A tree that refused a delete would stop every replica.
func FuzzADeleteThatDecodesIsOneThatATreeTakes(f *testing.F) {
	f.Add([]byte(deleteOf("a", DeletePart{Subdomain: 1, Only: &scheduler.Extent{From: 5, To: 9, Hilbert: hilbert.All()}})))
	f.Fuzz(func(t *testing.T, data []byte) {
		var entry storedpb.GroupEntry
		if _, err := storedpb.DecodeEntry(data, &entry); err != nil {
			return
		}
		sel, err := wire.DecodeSelection(entry.GetDelete().GetSelection())
		if err != nil || sel.ValidateDelete() != nil {
			return
		}
		for _, part := range entry.GetDelete().GetParts() {
			clipped, _ := clip(sel, part.GetOnly())
			check(t, clipped.ValidateDelete())
		}
	})
}
