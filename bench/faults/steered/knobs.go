package steered

import (
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"unsafe"
)

// The environment of a steered node.
const (
	DirVariable    = "OCTRAIL_FAULTS_DIR"    // holds its knobs and its journal
	SourceVariable = "OCTRAIL_FAULTS_SOURCE" // the IP address that it dials from
)

// Knobs lie in a file that both processes map, so a turn takes effect at once and
// outlasts a restart. Those that count let faults overlap.
type Knobs struct {
	SkewSeconds atomic.Int64 // added to the wall clock

	Full      atomic.Int64 // while above 0, files may grow only by FreeBytes
	FreeBytes atomic.Int64 // removing a file adds to it

	FailingWrites, FailingSyncs atomic.Int64 // while above 0, they fail with EIO
	HungSyncs                   atomic.Int64 // while above 0, they wait

	Refusals atomic.Int64 // how many calls the knobs above have made fail
}

const knobsBytes = int(unsafe.Sizeof(Knobs{}))

// OpenKnobs maps the knobs in a directory, which are all 0 at first.
func OpenKnobs(dir string) (*Knobs, error) {
	f, err := os.OpenFile(filepath.Join(dir, "knobs"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if err := f.Truncate(int64(knobsBytes)); err != nil {
		return nil, err
	}
	mapped, err := syscall.Mmap(int(f.Fd()), 0, knobsBytes, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	if err != nil {
		return nil, errors.Join(errors.New("map the knobs"), err)
	}
	return (*Knobs)(unsafe.Pointer(&mapped[0])), nil
}

// Close unmaps the knobs, which must not be used again.
func (k *Knobs) Close() error {
	return syscall.Munmap(unsafe.Slice((*byte)(unsafe.Pointer(k)), knobsBytes))
}
