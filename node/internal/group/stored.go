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
	req := WriteRequest{Fence: decodeFence(m.GetFence())}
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
	for _, id := range slices.Sorted(maps.Keys(o.active)) {
		sub := &storedpb.ActiveSubdomain{Id: id, Written: o.active[id].written.Load(), Changed: o.active[id].changed}
		for _, w := range o.active[id].writers.oldestFirst() {
			sub.Writers = append(sub.Writers, &storedpb.Writer{Fence: encodeFence(w.Fence), Index: w.index})
		}
		m.Active = append(m.Active, sub)
	}
	return m
}

func decodeOwnership(m *storedpb.GroupState) ownership {
	o := ownership{active: make(map[uint64]*subdomain), dropped: make(map[uint64]bool)}
	for _, sub := range m.GetActive() {
		active := &subdomain{writers: make(writers, len(sub.GetWriters())), changed: sub.GetChanged()}
		active.written.Store(sub.GetWritten())
		for _, w := range sub.GetWriters() {
			active.writers.record(decodeFence(w.GetFence()), w.GetIndex())
		}
		o.active[sub.GetId()] = active
	}
	for _, id := range m.GetDropped() {
		o.dropped[id] = true
	}
	return o
}
