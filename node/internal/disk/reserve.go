package disk

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"path/filepath"
	"syscall"

	"github.com/octrail/octrail/internal/vfs"
)

// ReserveName is the reserve file's, in the data directory.
const ReserveName = "RESERVE"

const (
	reserveBytes = 256 << 10
	// The reserve is given up by pieces, since whatever filled the disk may take each too.
	pieceBytes = 32 << 10
	// bulkKeepsBytes of the reserve are not for tables and large writes. They get the
	// rest, because a drop frees nothing until a snapshot has rolled the C0s.
	bulkKeepsBytes = reserveBytes / 2
	// smallBytes is the largest write that may use all of the reserve.
	smallBytes = 16 << 10
)

// KeepReserve makes the reserve file, or fills it up again, if there is room.
func (d *Disk) KeepReserve() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	held := d.held()
	if d.short.Store(held < reserveBytes); held >= reserveBytes || !d.hasFree(2*reserveBytes-held) {
		return nil
	}
	f, err := d.FS.OpenWritable(d.reservePath())
	if errors.Is(err, fs.ErrNotExist) {
		f, err = d.FS.Create(d.reservePath())
	}
	if err != nil {
		return err
	}
	filling := make([]byte, reserveBytes-held)
	_, _ = rand.Read(filling) // which a file system cannot compress
	if _, err = f.WriteAt(filling, held); err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close(), d.SyncDir(d.dir)); err == nil {
		d.short.Store(false)
	}
	return err
}

// RoomForPoints fails as a full disk does, unless so many bytes fit beside a whole reserve.
func (d *Disk) RoomForPoints(bytes int64) error {
	if d.short.Load() {
		if err := d.KeepReserve(); vfs.IsFull(err) { // a quota, which the free space does not show
			return err
		}
	}
	if d.short.Load() {
		bytes += 2 * reserveBytes
	}
	if !d.hasFree(bytes + pieceBytes) { // files grow by whole blocks
		return noRoom(d.dir)
	}
	return nil
}

// spend makes a change, giving up as much of the reserve as that takes, but for keep bytes.
func (d *Disk) spend(keep int64, change func() error) error {
	err := change()
	if !vfs.IsFull(err) {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	err = change() // another may have made room meanwhile
	for held := d.held(); vfs.IsFull(err) && held > keep; err = change() {
		held = max(held-pieceBytes, keep)
		if failure := d.shrink(held); failure != nil {
			return errors.Join(err, failure)
		}
	}
	return err
}

func (d *Disk) shrink(bytes int64) error {
	d.short.Store(true)
	f, err := d.FS.OpenWritable(d.reservePath())
	if err != nil {
		return err
	}
	if err = errors.Join(f.Truncate(bytes), f.Close()); vfs.IsFull(err) { // copy-on-write needs room even for that
		return d.RemoveAll(d.reservePath())
	}
	return err
}

// leavesEnough reports whether a bulk write keeps clear of the room that was given up for small ones.
func (d *Disk) leavesEnough(bytes int64) bool {
	return !d.short.Load() || d.hasFree(bytes+bulkKeepsBytes-min(d.held(), bulkKeepsBytes))
}

// held returns the size of the reserve file.
func (d *Disk) held() int64 {
	f, err := d.Open(d.reservePath())
	if err != nil {
		return 0
	}
	defer f.Close()
	size, _ := f.Size()
	return size
}

// hasFree takes a disk that cannot be measured to have room.
func (d *Disk) hasFree(bytes int64) bool {
	free, total, err := d.Space(d.dir)
	return err != nil || total == 0 || free >= bytes
}

func (d *Disk) reservePath() string { return filepath.Join(d.dir, ReserveName) }

func noRoom(path string) error { return &fs.PathError{Op: "write", Path: path, Err: syscall.ENOSPC} }
