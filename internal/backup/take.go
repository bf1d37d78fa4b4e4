package backup

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/errgroup"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/internal/vfs"
	"github.com/octrail/octrail/point"
)

// ErrDropped is how a Source says that a stream is gone. The backup then leaves it out.
var ErrDropped = errors.New("the stream was dropped")

// Source is a cluster. Each answer has every write and delete acknowledged before its call.
type Source interface {
	// List returns a manifest without parts.
	List(context.Context) (*Manifest, error)
	// Digest gives a shard's points to a Cutter.
	Digest(ctx context.Context, stream string, from, to int64) ([]Part, error)
	// Read gives each point once, in batches that are good until emit returns.
	Read(ctx context.Context, stream string, from, to int64, emit func(*point.Batch) error) error
	// Persist calls try, and again for as long as it fails in a way that may soon pass.
	Persist(ctx context.Context, try func() error) error
}

// Summary says what a backup holds, and what a run of Take did.
type Summary struct {
	Began                     time.Time
	Streams, Files            int
	Points, Bytes             int64
	CopiedFiles, RemovedFiles int
	CopiedPoints, CopiedBytes int64
}

func (s *Summary) count(part Part, bytes int64) {
	s.Files, s.Points, s.Bytes = s.Files+1, s.Points+part.Points, s.Bytes+bytes
}

// Take makes a directory hold a backup of a cluster, and copies only the parts that
// it lacks or has damaged. Until it succeeds, the backup that was there stays whole.
func Take(ctx context.Context, fsys vfs.FS, path string, source Source) (Summary, error) {
	began, d := time.Now().UTC().Truncate(time.Microsecond), directory{fsys, path}
	if err := d.checkOurs(); err != nil {
		return Summary{}, err
	}
	if err := vfs.MakeDir(fsys, path); err != nil {
		return Summary{}, err
	}
	lock, err := d.lock()
	if err != nil {
		return Summary{}, err
	}
	defer lock.Close()
	// Listing under the lock keeps an older state from replacing a newer.
	m, err := source.List(ctx)
	if err != nil {
		return Summary{}, err
	}
	m.Began = began
	t := &taking{directory: d, source: source, dropped: make(map[string]bool)}
	if err := t.recall(m.Cluster); err != nil {
		return Summary{}, err
	}
	if err := t.fill(ctx, m); err != nil {
		return Summary{}, err
	}
	if err := confirm(ctx, source, m.Cluster); err != nil {
		return Summary{}, err
	}
	if err := fsys.SyncDir(path); err != nil {
		return Summary{}, err
	}
	if err := writeManifest(fsys, d.join(manifestName), m); err != nil {
		return Summary{}, err
	}
	t.summary.Began, t.summary.Streams = began, len(m.Streams)
	for part := range m.parts() {
		t.summary.count(part, t.sizes[part.Digest])
	}
	if t.summary.RemovedFiles, err = d.sweep(m); err != nil {
		return Summary{}, fmt.Errorf("the backup is whole, but files of the one before are left: %w", err)
	}
	return t.summary, nil
}

// confirm fails if another cluster has come to answer, as when a node has restarted on an
// empty disk. Its answers would pass for streams that were dropped, and points that were deleted.
func confirm(ctx context.Context, source Source, cluster string) error {
	now, err := source.List(ctx)
	if err == nil && now.Cluster != cluster {
		return errors.New("another cluster has taken the place of the one that was being copied, so any backup before is kept")
	}
	return err
}

