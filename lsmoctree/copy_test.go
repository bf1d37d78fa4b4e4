package lsmoctree

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"testing"

	"github.com/octrail/octrail/internal/twin"
	"github.com/octrail/octrail/internal/vfs"
	"github.com/octrail/octrail/internal/vfs/memfs"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

const copyDir = "/copy"

// original is a saved checkpoint of three tables, with a delete that two have yet to apply.
type original struct {
	*harness
	dir     string
	fetched []string                                       // tables
	spoil   func(name string, data []byte) ([]byte, error) // may be nil
}

func newOriginal(t *testing.T) *original {
	t.Helper()
	h, c := newHarness(t, 8), newChance(1)
	for i := range 3 {
		h.write(c.batch(30))
		if h.roll(); i == 1 {
			h.delete(query.Selection{To: at(1)})
		}
	}
	return &original{harness: h, dir: h.save()}
}

func (o *original) fetch(name string, w io.Writer) (err error) {
	data := o.contents(filepath.Join(o.dir, name))
	if o.spoil != nil {
		data, err = o.spoil(name, data)
	}
	if name != manifestName {
		o.fetched = append(o.fetched, name)
	}
	_, writeErr := w.Write(data)
	return errors.Join(err, writeErr)
}

// copyTo copies the checkpoint to another machine.
func (o *original) copyTo(fs vfs.FS) error {
	o.fetched = nil
	e := newEngine(Options{FS: fs})
	defer e.Close()
	if err := vfs.MakeDir(fs, copyDir); err != nil {
		return err
	}
	return e.Copy(o.Context(), copyDir, Source{Fetch: o.fetch})
}

func (o *original) checkCopy(fs *memfs.FS, when any) {
	o.Helper()
	e := newEngine(Options{FS: fs.Crash(nil)})
	defer e.Close()
	store, err := e.Open(liveDir, copyDir)
	if err == nil {
		err = agree(o.T, store.Tree(treeID), &o.twin, query.Selection{})
	}
	if got, want := must(fs.List(copyDir)), must(o.fs.List(o.dir)); err != nil || !slices.Equal(got, want) || fs.OpenFiles() > 0 {
		o.Fatalf("%+v: %v; the copy is %v, want %v; %d files are open", when, err, got, want, fs.OpenFiles())
	}
}

func hasManifest(fs vfs.FS) bool {
	names, _ := fs.List(copyDir)
	return slices.Contains(names, manifestName)
}

func TestCopyHasTheSamePointsAndResumesAfterAFailedFetch(t *testing.T) {
	o, fs, errCut := newOriginal(t), memfs.New(), errors.New("cut off")
	o.spoil = func(_ string, data []byte) ([]byte, error) {
		if len(o.fetched) == 2 {
			return data[:len(data)/2], errCut
		}
		return data, nil
	}
	if err := o.copyTo(fs); !errors.Is(err, errCut) || hasManifest(fs) {
		t.Fatalf("got %v, leaving %v", err, must(fs.List(copyDir)))
	}
	o.spoil = nil
	if o.ok(o.copyTo(fs)); len(o.fetched) != 1 {
		t.Errorf("fetched %v, of which one was missing", o.fetched)
	}
	o.checkCopy(fs, "resumed")

	o.compact()
	o.dir = o.save()
	o.ok(o.copyTo(fs))
	o.checkCopy(fs, "over an earlier copy")
}

func TestCopyRefusesDamagedFiles(t *testing.T) {
	o, c := newOriginal(t), newChance(2)
	names := must(o.fs.List(o.dir))
	for _, name := range names {
		other := o.contents(filepath.Join(o.dir, names[(slices.Index(names, name)+1)%len(names)]))
		for round := range 40 {
			o.spoil = func(fetched string, data []byte) ([]byte, error) {
				switch {
				case fetched != name:
				case round < 4:
					data = [][]byte{nil, data[:len(data)-1], append(data, 0), other}[round]
				default:
					data[c.IntN(len(data))] ^= 1 << c.IntN(8)
				}
				return data, nil
			}
			fs := memfs.New()
			if err := o.copyTo(fs); !errors.Is(err, ErrDamaged) || hasManifest(fs) || slices.Contains(must(fs.List(copyDir)), name) {
				t.Fatalf("round %d of %s: got %v, leaving %v", round, name, err, must(fs.List(copyDir)))
			}
		}
	}
}

