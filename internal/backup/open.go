package backup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/internal/vfs"
	"github.com/octrail/octrail/point"
)

// Backup is one that has passed its checks, and that Take cannot change until it is closed.
type Backup struct {
	*Manifest
	ID      uint64 // tells it from every other
	Summary Summary

	directory directory
	lock      vfs.File // nil where nothing can be written
}

// Open checks every byte and every point of a backup.
func Open(ctx context.Context, fsys vfs.FS, path string) (*Backup, error) {
	b := &Backup{directory: directory{fsys, path}}
	names, err := fsys.List(path)
	switch {
	case err != nil:
		return nil, fmt.Errorf("there is no backup in %s: %w", path, err)
	case slices.Contains(names, manifestName):
	case slices.ContainsFunc(names, isPartName):
		return nil, fmt.Errorf("%s is %w: it has no file %s, so its backup has not finished, or was not copied whole", path, envelope.ErrDamaged, manifestName)
	default:
		return nil, fmt.Errorf("there is no backup in %s; `octrail admin backup` makes one", path)
	}
	// Backups are often kept read-only. One that is replaced meanwhile fails to be read, and is never misread.
	if b.lock, err = b.directory.lock(); err != nil && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, syscall.EROFS) {
		return nil, err
	}
	if b.Manifest, b.ID, err = readManifest(fsys, b.directory.join(manifestName)); err == nil {
		err = b.check(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

func (b *Backup) check(ctx context.Context) error {
	b.Summary = Summary{Began: b.Began, Streams: len(b.Streams)}
	var mu sync.Mutex
	running, ctx := errgroup.WithContext(ctx)
	running.SetLimit(workers)
	for part := range b.parts() {
		running.Go(func() error {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			bytes, err := b.directory.usePart(part.Digest, func(r *partReader) error {
				return r.eachBatch(func(*point.Batch) error { return context.Cause(ctx) })
			})
			mu.Lock()
			defer mu.Unlock()
			b.Summary.count(part, bytes)
			return err
		})
	}
	return running.Wait()
}

// Read gives emit a part's points, in batches that it may keep.
func (b *Backup) Read(part Part, emit func(*point.Batch) error) error {
	_, err := b.directory.usePart(part.Digest, func(r *partReader) error { return r.eachBatch(emit) })
	return err
}

// Close unlocks the directory.
func (b *Backup) Close() error {
	if b.lock == nil {
		return nil
	}
	return b.lock.Close()
}
