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
func (v *View) apply(entry *storedpb.CatalogEntry) error {
	switch change := entry.GetChange().(type) {
	case *storedpb.CatalogEntry_Found:
		if v.ClusterID == "" {
			v.ClusterID = change.Found.GetClusterId()
			v.Groups = []Placement{decodePlacement(change.Found.GetGroup())}
		}
	case *storedpb.CatalogEntry_Register:
		v.register(decodeNode(change.Register))
	case *storedpb.CatalogEntry_CreateShards:
		v.createShards(change.CreateShards)
	case *storedpb.CatalogEntry_DropStream:
		v.dropStream(change.DropStream)
	case *storedpb.CatalogEntry_Reconciled:
		v.reconciled(change.Reconciled)
	default:
		return fmt.Errorf("%w: unknown kind of catalog entry", envelope.ErrNewer)
	}
	return nil
}

func (v *View) register(node Node) {
	v.Nodes = append(slices.DeleteFunc(slices.Clone(v.Nodes), func(n Node) bool { return n.ID == node.ID }), node)
}

// createShards settles races between writers that planned from the same view:
// the first shard to claim a time wins, and the others plan again around it.
func (v *View) createShards(m *storedpb.CreateShards) {
	if _, found := v.Stream(m.GetStream()); !found {
		v.streams.ReplaceOrInsert(Stream{Name: m.GetStream(), MaxFuture: time.Duration(m.GetMaxFutureMicros()) * time.Microsecond})
	}
	for _, planned := range m.GetShards() {
		shard := decodeShard(m.GetStream(), planned)
		if shard.From >= shard.To || v.overlaps(shard) {
			continue
		}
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
func (v *View) dropStream(name string) {
	v.streams.Delete(Stream{Name: name})
	for _, shard := range slices.Collect(v.AllShards(name)) {
		v.shards.Delete(shard)
		for _, sub := range shard.Subdomains {
			sub.State = Dropping
			v.unsettled.ReplaceOrInsert(unsettled{Subdomain: sub})
		}
	}
}

func (v *View) reconciled(m *storedpb.Reconciled) {
	for _, id := range m.GetActivated() {
		if u, ok := v.settle(id, Creating); ok {
			shard, _ := v.ShardAt(u.stream, u.Shape.From)
			shard.Subdomains = slices.Clone(shard.Subdomains) // earlier views share the old slice
			for i := range shard.Subdomains {
				if shard.Subdomains[i].ID == id {
					shard.Subdomains[i].State = Active
				}
			}
			v.shards.ReplaceOrInsert(shard)
		}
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
