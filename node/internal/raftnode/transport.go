package raftnode

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/octrail/octrail/internal/wait"
)

const (
	// callTimeout allows for a slow sync at the other end.
	callTimeout = 10 * time.Second

	// pooledConns is one each for entries, heartbeats and confirmations.
	pooledConns = 3

	// redialEvery is how soon a replica that is back hears from its leader.
	redialEvery = 50 * time.Millisecond
)

// Network connects replicas. A replica's address is its id, so where a node runs
// is never in the log, and may change.
type Network interface {
	Listen(address string) net.Listener // whose Addr is that address
	Dial(ctx context.Context, address string) (net.Conn, error)
}

// transport is raft's own, with what leaves it amended here and what arrives in
// inbound.go. Embedding it keeps its pre-votes.
type transport struct {
	*raft.NetworkTransport
	host     *Host
	admitted chan raft.RPC
}

func newTransport(h *Host, logger hclog.Logger) *transport {
	return &transport{host: h, admitted: make(chan raft.RPC), NetworkTransport: raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: streamLayer{Listener: h.network.Listen(string(h.id)), host: h},
		Logger: logger, MaxPool: pooledConns, Timeout: callTimeout, MsgpackUseNewTimeFormat: true,
		// No pipeline: what gathers during one call goes in the next, under one sync.
		MaxRPCsInFlight: 1,
	})}
}

// AppendEntries holds back the calls that say nothing new; see idle.go.
func (t *transport) AppendEntries(id raft.ServerID, to raft.ServerAddress, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	h := t.host
	<-h.started
	if isHeartbeat(req) {
		wait.For(h.life.ctx, heartbeatPause)
	} else if h.followers.knows(id, req) {
		h.activity.rest(h.life.ctx, func() bool { return h.raft.LastIndex() == req.PrevLogEntry })
	}
	return t.deliver(id, to, req, resp)
}

// deliver keeps trying, but for a heartbeat. Told of each failure, raft would back
// off for ten seconds, which a replica that has come back would have to wait.
func (t *transport) deliver(id raft.ServerID, to raft.ServerAddress, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	h := t.host
	for {
		if h.silent.Load() {
			return errResigned
		}
		err := t.NetworkTransport.AppendEntries(id, to, req, resp)
		h.followers.heard(id, req, resp, err, h.raft.CommitIndex())
		if err == nil || isHeartbeat(req) || !wait.For(h.life.ctx, redialEvery) || !h.leads(req.Term) || !h.hasMember(id) {
			return err
		}
		req.LeaderCommitIndex = h.raft.CommitIndex() // so that it can tell how far behind it is by then
	}
}

// header begins a call that is not raft's own.
func (h *Host) header() raft.RPCHeader {
	return raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(h.id), Addr: []byte(h.id)}
}

func isHeartbeat(req *raft.AppendEntriesRequest) bool {
	return req.PrevLogEntry == 0 && len(req.Entries) == 0 && req.LeaderCommitIndex == 0
}

var (
	errMayLackEntries = errors.New("this replica may have lost entries, and takes no part in elections until it has caught up")
	errResigned       = errors.New("this replica has resigned")
)

// whyNotLead returns nil if the replica may stand in an election.
func (h *Host) whyNotLead() error {
	switch {
	case h.resigned.Load():
		return errResigned
	case h.mayLackEntries.Load():
		return errMayLackEntries
	}
	return nil
}

func (t *transport) RequestPreVote(id raft.ServerID, to raft.ServerAddress, req *raft.RequestPreVoteRequest, resp *raft.RequestPreVoteResponse) error {
	if err := t.host.whyNotLead(); err != nil {
		return err
	}
	return t.NetworkTransport.RequestPreVote(id, to, req, resp)
}

func (t *transport) RequestVote(id raft.ServerID, to raft.ServerAddress, req *raft.RequestVoteRequest, resp *raft.RequestVoteResponse) error {
	if err := t.host.whyNotLead(); err != nil {
		return err
	}
	return t.NetworkTransport.RequestVote(id, to, req, resp)
}

// InstallSnapshot ships the files first: raft counts a replica that accepts a
// snapshot as holding it.
func (t *transport) InstallSnapshot(id raft.ServerID, to raft.ServerAddress, req *raft.InstallSnapshotRequest, resp *raft.InstallSnapshotResponse, state io.Reader) error {
	needed, err := t.host.ship(id, req.LastLogIndex, state.(*snapshotSource))
	if err != nil {
		return err
	}
	if !needed {
		*resp = raft.InstallSnapshotResponse{Term: req.Term, Success: true}
		return nil
	}
	return t.NetworkTransport.InstallSnapshot(id, to, req, resp, state)
}

// streamLayer gives raft connections that end with the replica, so that its
// shutdown never waits for a peer.
type streamLayer struct {
	net.Listener
	host *Host
}

func (s streamLayer) Accept() (net.Conn, error) {
	conn, err := s.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return s.host.own(conn), nil
}

func (s streamLayer) Dial(to raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	conn, err := s.host.network.Dial(s.host.life.ctx, string(to))
	if err != nil {
		return nil, err
	}
	return s.host.own(conn), nil
}

// own makes a connection close when the replica stops.
func (h *Host) own(conn net.Conn) net.Conn {
	closeConn := sync.OnceValue(conn.Close)
	forget := context.AfterFunc(h.life.ctx, func() { _ = closeConn() })
	return ownedConn{Conn: conn, close: func() error {
		forget()
		return closeConn()
	}}
}

type ownedConn struct {
	net.Conn
	close func() error
}

func (c ownedConn) Close() error { return c.close() }
