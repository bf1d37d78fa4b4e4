package catalog

import (
	"context"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/node/internal/raftnode"
	"github.com/octrail/octrail/node/internal/storedpb"
)

// Machine is the catalog's raftnode.StateMachine. Each entry makes a new view.
type Machine struct {
	view atomic.Pointer[View]
}

// View returns what has been applied. Restore must have been called.
func (m *Machine) View() *View { return m.view.Load() }

// Restore replaces the view by a snapshot's or, given no directory, by an empty one.
func (m *Machine) Restore(dir string, state []byte) error {
	var stored storedpb.CatalogState
	if dir != "" {
		if err := storedpb.Decode(state, &stored); err != nil {
			return err
		}
	}
	if stored.GetVersion() > Version {
		return fmt.Errorf("%w: the cluster is at version %d, and this build reads up to %d", envelope.ErrNewer, stored.GetVersion(), Version)
	}
	m.publish(decodeView(&stored))
	return nil
}

func (m *Machine) publish(next *View) {
	if last := m.view.Swap(next); last != nil {
		close(last.superseded)
	}
}

// Copy has nothing to do: a snapshot's state is all of it.
func (*Machine) Copy(_ context.Context, _, _ raftnode.Saved, _ func(string, io.Writer) error) error {
	return nil
}

// Apply gives the entry's refusal, if any, as its result.
func (m *Machine) Apply(index uint64, data []byte) (any, error) {
	var entry storedpb.CatalogEntry
	if err := storedpb.Decode(data, &entry); err != nil {
		return nil, err
	}
	next := m.view.Load().clone()
	next.Index = index
	refusal, err := next.apply(&entry)
	if err != nil {
		return nil, err
	}
	m.publish(next)
	return refusal, nil
}

// Snapshot pins the view, at no cost.
func (m *Machine) Snapshot() (raftnode.Snapshot, error) { return snapshot{m.view.Load()}, nil }

type snapshot struct{ view *View }

func (s snapshot) Save(context.Context, string) ([]byte, error) {
	return storedpb.Encode(encodeView(s.view))
}

func (snapshot) Release() {}
