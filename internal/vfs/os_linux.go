package vfs

import "golang.org/x/sys/unix"

func (f osFile) Uncache(offset, bytes int64) {
	_ = unix.Fadvise(int(f.Fd()), offset, bytes, unix.FADV_DONTNEED) // only a hint
}
