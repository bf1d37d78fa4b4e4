package group

import (
	"fmt"
	"time"

	"github.com/octrail/octrail/hilbert"
	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/node/internal/storedpb"
	"github.com/octrail/octrail/query"
	"github.com/octrail/octrail/scheduler"
)

// DeletePart is where in one subdomain a delete applies.
type DeletePart struct {
	Subdomain uint64
	Only      *scheduler.Extent // nil for all of it
}

// DeleteEntry removes the selected points from each part, or refuses that part as it
// would a write's. It aborts a transfer that is copying one of them. Applied twice,
// it would also remove what was written in between.
func DeleteEntry(sel query.Selection, parts []DeletePart) (Entry, error) {
	m := &storedpb.Delete{Selection: wire.EncodeSelection(sel)}
	for _, part := range parts {
		stored := &storedpb.DeletePart{Subdomain: part.Subdomain}
		if e := part.Only; e != nil {
			stored.Only = &storedpb.Extent{From: e.From, To: e.To, HilbertFrom: e.Hilbert.From, HilbertTo: e.Hilbert.To}
		}
		m.Parts = append(m.Parts, stored)
	}
	return storedpb.Encode(&storedpb.GroupEntry{Change: &storedpb.GroupEntry_Delete{Delete: m}})
}

// ExpireEntry removes the points before a time from those of some subdomains that
// take deletes, and fails with ErrStale unless all do. It aborts no transfer, whose targets
// may so keep some. It may be repeated.
func ExpireEntry(subdomains []uint64, before int64) (Entry, error) {
	m := &storedpb.ExpirePoints{Subdomains: subdomains, Before: before}
	return storedpb.Encode(&storedpb.GroupEntry{Change: &storedpb.GroupEntry_Expire{Expire: m}})
}

// takesDeletes is false for a frozen source, whose targets may have all its points by now.
func (m *machine) takesDeletes(id uint64) bool { return m.serves(id) == nil && m.held[id].frozen == 0 }

func (m *machine) delete(index uint64, d *storedpb.Delete) (outcome, error) {
	sel, err := wire.DecodeSelection(d.GetSelection())
	if err == nil {
		err = sel.ValidateDelete()
	}
	if err != nil {
		return outcome{refusal: err}, nil
	}
	result := Result{Index: index}
	for i, part := range d.GetParts() {
		id := part.GetSubdomain()
		if !m.takesDeletes(id) {
			result.Refused = append(result.Refused, i)
			continue
		}
		if err := m.held[id].tree.DeleteAlong(clip(sel, part.GetOnly())); err != nil {
			return outcome{}, fmt.Errorf("subdomain %d: %w", id, err)
		}
		// Whether or not it matched: that depends on a replica's merges, and all must agree on changed.
		m.held[id].changed.Store(index)
	}
	return outcome{Result: result}, nil
}

// clip narrows a selection to an extent, if there is one.
func clip(sel query.Selection, only *storedpb.Extent) (query.Selection, hilbert.Range) {
	if only == nil {
		return sel, hilbert.All()
	}
	from, to := sel.Span()
	from, to = max(from, only.GetFrom()), min(to, only.GetTo())
	sel.From, sel.To = new(time.UnixMicro(min(from, to))), new(time.UnixMicro(to))
	return sel, hilbert.Range{From: only.GetHilbertFrom(), To: only.GetHilbertTo()}
}

func (m *machine) expire(index uint64, e *storedpb.ExpirePoints) (refusal, err error) {
	for _, id := range e.GetSubdomains() {
		if !m.takesDeletes(id) {
			refusal = fmt.Errorf("subdomain %d is frozen or %w", id, ErrStale)
			continue
		}
		if err := m.held[id].tree.Expire(e.GetBefore()); err != nil {
			return nil, fmt.Errorf("subdomain %d: %w", id, err)
		}
		m.held[id].changed.Store(index)
	}
	return refusal, nil
}
