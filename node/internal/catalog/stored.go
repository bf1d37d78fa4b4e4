package catalog

import (
	"time"

	"github.com/octrail/octrail/hilbert"
	"github.com/octrail/octrail/node/internal/storedpb"
)

func encodeView(v *View) *storedpb.CatalogState {
	m := &storedpb.CatalogState{ClusterId: v.ClusterID, LastSubdomain: v.lastSubdomain}
	for _, n := range v.Nodes {
		m.Nodes = append(m.Nodes, encodeNode(n))
	}
	for _, p := range v.Groups {
		m.Groups = append(m.Groups, encodePlacement(p))
	}
	for s := range v.Streams() {
		stream := &storedpb.Stream{Name: s.Name, MaxFutureMicros: s.MaxFuture.Microseconds()}
		for shard := range v.AllShards(s.Name) {
			stream.Shards = append(stream.Shards, encodeShard(shard))
		}
		m.Streams = append(m.Streams, stream)
	}
	for u := range v.unsettled.Ascend {
		if u.State == Dropping {
			m.Dropping = append(m.Dropping, encodeSubdomain(u.Subdomain))
		}
	}
	return m
}

func decodeView(m *storedpb.CatalogState) *View {
	v := emptyView()
	v.ClusterID, v.lastSubdomain = m.GetClusterId(), m.GetLastSubdomain()
	for _, n := range m.GetNodes() {
		v.Nodes = append(v.Nodes, decodeNode(n))
	}
	for _, g := range m.GetGroups() {
		v.Groups = append(v.Groups, decodePlacement(g))
	}
	for _, s := range m.GetStreams() {
		v.streams.ReplaceOrInsert(Stream{Name: s.GetName(), MaxFuture: time.Duration(s.GetMaxFutureMicros()) * time.Microsecond})
		for _, shard := range s.GetShards() {
			v.insertShard(decodeShard(s.GetName(), shard))
		}
	}
	for _, sub := range m.GetDropping() {
		v.unsettled.ReplaceOrInsert(unsettled{Subdomain: decodeSubdomain(sub)})
	}
	return v
}

func encodeNode(n Node) *storedpb.Node {
	return &storedpb.Node{Id: n.ID, Name: n.Name, Zone: n.Zone, Addr: n.Addr}
}

func decodeNode(m *storedpb.Node) Node {
	return Node{ID: m.GetId(), Name: m.GetName(), Zone: m.GetZone(), Addr: m.GetAddr()}
}

func encodePlacement(p Placement) *storedpb.Group {
	return &storedpb.Group{Id: p.Group, Replicas: p.Replicas}
}

func decodePlacement(m *storedpb.Group) Placement {
	return Placement{Group: m.GetId(), Replicas: m.GetReplicas()}
}

func encodeShard(s Shard) *storedpb.Shard {
	m := &storedpb.Shard{From: s.From, To: s.To}
	for _, sub := range s.Subdomains {
		m.Subdomains = append(m.Subdomains, encodeSubdomain(sub))
	}
	return m
}

func decodeShard(stream string, m *storedpb.Shard) Shard {
	s := Shard{Stream: stream, From: m.GetFrom(), To: m.GetTo()}
	for _, sub := range m.GetSubdomains() {
		s.Subdomains = append(s.Subdomains, decodeSubdomain(sub))
	}
	return s
}

func encodeSubdomain(s Subdomain) *storedpb.Subdomain {
	return &storedpb.Subdomain{
		Id: s.ID, Shape: storedpb.EncodeShape(s.Shape), HilbertFrom: s.Hilbert.From, HilbertTo: s.Hilbert.To,
		Group: s.Group, State: storedpb.SubdomainState(s.State),
	}
}

func decodeSubdomain(m *storedpb.Subdomain) Subdomain {
	return Subdomain{
		ID: m.GetId(), Shape: storedpb.DecodeShape(m.GetShape()), Hilbert: hilbert.Range{From: m.GetHilbertFrom(), To: m.GetHilbertTo()},
		Group: m.GetGroup(), State: State(m.GetState()),
	}
}
