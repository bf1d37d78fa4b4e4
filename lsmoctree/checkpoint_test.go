package lsmoctree

import (
	"errors"
	"strings"
	"testing"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/internal/twin"
	"github.com/octrail/octrail/internal/vfs"
	"github.com/octrail/octrail/internal/vfs/memfs"
	"github.com/octrail/octrail/query"
)

func TestCheckpointHoldsItsMomentWhateverFollows(t *testing.T) {
	h := newHarness(t, 8)
	var then twin.Store
	h.write(grid(5, 0))
	h.roll()
	h.write(grid(5, 1))
	then.Write(grid(5, 0, 1))
	c := h.store.Checkpoint()

	h.write(grid(5, 2))
	h.delete(query.Selection{To: at(1)})
	h.compact()
	h.store.RetireTree(treeID)()
	h.ok(c.Save(t.Context(), "/then"))
	if c.Release(); len(h.tables()) != 0 {
		t.Errorf("a released checkpoint still holds %v", h.tables())
	}
	h.ok(agree(t, must(h.engine.Open("/other", "/then")).Tree(treeID), &then, query.Selection{}))
}

func TestCheckpointCopiesNoTable(t *testing.T) {
	h := newHarness(t, 8)
	h.write(grid(5, 0))
	h.roll()
	h.fs.SetHook(func(call memfs.Call) error {
		if call.Op == "Create" && strings.HasSuffix(call.Path, tableSuffix) || call.Op == "ReadAt" {
			t.Errorf("saving made the call %+v", call)
		}
		return nil
	})
	h.save()
}

func TestGarbageIsWhatOnlyTheCheckpointHolds(t *testing.T) {
	h := newHarness(t, 8)
	h.write(grid(5, 0))
	h.save()
	saved := h.tree.Summary().Bytes
	h.write(grid(5, 1))
	before := h.store.Garbage()
	h.compact()
	merged := h.store.Garbage()
	if h.save(); before != 0 || merged != saved || h.store.Garbage() != 0 {
		t.Errorf("garbage was %d, %d and %d, want 0, %d and 0", before, merged, h.store.Garbage(), saved)
	}
}

func TestMisuseOfDirectoriesIsRefusedAndHarmsNothing(t *testing.T) {
	h := newHarness(t, 8)
	h.write(grid(5, 0))
	dir := h.save()
	if _, err := h.engine.Open(dir, ""); err == nil {
		t.Error("a checkpoint was taken as a store's own directory")
	}
	c := h.store.Checkpoint()
	if err := c.Save(t.Context(), dir); err == nil {
		t.Error("a checkpoint was saved over another")
	}
	if c.Release(); c.Save(t.Context(), "/released") == nil {
		t.Error("a released checkpoint was saved")
	}
	h.ok(agree(t, must(h.engine.Open("/other", dir)).Tree(treeID), &h.twin, query.Selection{}))
}

func TestOpenRefusesABadCheckpoint(t *testing.T) {
	h := newHarness(t, 8)
	h.write(grid(5, 0))
	newer := envelope.Format{Magic: manifestFormat().Magic, Version: manifestFormat().Version + 1}
	for _, c := range []struct {
		harm func(dir string) error
		want error
	}{
		{func(dir string) error { h.flip(dir+"/"+manifestName, 200); return nil }, ErrDamaged},
		{func(dir string) error { return vfs.WriteFile(h.fs, dir+"/"+manifestName, newer.Seal([]byte("{}"))) }, envelope.ErrNewer},
	} {
		dir := h.save()
		h.ok(c.harm(dir))
		if _, err := h.engine.Open("/other", dir); !errors.Is(err, c.want) || !strings.Contains(err.Error(), dir) {
			t.Errorf("got %v, want %v in %s", err, c.want, dir)
		}
	}
}

func FuzzManifest(f *testing.F) {
	f.Add([]byte(`{"trees":[{"id":1,"from":0,"to":9,"cube_level":3,"deletes":[{"box":[0,0,1,1],"from":0,"to":5}],` +
		`"tables":[{"name":"a.sst","bytes":9,"points":1,"box":[0,0,1,1],"first_delete":1}]}]}`))
	f.Add([]byte(`{"trees":[{"id":1,"from":0,"to":9,"cube_level":3,"deletes":[{"circle":{"metres":1},"within":0,"to":5}],` +
		`"tables":[{"name":"a.sst","bytes":9,"points":1,"box":[0,0,1,1]}]}],"regions":[[[[[[0,0],[1,0],[0,1]]]]]]}`))
	f.Fuzz(func(t *testing.T, payload []byte) {
		fs := memfs.New()
		if err := errors.Join(vfs.WriteFile(fs, "/a.sst", nil), vfs.WriteFile(fs, "/"+manifestName, manifestFormat().Seal(payload))); err != nil {
			t.Fatal(err)
		}
		e := newEngine(Options{FS: fs})
		defer e.Close()
		if store, err := e.Open(liveDir, "/"); err == nil {
			for _, tree := range store.sortedTrees() {
				if found, _ := find(t, tree, query.Selection{}, nil); len(found) > 0 {
					t.Errorf("found %v in an empty file", found)
				}
			}
		}
	})
}
