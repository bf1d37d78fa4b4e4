package disk

import (
	"errors"
	"fmt"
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

// filled returns a disk with a whole reserve and no other room.
func filled(t *testing.T) (*Disk, *memfs.FS) {
	fsys := memfs.New()
	d := New(fsys, "/")
	if err := d.KeepReserve(); err != nil {
		t.Fatal(err)
	}
	fsys.SetSize(reserveBytes)
	return d, fsys
}

func TestTablesGetHalfOfTheReserveSmallWritesAllAndPointsNone(t *testing.T) {
	d, _ := filled(t)
	for _, suffix := range []string{".sst", ".log"} {
		var written int64
		for ; vfs.IsFull(d.RoomForPoints(1)); written += 1024 {
			f, err := d.Create(fmt.Sprint(written, suffix))
			if err == nil {
				_, err = f.WriteAt(make([]byte, 1024), 0)
			}
			if err != nil {
				break
			}
		}
		if written != reserveBytes/2 {
			t.Errorf("%s files got %d bytes", suffix, written)
		}
	}
}

func TestTheReserveOutlastsAWriterThatTakesWhatIsGivenUp(t *testing.T) {
	d, fsys := filled(t)
	for i := range reserveBytes / pieceBytes {
		err := vfs.WriteFile(d, "vote", []byte("a"))
		free, _, _ := fsys.Space("/")
		if err = errors.Join(err, vfs.WriteFile(fsys, fmt.Sprint("other", i), make([]byte, free))); err != nil {
			t.Fatalf("vote %d: %v", i, err)
		}
	}
}

func TestAShortReserveIsFilledAndSyncedEvenOnANearlyFullDisk(t *testing.T) {
	fsys := memfs.New()
	fsys.SetSize(minRoomBytes / 2)
	if err := errors.Join(vfs.WriteFile(fsys, "/"+ReserveName, []byte("cut short")), New(fsys, "/").KeepReserve()); err != nil {
		t.Fatal(err)
	}
	if held := New(fsys.Crash(nil), "/").held(); held != reserveBytes {
		t.Errorf("a power loss leaves %d bytes", held)
	}
}
