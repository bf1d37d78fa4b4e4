package catalog

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/octrail/octrail/hilbert"
	"github.com/octrail/octrail/internal/vfs"
	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/node/internal/raftnode"
)

// Replay returns all that a stopped replica of the catalog holds, committed or not.
func Replay(ctx context.Context, fsys vfs.FS, dir string) (*View, raftnode.End, error) {
	var m Machine
	end, err := raftnode.Replay(ctx, fsys, dir, &m)
	return m.view.Load(), end, err
}

// Refound makes a directory hold the one replica of a catalog that Salvage has made.
func Refound(ctx context.Context, fsys vfs.FS, dir string, v *View, end raftnode.End) error {
	var m Machine
	m.view.Store(v)
	end.Index = max(end.Index, v.Index)
	return raftnode.Refound(ctx, fsys, dir, v.Nodes[0].CatalogID(), &m, end)
}

// Remains is what is left of a cluster's groups. Each log stopped at a moment of its own,
// so any of them may be ahead of the catalog or behind it, even by whole transfers.
type Remains struct {
	Groups      []uint64 // at least one
	Held        map[uint64]Held
	Dropped     map[uint64]bool
	LastReplica uint64 // the highest number that the node has given to one
}

// Held is a subdomain that a group has.
type Held struct {
	Group     uint64
	Shape     lsmoctree.Shape
	Receiving bool // it is a transfer's target, and may lack any of its points
	Empty     bool
}

// Salvaged is the catalog of a cluster of one node, and how it falls short of the old one.
type Salvaged struct {
	*View
	Gaps   []Gap
	Strays []Stray
}

// Gap is a part of a stream whose points are lost: all of them or, if Partly, some.
type Gap struct {
	Stream string
	Subdomain
	Partly bool
}

// Stray is a stream made for a subdomain that has points, and no place in any other.
type Stray struct {
	Name string
	Of   string // the stream that the points were written to, if that is known
}

// salvaging is one run of Salvage.
type salvaging struct {
	Salvaged
	remains Remains
	listed  map[uint64]bool
}

