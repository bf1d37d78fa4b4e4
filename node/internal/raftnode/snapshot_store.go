package raftnode

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/internal/vfs"
)

const (
	snapshotSuffix   = ".snapshot"
	snapshotMetaName = "SNAPSHOT"

	// temporarySuffix ends the name of whatever is unfinished, here and in vfs.WriteFile.
	temporarySuffix = ".tmp"

	// incomingName is the directory in which a leader's files are gathered.
	incomingName = "incoming" + temporarySuffix
)

func snapshotFormat() envelope.Format { return envelope.Format{Magic: "OCTRLSNP", Version: 1} }

// snapshotMeta is what the file SNAPSHOT holds: a line of JSON, and then State.
type snapshotMeta struct {
	Index              uint64        `json:"index"`
	Term               uint64        `json:"term"`
	Sequence           uint64        `json:"sequence"` // orders snapshots of one index
	Servers            []raft.Server `json:"servers"`
	ConfigurationIndex uint64        `json:"configuration_index"`
	State              []byte        `json:"-"`
}

// name is the snapshot's directory and raft's id for it. Newer names sort later.
func (m *snapshotMeta) name() string {
	return fmt.Sprintf("%020d-%010d%s", m.Index, m.Sequence, snapshotSuffix)
}

func (m *snapshotMeta) encode() ([]byte, error) {
	line, err := json.Marshal(m)
	return snapshotFormat().Seal(append(append(line, '\n'), m.State...)), err
}

func decodeSnapshotMeta(data []byte) (*snapshotMeta, error) {
	payload, err := snapshotFormat().Open(data)
	if err != nil {
		return nil, err
	}
	line, state, _ := bytes.Cut(payload, []byte("\n"))
	m := &snapshotMeta{State: state}
	if err := json.Unmarshal(line, m); err != nil {
		return nil, fmt.Errorf("%w: %w", envelope.ErrDamaged, err)
	}
	return m, nil
}

func (m *snapshotMeta) forRaft() *raft.SnapshotMeta {
	return &raft.SnapshotMeta{
		Version:            1,
		ID:                 m.name(),
		Index:              m.Index,
		Term:               m.Term,
		Configuration:      raft.Configuration{Servers: m.Servers},
		ConfigurationIndex: m.ConfigurationIndex,
		Size:               int64(len(m.State)),
	}
}

// snapshotStore is a raft.SnapshotStore whose snapshots are directories.
//
// It knows only the newest. The log that an older one would need is gone, so
// falling back to it, as raft does when offered several, would lose data.
type snapshotStore struct {
	fs     vfs.FS
	dir    string
	failed func(error) // hears that the disk failed under a leader's snapshot, which raft would only try again

	mu       sync.Mutex
	newest   *snapshotMeta  // nil if there is none
	sequence uint64         // the last one given out
	pins     map[string]int // by path: how many are reading a snapshot, which keeps it

	staging sync.Mutex // held while the incoming directory is filled or taken
	staged  uint64     // the index of the snapshot that it holds whole, or 0
}

func openSnapshots(fsys vfs.FS, dir string) (*snapshotStore, error) {
	s := &snapshotStore{fs: fsys, dir: dir, failed: func(error) {}, pins: make(map[string]int)}
	paths, err := listSuffix(fsys, dir, snapshotSuffix)
	if err != nil || len(paths) == 0 {
		return s, err
	}
	newest := paths[len(paths)-1]
	path := filepath.Join(newest, snapshotMetaName)
	data, err := vfs.ReadFile(fsys, path)
	if err != nil {
		return nil, err
	}
	if s.newest, err = decodeSnapshotMeta(data); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if s.path(s.newest) != newest {
		return nil, fmt.Errorf("%s: %w: belongs in %s", path, envelope.ErrDamaged, s.newest.name())
	}
	s.sequence = s.newest.Sequence
	return s, nil
}

func (s *snapshotStore) path(m *snapshotMeta) string { return filepath.Join(s.dir, m.name()) }

func (s *snapshotStore) current() *snapshotMeta {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.newest
}

// removeOlder removes every snapshot but those being read and the newest, whose
// name must be durable.
func (s *snapshotStore) removeOlder() error {
	paths, err := listSuffix(s.fs, s.dir, snapshotSuffix)
	if err != nil || len(paths) < 2 {
		return err
	}
	for _, path := range paths[:len(paths)-1] {
		if s.pins[path] > 0 {
			continue
		}
		if err := s.fs.RemoveAll(path); err != nil {
			return err
		}
	}
	return s.fs.SyncDir(s.dir)
}

func (s *snapshotStore) List() ([]*raft.SnapshotMeta, error) {
	if m := s.current(); m != nil {
		return []*raft.SnapshotMeta{m.forRaft()}, nil
	}
	return nil, nil
}

func (s *snapshotStore) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	source := s.pinCurrent()
	if source.meta == nil || source.meta.name() != id {
		return nil, nil, errors.Join(fmt.Errorf("snapshot %s has been replaced", id), source.Close())
	}
	return source.meta.forRaft(), source, nil
}

