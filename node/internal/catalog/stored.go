package catalog

import (
	"time"

	"github.com/octrail/octrail/hilbert"
	"github.com/octrail/octrail/node/internal/storedpb"
)

func encodeView(v *View) *storedpb.CatalogState {
	m := &storedpb.CatalogState{
		Index: v.Index, ClusterId: v.ClusterID, Replicas: uint32(v.Replicas), Voters: v.Voters, Layout: v.layout,
		LastGroup: v.lastGroup, LastReplica: v.LastReplica, LastSubdomain: v.lastSubdomain,
		Turn: v.Turn, Transfers: mapAll(v.Transfers, encodeTransfer), Ended: mapAll(v.ended, encodeTransfer),
		Version: v.Version, Tokens: mapAll(v.Tokens(), encodeToken), HasFirstToken: v.HasFirstToken,
	}
	for _, n := range v.Nodes {
		m.Nodes = append(m.Nodes, EncodeNode(n))
	}
	for _, p := range v.Groups {
		m.Groups = append(m.Groups, encodeGroup(p))
	}
	for s := range v.Streams() {
		stream := &storedpb.Stream{
			Name: s.Name, MaxFutureMicros: s.MaxFuture.Microseconds(), Created: s.created,
			RetentionMicros: s.Retention.Microseconds(), ExpiredMicros: s.expired,
		}
		for shard := range v.AllShards(s.Name) {
			stream.Shards = append(stream.Shards, encodeShard(shard))
		}
		m.Streams = append(m.Streams, stream)
	}
	for u := range v.unsettled.Ascend {
		if u.State == Dropping {
			m.Dropping = append(m.Dropping, EncodeSubdomain(u.Subdomain))
		}
	}
	return m
}

func decodeView(m *storedpb.CatalogState) *View {
	v := emptyView()
	v.Index, v.ClusterID, v.Replicas, v.Voters, v.layout = m.GetIndex(), m.GetClusterId(), int(m.GetReplicas()), m.GetVoters(), m.GetLayout()
	v.lastGroup, v.LastReplica, v.lastSubdomain = m.GetLastGroup(), m.GetLastReplica(), m.GetLastSubdomain()
	v.Turn, v.Transfers, v.ended = m.GetTurn(), mapAll(m.GetTransfers(), decodeTransfer), mapAll(m.GetEnded(), decodeTransfer)
	v.Version, v.HasFirstToken = m.GetVersion(), m.GetHasFirstToken()
	for _, t := range m.GetTokens() {
		v.tokens.ReplaceOrInsert(decodeToken(t))
	}
	for _, n := range m.GetNodes() {
		v.Nodes = append(v.Nodes, decodeNode(n))
	}
	for _, g := range m.GetGroups() {
		v.Groups = append(v.Groups, decodeGroup(g))
	}
	for _, s := range m.GetStreams() {
		v.streams.ReplaceOrInsert(Stream{
			Name: s.GetName(), MaxFuture: time.Duration(s.GetMaxFutureMicros()) * time.Microsecond, created: s.GetCreated(),
			Retention: time.Duration(s.GetRetentionMicros()) * time.Microsecond, expired: s.GetExpiredMicros(),
		})
		for _, shard := range s.GetShards() {
			v.insertShard(decodeShard(s.GetName(), shard))
		}
	}
	for _, sub := range m.GetDropping() {
		v.unsettled.ReplaceOrInsert(unsettled{Subdomain: DecodeSubdomain(sub)})
	}
	return v
}

// EncodeNode returns a node as it is stored.
func EncodeNode(n Node) *storedpb.Node {
	return &storedpb.Node{
		Id: n.ID, Name: n.Name, Zone: n.Zone, Addr: n.Addr, PeerAddr: n.PeerAddr, GossipAddr: n.GossipAddr,
		Roles: uint32(n.Roles), CatalogReplica: n.CatalogReplica, Draining: n.Draining, Away: n.Away, Removed: n.Removed,
		Auth: n.Auth, Version: n.Version,
	}
}

