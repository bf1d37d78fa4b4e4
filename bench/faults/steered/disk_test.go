package steered

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/octrail/octrail/internal/vfs"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func openDisk(t *testing.T, dir string) *Disk {
	d, err := OpenDisk(dir, vfs.OS())
	must(t, err)
	t.Cleanup(func() { must(t, d.Close()) })
	return d
}

func add(f vfs.File, text string) error {
	size, err := f.Size()
	if err == nil {
		_, err = f.WriteAt([]byte(text), size)
	}
	return err
}

func TestLosingPowerKeepsJustWhatWasSynced(t *testing.T) {
	dir, data := t.TempDir(), t.TempDir()
	d, path := openDisk(t, dir), func(name string) string { return filepath.Join(data, name) }
	for _, name := range []string{"moved", "reopened", "synced later", "cut"} {
		f, err := d.Create(path(name))
		must(t, err)
		must(t, add(f, "safe"), f.Sync(), add(f, " unsafe"), f.Close())
	}
	must(t, d.Rename(path("moved"), path("renamed")), d.Link(path("renamed"), path("linked")))

	d = openDisk(t, dir) // as after kill -9, which syncs nothing
	for name, change := range map[string]func(vfs.File) error{
		"reopened":     func(vfs.File) error { return nil },
		"synced later": vfs.File.Sync,
		"cut":          func(f vfs.File) error { return errors.Join(f.Truncate(2), add(f, "me again")) },
	} {
		f, err := d.OpenWritable(path(name))
		must(t, err)
		must(t, change(f), f.Close())
	}
	_, err := LosePower(dir, data, func(int64) int64 { return 0 })
	must(t, err)
	for name, want := range map[string]string{"renamed": "safe", "linked": "safe", "reopened": "safe", "synced later": "safe unsafe", "cut": "sa"} {
		if got, err := os.ReadFile(path(name)); string(got) != want {
			t.Errorf("%s holds %q (%v), want %q", name, got, err, want)
		}
	}
}

func TestAFullDiskTakesOnlyWhatHasBeenFreed(t *testing.T) {
	dir := t.TempDir()
	d, reserve := openDisk(t, dir), filepath.Join(dir, "reserve")
	must(t, vfs.WriteFile(d, reserve, []byte("12345")))
	outside, err := OpenKnobs(dir)
	must(t, err)
	defer outside.Close()
	outside.Full.Store(1)

	f, err := d.Create(filepath.Join(dir, "log"))
	must(t, err)
	defer f.Close()
	if err := add(f, "a"); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("a write to a full disk gave %v", err)
	}
	must(t, d.RemoveAll(reserve), add(f, "abc"))
	if free, _, err := d.Space(dir); free != 2 {
		t.Errorf("%d bytes are free (%v), want 2", free, err)
	}
	if n, err := f.WriteAt([]byte("def"), 3); n != 2 || !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("with room for 2 bytes, a write gave %d and %v", n, err)
	}
	outside.Full.Store(0)
	must(t, add(f, "fgh"))
}
