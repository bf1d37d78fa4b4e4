package group

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/octrail/octrail/hilbert"
	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/node/internal/storedpb"
	"github.com/octrail/octrail/query"
)

// tailDelete hides points of a tail's earlier writes. It is applied only if those are
// read, so a delete does not pay for watches. It knows the subdomains that it was for,
// and so misses points that were written to their forerunners in a transfer: a watch
// looks those up in the store.
type tailDelete struct {
	*storedpb.Delete
	index   uint64
	refused []int // of its parts
	bytes   int64
}

func (t *tail) addDelete(d *storedpb.Delete, result Result) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.writes) > 0 && result.Index > t.through {
		kept := tailDelete{d, result.Index, result.Refused, int64(tailWriteBytes + proto.Size(d))}
		t.deletes, t.bytes = append(t.deletes, kept), t.bytes+kept.bytes
		t.forgetWhile(func(*storedpb.TailWrite) bool { return t.bytes > t.maxBytes })
	}
	t.passLocked(result.Index, t.vacant)
}

func (t *tail) currentDeletes() []tailDelete {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.deletes
}

// hideDeleted replaces each write that has deleted points by a copy without them.
func hideDeleted(writes []*storedpb.TailWrite, deletes []tailDelete) error {
	for _, d := range deletes {
		if len(writes) > 0 && d.index > writes[0].GetIndex() {
			if err := d.apply(writes); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d tailDelete) apply(writes []*storedpb.TailWrite) error {
	sel, err := wire.DecodeSelection(d.GetSelection())
	if err != nil {
		return err
	}
	for i, w := range writes {
		if w.GetIndex() > d.index {
			break
		}
		req, err := DecodeWrite(w.GetEntry())
		if err != nil {
			return err
		}
		isHit := false
		for j, part := range req.Parts {
			if isDeleted := d.hits(sel, part); slices.Contains(isDeleted, true) {
				req.Parts[j], isHit = part.without(isDeleted), true
			}
		}
		if isHit {
			writes[i] = &storedpb.TailWrite{Index: w.GetIndex(), Stream: w.GetStream(), AppliedAt: w.GetAppliedAt()}
			if writes[i].Entry, err = WriteEntry(req); err != nil {
				return err
			}
		}
	}
	return nil
}

// hits says of each row of a write's part whether it is deleted.
func (d tailDelete) hits(sel query.Selection, written Part) []bool {
	b := written.Points
	isDeleted := make([]bool, b.Len())
	for i, part := range d.GetParts() {
		if part.GetSubdomain() != written.Subdomain || slices.Contains(d.refused, i) {
			continue
		}
		clipped, along := clip(sel, part.GetOnly())
		for _, row := range clipped.Rows(b) {
			isDeleted[row] = isDeleted[row] || along.Contains(hilbert.Value(b.Lon[row], b.Lat[row]))
		}
	}
	return isDeleted
}
