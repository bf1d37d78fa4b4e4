package disk

import (
	"errors"
	"testing"

	"github.com/octrail/octrail/internal/vfs"
	"github.com/octrail/octrail/internal/vfs/memfs"
)

func TestADiskIsFullBeforeItsLastByteAndUntilWellAfter(t *testing.T) {
	fsys := memfs.New()
	d := New(fsys, "/")
	for _, c := range []struct {
		size int64
		want bool
	}{{0, false}, {minRoomBytes, false}, {minRoomBytes - 1, true}, {minRoomBytes, true}, {2 * minRoomBytes, false}} {
		if fsys.SetSize(c.size); d.Full() != c.want {
			t.Errorf("with %d bytes free, Full is not %v", c.size, c.want)
		}
	}
}

func TestOnlySmallWritesGetTheReserve(t *testing.T) {
	fsys := memfs.New()
	d := New(fsys, "/")
	if err := errors.Join(vfs.WriteFile(d, ReserveName, []byte("cut short")), d.KeepReserve()); err != nil {
		t.Fatal(err)
	}
	fsys.SetSize(reserveBytes)
	for i, c := range []struct {
		bytes int
		fits  bool
	}{{smallBytes + 1, false}, {smallBytes, true}, {smallBytes + 1, false}, {1, true}} {
		if err := errors.Join(d.KeepReserve(), vfs.WriteFile(d, "f", make([]byte, c.bytes))); (err == nil) != c.fits || err != nil && !vfs.IsFull(err) {
			t.Errorf("write %d, of %d bytes: got %v", i, c.bytes, err)
		}
	}
	if fsys.SetSize(0); d.KeepReserve() != nil || !d.hasReserve(ReserveName) {
		t.Error("with room again, there is no reserve")
	}
}
