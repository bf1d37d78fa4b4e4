package group

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/lsmoctree"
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
	lastDrop       atomic.Uint64 // the index of the last entry that dropped any points
	pins           pins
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
	changed uint64       // the index of the last entry that changed its points
}

// outcome is the result of applying an entry.
type outcome struct {
	Result
	refusal error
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
		err = m.activate(change.Activate.GetSubdomains())
	case *storedpb.GroupEntry_Drop:
		m.drop(change.Drop.GetSubdomains())
		m.lastDrop.Store(index)
	case *storedpb.GroupEntry_Mark:
		if change.Mark.GetPin() {
			m.pins.add(&pin{index: index, at: time.Now(), subdomains: m.subdomains(), checkpoint: m.store.Checkpoint()})
		}
	default:
		err = fmt.Errorf("%w: unknown kind of group entry", envelope.ErrNewer)
	}
	return outcome{Result: Result{Index: index}}, err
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
		sub.changed = index
		sub.written.Add(int64(part.Points.Len() - len(rejected[i])))
	}
	return outcome{Result: Result{Index: index, Rejected: rejected}}, nil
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

// trees finds each subdomain. It is for any goroutine.
func (m *machine) trees(subdomains []uint64) ([]*lsmoctree.Tree, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	trees := make([]*lsmoctree.Tree, len(subdomains))
	for i, id := range subdomains {
		if err := m.serves(id); err != nil {
			return nil, err
		}
		if trees[i] = m.store.Tree(id); trees[i] == nil {
			return nil, fmt.Errorf("subdomain %d is closed, and is %w", id, ErrStale)
		}
	}
	return trees, nil
}

// withoutUnknown leaves out the subdomains that it has never heard of. It is for any goroutine.
func (m *machine) withoutUnknown(subdomains []uint64) []uint64 {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.DeleteFunc(slices.Clone(subdomains), func(id uint64) bool { return m.active[id] == nil && !m.dropped[id] })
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
