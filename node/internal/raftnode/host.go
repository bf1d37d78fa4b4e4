package raftnode

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	"golang.org/x/sync/semaphore"

	"github.com/octrail/octrail/internal/vfs"
)

// ErrClosed is why a replica stopped when it did not fail.
var ErrClosed = errors.New("replica is closed")

const (
	defaultSnapshotBytes = 64 << 20

	// entriesPerSync is the most entries that raft stores, or sends, at once.
	entriesPerSync = 256

	heartbeatTimeout = time.Second
)

// Config describes a replica. Dir, ID and StateMachine are required.
type Config struct {
	// Dir is made if need be. It holds nothing else, and the caller keeps other
	// processes out of it.
	Dir string
	// ID names the replica in its group, and must be the same at every Open.
	ID           string
	StateMachine StateMachine

	// SnapshotBytes is how much log is applied between snapshots: 64 MiB if zero.
	// It bounds the time that Open takes and its memory too, since raft reads all
	// of the log ahead of the state machine.
	SnapshotBytes int64

	FS        vfs.FS         // the real one if nil
	Transport raft.Transport // one that reaches nobody if nil; closed with the host
	Logger    *slog.Logger   // silent if nil
}

// Host runs one replica. It is safe for concurrent use.
type Host struct {
	id        raft.ServerID
	life      *life
	directory *directory
	fsm       *fsm
	raft      *raft.Raft

	pending          *semaphore.Weighted // bytes proposed and not yet applied
	queued           chan *Future
	snapshotRequests chan *Future
	caughtUpTerm     atomic.Uint64 // the last term in which a barrier passed

	stopped  chan struct{} // closed once raft has shut down and the files are closed
	closeErr error
}

// Open starts the replica in a directory, first founding a group with it as the
// lone voter if there is none. It returns once the replica leads and the state
// machine has applied the whole log.
func Open(ctx context.Context, c Config) (*Host, error) {
	if c.FS == nil {
		c.FS = vfs.OS()
	}
	if c.Transport == nil {
		_, c.Transport = raft.NewInmemTransport(raft.ServerAddress(c.ID))
	}
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	d, err := openDirectory(c.FS, c.Dir)
	if err != nil {
		return nil, err
	}
	for _, path := range d.kept {
		c.Logger.Warn("a bad last frame was cut from the log, and acknowledged writes may be lost; delete the file to end this warning", "file", path)
	}
	h := newHost(c, d)
	if err := h.start(c); err != nil {
		return nil, errors.Join(err, d.log.close())
	}
	go h.run()
	if err := h.lead(ctx); err != nil {
		return nil, errors.Join(err, h.Close())
	}
	return h, nil
}

func newHost(c Config, d *directory) *Host {
	life := newLife()
	return &Host{
		id:        raft.ServerID(c.ID),
		life:      life,
		directory: d,
		fsm: &fsm{
			machine:       c.StateMachine,
			life:          life,
			snapshotBytes: cmp.Or(c.SnapshotBytes, defaultSnapshotBytes),
			snapshotDue:   make(chan struct{}, 1),
		},
		pending:          semaphore.NewWeighted(pendingBytes),
		queued:           make(chan *Future, maxPending),
		snapshotRequests: make(chan *Future),
		stopped:          make(chan struct{}),
	}
}

// start gives startRaft a goroutine that halt may end.
func (h *Host) start(c Config) error {
	var starting sync.WaitGroup
	starting.Go(func() { _ = h.life.check(h.startRaft(c)) })
	starting.Wait()
	if h.raft == nil {
		return h.life.err() // the first cause, of which raft keeps only the text
	}
	return nil
}

func (h *Host) startRaft(c Config) (err error) {
	config := raft.DefaultConfig()
	config.LocalID = h.id
	config.Logger = newRaftLogger(c.Logger, h.life)
	config.NoLegacyTelemetry = true
	config.BatchApplyCh = true
	config.MaxAppendEntries = entriesPerSync
	config.HeartbeatTimeout = heartbeatTimeout + 1 // see lead
	config.ElectionTimeout = config.HeartbeatTimeout
	config.SnapshotThreshold = math.MaxUint64 // see takeSnapshots
	config.TrailingLogs = 0                   // a lone voter has nobody to catch up
	config.NoSnapshotRestoreOnStart = true    // raft would drop the error, so restore does it

	d := h.directory
	log, stable := stoppingLog{d.log, h.life}, stoppingStable{d.stable, h.life}
	err = d.found(h.id, func() error {
		alone := raft.Configuration{Servers: []raft.Server{{Suffrage: raft.Voter, ID: h.id, Address: c.Transport.LocalAddr()}}}
		return raft.BootstrapCluster(config, log, stable, d.snapshots, c.Transport, alone)
	})
	if err != nil {
		return err
	}
	if err := d.restore(c.StateMachine); err != nil {
		return err
	}
	h.raft, err = raft.NewRaft(config, h.fsm, log, stable, d.snapshots, c.Transport)
	return err
}

// lead calls an election now, rather than in a second or two, and waits until the
// state machine has caught up.
func (h *Host) lead(ctx context.Context) error {
	// Raft looks for a leader at once when its timeout is shortened, by any amount.
	config := h.raft.ReloadableConfig()
	config.HeartbeatTimeout = heartbeatTimeout
	if err := h.raft.ReloadConfig(config); err != nil {
		return err
	}
	select {
	case <-h.raft.LeaderCh():
	case <-h.life.ctx.Done():
	case <-ctx.Done():
	}
	return h.Barrier(ctx)
}

// run owns the replica's goroutines, and takes it down when its life ends.
func (h *Host) run() {
	defer close(h.stopped)
	var workers sync.WaitGroup
	submitted, collected := make(chan *Future, maxPending), make(chan struct{})
	workers.Go(func() { h.submit(submitted) })
	workers.Go(h.takeSnapshots)
	go func() {
		defer close(collected)
		h.collect(submitted)
	}()

	// Shutdown leaves the futures in raft's queues unanswered for ever, so they are
	// drained first: quickly, as nothing is applied any more. A halted raft drains
	// nothing, and then collect may stay blocked, holding no file.
	select {
	case <-collected:
	case <-h.life.halted:
	}
	err := h.raft.Shutdown().Error()
	workers.Wait()
	h.closeErr = errors.Join(err, h.directory.log.close())
}

// Done is closed when the replica stops: at Close, or at the first failure of
// the disk or the state machine.
func (h *Host) Done() <-chan struct{} { return h.life.ctx.Done() }

// Err returns nil while the replica runs, and then ErrClosed or the failure.
// Every call to a stopped replica fails with it.
func (h *Host) Err() error { return h.life.err() }

// LogBytes returns the size of the log's files, which is what the next Open reads.
func (h *Host) LogBytes() int64 { return h.directory.log.bytes() }

// PossibleLoss returns the files that hold bad last frames cut from the log, at
// this Open or an earlier one. Each may hold proposals that succeeded and are
// lost. It is reported until someone deletes the file.
func (h *Host) PossibleLoss() []string { return slices.Clone(h.directory.kept) }

// Close stops the replica, failing the proposals that are not applied yet, and
// takes no snapshot. The state machine is not called after it returns. It is
// needed after a failure too, and may be called again.
func (h *Host) Close() error {
	h.life.stop(ErrClosed)
	<-h.stopped
	return h.closeErr
}
