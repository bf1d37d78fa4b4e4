package vfs_test

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/octrail/octrail/internal/vfs"
	"github.com/octrail/octrail/internal/vfs/memfs"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func checkFile(t *testing.T, fsys vfs.FS, allowed ...string) {
	t.Helper()
	if got, err := vfs.ReadFile(fsys, "file"); err != nil || !slices.Contains(allowed, string(got)) {
		t.Fatalf("got %q and error %v, want one of %q", got, err, allowed)
	}
}

func TestWriteFileLeavesOldOrNewWhereverItCrashes(t *testing.T) {
	disk, r := memfs.New(), rand.New(rand.NewPCG(1, 1))
	must(t, vfs.WriteFile(disk, "file", []byte("old")))
	disk.SetHook(func(memfs.Call) error {
		for range 20 {
			image := disk.Crash(r)
			checkFile(t, image, "old", "newer")
			must(t, vfs.WriteFile(image, "file", nil))
			checkFile(t, image, "")
		}
		return nil
	})
	must(t, vfs.WriteFile(disk, "file", []byte("newer")))
	checkFile(t, disk.Crash(nil), "newer")
}

func TestEveryFailureIsReportedAndLeavesNoFileOpen(t *testing.T) {
	errDisk := errors.New("injected")
	for name, call := range map[string]func(vfs.FS) error{
		"WriteFile": func(fsys vfs.FS) error { return vfs.WriteFile(fsys, "file", []byte("new")) },
		"ReadFile":  func(fsys vfs.FS) error { _, err := vfs.ReadFile(fsys, "file"); return err },
	} {
		for failAt, failed := 0, true; failed; failAt++ {
			disk := memfs.New()
			must(t, vfs.WriteFile(disk, "file", []byte("old")))
			failed = false
			disk.SetHook(func(c memfs.Call) error {
				if c.N != failAt {
					return nil
				}
				failed = true
				return errDisk
			})
			if err := call(disk); errors.Is(err, errDisk) != failed || disk.OpenFiles() > 0 {
				t.Fatalf("%s, failing call %d: error %v, %d files open", name, failAt, err, disk.OpenFiles())
			}
			checkFile(t, disk.Crash(nil), "old", "new")
		}
	}
}

func TestMakeDirMakesEveryLevelDurable(t *testing.T) {
	disk := memfs.New()
	must(t, errors.Join(vfs.MakeDir(disk, "/a/b/c/"), vfs.MakeDir(disk, "/a/b/c")))
	_, err := disk.Crash(nil).List("/a/b/c")
	must(t, err)
}

func TestMakeDirAcceptsAParentThatMayNotBeRead(t *testing.T) {
	disk := memfs.New()
	disk.SetHook(func(c memfs.Call) error { return map[string]error{"/": fs.ErrPermission}[c.Path] })
	must(t, vfs.MakeDir(disk, "/a"))
}

func TestOnlyTheOwnerMayReadWhatIsStored(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "dir")
	file := filepath.Join(dir, "file")
	must(t, errors.Join(vfs.MakeDir(vfs.OS(), dir), vfs.WriteFile(vfs.OS(), file, nil)))
	for _, path := range []string{dir, file} {
		info, err := os.Stat(path)
		must(t, err)
		if info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
	}
}
