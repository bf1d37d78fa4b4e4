package group

import (
	"errors"
	"fmt"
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

	// mu guards store, ownership and retirees against readers. Raft calls the machine
	// from one goroutine, which alone changes the first two and so reads them freely.
	mu    sync.RWMutex
	store *lsmoctree.Store
	ownership
	retirees []retiree

	applied, saved atomic.Uint64 // log indexes; they differ while there is something to replay
	// lastMove is the index of the last entry that dropped points or took on a transfer's.
	// The log up to it is worth deleting at once.
	lastMove atomic.Uint64
	written  atomic.Int64 // clients' points stored since it opened
	pins     pins
	tail     tail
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
	var refusal error
	switch change := entry.GetChange().(type) {
	case *storedpb.GroupEntry_Write:
		req, err := decodeWrite(change.Write, batches)
		if err != nil {
			return nil, err
		}
		result, err := m.write(index, req)
		if err == nil && result.refusal == nil {
			err = m.tail.add(data, req, result.Result)
		}
		return result, err
	case *storedpb.GroupEntry_Delete:
		result, err := m.delete(index, change.Delete)
		if err == nil && result.refusal == nil {
			m.tail.addDelete(change.Delete, result.Result)
		}
		return result, err
	case *storedpb.GroupEntry_Expire:
		refusal, err = m.expire(index, change.Expire)
	case *storedpb.GroupEntry_Activate:
		err = m.activate(index, change.Activate.GetSubdomains())
	case *storedpb.GroupEntry_Drop:
		m.drop(change.Drop)
		m.lastMove.Store(index)
	case *storedpb.GroupEntry_Mark:
		if change.Mark.GetPin() {
			m.pins.add(&pin{index: index, at: time.Now(), subdomains: m.subdomains(), checkpoint: m.store.Checkpoint()})
		}
	case *storedpb.GroupEntry_Chunk:
		refusal, err = m.receive(index, change.Chunk, batches)
	case *storedpb.GroupEntry_Freeze:
		refusal = m.freeze(change.Freeze)
	case *storedpb.GroupEntry_Thaw:
		m.thaw(change.Thaw)
	default:
		err = fmt.Errorf("%w: unknown kind of group entry", envelope.ErrNewer)
	}
	if err == nil {
		m.tail.pass(index, len(m.held) == 0)
	}
	return outcome{Result{Index: index}, refusal}, err
}

func (m *machine) write(index uint64, req WriteRequest) (outcome, error) {
	result := Result{Index: index, Rejected: make([][]point.Rejection, len(req.Parts))}
	for i, part := range req.Parts {
		if sub := m.held[part.Subdomain]; m.serves(part.Subdomain) != nil || !sub.takes(req.Turn) {
			result.Refused = append(result.Refused, i)
		} else if err := sub.writers.check(req.Fence); err != nil {
			return outcome{refusal: err}, nil
		}
	}
	for i, part := range req.Parts {
		if _, refused := slices.BinarySearch(result.Refused, i); refused {
			continue
		}
		var err error
		sub := m.held[part.Subdomain]
		if result.Rejected[i], err = sub.store(index, part.Points); err != nil {
			return outcome{}, fmt.Errorf("subdomain %d: %w", part.Subdomain, err)
		}
		m.written.Add(int64(part.Points.Len() - len(result.Rejected[i])))
		sub.writers.record(req.Fence, index)
	}
	return outcome{Result: result}, nil
}

func (s *subdomain) store(index uint64, b *point.Batch) ([]point.Rejection, error) {
	rejected, err := s.tree.Write(b)
	s.changed.Store(index)
	s.written.Add(int64(b.Len() - len(rejected)))
	return rejected, err
}

func (m *machine) activate(index uint64, shapes map[uint64]*storedpb.Shape) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for id, shape := range shapes {
		sub, err := m.makeLocked(id, shape)
		if err != nil {
			return err
		}
		if sub == nil {
			continue
		}
		if len(sub.chunks) > 0 {
			m.lastMove.Store(index)
		}
		sub.chunks = nil
	}
	return nil
}

// makeLocked returns a subdomain, making it if it is new, or nil if it was dropped. A new one is not active.
func (m *machine) makeLocked(id uint64, shape *storedpb.Shape) (*subdomain, error) {
	if m.held[id] == nil && !m.dropped[id] {
		tree, err := m.store.CreateTree(id, storedpb.DecodeShape(shape))
		if err != nil {
			return nil, fmt.Errorf("subdomain %d: %w", id, err)
		}
		m.held[id] = &subdomain{tree: tree, writers: make(writers), chunks: make(map[uint64]uint64)}
	}
	return m.held[id], nil
}

func (m *machine) drop(d *storedpb.Drop) {
	m.mu.Lock()
	for _, id := range d.GetSubdomains() {
		if sub := m.held[id]; sub != nil {
			m.retirees = append(m.retirees, retiree{sub, id, d.GetStream(), time.Now(), m.store.RetireTree(id)})
		}
		delete(m.held, id)
		m.dropped[id] = true
	}
	m.mu.Unlock()
	m.dropRetirees(func(r retiree) bool { return !d.GetTransferred() && slices.Contains(d.GetSubdomains(), r.id) })
}