// checkOurs refuses a directory that has other files and no backup.
func (d directory) checkOurs() error {
	names, err := d.fs.List(d.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, name := range names {
		if !isPartName(name) && !slices.Contains([]string{lockName, manifestName + temporarySuffix, "lost+found"}, name) && !slices.Contains(names, manifestName) {
			return fmt.Errorf("%s holds %q and no backup; name a new or empty directory", d.path, name)
		}
	}
	return nil
}

// taking is one run of Take.
type taking struct {
	directory
	source Source
	zstd   *zstd.Encoder
	known  map[shardKey][]Part // from the backup before

	mu      sync.Mutex
	summary Summary
	sizes   map[Digest]int64
	dropped map[string]bool
}

type shardKey struct {
	stream   string
	from, to int64
	version  uint64
}

// recall reads the manifest before. It refuses another cluster's, or else a scheduled
// backup of a cluster that has been lost and set up again empty would erase the real one.
func (t *taking) recall(cluster string) error {
	last, _, err := readManifest(t.fs, t.join(manifestName))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case errors.Is(err, envelope.ErrDamaged):
		return fmt.Errorf("%w; delete that file, and back up again to make the directory whole", err)
	case err != nil:
		return err
	case last.Cluster != cluster:
		return fmt.Errorf("%s holds a backup of another cluster, which this one would erase; "+
			"a cluster that was restored or recovered is a new one, so name a new directory", t.path)
	}
	t.known = make(map[shardKey][]Part)
	for _, stream := range last.Streams {
		for _, s := range stream.Shards {
			t.known[shardKey{stream.Name, s.From, s.To, s.Version}] = s.Parts
		}
	}
	return nil
}

// fill gives every shard its parts, and every part its file.
func (t *taking) fill(ctx context.Context, m *Manifest) (err error) {
	if t.zstd, err = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(workers), zstd.WithEncoderCRC(false), zstd.WithAllLitEntropyCompression(true)); err != nil {
		return err
	}
	defer t.zstd.Close()
	t.sizes = make(map[Digest]int64)
	running, ctx := errgroup.WithContext(ctx)
	running.SetLimit(workers)
	for _, stream := range m.Streams {
		for i := range stream.Shards {
			running.Go(func() error {
				err := t.fillShard(ctx, stream.Name, &stream.Shards[i])
				if !errors.Is(err, ErrDropped) {
					return err
				}
				t.mu.Lock()
				defer t.mu.Unlock()
				t.dropped[stream.Name] = true
				return nil
			})
		}
	}
	err = running.Wait()
	m.Streams = slices.DeleteFunc(m.Streams, func(s Stream) bool { return t.dropped[s.Name] })
	return err
}

func (t *taking) fillShard(ctx context.Context, stream string, s *Shard) error {
	parts, isKnown := t.known[shardKey{stream, s.From, s.To, s.Version}]
	if !isKnown {
		if err := t.source.Persist(ctx, func() (err error) {
			parts, err = t.source.Digest(ctx, stream, s.From, s.To)
			return err
		}); err != nil {
			return err
		}
	}
	for _, part := range parts {
		// A file that is kept is read, so that one which has rotted does not pass from backup to backup.
		bytes, err := t.usePart(part.Digest, func(r *partReader) error { return r.eachBlock(func([]byte) error { return ctx.Err() }) })
		if errors.Is(err, envelope.ErrDamaged) {
			err = t.source.Persist(ctx, func() (err error) {
				part.Digest, bytes, err = t.copyPart(ctx, stream, part)
				return err
			})
		}
		if err != nil {
			return err
		}
		if part.Points > 0 {
			s.Parts = append(s.Parts, part)
			t.mu.Lock()
			t.sizes[part.Digest] = bytes
			t.mu.Unlock()
		}
	}
	return nil
}

// copyPart returns the digest of the points that it got, which may have changed
// since the part was listed. If there were none, it leaves no file.
func (t *taking) copyPart(ctx context.Context, stream string, part Part) (got Digest, bytes int64, err error) {
	temporary := t.join(rand.Text() + PartSuffix + temporarySuffix)
	file, err := t.fs.Create(temporary)
	if err != nil {
		return got, 0, err
	}
	w := &partWriter{file: file, zstd: t.zstd}
	if err = t.source.Read(ctx, stream, part.From, part.To, w.add); err == nil {
		bytes, err = w.finish()
	}
	if err = errors.Join(err, file.Close()); err != nil || w.digest.Points == 0 {
		return got, 0, errors.Join(err, t.fs.RemoveAll(temporary))
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	s := &t.summary
	s.CopiedFiles, s.CopiedPoints, s.CopiedBytes = s.CopiedFiles+1, s.CopiedPoints+w.digest.Points, s.CopiedBytes+bytes
	return w.digest, bytes, t.fs.Rename(temporary, t.join(w.digest.fileName()))
}
