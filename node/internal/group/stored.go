package group

import (
	"fmt"
	"maps"
	"slices"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/node/internal/storedpb"
	"github.com/octrail/octrail/point"
	pb "github.com/octrail/octrail/proto/octrail/v1"
)

func decodeWrite(m *storedpb.Write, batches []*point.Batch) (WriteRequest, error) {
	req := WriteRequest{Fence: decodeFence(m.GetFence()), Turn: m.GetTurn(), Stream: m.GetStream()}
	if len(batches) != len(m.GetSubdomains()) {
		return req, fmt.Errorf("%w: a write has %d batches for %d subdomains", envelope.ErrDamaged, len(batches), len(m.GetSubdomains()))
	}
	for i, id := range m.GetSubdomains() {
		req.Parts = append(req.Parts, Part{Subdomain: id, Points: batches[i]})
	}
	return req, nil
}

func encodeFence(f Fence) *pb.Fence {
	return &pb.Fence{Writer: f.Writer, Epoch: f.Epoch, Sequence: f.Sequence}
}

func decodeFence(m *pb.Fence) Fence {
	return Fence{Writer: m.GetWriter(), Epoch: m.GetEpoch(), Sequence: m.GetSequence()}
}

func encodeOwnership(o ownership) *storedpb.GroupState {
	m := &storedpb.GroupState{Dropped: slices.Sorted(maps.Keys(o.dropped))}
	for _, id := range slices.Sorted(maps.Keys(o.held)) {
		sub := o.held[id]
		held := &storedpb.HeldSubdomain{
			Id: id, Written: sub.written.Load(), Changed: sub.changed.Load(),
			Receiving: sub.chunks != nil, Chunks: sub.chunks, Frozen: sub.frozen, Thawed: sub.thawed, LeastTurn: sub.leastTurn,
		}
		for _, w := range sub.writers.oldestFirst() {
			held.Writers = append(held.Writers, &storedpb.Writer{Fence: encodeFence(w.Fence), Index: w.index})
		}
		m.Held = append(m.Held, held)
	}
	return m
}

func decodeOwnership(m *storedpb.GroupState) ownership {
	o := ownership{held: make(map[uint64]*subdomain), dropped: make(map[uint64]bool)}
	for _, held := range m.GetHeld() {
		sub := &subdomain{
			writers: make(writers, len(held.GetWriters())),
			frozen:  held.GetFrozen(), thawed: held.GetThawed(), leastTurn: held.GetLeastTurn(),
		}
		if held.GetReceiving() {
			sub.chunks = make(map[uint64]uint64)
			maps.Copy(sub.chunks, held.GetChunks())
		}
		sub.written.Store(held.GetWritten())
		sub.changed.Store(held.GetChanged())
		for _, w := range held.GetWriters() {
			sub.writers.record(decodeFence(w.GetFence()), w.GetIndex())
		}
		o.held[held.GetId()] = sub
	}
	for _, id := range m.GetDropped() {
		o.dropped[id] = true
	}
	return o
}
