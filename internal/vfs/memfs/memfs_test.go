package memfs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/octrail/octrail/internal/vfs"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// dump describes everything in a directory.
func dump(t *testing.T, fsys vfs.FS, dir string) string {
	t.Helper()
	names, err := fsys.List(dir)
	must(t, err)
	for i, name := range names {
		if data, err := vfs.ReadFile(fsys, filepath.Join(dir, name)); err == nil {
			names[i] += "=" + strings.ReplaceAll(string(data), "\x00", "0")
		} else {
			names[i] += "[" + dump(t, fsys, filepath.Join(dir, name)) + "]"
		}
	}
	return strings.Join(names, " ")
}

// user makes random calls, the same ones on any file system that answers alike.
type user struct {
	fs    vfs.FS
	root  string
	r     *rand.Rand
	files [3]vfs.File
}

func (u *user) path(names ...string) string {
	dir := []string{"", "", "d", "e", "d/e"}[u.r.IntN(5)]
	return filepath.Join(u.root, dir, names[u.r.IntN(len(names))])
}

func (u *user) call() (string, error) {
	file, other, dir := u.path("a", "b"), u.path("a", "b"), u.path("d", "e")
	slot, offset, data := &u.files[u.r.IntN(len(u.files))], u.r.Int64N(8), []byte("letters")[u.r.IntN(7):]
	f := *slot
	switch n := u.r.IntN(15); {
	case n < 4:
		if f != nil {
			*slot = nil
			return "close", f.Close()
		}
		var err error
		*slot, err = []func(string) (vfs.File, error){u.fs.Create, u.fs.Open, u.fs.OpenWritable, u.fs.Lock}[n](file)
		return fmt.Sprint("open ", n), err
	case n == 4:
		return "link", u.fs.Link(file, other)
	case n == 5:
		return "rename file", u.fs.Rename(file, other)
	case n == 6:
		return "rename directory", u.fs.Rename(dir, u.path("d", "e"))
	case n == 7:
		return "remove", u.fs.RemoveAll(u.path("a", "b", "d"))
	case n == 8:
		return "make directory", u.fs.MkdirAll(dir)
	case n == 9 || f == nil:
		names, err := u.fs.List(dir)
		return fmt.Sprint("list ", names), err
	case n == 10:
		return "truncate", f.Truncate(offset)
	case n == 11:
		size, err := f.Size()
		return fmt.Sprint("size ", size), err
	case n == 12:
		read, err := f.ReadAt(data, offset)
		return fmt.Sprintf("read %q", data[:read]), err
	}
	_, err := f.WriteAt(data, offset)
	return "write", err
}

func (u *user) outcome() string {
	what, err := u.call()
	for _, known := range []error{nil, fs.ErrNotExist, fs.ErrExist, vfs.ErrLocked, io.EOF} {
		if errors.Is(err, known) {
			return fmt.Sprint(what, ": ", known)
		}
	}
	return what + ": failed"
}

func TestBehavesAsTheRealFileSystem(t *testing.T) {
	for seed := range uint64(20) {
		onDisk := &user{fs: vfs.OS(), root: t.TempDir(), r: rand.New(rand.NewPCG(seed, 0))}
		inMemory := &user{fs: New(), root: "/", r: rand.New(rand.NewPCG(seed, 0))}
		for step := range 400 {
			got, want := inMemory.outcome()+"; "+dump(t, inMemory.fs, "/"), onDisk.outcome()+"; "+dump(t, onDisk.fs, onDisk.root)
			if got != want {
				t.Fatalf("seed %d, step %d:\n got %s\nwant %s", seed, step, got, want)
			}
		}
		for _, f := range onDisk.files {
			if f != nil {
				must(t, f.Close())
			}
		}
	}
}

func writeAt(f vfs.File, text string, offset int64) error {
	_, err := f.WriteAt([]byte(text), offset)
	return err
}

// withFile returns a file system in which the open file "a" durably holds "xy".
func withFile(t *testing.T) (*FS, vfs.File) {
	t.Helper()
	m := New()
	f, err := m.Create("a")
	must(t, err)
	must(t, errors.Join(writeAt(f, "xy", 0), f.Sync(), m.SyncDir("/")))
	return m, f
}