// Salvage returns a new cluster of one node that lists what remains. Every stream keeps its
// shards. A subdomain that is not held is replaced by an empty one, and all transfers are over.
func (v *View) Salvage(cluster string, node Node, remains Remains) Salvaged {
	s := &salvaging{Salvaged: Salvaged{View: v.clone()}, remains: remains, listed: make(map[uint64]bool)}
	for id := range remains.Held {
		s.lastSubdomain = max(s.lastSubdomain, id)
	}
	for id := range remains.Dropped {
		s.lastSubdomain = max(s.lastSubdomain, id)
	}
	for _, t := range v.Transfers {
		if s.prefersTargets(t) {
			s.replaceSources(t)
		}
	}
	for stream := range v.Streams() {
		for _, shard := range slices.Collect(s.AllShards(stream.Name)) {
			s.fill(shard)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(remains.Held)) {
		if of, isStray := s.strayOf(v, id); isStray {
			s.addStray(id, of)
		}
	}
	s.Transfers, s.ended = nil, nil
	s.unsettled.Clear(false)
	s.Index++
	s.ClusterID, s.Turn, s.layout = cluster, s.Index, s.Index
	s.placeOn(node)
	return s.Salvaged
}

// find checks the shape too: an entry that was never committed may have given the id to another.
func (s *salvaging) find(sub Subdomain) (Held, bool) {
	held, found := s.remains.Held[sub.ID]
	return held, found && held.Group == sub.Group && held.Shape == sub.Shape
}

func (s *salvaging) isWhole(sub Subdomain) bool {
	held, found := s.find(sub)
	return found && !held.Receiving
}

// prefersTargets settles a transfer by which side remains, and only then by how far it had got.
func (s *salvaging) prefersTargets(t Transfer) bool {
	lacks := func(sub Subdomain) bool { return !s.isWhole(sub) }
	switch {
	case !slices.ContainsFunc(t.Targets, lacks):
		return true
	case !slices.ContainsFunc(t.Sources, lacks):
		return false
	}
	return t.State == Committed || slices.ContainsFunc(t.Targets, s.isWhole) ||
		slices.ContainsFunc(t.Sources, func(sub Subdomain) bool { return s.remains.Dropped[sub.ID] })
}

// fill makes all of a shard's subdomains active, in groups that remain.
func (s *salvaging) fill(shard Shard) {
	shard.Subdomains = slices.Clone(shard.Subdomains)
	for i := range shard.Subdomains {
		sub := &shard.Subdomains[i]
		held, found := s.find(*sub)
		neverBegun := !found && sub.State == Creating && slices.Contains(s.remains.Groups, sub.Group) && !s.remains.Dropped[sub.ID]
		if !s.isWhole(*sub) && !neverBegun {
			s.Gaps = append(s.Gaps, Gap{Stream: shard.Stream, Subdomain: *sub, Partly: found && !held.Empty})
		}
		if !found {
			s.lastSubdomain++
			sub.ID, sub.Group, sub.Transferred = s.lastSubdomain, slices.Min(s.remains.Groups), false
		}
		sub.State, s.listed[sub.ID] = Active, true
	}
	s.shards.ReplaceOrInsert(shard)
}

// strayOf reports whether a subdomain that is not listed may have points that no other has.
// Any other is a copy, or was to be dropped with its stream or its shard.
func (s *salvaging) strayOf(old *View, id uint64) (stream string, isStray bool) {
	held := s.remains.Held[id]
	if s.listed[id] || held.Empty {
		return "", false
	}
	if _, _, isNamesake := old.Subdomain(id); isNamesake && !old.IsMoving(Subdomain{ID: id}) || id > old.lastSubdomain {
		return "", !held.Receiving || len(s.Gaps) > 0
	}
	for _, t := range slices.Concat(old.Transfers, old.ended) {
		sub, found := find(slices.Concat(t.Sources, t.Targets), hasID(id))
		if named, exists := old.Stream(t.Stream); !found || !exists || named.created > t.ID {
			continue
		}
		tookWrites := !held.Receiving && slices.ContainsFunc(t.Targets, hasID(id)) && slices.ContainsFunc(old.Transfers, func(on Transfer) bool { return on.ID == t.ID })
		if tookWrites || slices.ContainsFunc(s.Gaps, func(gap Gap) bool {
			_, overlap := gap.Extent().Intersect(sub.Extent())
			return gap.Stream == t.Stream && overlap
		}) {
			return t.Stream, true
		}
	}
	return "", false
}

func (s *salvaging) addStray(id uint64, of string) {
	held, stream := s.remains.Held[id], Stream{MaxFuture: DefaultMaxFuture}
	if like, found := s.Stream(of); found { // so that what has expired stays so
		stream = like
	}
	for taken := true; taken; _, taken = s.Stream(stream.Name) {
		s.Index++
		stream.Name, stream.created = fmt.Sprint("recovered.", s.Index), s.Index
	}
	s.streams.ReplaceOrInsert(stream)
	s.shards.ReplaceOrInsert(Shard{
		ID: id, Stream: stream.Name, From: held.Shape.From, To: held.Shape.To,
		Subdomains: []Subdomain{{ID: id, Shape: held.Shape, Hilbert: hilbert.All(), Group: held.Group, State: Active, Transferred: true}},
	})
	s.Strays = append(s.Strays, Stray{Name: stream.Name, Of: of})
}

// placeOn gives each group that remains one replica, with a new number.
func (s *salvaging) placeOn(node Node) {
	v := s.View
	if known, found := v.Node(node.ID); found {
		known.CatalogReplica = node.CatalogReplica
		node = known
	}
	node.Draining, node.Away, node.Removed, node.Roles = false, false, false, node.Roles|Storage
	v.Nodes, v.Voters, v.Groups = []Node{node}, []string{node.ID}, nil
	v.LastReplica = max(v.LastReplica, s.remains.LastReplica)
	for _, id := range slices.Sorted(slices.Values(s.remains.Groups)) {
		g := Group{ID: id}
		v.moveGroup(&g, v.Voters)
		g.settle()
		v.Groups, v.lastGroup = append(v.Groups, g), max(v.lastGroup, id)
	}
}

// Shapes returns those of the subdomains that a group is to serve.
func (s Salvaged) Shapes(group uint64) map[uint64]lsmoctree.Shape {
	shapes := make(map[uint64]lsmoctree.Shape)
	for shard := range s.shards.Ascend {
		for _, sub := range shard.Subdomains {
			if sub.Group == group {
				shapes[sub.ID] = sub.Shape
			}
		}
	}
	return shapes
}