func TestCopyKeepsLocalTreesThatAreTheSame(t *testing.T) {
	const same, absent, dropped = treeID + 1, treeID + 2, treeID + 3
	o, local := newOriginal(t), newHarness(t, 4)
	local.write(grid(3, 0))
	var want twin.Store
	want.Write(grid(5, 0, 1))
	for store, trees := range map[*Store][]uint64{o.store: {same, absent}, local.store: {same, dropped}} {
		for _, id := range trees {
			must(must(store.CreateTree(id, testShape())).Write(grid(5, 0, 1)))
		}
	}
	o.dir = o.save()
	o.ok(vfs.MakeDir(local.fs, copyDir))
	from := Source{Fetch: o.fetch, Local: local.save(), Same: func(tree uint64) bool { return tree != treeID }}
	o.ok(local.engine.Copy(t.Context(), copyDir, from))
	o.ok(local.fs.RemoveAll(from.Local))

	store := must(local.engine.Open("/other", copyDir))
	if len(o.fetched) != 3+1 || store.Tree(dropped) != nil {
		t.Errorf("fetched %v, or kept a tree that the source lacks", o.fetched)
	}
	for id, want := range map[uint64]*twin.Store{treeID: &o.twin, same: &want, absent: &want} {
		o.ok(agree(t, store.Tree(id), want, query.Selection{}))
	}
}

func TestCopyFetchesTheTablesOfADamagedTreeThoughItHasTheirNames(t *testing.T) {
	const localDir = "/local"
	for _, resumed := range []bool{false, true} {
		o, fs := newOriginal(t), memfs.New()
		o.ok(errors.Join(vfs.MakeDir(fs, localDir), vfs.MakeDir(fs, copyDir)))
		e := newEngine(Options{FS: fs})
		o.ok(e.Copy(t.Context(), localDir, Source{Fetch: o.fetch}))
		rotten := filepath.Join(localDir, o.fetched[0])
		o.ok(errors.Join(fs.RemoveAll(rotten), vfs.WriteFile(fs, rotten, []byte("rot"))))
		if resumed {
			o.ok(fs.Link(rotten, filepath.Join(copyDir, o.fetched[0])))
		}
		from := Source{Fetch: o.fetch, Local: localDir, Same: func(uint64) bool { return true }, Damaged: []uint64{treeID}}
		o.ok(errors.Join(e.Copy(t.Context(), copyDir, from), e.Close()))
		o.checkCopy(fs, resumed)
	}
}

func TestCopyIsWholeOrResumesAfterACrashOrFailureAtEveryCall(t *testing.T) {
	o, c, errDisk := newOriginal(t), newChance(3), errors.New("injected disk failure")
	for failAt := 0; ; failAt++ {
		fs := memfs.New()
		o.ok(vfs.MakeDir(fs, copyDir))
		e, calls := newEngine(Options{FS: fs}), 0
		var images []*memfs.FS
		var failed memfs.Call
		fs.SetHook(func(call memfs.Call) error {
			if calls++; calls != failAt+1 {
				return nil
			}
			images, failed = []*memfs.FS{fs.Crash(nil), fs.Crash(c.Rand), fs}, call
			return errDisk
		})
		err := e.Copy(t.Context(), copyDir, Source{Fetch: o.fetch})
		fs.SetHook(nil)
		if o.ok(e.Close()); images == nil {
			o.ok(err)
			return
		}
		if !errors.Is(err, errDisk) && failed.Op != "Close" {
			t.Fatalf("%+v failed, and Copy gave %v", failed, err)
		}
		for _, image := range images {
			if image == fs || !hasManifest(image) {
				o.ok(o.copyTo(image))
			}
			o.checkCopy(image, failed)
		}
	}
}

// pointsOf calls between after each batch.
func pointsOf(t *testing.T, c *Checkpoint, tree uint64, between func()) (found []point.Point, err error) {
	for b, err := range c.Points(t.Context(), tree) {
		if err != nil {
			return found, err
		}
		for row := range b.Len() {
			found = append(found, b.Point(row))
		}
		between()
	}
	return found, nil
}

func TestPointsOfACheckpointAreThoseOfItsMoment(t *testing.T) {
	for seed := range 10 {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			h, c := newHarness(t, 8), newChance(seed)
			h.engine.searchBudget = 0 // the smallest steps
			step := func() {
				oneOf(c, h.roll, h.compact, func() { h.delete(c.identities()) }, func() {})()
				h.write(c.batch(400))
			}
			for range 6 {
				step()
			}
			var then twin.Store
			var held point.Batch
			for _, p := range must(find(t, h.tree, query.Selection{}, nil)) {
				h.ok(held.Append(p))
			}
			then.Write(&held)
			checkpoint := h.store.Checkpoint()
			for _, between := range []func(){step, step, func() { h.store.RetireTree(treeID)() }, func() {}} {
				h.ok(then.Check(query.Selection{}, must(pointsOf(t, checkpoint, treeID, between))))
			}
			if found := must(pointsOf(t, checkpoint, treeID+1, nil)); len(found) > 0 {
				t.Errorf("a tree that was not there has %v", found)
			}
			if checkpoint.Release(); len(h.tables()) > 0 {
				t.Errorf("a released checkpoint still holds %v", h.tables())
			}
		})
	}
}

func TestPointsOfAClosedStoreAreRefused(t *testing.T) {
	h := newHarness(t, 8)
	h.write(grid(5, 0))
	c := h.store.Checkpoint()
	defer c.Release()
	h.ok(h.store.Close())
	if _, err := pointsOf(t, c, treeID, func() {}); !errors.Is(err, ErrClosed) {
		t.Errorf("got %v", err)
	}
}
