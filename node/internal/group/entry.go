package group

import (
	"context"

	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/node/internal/storedpb"
	"github.com/octrail/octrail/point"
)

// Entry is a change to a group as its log keeps it. It is encoded where it
// begins, and is not looked at again until each replica applies it.
type Entry []byte

// WriteRequest stores each of its parts whole, or refuses it.
type WriteRequest struct {
	Fence Fence
	// Turn is that of the catalog which it was routed by. Whatever makes a subdomain
	// refuse writes ends with a later turn.
	Turn  uint64
	Parts []Part
	// Stream is only a label, by which Follow finds the write.
	Stream uint64
}

// Part is points that lie in one subdomain.
type Part struct {
	Subdomain uint64
	Points    *point.Batch
}

// WriteEntry keeps nothing of req.
func WriteEntry(req WriteRequest) (Entry, error) {
	m := &storedpb.Write{Fence: encodeFence(req.Fence), Turn: req.Turn, Stream: req.Stream}
	var batches []*point.Batch
	for _, part := range req.Parts {
		m.Subdomains, batches = append(m.Subdomains, part.Subdomain), append(batches, part.Points)
	}
	return storedpb.Encode(&storedpb.GroupEntry{Change: &storedpb.GroupEntry_Write{Write: m}}, batches...)
}

// DecodeWrite undoes WriteEntry. The points share the entry's memory.
func DecodeWrite(entry Entry) (WriteRequest, error) {
	var m storedpb.GroupEntry
	batches, err := storedpb.DecodeEntry(entry, &m)
	if err != nil {
		return WriteRequest{}, err
	}
	return decodeWrite(m.GetWrite(), batches)
}

// ActivateEntry makes a group serve subdomains, but for those that it has dropped.
func ActivateEntry(subdomains map[uint64]lsmoctree.Shape) (Entry, error) {
	activate := &storedpb.Activate{Subdomains: make(map[uint64]*storedpb.Shape, len(subdomains))}
	for id, shape := range subdomains {
		activate.Subdomains[id] = storedpb.EncodeShape(shape)
	}
	return storedpb.Encode(&storedpb.GroupEntry{Change: &storedpb.GroupEntry_Activate{Activate: activate}})
}

// DropEntry removes subdomains for good, and ends the reads of them.
func DropEntry(subdomains []uint64) (Entry, error) {
	drop := &storedpb.Drop{Subdomains: subdomains}
	return storedpb.Encode(&storedpb.GroupEntry{Change: &storedpb.GroupEntry_Drop{Drop: drop}})
}

// MarkEntry changes no point, and gives all replicas one index for Compact or, if it pins, for Verify.
func MarkEntry(pin bool) (Entry, error) {
	return storedpb.Encode(&storedpb.GroupEntry{Change: &storedpb.GroupEntry_Mark{Mark: &storedpb.Mark{Pin: pin}}})
}

// Result acknowledges an entry.
type Result struct {
	Index    uint64
	Rejected [][]point.Rejection // for each part of a write, the rows that its tree cannot hold
	Refused  []int               // in order, the parts whose subdomains are frozen or not served
}

// Pending waits until an entry is synced on a majority, and applied by the leader.
// After ErrNotLeader or ErrSuperseded it had no effect; after any other
// error, it may have.
type Pending func(context.Context) (Result, error)

// Propose returns once the entry has its place in the log's order, which takes
// waiting only while too many bytes are in flight. The entry must not change afterwards.
func (g *Group) Propose(ctx context.Context, entry Entry) Pending {
	proposal := g.Host.Propose(ctx, entry)
	return func(ctx context.Context) (Result, error) {
		applied, err := proposal.Wait(ctx)
		if err != nil {
			return Result{}, g.unavailable(ctx, err)
		}
		return applied.(outcome).Result, applied.(outcome).refusal
	}
}
