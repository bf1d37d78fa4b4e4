package group

import (
	"fmt"
	"maps"
	"slices"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/node/internal/storedpb"
	pb "github.com/octrail/octrail/proto/octrail/v1"
)

func encodeWrite(req WriteRequest) *storedpb.GroupEntry {
	m := &storedpb.Write{Fence: encodeFence(req.Fence)}
	for _, part := range req.Parts {
		columns := wire.EncodeColumns(part.Points)
		p := &storedpb.Part{Subdomain: part.Subdomain, Columns: columns, IdLengths: make([]uint32, len(columns.Ids))}
		idBytes := 0
		for i, id := range columns.Ids {
			p.IdLengths[i] = uint32(len(id))
			idBytes += len(id)
		}
		p.Ids = make([]byte, 0, idBytes)
		for _, id := range columns.Ids {
			p.Ids = append(p.Ids, id...)
		}
		columns.Ids = nil
		m.Parts = append(m.Parts, p)
	}
	return &storedpb.GroupEntry{Change: &storedpb.GroupEntry_Write{Write: m}}
}

func decodeWrite(m *storedpb.Write) (WriteRequest, error) {
	req := WriteRequest{Fence: decodeFence(m.GetFence()), Parts: make([]Part, len(m.GetParts()))}
	for i, p := range m.GetParts() {
		if p.GetColumns() == nil {
			return req, fmt.Errorf("%w: a write to subdomain %d has no points", envelope.ErrDamaged, p.GetSubdomain())
		}
		ids := string(p.Ids)
		p.Columns.Ids = make([]string, len(p.IdLengths))
		for j, n := range p.IdLengths {
			if int(n) > len(ids) {
				return req, fmt.Errorf("%w: the ids of a write to subdomain %d are cut short", envelope.ErrDamaged, p.Subdomain)
			}
			p.Columns.Ids[j], ids = ids[:n], ids[n:]
		}
		points, err := wire.DecodeColumns(p.Columns)
		if err != nil {
			return req, fmt.Errorf("%w: a write to subdomain %d: %w", envelope.ErrDamaged, p.Subdomain, err)
		}
		req.Parts[i] = Part{Subdomain: p.Subdomain, Points: points}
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
		sub := &storedpb.ActiveSubdomain{Id: id, Written: o.active[id].written.Load()}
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
		active := &subdomain{writers: make(writers, len(sub.GetWriters()))}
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
