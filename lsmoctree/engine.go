package lsmoctree

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/zstd"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/internal/vfs"
)

// Errors that callers may test for with errors.Is.
var (
	// ErrClosed means that the tree was dropped, or its store or engine closed.
	ErrClosed = errors.New("the tree or its store is closed")
	// ErrDamaged means that a stored file fails its checks.
	ErrDamaged = envelope.ErrDamaged
	// ErrUnknownFile means that Inspect was given neither a table nor a manifest.
	ErrUnknownFile = errors.New("not a table or a manifest")
)

const (
	defaultMemory = 256 << 20

	// maxC0Bytes is where a C0 is frozen, however much memory there is: about a
	// million points. Larger ones are slower to search and no faster to write.
	maxC0Bytes = 32 << 20
)

// Options configures an Engine. The zero Options is good for most uses.
type Options struct {
	// Memory is the budget in bytes for all trees: 256 MiB if 0. Half is for C0s,
	// and writes wait when they have used it up. Three eighths cache the tables'
	// indexes and leaves, and the rest is for rolls, merges and searches to work in.
	Memory int64

	// Logger hears of failures in the background. If nil, nothing does.
	Logger *slog.Logger

	// FS stands in for the file system in Octrail's own tests. Leave it nil.
	FS vfs.FS
}

// Engine is what the stores of one process share: a memory budget, caches, and
// the two goroutines that roll and merge.
type Engine struct {
	fs              vfs.FS
	logger          *slog.Logger
	sections        *cache
	chunks          *chunkCache
	cacheBudget     int64        // of both
	searches        atomic.Int64 // that are open
	searchBudget    int64
	compressor      *zstd.Encoder
	decompressor    *zstd.Decoder
	leafBuffers     sync.Pool
	stepBuffers     sync.Pool
	writeBuffers    sync.Pool
	c0Budget        int64
	leafPoints      int // the constant, but for tests that want deep trees of few points
	minRowsUnpacked int // likewise
	pageIDs         int // likewise

	rollWanted, mergeWanted chan struct{}
	stop                    context.CancelFunc
	workers                 sync.WaitGroup

	// mu guards the lists of stores, trees and runs. It is never held over I/O or
	// over work on points. A tree's writing lock is taken before it.
	mu       sync.Mutex
	progress sync.Cond // signalled when a waiting write may find room, or must give up
	closed   bool
	stores   map[*Store]struct{}
	c0s      map[*run]struct{} // all runs that are in memory
	c0Bytes  int64
	untidy   map[*Tree]struct{} // holds every tree that is not one table with no deletes
	done     Activity           // only its totals of rolls, merges and waits
}

// NewEngine starts an engine, which the caller must close.
func NewEngine(o Options) *Engine {
	ctx, stop := context.WithCancel(context.Background())
	e := newEngine(o)
	e.stop = stop
	e.workers.Go(func() { e.rollInBackground(ctx) })
	e.workers.Go(func() { e.mergeInBackground(ctx) })
	return e
}

// newEngine returns an engine that does nothing in the background.
func newEngine(o Options) *Engine {
	if o.Memory <= 0 {
		o.Memory = defaultMemory
	}
	e := &Engine{
		fs:           cmp.Or(o.FS, vfs.OS()),
		logger:       cmp.Or(o.Logger, slog.New(slog.DiscardHandler)),
		cacheBudget:  o.Memory / 8 * 3,
		sections:     newCache(o.Memory / 3),
		chunks:       newChunkCache(o.Memory / 8 * 3),
		searchBudget: o.Memory / 32,
		leafBuffers:  sync.Pool{New: func() any { return new(leafBuffers) }},
		stepBuffers:  sync.Pool{New: func() any { return new(stepBuffers) }},
		writeBuffers: sync.Pool{New: func() any { return bufio.NewWriterSize(nil, writeBufferBytes) }},
		c0Budget:     o.Memory / 2,
		leafPoints:   leafPoints,

		minRowsUnpacked: minRowsUnpacked,
		pageIDs:         pageIDs,
		rollWanted:      make(chan struct{}, 1),
		mergeWanted:     make(chan struct{}, 1),
		stop:            func() {},
		stores:          make(map[*Store]struct{}),
		c0s:             make(map[*run]struct{}),
		untidy:          make(map[*Tree]struct{}),
	}
	e.progress.L = &e.mu
	// These fail only for invalid options. Sections gain from entropy coding more
	// than from matches, so the fastest level and a small window lose little.
	e.compressor, _ = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithAllLitEntropyCompression(true),
		zstd.WithWindowSize(128<<10), zstd.WithEncoderConcurrency(2), zstd.WithEncoderCRC(false))
	e.decompressor, _ = zstd.NewReader(nil, zstd.WithDecoderMaxMemory(1<<31))
	return e
}

// Close closes the engine's stores and stops its goroutines. It saves nothing.
func (e *Engine) Close() error {
	e.mu.Lock()
	e.closed = true
	stores := slices.Collect(maps.Keys(e.stores))
	e.mu.Unlock()

	e.stop()
	var err error
	for _, s := range stores {
		err = errors.Join(err, s.Close())
	}
	e.workers.Wait()
	return err
}

// wake tells a worker that there may be work, unless it has been told already.
func wake(wanted chan<- struct{}) {
	select {
	case wanted <- struct{}{}:
	default:
	}
}
