package remote

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/protobuf/proto"

	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/node/internal/peer"
	"github.com/octrail/octrail/node/internal/peerpb"
	"github.com/octrail/octrail/node/internal/raftnode"
	"github.com/octrail/octrail/query"
)

const (
	// serviceName is where a node takes calls, after its id.
	serviceName = "calls"

	// streamWindowBytes is what a call may send ahead: a message of the usual size.
	streamWindowBytes = wire.MessageBytes
	connWindowBytes   = 16 << 20
	maxMessageBytes   = 2 * raftnode.MaxProposalBytes

	// Gossip gives up on a silent node sooner, unless others can still reach it.
	pingAfter   = 10 * time.Second
	pingTimeout = 3 * time.Second

	redialEvery = 100 * time.Millisecond
)

// Node is the calls that one node answers.
type Node struct {
	peerpb.PeerServiceClient // but for those that stream
	streams
}

type streams interface {
	propose(ctx context.Context, id uint64, entry group.Entry) (group.Pending, error)
	search(ctx context.Context, id uint64, req group.SearchRequest, emit group.Emit) (query.Stats, error)
	tally(ctx context.Context, id uint64, req group.TallyRequest) (group.Tallied, error)
}

// Propose is group.Group's, on the node's replica of a group. It fails only if nothing was proposed.
func (n Node) Propose(ctx context.Context, id uint64, entry group.Entry) (group.Pending, error) {
	return n.propose(ctx, id, entry)
}

// Search is group.Group's, on the node's replica of a group.
func (n Node) Search(ctx context.Context, id uint64, req group.SearchRequest, emit group.Emit) (_ query.Stats, err error) {
	defer group.Guard(&err)
	return n.search(ctx, id, req, emit)
}

// Nodes answers other nodes' calls, and makes this one's. It is safe for concurrent use.
type Nodes struct {
	self    string
	server  server
	network *peer.Network
	buffers wire.Buffers
	grpc    *grpc.Server
	serving sync.WaitGroup

	mu          sync.Mutex
	connections map[string]*connection
}

// connection is to one other node. gRPC makes it anew as often as need be.
type connection struct {
	conn   *grpc.ClientConn
	client peerpb.PeerServiceClient

	mu        sync.Mutex
	pipelines map[uint64]*pipeline
	receivers sync.WaitGroup
}

// Start begins to answer calls.
func Start(self string, local Local, network *peer.Network) *Nodes {
	n := &Nodes{self: self, server: server{local: local}, network: network, connections: make(map[string]*connection)}
	n.grpc = grpc.NewServer(
		grpc.ForceServerCodecV2(wire.NewCodec(&n.buffers)), experimental.BufferPool(&n.buffers),
		grpc.ReadBufferSize(wire.SocketBufferBytes), grpc.WriteBufferSize(wire.SocketBufferBytes),
		grpc.StaticStreamWindowSize(streamWindowBytes), grpc.StaticConnWindowSize(connWindowBytes),
		grpc.MaxRecvMsgSize(maxMessageBytes), grpc.ConnectionTimeout(pingTimeout), grpc.WaitForHandlers(true),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: pingAfter / 2}),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingAfter, Timeout: pingAfter}),
		grpc.UnaryInterceptor(func(ctx context.Context, req any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (resp any, err error) {
			defer func() { err = encodeError(err).Err() }()
			defer group.Guard(&err)
			ctx, closeAccount := n.server.account(ctx)
			defer closeAccount()
			return handle(ctx, req)
		}),
		grpc.StreamInterceptor(func(service any, call grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) (err error) {
			defer func() { err = encodeError(err).Err() }()
			defer group.Guard(&err)
			ctx, closeAccount := n.server.account(call.Context())
			defer closeAccount()
			return handle(service, callWith{call, ctx})
		}),
	)
	peerpb.RegisterPeerServiceServer(n.grpc, n.server)
	listener := network.Listen(peer.Address(self, serviceName))
	n.serving.Go(func() { _ = n.grpc.Serve(listener) }) // that listener fails only by being closed
	return n
}

// OwnLeader returns whom this node's replica of a group takes for its leader, or "".
func (n *Nodes) OwnLeader(id uint64) string { return n.server.leader(id) }

// Node returns the calls to a node, which may be this one.
func (n *Nodes) Node(id string) Node {
	if id == n.self {
		return Node{peerpb.NewPeerServiceClient(inProcess{server: n.server}), n.server}
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	c := n.connections[id]
	if c == nil {
		c = n.connect(id)
		n.connections[id] = c
	}
	return Node{c.client, c}
}

func (n *Nodes) connect(id string) *connection {
	conn, err := grpc.NewClient("passthrough:///node",
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return n.network.Dial(ctx, peer.Address(id, serviceName))
		}),
		grpc.WithTransportCredentials(insecure.NewCredentials()), experimental.WithBufferPool(&n.buffers),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessageBytes), grpc.ForceCodecV2(wire.NewCodec(&n.buffers))),
		grpc.WithReadBufferSize(wire.SocketBufferBytes), grpc.WithWriteBufferSize(wire.SocketBufferBytes),
		grpc.WithStaticStreamWindowSize(streamWindowBytes), grpc.WithStaticConnWindowSize(connWindowBytes),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingAfter, Timeout: pingTimeout}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff: backoff.Config{BaseDelay: redialEvery, Multiplier: 1, MaxDelay: redialEvery}, MinConnectTimeout: pingTimeout,
		}),
		grpc.WithUnaryInterceptor(func(ctx context.Context, method string, req, resp any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
			return decodeError(ctx, invoke(naming(ctx), method, req, resp, conn, options...))
		}),
	)
	if err != nil {
		panic(fmt.Sprint("remote: gRPC refuses its options: ", err))
	}
	return &connection{conn: conn, client: peerpb.NewPeerServiceClient(conn), pipelines: make(map[uint64]*pipeline)}
}

// StopServing ends the calls from other nodes, and waits for them.
func (n *Nodes) StopServing() {
	n.grpc.Stop()
	n.serving.Wait()
}

// Close ends the calls to other nodes, of which no more may be made.
func (n *Nodes) Close() (err error) {
	n.StopServing()
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, c := range n.connections {
		err = errors.Join(err, c.conn.Close())
		c.receivers.Wait()
	}
	return err
}

// inProcess makes a unary call by running its handler.
type inProcess struct {
	grpc.ClientConnInterface // nil: streams do not come this way
	server                   server
}

func (c inProcess) Invoke(ctx context.Context, method string, req, resp any, _ ...grpc.CallOption) (err error) {
	defer group.Guard(&err)
	methods := peerpb.PeerService_ServiceDesc.Methods
	handler := methods[slices.IndexFunc(methods, func(m grpc.MethodDesc) bool { return m.MethodName == path.Base(method) })].Handler
	result, err := handler(c.server, ctx, func(into any) error {
		proto.Merge(into.(proto.Message), req.(proto.Message))
		return nil
	}, nil)
	if err != nil {
		return err
	}
	// A tail's writes never change, and copying them would copy all that a watched stream is sent.
	if followed, isFollow := result.(*peerpb.FollowResponse); isFollow {
		resp.(*peerpb.FollowResponse).Writes, followed.Writes = followed.GetWrites(), nil
	}
	proto.Merge(resp.(proto.Message), result.(proto.Message))
	return nil
}
