package raftnode

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	"golang.org/x/sync/semaphore"

	"github.com/octrail/octrail/internal/vfs"
)

var (
	// ErrClosed is why a replica stopped when it did not fail.
	ErrClosed = errors.New("replica is closed")
	// ErrNotLeader means that nothing was done, and that another replica may do it.
	ErrNotLeader = errors.New("not the leader")
)

const (
	defaultSnapshotBytes = 64 << 20

	// entriesPerSync is the most entries that raft stores, or sends, at once.
	entriesPerSync = 64

	// heartbeatTimeout is the silence after which a follower gives its leader up, and
	// a leader its majority. A new leader is chosen within about three times this.
	heartbeatTimeout = 500 * time.Millisecond
)

// Config describes a replica. Dir, ID, StateMachine, FS and Network are required.
type Config struct {
	// Dir is where Create made the replica. It holds nothing else, and the caller keeps other
	// processes out of it.
	Dir string
	// ID names the replica in its group and on the network.
	ID           string
	StateMachine StateMachine

	// SnapshotBytes is how much log is applied between snapshots: 64 MiB if zero.
	// It bounds the time that Open takes and its memory too, since raft reads all
	// of the log ahead of the state machine.
	SnapshotBytes int64

	// PendingBytes bounds what is proposed and not yet applied: 32 MiB if zero or more than
	// that. A follower's backlog gets half as much, and the log's last entries a quarter.
	PendingBytes int64

	// OnBadFile, if it is set, hears the name of a snapshot's file that a follower found damaged.
	OnBadFile func(name string)

	// RoomForBulk, if it is set, fails as a full disk does when the entries that IsBulk
	// picks out must leave the last of the room to the others.
	RoomForBulk func(bytes int64) error
	IsBulk      func(data []byte) bool

	FS      vfs.FS
	Network Network
	Logger  *slog.Logger // silent if nil
}

// Host runs one replica. It is safe for concurrent use.
type Host struct {
	id        raft.ServerID
	life      *life
	logger    *slog.Logger
	directory *directory
	fsm       *fsm
	network   Network
	onBadFile func(name string)
	admitBulk func([]*raft.Log) error
	transport *transport
	raft      *raft.Raft
	started   chan struct{} // closed once raft is set

	pendingBytes     int64
	pending          *semaphore.Weighted // bytes proposed and not yet applied
	queued           chan *Future
	snapshotRequests chan *Future
	snapshotting     sync.Mutex // held while raft takes a snapshot, or installs one

	// As a leader.
	caughtUpTerm atomic.Uint64 // the last term in which a barrier passed
	finished     atomic.Uint64 // the index of the last entry, of any kind, that it proposed and applied
	polls        polls
	followers    followers
	activity     activity
	reshaping    chan struct{}  // holds a token during Reshape
	handovers    sync.WaitGroup // their calls, which may outlast them

	// As a follower.
	caughtUp       atomic.Bool // at some time since it opened
	mayLackEntries atomic.Bool // that it has acknowledged, since a bad frame was cut
	resigned       atomic.Bool // it stands in no election
	silent         atomic.Bool // and, if it could not hand over, calls its followers no more

	stopped  chan struct{} // closed once raft has shut down and the files are closed
	closeErr error
}

// Open starts a replica. A lone voter leads when it returns, and its state machine
// has applied the whole log. Any other has only restored its snapshot, and applies
// the rest once a leader says that it is committed. It does not wait for room on a full disk.
func Open(ctx context.Context, c Config) (*Host, error) {
	d, err := openDirectory(c.FS, c.Dir)
	if err != nil {
		return nil, err
	}
	h := newHost(c, d)
	for _, path := range d.kept {
		h.logger.Warn("a bad last frame was cut from the log, and acknowledged writes may be lost. A leader will replace them, "+
			"and this replica does not vote until then; with no other copy, delete the file and restart to accept the loss", "file", path)
	}
	h.life.opening.Store(true)
	defer h.life.opening.Store(false)
	if err := h.start(); err != nil {
		return nil, errors.Join(err, h.transport.Close(), d.log.close())
	}
	alone := slices.Equal(h.voters(), []raft.ServerID{h.id})
	h.life.opening.Store(alone)
	go h.run(h.network.Listen(c.ID + filesSuffix))
	if !alone {
		return h, nil
	}
	h.mayLackEntries.Store(false) // nobody has them
	if err := h.lead(ctx); err != nil {
		return nil, errors.Join(err, h.Close())
	}
	return h, nil
}