func decodeNode(m *storedpb.Node) Node {
	return Node{
		ID: m.GetId(), Name: m.GetName(), Zone: m.GetZone(), Addr: m.GetAddr(), PeerAddr: m.GetPeerAddr(), GossipAddr: m.GetGossipAddr(),
		Roles: Roles(m.GetRoles()), CatalogReplica: m.GetCatalogReplica(), Draining: m.GetDraining(), Away: m.GetAway(), Removed: m.GetRemoved(),
		Auth: m.GetAuth(), Version: m.GetVersion(),
	}
}

func encodeGroup(g Group) *storedpb.Group {
	m := &storedpb.Group{Id: g.ID, Version: g.Version, Settled: g.Settled, Ready: g.Ready}
	for _, r := range g.Replicas {
		m.Replicas = append(m.Replicas, &storedpb.Replica{Node: r.Node, Number: r.Number, Founder: r.Founder, Leaving: r.Leaving, Voted: r.Voted})
	}
	return m
}

func decodeGroup(m *storedpb.Group) Group {
	g := Group{ID: m.GetId(), Version: m.GetVersion(), Settled: m.GetSettled(), Ready: m.GetReady()}
	for _, r := range m.GetReplicas() {
		g.Replicas = append(g.Replicas, Replica{Node: r.GetNode(), Number: r.GetNumber(), Founder: r.GetFounder(), Leaving: r.GetLeaving(), Voted: r.GetVoted()})
	}
	return g
}

func mapAll[T, U any](list []T, convert func(T) U) (converted []U) {
	for _, item := range list {
		converted = append(converted, convert(item))
	}
	return converted
}

func encodeShard(s Shard) *storedpb.Shard {
	return &storedpb.Shard{Id: s.ID, From: s.From, To: s.To, Subdomains: mapAll(s.Subdomains, EncodeSubdomain)}
}

func decodeShard(stream string, m *storedpb.Shard) Shard {
	return Shard{ID: m.GetId(), Stream: stream, From: m.GetFrom(), To: m.GetTo(), Subdomains: mapAll(m.GetSubdomains(), DecodeSubdomain)}
}

func encodeTransfer(t Transfer) *storedpb.Transfer {
	return &storedpb.Transfer{
		Id: t.ID, Token: t.token, Stream: t.Stream, Sources: mapAll(t.Sources, EncodeSubdomain), Targets: mapAll(t.Targets, EncodeSubdomain),
		State: storedpb.TransferState(t.State), Reason: t.Reason, Failure: t.Failure,
	}
}

func decodeTransfer(m *storedpb.Transfer) Transfer {
	return Transfer{
		ID: m.GetId(), token: m.GetToken(), Stream: m.GetStream(), Sources: mapAll(m.GetSources(), DecodeSubdomain), Targets: mapAll(m.GetTargets(), DecodeSubdomain),
		State: TransferState(m.GetState()), Reason: m.GetReason(), Failure: m.GetFailure(),
	}
}

// EncodeSubdomain returns a subdomain as it is stored.
func EncodeSubdomain(s Subdomain) *storedpb.Subdomain {
	return &storedpb.Subdomain{
		Id: s.ID, Shape: storedpb.EncodeShape(s.Shape), HilbertFrom: s.Hilbert.From, HilbertTo: s.Hilbert.To,
		Group: s.Group, State: storedpb.SubdomainState(s.State), Transferred: s.Transferred,
	}
}

// DecodeSubdomain undoes EncodeSubdomain.
func DecodeSubdomain(m *storedpb.Subdomain) Subdomain {
	return Subdomain{
		ID: m.GetId(), Shape: storedpb.DecodeShape(m.GetShape()), Hilbert: hilbert.Range{From: m.GetHilbertFrom(), To: m.GetHilbertTo()},
		Group: m.GetGroup(), State: State(m.GetState()), Transferred: m.GetTransferred(),
	}
}
