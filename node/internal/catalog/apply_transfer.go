package catalog

import (
	"cmp"
	"slices"

	"github.com/octrail/octrail/node/internal/storedpb"
	"github.com/octrail/octrail/scheduler"
)

// keptEnded is how many transfers that have ended are kept, for those who wait on them.
const keptEnded = 64

// begin changes nothing if it refuses.
func (v *View) begin(m *storedpb.Transfer) error {
	t := decodeTransfer(m)
	if _, repeated := v.withToken(t.token); repeated {
		return nil
	}
	if len(t.Sources) == 0 {
		return Refuse("a transfer needs a source")
	}
	shard, _ := v.ShardAt(t.Stream, t.Sources[0].Shape.From)
	for i, named := range t.Sources {
		source, found := find(shard.Subdomains, hasID(named.ID))
		if !found || source.State != Active {
			return Refuse("subdomain %d is not, or no longer, in that shard", named.ID)
		}
		if other, busy := v.TransferOf(source.ID); busy {
			return Refuse("subdomain %d is in transfer %d, which must end first", source.ID, other.ID)
		}
		t.Sources[i] = source
	}
	before, sourcesJoin := Join(t.Sources)
	if after, targetsJoin := Join(t.Targets); !sourcesJoin || !targetsJoin || before != after {
		return Refuse("the new subdomains must cover just what the old ones do, and those must share a whole side")
	}
	for _, target := range t.Targets {
		if g, found := v.Group(target.Group); !found || !g.Ready || target.Group == GroupID {
			return Refuse("there is no group %d, or it is still being formed", target.Group)
		}
	}
	for i := range t.Targets {
		v.lastSubdomain++
		t.Targets[i].ID, t.Targets[i].State, t.Targets[i].Transferred = v.lastSubdomain, Active, true
	}
	t.ID, t.State, t.Failure = v.Index, Planned, ""
	v.Transfers = append(slices.Clip(v.Transfers), t)
	return nil
}

// Join returns the extent that some subdomains make up, if they do make up one.
func Join(subs []Subdomain) (scheduler.Extent, bool) {
	extents := make([]scheduler.Extent, len(subs))
	for i, sub := range subs {
		extents[i] = sub.Extent()
	}
	return scheduler.Join(extents...)
}

func (v *View) advance(m *storedpb.Advance) error {
	i := slices.IndexFunc(v.Transfers, func(t Transfer) bool { return t.ID == m.GetTransfer() })
	if i < 0 {
		return Refuse("transfer %d has ended", m.GetTransfer())
	}
	t := v.Transfers[i]
	switch to := TransferState(m.GetTo()); {
	case t.State == Planned && to == Copying, t.State == Copying && to == Committed, t.State <= Copying && to == Aborted:
		t.State, t.Failure = to, m.GetFailure()
		v.Transfers = slices.Clone(v.Transfers)
		v.Transfers[i] = t
	case t.State == Committed && to == Ended:
		v.replaceSources(t)
		v.end(t)
	case t.State == Aborted && to == Thawed:
		v.Turn = v.Index
	case t.State == Aborted && to == Ended:
		v.dropAll(t.Targets)
		v.end(t)
	default:
		return Refuse("transfer %d has moved on", t.ID)
	}
	return nil
}

func (v *View) replaceSources(t Transfer) {
	shard, _ := v.ShardAt(t.Stream, t.Sources[0].Shape.From)
	shard.Subdomains = slices.DeleteFunc(slices.Concat(shard.Subdomains, t.Targets), func(sub Subdomain) bool {
		return slices.ContainsFunc(t.Sources, hasID(sub.ID))
	})
	slices.SortFunc(shard.Subdomains, func(a, b Subdomain) int {
		return cmp.Or(cmp.Compare(a.Shape.From, b.Shape.From), cmp.Compare(a.Hilbert.From, b.Hilbert.From))
	})
	v.shards.ReplaceOrInsert(shard)
}

func (v *View) end(t Transfer) {
	v.Transfers = slices.DeleteFunc(slices.Clone(v.Transfers), func(other Transfer) bool { return other.ID == t.ID })
	v.ended = append(slices.Clip(v.ended[max(len(v.ended)+1-keptEnded, 0):]), t)
	v.Turn = v.Index
}

// endTransfersOf is for a stream that is dropped, sources and all.
func (v *View) endTransfersOf(stream string) {
	for _, t := range v.Transfers {
		if t.Stream == stream {
			t.State, t.Failure = Aborted, "its stream was dropped"
			v.dropAll(t.Targets)
			v.end(t)
		}
	}
}