func newHost(c Config, d *directory) *Host {
	life, pendingBytes := newLife(), min(cmp.Or(c.PendingBytes, maxPendingBytes), maxPendingBytes)
	d.log.recent.maxBytes = int(pendingBytes / 4)
	h := &Host{
		id:        raft.ServerID(c.ID),
		life:      life,
		logger:    cmp.Or(c.Logger, slog.New(slog.DiscardHandler)),
		directory: d,
		fsm: &fsm{
			machine:       c.StateMachine,
			life:          life,
			snapshotBytes: cmp.Or(c.SnapshotBytes, defaultSnapshotBytes),
			snapshotDue:   make(chan struct{}, 1),
		},
		network:          c.Network,
		started:          make(chan struct{}),
		pendingBytes:     pendingBytes,
		pending:          semaphore.NewWeighted(pendingBytes),
		queued:           make(chan *Future, maxPending),
		snapshotRequests: make(chan *Future),
		polls:            polls{of: make(map[raft.ServerID]*poll), answered: make(chan struct{})},
		reshaping:        make(chan struct{}, 1),
		stopped:          make(chan struct{}),
	}
	d.snapshots.failed = life.stop
	h.onBadFile, h.admitBulk = c.OnBadFile, c.admitBulk
	h.mayLackEntries.Store(len(d.kept) > 0)
	h.transport = newTransport(h, newRaftLogger(h.logger, life))
	return h
}

// start gives startRaft a goroutine that halt may end.
func (h *Host) start() error {
	var starting sync.WaitGroup
	starting.Go(func() { _ = h.life.check(h.startRaft()) })
	starting.Wait()
	if h.raft == nil {
		return h.life.err() // the first cause, of which raft keeps only the text
	}
	close(h.started)
	return nil
}

func (h *Host) startRaft() (err error) {
	config := raft.DefaultConfig()
	config.LocalID = h.id
	config.Logger = newRaftLogger(h.logger, h.life)
	config.NoLegacyTelemetry = true
	config.BatchApplyCh = true
	config.MaxAppendEntries = entriesPerSync
	config.HeartbeatTimeout = heartbeatTimeout + 1 // see lead
	config.ElectionTimeout = config.HeartbeatTimeout
	config.LeaderLeaseTimeout = heartbeatTimeout
	config.SnapshotThreshold = math.MaxUint64 // see takeSnapshots
	config.TrailingLogs = math.MaxUint64      // see trySnapshot
	config.NoSnapshotRestoreOnStart = true    // raft would drop the error, so restore does it
	config.ShutdownOnRemove = false           // the owner closes it

	d := h.directory
	if err := d.belongsTo(string(h.id)); err != nil {
		return err
	}
	if err := d.restore(h.fsm.machine); err != nil {
		return err
	}
	if s := d.snapshots.current(); s != nil {
		h.fsm.advanceMembers(s.Index, s.Servers)
	}
	log, stable := stoppingLog{d.log, d.snapshots, h.life, h.isLeader, h.admitBulk}, stoppingStable{d.stable, h.life}
	h.raft, err = raft.NewRaft(config, h.fsm, log, stable, d.snapshots, h.transport)
	return err
}

func (h *Host) isLeader() bool {
	select {
	case <-h.started:
		return h.raft.State() == raft.Leader
	default:
		return false
	}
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
func (h *Host) run(offers net.Listener) {
	defer close(h.stopped)
	var workers sync.WaitGroup
	submitted, collected := make(chan *Future, maxPending), make(chan struct{})
	workers.Go(func() { h.submit(submitted) })
	workers.Go(h.takeSnapshots)
	workers.Go(h.transport.admitCalls)
	workers.Go(func() { h.takeOffers(offers) })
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
	err := errors.Join(offers.Close(), h.raft.Shutdown().Error())
	workers.Wait()
	h.polls.wait()
	h.handovers.Wait()
	h.closeErr = errors.Join(err, h.directory.log.close())
}

// Await returns once the state machine has applied the proposal with that index.
func (h *Host) Await(ctx context.Context, index uint64) error {
	return h.fsm.await(ctx, func() bool { return h.fsm.applied.Load() >= index })
}

// Done is closed when the replica stops: at Close, or at the first failure of
// the disk or the state machine.
func (h *Host) Done() <-chan struct{} { return h.life.ctx.Done() }

// Err returns nil while the replica runs, and then ErrClosed or the failure.
// Every call to a stopped replica fails with it.
func (h *Host) Err() error { return h.life.err() }

// LogBytes returns the size of the log's files, which is what the next Open reads.
func (h *Host) LogBytes() int64 { return h.directory.log.bytes() }

// HasOnDisk reports whether the log's files still hold an entry, or one before it.
func (h *Host) HasOnDisk(index uint64) bool {
	oldest := h.directory.log.oldestOnDisk()
	return oldest != 0 && oldest <= index
}

// Rewrite saves the replica's term, vote and snapshot anew from memory, and deletes
// the log that it has applied. That mends any of those files that has rotted.
func (h *Host) Rewrite(ctx context.Context) error {
	if err := cmp.Or(h.life.err(), h.directory.stable.rewrite()); err != nil {
		return err
	}
	return h.Snapshot(ctx)
}

// PossibleLoss returns the files that hold bad last frames cut from the log, at
// this Open or an earlier one. Each may hold proposals that succeeded and are
// lost. It is reported until a leader replaces them, or someone deletes the file.
func (h *Host) PossibleLoss() []string {
	h.directory.mu.Lock()
	defer h.directory.mu.Unlock()
	return slices.Clone(h.directory.kept)
}

// Close stops the replica, failing the proposals that are not applied yet, and
// takes no snapshot. The state machine is not called after it returns. It is
// needed after a failure too, and may be called again.
func (h *Host) Close() error {
	h.life.stop(ErrClosed)
	<-h.stopped
	return h.closeErr
}
