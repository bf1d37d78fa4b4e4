package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"

	"github.com/octrail/octrail/internal/wire"
	pb "github.com/octrail/octrail/proto/octrail/v1"
)

// DefaultAddr is where `octrail serve` listens unless told otherwise.
const DefaultAddr = "127.0.0.1:7420"

const (
	// maxResponseBytes leaves room for a point as large as a request may be.
	maxResponseBytes = 2 * wire.MaxRequestBytes

	// receiveWindowBytes is how far a server may run ahead of a reader. Fixing it
	// spares each new connection gRPC's slow climb from 64 KiB, and each small
	// answer the ping that tunes it.
	receiveWindowBytes = 8 << 20

	connectTimeout = 5 * time.Second

	// A server that is silent for pingAfter during a call is pinged, and given up
	// after pingTimeout. Servers must allow pings this often.
	pingAfter   = 10 * time.Second
	pingTimeout = 5 * time.Second
)

// Config says how to reach a server. The zero Config reaches DefaultAddr.
type Config struct {
	// Addrs lists HOST:PORT of nodes of one cluster. The client uses the first that
	// answers, and moves on to the next when that cannot serve a call.
	Addrs []string

	// Dial, if set, makes the connection instead, such as one in memory to a
	// node in this process.
	Dial func(context.Context) (net.Conn, error)

	// TLS, if set, secures the connections. Its RootCAs should hold the cluster's authority.
	TLS *tls.Config
	// Token is sent with every call, with or without TLS.
	Token string

	// NoWait makes a call fail with ErrRateLimited when a server asks it to come back
	// later. Otherwise it waits as told, unless that is over 30 seconds or past its deadline.
	NoWait bool

	// ReadAheadBytes is how much of each answer may wait here to be read: 8 MiB if 0, and
	// at least 64 KiB. Less suits a program with many slow readers, near its server.
	ReadAheadBytes int32
}

// Client talks to an Octrail server. It is safe for concurrent use.
type Client struct {
	// There are two connections for each address, made when they are first used. The
	// roaming one goes on to the addresses after it if that one does not answer, and
	// stays wherever it lands. That could leave all of them at nodes without some
	// role, so once such a node is met the client is pinned to the direct ones.
	roaming, direct []*grpc.ClientConn
	pinned          atomic.Bool
	// reader and writer are the places among them that last served each kind of call.
	reader, writer atomic.Uint32
	closed         atomic.Bool

	codec   wire.Codec
	points  pb.PointServiceClient // for calls with one response
	streams pb.StreamServiceClient
	admin   pb.AdminServiceClient
	tokens  pb.TokenServiceClient

	hasTLS, noWait bool

	target  string      // what errors call the server
	reached atomic.Bool // some call has got through to a server

	// fences holds the *fence of each closed Writer. Servers remember only so
	// many writers, and short-lived ones would crowd out the rest.
	fences sync.Pool

	unpackings sync.Pool // of *unpacking
}

// New returns a client, which connects when it is first used. It ignores proxy
// settings in the environment.
func New(config Config) (*Client, error) {
	addrs := config.Addrs
	if len(addrs) == 0 {
		addrs = []string{DefaultAddr}
	}
	for _, addr := range addrs {
		if !isHostPort(addr) {
			return nil, invalid(fmt.Errorf("address %q is not HOST:PORT, like %s", addr, DefaultAddr))
		}
	}
	if strings.ContainsFunc(config.Token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, &failure{ErrUnauthenticated, "the token has a space or another character that no token has"}
	}
	buffers := new(wire.Buffers)
	c := &Client{target: strings.Join(addrs, " or "), codec: wire.NewCodec(buffers), hasTLS: config.TLS != nil, noWait: config.NoWait}
	options := append(transportOptions(buffers, cmp.Or(config.ReadAheadBytes, receiveWindowBytes)), config.credentials()...)
	if config.Dial != nil {
		c.target = "the server"
		options = append(options, grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return config.Dial(ctx)
		}))
	}
	for first := range addrs {
		roaming, roamingErr := connect(slices.Concat(addrs[first:], addrs[:first]), options)
		direct, directErr := connect(addrs[first:first+1], options)
		if err := errors.Join(roamingErr, directErr); err != nil {
			return nil, errors.Join(err, c.Close())
		}
		c.roaming, c.direct = append(c.roaming, roaming), append(c.direct, direct)
	}
	c.pinned.Store(len(addrs) == 1)
	c.points = pb.NewPointServiceClient(anyNode{client: c})
	c.streams = pb.NewStreamServiceClient(anyNode{client: c})
	c.admin = pb.NewAdminServiceClient(anyNode{client: c})
	c.tokens = pb.NewTokenServiceClient(anyNode{client: c})
	return c, nil
}

func (c Config) credentials() []grpc.DialOption {
	transport := insecure.NewCredentials()
	if c.TLS != nil {
		transport = credentials.NewTLS(c.TLS)
	}
	options := []grpc.DialOption{grpc.WithTransportCredentials(transport)}
	if c.Token != "" {
		options = append(options, grpc.WithPerRPCCredentials(bearer(c.Token)))
	}
	return options
}

// connect returns a connection to the first of some addresses that answers.
func connect(addrs []string, options []grpc.DialOption) (*grpc.ClientConn, error) {
	var state resolver.State
	for _, addr := range addrs {
		state.Addresses = append(state.Addresses, resolver.Address{Addr: addr, ServerName: addr})
	}
	nodes := manual.NewBuilderWithScheme("octrail")
	nodes.InitialState(state)
	return grpc.NewClient("octrail:///nodes", append(slices.Clip(options), grpc.WithResolvers(nodes))...)
}

func isHostPort(addr string) bool {
	_, port, err := net.SplitHostPort(addr)
	if err != nil {
		return false
	}
	number, err := strconv.ParseUint(port, 10, 16)
	return err == nil && number > 0
}

func transportOptions(buffers *wire.Buffers, readAheadBytes int32) []grpc.DialOption {
	return []grpc.DialOption{
		experimental.WithBufferPool(buffers),
		grpc.WithNoProxy(),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxResponseBytes), grpc.ForceCodecV2(wire.NewCodec(buffers))),
		grpc.WithStaticStreamWindowSize(readAheadBytes),
		grpc.WithStaticConnWindowSize(receiveWindowBytes),
		grpc.WithReadBufferSize(wire.SocketBufferBytes),
		grpc.WithWriteBufferSize(wire.SocketBufferBytes),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingAfter, Timeout: pingTimeout}),
		grpc.WithConnectParams(grpc.ConnectParams{
			// gRPC's own back-off climbs to two minutes, long after a restart is over.
			Backoff:           backoff.Config{BaseDelay: firstPause, Multiplier: 2, Jitter: 0.2, MaxDelay: longestPause},
			MinConnectTimeout: connectTimeout,
		}),
	}
}

// Close ends the connections. Calls in progress fail with ErrClosed, so close
// each Writer first.
func (c *Client) Close() error {
	c.closed.Store(true)
	for _, conn := range slices.Concat(c.roaming, c.direct) {
		_ = conn.Close() // fails only if it is closed already
	}
	return nil
}
