package backup

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/internal/vfs"
)

const (
	manifestName = "BACKUP"
	lockName     = "LOCK"

	// temporarySuffix ends the name of whatever is unfinished, here and in vfs.WriteFile.
	temporarySuffix = ".tmp"

	// workers is how many shards are copied, or parts checked, at once. Each holds a block.
	workers = 4
)

type directory struct {
	fs   vfs.FS
	path string
}

func (d directory) join(name string) string { return filepath.Join(d.path, name) }

// partName is that of a part, or an unfinished one. It is exact, since other files are not ours to remove.
var partName = regexp.MustCompile(`^([0-9a-f]{16}-\d+\.points|[A-Z2-7]{26,}\.points\.tmp)$`)

func isPartName(name string) bool { return partName.MatchString(name) }

func (d directory) lock() (vfs.File, error) {
	lock, err := d.fs.Lock(d.join(lockName))
	if errors.Is(err, vfs.ErrLocked) {
		return nil, fmt.Errorf("%s is %w by another backup, restore or check; wait for that to end", d.path, vfs.ErrLocked)
	}
	return lock, err
}

// usePart opens a part's file, which must be the one that its name says, and returns its size.
func (d directory) usePart(want Digest, use func(*partReader) error) (bytes int64, err error) {
	path := d.join(want.fileName())
	r, err := openPart(d.fs, path)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w: the file is missing", envelope.ErrDamaged)
	}
	if err != nil {
		return 0, fmt.Errorf("%s: %w", path, err)
	}
	defer r.file.Close()
	if r.digest != want {
		return 0, fmt.Errorf("%s: %w: it holds the points of %s", path, envelope.ErrDamaged, r.digest.fileName())
	}
	if err = use(r); errors.Is(err, envelope.ErrDamaged) {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return r.bytes, err
}

// sweep removes the parts that a manifest does not name, and unfinished ones.
func (d directory) sweep(m *Manifest) (removed int, err error) {
	named := make(map[string]bool)
	for part := range m.parts() {
		named[part.fileName()] = true
	}
	names, err := d.fs.List(d.path)
	if err != nil {
		return 0, err
	}
	for _, name := range names {
		if isPartName(name) && !named[name] {
			if err := d.fs.RemoveAll(d.join(name)); err != nil {
				return removed, err
			}
			removed++
		}
	}
	return removed, d.fs.SyncDir(d.path)
}
