package group

import (
	"context"
	"fmt"
	"io"
	"math"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/node/internal/raftnode"
	"github.com/octrail/octrail/node/internal/storedpb"
)

func (m *machine) Snapshot() (raftnode.Snapshot, error) {
	stored := encodeOwnership(m.ownership)
	stored.Tail = m.tail.encode(math.MaxUint64)
	state, err := storedpb.Encode(stored)
	if err != nil {
		return nil, err
	}
	return &snapshot{machine: m, index: m.applied.Load(), state: state, checkpoint: m.store.Checkpoint()}, nil
}

type snapshot struct {
	machine    *machine
	index      uint64
	state      []byte
	checkpoint *lsmoctree.Checkpoint
}

func (s *snapshot) Save(ctx context.Context, dir string) ([]byte, error) {
	if err := s.checkpoint.Save(ctx, dir); err != nil {
		return nil, err
	}
	s.machine.saved.Store(s.index)
	return s.state, nil
}

func (s *snapshot) Release() { s.checkpoint.Release() }

func (m *machine) Restore(checkpoint string, state []byte) error {
	stored, err := readState(raftnode.Saved{Dir: checkpoint, State: state})
	if err != nil {
		return err
	}
	owned := decodeOwnership(stored)
	m.tail.restore(stored.GetTail())
	m.tail.pass(0, len(owned.held) == 0)
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.closeStore(); err != nil {
		return err
	}
	store, err := m.engine.Open(m.dir, checkpoint)
	if err != nil {
		return err
	}
	m.store, m.ownership, m.retirees = store, owned, nil
	for id, sub := range m.held {
		if sub.tree = store.Tree(id); sub.tree == nil {
			return fmt.Errorf("%s: %w: subdomain %d has no tree", checkpoint, envelope.ErrDamaged, id)
		}
	}
	return nil
}

// closeStore lets go of every table, whose names the next store may have too.
func (m *machine) closeStore() error {
	if m.store == nil {
		return nil
	}
	err := m.store.Close()
	m.pins.releaseAll()
	return err
}

// Copy keeps this replica's own tree for a subdomain that no entry has changed since, unless it is damaged.
func (m *machine) Copy(ctx context.Context, to, own raftnode.Saved, fetch func(string, io.Writer) error) error {
	theirs, err := readOwnership(to)
	if err != nil {
		return err
	}
	ours, err := readOwnership(own)
	if err != nil {
		return err
	}
	damaged := m.currentStore().Damaged()
	return m.engine.Copy(ctx, to.Dir, lsmoctree.Source{Fetch: fetch, Local: own.Dir, Damaged: damaged, Same: func(id uint64) bool {
		return theirs.held[id] != nil && ours.held[id] != nil && theirs.held[id].changed.Load() == ours.held[id].changed.Load()
	}})
}

func readOwnership(saved raftnode.Saved) (ownership, error) {
	stored, err := readState(saved)
	return decodeOwnership(stored), err
}

func readState(saved raftnode.Saved) (*storedpb.GroupState, error) {
	stored := new(storedpb.GroupState)
	if saved.Dir == "" {
		return stored, nil
	}
	return stored, storedpb.Decode(saved.State, stored)
}
