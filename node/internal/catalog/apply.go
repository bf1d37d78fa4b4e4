package catalog

import (
	"fmt"
	"slices"
	"time"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/node/internal/storedpb"
)

// apply changes a view that nobody else has seen. An entry that has lost a race,
// or is repeated, changes nothing. It fails only for one that it cannot understand.
func (v *View) apply(entry *storedpb.CatalogEntry) (refusal, err error) {
	switch change := entry.GetChange().(type) {
	case *storedpb.CatalogEntry_Found:
		v.found(change.Found)
	case *storedpb.CatalogEntry_Register:
		refusal = v.register(change.Register)
	case *storedpb.CatalogEntry_Place:
		v.place(change.Place)
	case *storedpb.CatalogEntry_Settled:
		v.settled(change.Settled)
	case *storedpb.CatalogEntry_CreateShards:
		v.createShards(change.CreateShards)
	case *storedpb.CatalogEntry_DropStream:
		v.dropStream(change.DropStream)
	case *storedpb.CatalogEntry_Configure:
		refusal = v.configure(change.Configure)
	case *storedpb.CatalogEntry_Expire:
		v.expire(change.Expire)
	case *storedpb.CatalogEntry_Reconciled:
		v.reconciled(change.Reconciled)
	case *storedpb.CatalogEntry_Begin:
		refusal = v.begin(change.Begin)
	case *storedpb.CatalogEntry_Advance:
		refusal = v.advance(change.Advance)
	case *storedpb.CatalogEntry_Dismiss:
		refusal = v.dismiss(change.Dismiss)
	case *storedpb.CatalogEntry_Rebuild:
		refusal = v.rebuild(change.Rebuild)
	case *storedpb.CatalogEntry_IssueToken:
		refusal = v.issueToken(change.IssueToken)
	case *storedpb.CatalogEntry_RevokeToken:
		v.revokeToken(change.RevokeToken)
	default:
		err = fmt.Errorf("%w: unknown kind of catalog entry", envelope.ErrNewer)
	}
	if v.layout == v.Index {
		v.raiseVersion()
	}
	return refusal, err
}

// createShards settles races between writers that planned from the same view:
// the first shard to claim a time wins, and the others plan again around it.
func (v *View) createShards(m *storedpb.CreateShards) {
	if _, found := v.Stream(m.GetStream()); !found {
		v.streams.ReplaceOrInsert(Stream{Name: m.GetStream(), MaxFuture: time.Duration(m.GetMaxFutureMicros()) * time.Microsecond, created: v.Index})
	}
	for _, planned := range m.GetShards() {
		shard := decodeShard(m.GetStream(), planned)
		if shard.From >= shard.To || v.overlaps(shard) || slices.ContainsFunc(shard.Subdomains, func(sub Subdomain) bool { return v.IsGone(sub.Group) }) {
			continue
		}
		shard.ID = v.lastSubdomain + 1
		for i := range shard.Subdomains {
			v.lastSubdomain++
			shard.Subdomains[i].ID, shard.Subdomains[i].State = v.lastSubdomain, Creating
		}
		v.insertShard(shard)
	}
}

func (v *View) overlaps(shard Shard) bool {
	for range v.Shards(shard.Stream, shard.From, shard.To) {
		return true
	}
	return false
}

func (v *View) insertShard(shard Shard) {
	v.shards.ReplaceOrInsert(shard)
	for _, sub := range shard.Subdomains {
		if sub.State == Creating {
			v.unsettled.ReplaceOrInsert(unsettled{Subdomain: sub, stream: shard.Stream})
		}
	}
}

// dropStream frees the name at once. A stream that takes it next gets new subdomains.
func (v *View) dropStream(m *storedpb.DropStream) {
	stream, found := v.Stream(m.GetName())
	if !found || stream.created != m.GetCreated() {
		return
	}
	v.streams.Delete(stream)
	for _, shard := range slices.Collect(v.AllShards(stream.Name)) {
		v.shards.Delete(shard)
		v.dropAll(shard.Subdomains)
	}
	v.endTransfersOf(stream.Name)
	v.Turn = v.Index
}

func (v *View) dropAll(subs []Subdomain) {
	for _, sub := range subs {
		sub.State = Dropping
		v.unsettled.ReplaceOrInsert(unsettled{Subdomain: sub})
	}
}

func (v *View) reconciled(m *storedpb.Reconciled) {
	activated, shards := make(map[uint64]bool), make(map[uint64]Shard)
	for _, id := range m.GetActivated() {
		if u, ok := v.settle(id, Creating); ok {
			shard, _ := v.ShardAt(u.stream, u.Shape.From)
			activated[id], shards[shard.Subdomains[0].ID] = true, shard
		}
	}
	for _, shard := range shards {
		shard.Subdomains = slices.Clone(shard.Subdomains) // earlier views share the old slice
		for i, sub := range shard.Subdomains {
			if activated[sub.ID] {
				shard.Subdomains[i].State = Active
			}
		}
		v.shards.ReplaceOrInsert(shard)
	}
	for _, id := range m.GetDropped() {
		v.settle(id, Dropping)
	}
}

// settle takes a subdomain off the reconciler's list, unless it has moved on
// from the state that the reconciler acted on.
func (v *View) settle(id uint64, state State) (unsettled, bool) {
	u, found := v.unsettled.Get(unsettled{Subdomain: Subdomain{ID: id}})
	if !found || u.State != state {
		return unsettled{}, false
	}
	return v.unsettled.Delete(u)
}
