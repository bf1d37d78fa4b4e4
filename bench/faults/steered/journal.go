package steered

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// The journal says how much of each file has been synced. It knows files by inode,
// which follows them through links and renames. It need not be synced itself,
// since kill -9 leaves the kernel's cache alone.
const (
	journalName = "journal"

	// A record is an event, an inode and a size, padded so that it never straddles
	// two pages, between which a kill could cut it.
	recordBytes = 32
)

type event uint64

const (
	synced  event = iota // the file is safe up to this size, and no further
	bounded              // it is safe no further than this size, nor than it was before
)

func openJournal(dir string) (*os.File, error) {
	return os.OpenFile(filepath.Join(dir, journalName), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
}

func inode(info fs.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Ino }

func record(journal *os.File, e event, inode uint64, size int64) error {
	data := make([]byte, 0, recordBytes)
	for _, word := range []uint64{uint64(e), inode, uint64(size)} {
		data = binary.LittleEndian.AppendUint64(data, word)
	}
	_, err := journal.Write(data[:recordBytes])
	return err
}

// readJournal returns the size up to which each file is safe.
func readJournal(path string) (map[uint64]int64, error) {
	data, err := os.ReadFile(path)
	safe := make(map[uint64]int64)
	for ; len(data) >= recordBytes; data = data[recordBytes:] {
		word := func(i int) uint64 { return binary.LittleEndian.Uint64(data[8*i:]) }
		file, size := word(1), int64(word(2))
		if before, known := safe[file]; known && event(word(0)) == bounded {
			size = min(size, before)
		}
		safe[file] = size
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return safe, err
}

// LosePower cuts from the files of a dead node what it wrote and did not sync, and
// returns how many bytes that was. Of each such tail, it leaves the bytes that keep says.
func LosePower(dir, dataDir string, keep func(unsynced int64) int64) (lost int64, err error) {
	journal := filepath.Join(dir, journalName)
	safe, err := readJournal(journal)
	if err != nil {
		return 0, err
	}
	err = filepath.Walk(dataDir, func(path string, info fs.FileInfo, err error) error {
		if err != nil || info.IsDir() {
			return err
		}
		size, known := safe[inode(info)]
		if !known || size >= info.Size() {
			return nil
		}
		delete(safe, inode(info)) // it may have another name
		size += keep(info.Size() - size)
		lost += info.Size() - size
		return os.Truncate(path, size)
	})
	return lost, errors.Join(err, os.RemoveAll(journal)) // what is left is on the disk
}