// snapshotSource is an open snapshot. As a stream it is the state alone.
type snapshotSource struct {
	io.Reader
	Saved
	store *snapshotStore
	meta  *snapshotMeta // nil if there is no snapshot
}

// pinCurrent keeps the newest snapshot's files until the source is closed.
func (s *snapshotStore) pinCurrent() *snapshotSource {
	s.mu.Lock()
	defer s.mu.Unlock()
	source := &snapshotSource{store: s, meta: s.newest}
	if m := s.newest; m != nil {
		source.Reader, source.Saved = bytes.NewReader(m.State), Saved{Dir: s.path(m), State: m.State}
		s.pins[source.Dir]++
	}
	return source
}

func (source *snapshotSource) Close() error {
	s := source.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pins[source.Dir]--; s.pins[source.Dir] > 0 {
		return nil
	}
	delete(s.pins, source.Dir)
	if source.meta == nil || source.meta == s.newest {
		return nil
	}
	return s.removeOlder()
}

// stage has fill gather the files of a leader's snapshot, for the sink that raft
// creates next.
func (s *snapshotStore) stage(index uint64, fill func(dir string) error) error {
	s.staging.Lock()
	defer s.staging.Unlock()
	s.staged = 0
	dir := filepath.Join(s.dir, incomingName)
	if err := s.fs.MkdirAll(dir); err != nil {
		return err
	}
	if err := fill(dir); err != nil {
		return err
	}
	s.staged = index
	return nil
}

// publishStaged makes a snapshot of the gathered files.
func (s *snapshotStore) publishStaged(m *snapshotMeta) error {
	if !s.staging.TryLock() {
		return errors.New("another snapshot is being copied")
	}
	defer s.staging.Unlock()
	if s.staged != m.Index {
		return fmt.Errorf("the files of the snapshot at %d have not been copied", m.Index)
	}
	s.staged = 0
	err := s.publish(m, filepath.Join(s.dir, incomingName))
	if err != nil && !errors.Is(err, errOvertaken) && !vfs.IsFull(err) {
		s.failed(err)
	}
	return err
}

// Create touches no file, so that every disk error comes from the sink.
func (s *snapshotStore) Create(_ raft.SnapshotVersion, index, term uint64, configuration raft.Configuration,
	configurationIndex uint64, _ raft.Transport,
) (raft.SnapshotSink, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sequence++
	m := &snapshotMeta{
		Index: index, Term: term, Sequence: s.sequence,
		Servers: configuration.Servers, ConfigurationIndex: configurationIndex,
	}
	return &snapshotSink{store: s, meta: m, dir: s.path(m) + temporarySuffix}, nil
}

var errOvertaken = errors.New("there is a newer one")

// publish adds SNAPSHOT to a directory and gives it its name, which is the moment
// at which the snapshot exists.
func (s *snapshotStore) publish(m *snapshotMeta, dir string) error {
	data, err := m.encode()
	if err != nil {
		return err
	}
	if err := vfs.WriteFile(s.fs, filepath.Join(dir, snapshotMetaName), data); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.newest != nil && m.Index < s.newest.Index {
		return fmt.Errorf("snapshot %s: %w, %s", m.name(), errOvertaken, s.newest.name())
	}
	if err := s.fs.Rename(dir, s.path(m)); err != nil {
		return err
	}
	if err := s.fs.SyncDir(s.dir); err != nil {
		s.failed(err) // even for a full disk: the snapshot may or may not exist
		return err
	}
	s.newest = m
	return s.removeOlder()
}

// snapshotSink is a snapshot being written, in a directory with a temporary name.
type snapshotSink struct {
	store  *snapshotStore
	meta   *snapshotMeta
	dir    string
	own    bool // saved by this replica, rather than sent by a leader
	closed bool
	err    error
}

func (s *snapshotSink) ID() string { return s.meta.name() }

// makeDir starts a snapshot of this replica's own.
func (s *snapshotSink) makeDir() error {
	s.own = true
	return s.store.fs.MkdirAll(s.dir)
}

// save writes and publishes one.
func (s *snapshotSink) save(ctx context.Context, snapshot Snapshot) (err error) {
	if err := s.makeDir(); err != nil {
		return err
	}
	if s.meta.State, err = snapshot.Save(ctx, s.dir); err != nil {
		return err
	}
	return s.Close()
}

func (s *snapshotSink) Write(state []byte) (int, error) {
	s.meta.State = append(s.meta.State, state...)
	return len(state), nil
}

// Close publishes the snapshot. Raft calls it again after Persist has.
func (s *snapshotSink) Close() error {
	if !s.closed {
		s.closed, s.err = true, s.finish()
	}
	return s.err
}

func (s *snapshotSink) finish() error {
	if s.own {
		return s.store.publish(s.meta, s.dir)
	}
	return s.store.publishStaged(s.meta)
}

func (s *snapshotSink) Cancel() error { return s.store.fs.RemoveAll(s.dir) }
