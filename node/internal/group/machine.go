package group

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/node/internal/raftnode"
	"github.com/octrail/octrail/node/internal/storedpb"
	"github.com/octrail/octrail/point"
)

// ErrStale means that a caller named a subdomain that the group does not serve.
// It should look at the catalog again.
var ErrStale = errors.New("not served by this group")

// machine is the group's raftnode.StateMachine.
type machine struct {
	engine *lsmoctree.Engine
	dir    string // the store's

	// mu guards store and the keys of ownership against readers. Raft calls the
	// machine from one goroutine, which alone changes them and so reads them freely.
	mu    sync.RWMutex
	store *lsmoctree.Store
	ownership

	applied, saved atomic.Uint64 // log indexes; they differ while there is something to replay
}

// ownership is which subdomains a group serves. The store has a tree for each active one.
type ownership struct {
	active  map[uint64]*subdomain
	dropped map[uint64]bool // so that a delayed Activate cannot bring one back
}

// subdomain is what a group keeps of an active subdomain, besides its tree.
type subdomain struct {
	writers writers
	written atomic.Int64 // points stored, repeats included
}

// outcome is the result of applying a write.
type outcome struct {
	response WriteResponse
	refusal  error
}

func (m *machine) Restore(checkpoint string, state []byte) error {
	var stored storedpb.GroupState
	if checkpoint != "" {
		if err := storedpb.Decode(state, &stored); err != nil {
			return err
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.closeStore(); err != nil {
		return err
	}
	store, err := m.engine.Open(m.dir, checkpoint)
	if err != nil {
		return err
	}
	m.store, m.ownership = store, decodeOwnership(&stored)
	for id := range m.active {
		if store.Tree(id) == nil {
			return fmt.Errorf("%s: %w: subdomain %d has no tree", checkpoint, envelope.ErrDamaged, id)
		}
	}
	return nil
}

func (m *machine) closeStore() error {
	if m.store == nil {
		return nil
	}
	return m.store.Close()
}

func (m *machine) Apply(index uint64, data []byte) (any, error) {
	var entry storedpb.GroupEntry
	batches, err := storedpb.DecodeEntry(data, &entry)
	if err != nil {
		return nil, err
	}
	m.applied.Store(index)
	switch change := entry.GetChange().(type) {
	case *storedpb.GroupEntry_Write:
		req, err := decodeWrite(change.Write, batches)
		if err != nil {
			return nil, err
		}
		return m.write(index, req)
	case *storedpb.GroupEntry_Activate:
		return nil, m.activate(change.Activate.GetSubdomains())
	case *storedpb.GroupEntry_Drop:
		m.drop(change.Drop.GetSubdomains())
		return nil, nil
	}
	return nil, fmt.Errorf("%w: unknown kind of group entry", envelope.ErrNewer)
}

func (m *machine) write(index uint64, req WriteRequest) (outcome, error) {
	for _, part := range req.Parts {
		if err := m.serves(part.Subdomain); err != nil {
			return outcome{refusal: err}, nil
		}
		if err := m.active[part.Subdomain].writers.check(req.Fence); err != nil {
			return outcome{refusal: err}, nil
		}
	}
	rejected := make([][]point.Rejection, len(req.Parts))
	for i, part := range req.Parts {
		var err error
		if rejected[i], err = m.store.Tree(part.Subdomain).Write(part.Points); err != nil {
			return outcome{}, fmt.Errorf("subdomain %d: %w", part.Subdomain, err)
		}
		sub := m.active[part.Subdomain]
		sub.writers.record(req.Fence, index)
		sub.written.Add(int64(part.Points.Len() - len(rejected[i])))
	}
	return outcome{response: WriteResponse{Rejected: rejected}}, nil
}

func (m *machine) activate(shapes map[uint64]*storedpb.Shape) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for id, shape := range shapes {
		if m.active[id] != nil || m.dropped[id] {
			continue
		}
		if _, err := m.store.CreateTree(id, storedpb.DecodeShape(shape)); err != nil {
			return fmt.Errorf("subdomain %d: %w", id, err)
		}
		m.active[id] = &subdomain{writers: make(writers)}
	}
	return nil
}

func (m *machine) drop(subdomains []uint64) {
	for _, id := range subdomains {
		m.mu.Lock()
		_, wasActive := m.active[id]
		delete(m.active, id)
		m.dropped[id] = true
		m.mu.Unlock()
		if wasActive {
			m.store.DropTree(id) // may wait for a merge to stop, so not under the lock
		}
	}
}

func (m *machine) serves(id uint64) error {
	switch {
	case m.active[id] != nil:
		return nil
	case m.dropped[id]:
		return fmt.Errorf("subdomain %d was dropped, and is %w", id, ErrStale)
	}
	return fmt.Errorf("subdomain %d is %w", id, ErrStale)
}

// served is an active subdomain, as a reader finds it.
type served struct {
	*lsmoctree.Tree
	written int64
}

// trees finds each subdomain. It is for any goroutine.
func (m *machine) trees(subdomains []uint64) ([]served, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	trees := make([]served, len(subdomains))
	for i, id := range subdomains {
		if err := m.serves(id); err != nil {
			return nil, err
		}
		trees[i] = served{Tree: m.store.Tree(id), written: m.active[id].written.Load()}
		if trees[i].Tree == nil {
			return nil, fmt.Errorf("subdomain %d is closed, and is %w", id, ErrStale)
		}
	}
	return trees, nil
}

// subdomains lists the active ones. It is for any goroutine.
func (m *machine) subdomains() []uint64 {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.Sorted(maps.Keys(m.active))
}

// garbage returns the bytes that a snapshot would free. It is for any goroutine.
func (m *machine) garbage() int64 {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.store.Garbage()
}

func (m *machine) Snapshot() (raftnode.Snapshot, error) {
	state, err := storedpb.Encode(encodeOwnership(m.ownership))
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