func TestCrashLeavesWhatWasSyncedAndAnyPartOfTheRest(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*FS, vfs.File) error
		want   []string // first what is left when nothing unsynced is
	}{
		"append":    {func(_ *FS, f vfs.File) error { return writeAt(f, "zw", 2) }, []string{"a=xy", "a=xyz", "a=xyzw", "a=xy00", "a=xyz0"}},
		"overwrite": {func(_ *FS, f vfs.File) error { return writeAt(f, "zw", 0) }, []string{"a=xy", "a=zy", "a=zw"}},
		"truncate":  {func(_ *FS, f vfs.File) error { return f.Truncate(1) }, []string{"a=xy", "a=x"}},
		"sync":      {func(_ *FS, f vfs.File) error { return errors.Join(writeAt(f, "z", 2), f.Sync()) }, []string{"a=xyz"}},
		"rename":    {func(m *FS, _ vfs.File) error { return m.Rename("a", "b") }, []string{"a=xy", "b=xy"}},
		"link and remove": {
			func(m *FS, _ vfs.File) error { return errors.Join(m.Link("a", "b"), m.RemoveAll("a")) },
			[]string{"a=xy", "a=xy b=xy", "b=xy", ""},
		},
		"sync a directory but not its name": {
			func(m *FS, _ vfs.File) error { return errors.Join(m.MkdirAll("d"), m.Link("a", "d/b"), m.SyncDir("d")) },
			[]string{"a=xy", "a=xy d[b=xy]"},
		},
		"remove a directory": {
			func(m *FS, _ vfs.File) error {
				return errors.Join(m.MkdirAll("d"), m.Rename("a", "d/a"), m.SyncDir("d"), m.SyncDir("/"), m.RemoveAll("d"))
			},
			[]string{"d[a=xy]", "d[]", ""},
		},
	} {
		m, f := withFile(t)
		must(t, c.change(m, f))
		live, r, seen := dump(t, m, "/"), rand.New(rand.NewPCG(1, 1)), map[string]bool{}
		for range 200 {
			seen[dump(t, m.Crash(r), "/")] = true
		}
		if got := slices.Sorted(maps.Keys(seen)); !slices.Equal(got, slices.Sorted(slices.Values(c.want))) {
			t.Errorf("%s: crashes left %q, want %q", name, got, c.want)
		}
		if got := dump(t, m.Crash(nil), "/"); got != c.want[0] || dump(t, m, "/") != live {
			t.Errorf("%s: only %q was synced, and %q became %q", name, got, live, dump(t, m, "/"))
		}
	}
}

func TestImageKeepsLinksDropsLocksAndSharesNothing(t *testing.T) {
	m, f := withFile(t)
	_, err := m.Lock("a")
	must(t, errors.Join(err, m.Link("a", "b"), m.SyncDir("/")))
	image := m.Crash(nil)
	copied, err := image.Lock("a")
	must(t, err)
	must(t, errors.Join(writeAt(f, "1", 2), writeAt(copied, "2", 2), f.Truncate(1), writeAt(f, "3", 1)))
	if got, want := dump(t, m, "/")+", "+dump(t, image, "/"), "a=x3 b=x3, a=xy2 b=xy2"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestHookSeesEveryCallAndAFailedOneHasNoEffect(t *testing.T) {
	m, f := withFile(t)
	var calls []Call
	m.SetHook(func(c Call) error {
		calls = append(calls, c)
		return fs.ErrPermission
	})
	for _, err := range []error{writeAt(f, "z", 0), m.Rename("a", "b"), f.Close()} {
		if !errors.Is(err, fs.ErrPermission) {
			t.Errorf("got %v", err)
		}
	}
	m.SetHook(nil)
	want := []Call{{0, "WriteAt", "a", true}, {1, "Rename", "b", true}, {2, "Close", "a", false}}
	if !slices.Equal(calls, want) || dump(t, m, "/") != "a=xy" || m.OpenFiles() != 0 {
		t.Errorf("calls %v left %s and %d open files", calls, dump(t, m, "/"), m.OpenFiles())
	}
}
