package group

import (
	"context"
	"errors"
	"fmt"

	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/node/internal/storedpb"
	"github.com/octrail/octrail/point"
)

// A group's part in a transfer: a source is read in rounds and frozen, and a target
// takes chunks. Each step may come twice, or after its transfer is over.

// Chunk is a part of what a transfer copies from a source to a target.
type Chunk struct {
	Source, Target uint64
	Shape          lsmoctree.Shape // the target's
	// Number rises from 1. A chunk is sent only once the one before is acknowledged,
	// so a number that does not rise is a repeat.
	Number uint64
	Points *point.Batch // or nil
	Fences []Fence      // the source's, oldest first
}

// ChunkEntry keeps nothing of c. The target is not served until it is activated.
func ChunkEntry(c Chunk) (Entry, error) {
	m := &storedpb.Chunk{Source: c.Source, Target: c.Target, Shape: storedpb.EncodeShape(c.Shape), Number: c.Number}
	for _, f := range c.Fences {
		m.Writers = append(m.Writers, &storedpb.Writer{Fence: encodeFence(f)})
	}
	entry := &storedpb.GroupEntry{Change: &storedpb.GroupEntry_Chunk{Chunk: m}}
	if c.Points == nil {
		return storedpb.Encode(entry)
	}
	return storedpb.Encode(entry, c.Points)
}

// FreezeEntry makes a source refuse writes. It still serves reads.
func FreezeEntry(transfer, source uint64) (Entry, error) {
	return storedpb.Encode(&storedpb.GroupEntry{Change: &storedpb.GroupEntry_Freeze{Freeze: &storedpb.Freeze{Transfer: transfer, Subdomain: source}}})
}

// ThawEntry undoes all that a transfer has done to a source, or may yet try to.
func ThawEntry(transfer, source uint64) (Entry, error) {
	return storedpb.Encode(&storedpb.GroupEntry{Change: &storedpb.GroupEntry_Thaw{Thaw: &storedpb.Freeze{Transfer: transfer, Subdomain: source}}})
}

var errOver = errors.New("the transfer is over")

func (m *machine) receive(index uint64, c *storedpb.Chunk, batches []*point.Batch) (refusal, err error) {
	m.mu.Lock()
	sub, err := m.makeLocked(c.GetTarget(), c.GetShape())
	m.mu.Unlock()
	switch {
	case err != nil:
		return nil, err
	case sub == nil || sub.chunks == nil:
		return errOver, nil
	case c.GetNumber() <= sub.chunks[c.GetSource()]:
		return nil, nil
	}
	for _, b := range batches {
		rejected, err := sub.store(index, b)
		if err != nil {
			return nil, fmt.Errorf("subdomain %d: %w", c.GetTarget(), err)
		}
		if len(rejected) > 0 { // its number is not recorded, so a repeat is refused too
			return fmt.Errorf("subdomain %d cannot take all of the points: %w", c.GetTarget(), rejected[0].Reason), nil
		}
	}
	for _, w := range c.GetWriters() {
		if f := decodeFence(w.GetFence()); sub.writers.check(f) == nil {
			sub.writers.record(f, index)
		}
	}
	sub.chunks[c.GetSource()] = c.GetNumber()
	return nil, nil
}

func (m *machine) freeze(f *storedpb.Freeze) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	sub, err := m.sourceLocked(f.GetTransfer(), f.GetSubdomain())
	if err == nil {
		sub.frozen = f.GetTransfer()
	}
	return err
}

func (m *machine) thaw(f *storedpb.Freeze) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if sub, err := m.sourceLocked(f.GetTransfer(), f.GetSubdomain()); err == nil {
		sub.frozen, sub.thawed = 0, f.GetTransfer()
		if sub.feed != nil {
			sub.feed.Close()
			sub.feed = nil
		}
	}
}

// sourceLocked relies on a subdomain's transfers having rising ids, and on each
// being undone here before the next begins.
func (m *machine) sourceLocked(transfer, id uint64) (*subdomain, error) {
	if err := m.serves(id); err != nil {
		return nil, err
	}
	if m.held[id].thawed >= transfer {
		return nil, errOver
	}
	return m.held[id], nil
}

// feed is a transfer's place in its source, on the replica that it reads.
type feed struct {
	*lsmoctree.Feed
	transfer uint64
	next     uint32 // round
}

// Round is one pass over a transfer's source. The first has all its points, and each
// later one those written since the one before. All are read from one replica, in order.
type Round struct {
	Transfer, Source uint64
	Number           uint32
	FrozenAt         uint64 // for the last round: the index of the entry that froze the source
}

// ReadRound calls emit with the points of a round, and returns the source's fences
// if it is the last.
func (g *Group) ReadRound(ctx context.Context, r Round, emit func(*point.Batch) error) ([]Fence, error) {
	if err := g.await(ctx, r.FrozenAt); err != nil {
		return nil, err
	}
	f, fences, err := g.machine.beginRound(r)
	if err != nil {
		return nil, err
	}
	for b, err := range f.Next(ctx) {
		if err == nil {
			err = emit(b)
		}
		if err != nil {
			return nil, err
		}
	}
	g.machine.mu.Lock()
	defer g.machine.mu.Unlock()
	f.next = r.Number + 1
	return fences, nil
}

func (m *machine) beginRound(r Round) (f *feed, fences []Fence, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	sub, err := m.sourceLocked(r.Transfer, r.Source)
	if err != nil {
		return nil, nil, err
	}
	if r.Number == 0 && (sub.feed == nil || sub.feed.transfer < r.Transfer) {
		sub.feed = &feed{Feed: sub.tree.Feed(), transfer: r.Transfer}
	}
	if f = sub.feed; f == nil || f.transfer != r.Transfer || f.next != r.Number || r.FrozenAt != 0 && sub.frozen != r.Transfer {
		return nil, nil, fmt.Errorf("the replica has lost its place in subdomain %d", r.Source)
	}
	f.next = ^uint32(0)  // until the round is whole
	if r.FrozenAt != 0 { // so no entry changes them
		for _, w := range sub.writers.oldestFirst() {
			fences = append(fences, w.Fence)
		}
	}
	return f, fences, nil
}
