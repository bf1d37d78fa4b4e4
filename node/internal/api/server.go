package api

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	_ "google.golang.org/grpc/encoding/gzip" // for clients on slow links
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"

	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/node/internal/admission"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/coordinator"
	"github.com/octrail/octrail/node/internal/ingest"
	"github.com/octrail/octrail/node/internal/keys"
	"github.com/octrail/octrail/node/internal/metrics"
	"github.com/octrail/octrail/node/internal/mover"
	"github.com/octrail/octrail/node/internal/peerpb"
	"github.com/octrail/octrail/node/internal/watch"
	pb "github.com/octrail/octrail/proto/octrail/v1"
)

const (
	// streamWindowBytes is what a call may send ahead of the request being read.
	// Left to tune itself it grows to 16 MiB, which a hundred waiting writers
	// would all fill. A larger request is let through when its turn comes.
	streamWindowBytes = 256 << 10
	// connWindowBytes bounds no memory, since gRPC returns it on receipt.
	connWindowBytes = 16 << 20
	// maxHeaderBytes is all that a caller with no token can have decoded.
	maxHeaderBytes = 64 << 10

	// minPingInterval is below the 10 s that gRPC's clients allow themselves, so
	// none is cut off for pinging.
	minPingInterval = 5 * time.Second
	// pingAfter frees what the calls of a vanished client hold.
	pingAfter = time.Minute

	// stopGrace is how long calls may take to finish when the server stops. It is
	// also the time for a handshake, because gRPC cannot stop during one.
	stopGrace = 3 * time.Second
	// startGrace is how long a call waits for the node to start.
	startGrace = 5 * time.Second

	apiPrefix = "/octrail.v1."
)

// Catalog is what the API needs of the catalog.
type Catalog interface {
	View() *catalog.View
	Current(context.Context) (*catalog.View, error)
	IssueToken(context.Context, catalog.Token, catalog.Issuing) error
	RevokeToken(ctx context.Context, name string) error
}

// Access says whether calls need a token.
type Access uint8

// The kinds of access.
const (
	Tokens       Access = iota // they do
	AsTheCluster               // they do while any member asks for one
	Owner                      // they never do: they come from the process that has the files
)

// Options are the parts of a node that a Server calls.
type Options struct {
	Ingester    *ingest.Ingester
	Coordinator *coordinator.Coordinator
	Eraser      *coordinator.Eraser
	Mover       *mover.Mover
	Watches     *watch.Hub
	Catalog     Catalog
	Name        string
	Roles       catalog.Roles
	Access      Access

	// DecodeBytes is how many bytes of write requests may be decoded at once.
	DecodeBytes int64
	// WaitingBytes is how much may be held for those that wait for that, or for the log.
	WaitingBytes int64

	Gate *admission.Gate
	// SlowQuery is how long a query may work without being logged.
	SlowQuery time.Duration
}

// Server serves the API on any number of listeners.
type Server struct {
	Options // set once open is closed
	Calls   *metrics.Calls
	open    chan struct{}
	logger  *slog.Logger
	grpc    *grpc.Server
	codec   wire.Codec
	health  *health.Server
	tls     *keys.TLS // nil if there is none
	passes  passes
	receipt string // a secret that never leaves the process

	decoding  *semaphore.Weighted // of DecodeBytes
	waiting   atomic.Int64        // of WaitingBytes
	stopping  chan struct{}       // closed when writers are to send no more
	receivers sync.WaitGroup      // each ends soon after its call

	gatherings sync.Pool // of *gathering
}

// NewServer returns a server that answers only other nodes' greetings, and that it
// is not healthy, until it is opened. With no TLS it speaks in the clear.
func NewServer(logger *slog.Logger, discovery peerpb.DiscoveryServiceServer, tls *keys.TLS) *Server {
	s := &Server{Calls: metrics.NewCalls(), open: make(chan struct{}), logger: logger, health: health.NewServer(), stopping: make(chan struct{})}
	s.tls, s.passes.byHash, s.receipt = tls, make(map[catalog.Hash]*pass), rand.Text()
	buffers := new(wire.Buffers)
	s.codec = wire.NewCodec(buffers)
	s.grpc = grpc.NewServer(
		grpc.Creds(transportCredentials(tls)),
		grpc.ForceServerCodecV2(s.codec),
		experimental.BufferPool(buffers),
		grpc.ReadBufferSize(wire.SocketBufferBytes),
		grpc.WriteBufferSize(wire.SocketBufferBytes),
		grpc.UnaryInterceptor(checkUnary),
		grpc.StreamInterceptor(s.interceptStream),
		grpc.MaxRecvMsgSize(wire.MaxRequestBytes),
		grpc.MaxHeaderListSize(maxHeaderBytes),
		grpc.StaticStreamWindowSize(streamWindowBytes),
		grpc.StaticConnWindowSize(connWindowBytes),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: minPingInterval, PermitWithoutStream: true}),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingAfter, Timeout: pingAfter}),
		grpc.ConnectionTimeout(stopGrace),
		grpc.NumStreamWorkers(uint32(runtime.GOMAXPROCS(0))), // a small query would notice growing a new stack
		grpc.WaitForHandlers(true),
	)
	services := admitting{s}
	pb.RegisterPointServiceServer(services, pointService{Server: s})
	pb.RegisterObjectServiceServer(services, objectService{Server: s})
	pb.RegisterStreamServiceServer(services, streamService{Server: s})
	pb.RegisterAdminServiceServer(services, adminService{Server: s})
	pb.RegisterWatchServiceServer(services, watchService{Server: s})
	pb.RegisterTokenServiceServer(services, tokenService{Server: s})
	peerpb.RegisterDiscoveryServiceServer(services, discovery)
	grpc_health_v1.RegisterHealthServer(services, s.health)
	reflection.Register(s.grpc)
	s.setHealth(grpc_health_v1.HealthCheckResponse_NOT_SERVING)
	return s
}

// Open lets the API's calls through.
func (s *Server) Open(o Options) {
	s.Options, s.decoding = o, semaphore.NewWeighted(o.DecodeBytes)
	close(s.open)
	s.setHealth(grpc_health_v1.HealthCheckResponse_SERVING)
}

func (s *Server) setHealth(status grpc_health_v1.HealthCheckResponse_ServingStatus) {
	s.health.SetServingStatus("", status)
	for service := range s.Services() {
		if strings.HasPrefix("/"+service, apiPrefix) {
			s.health.SetServingStatus(service, status)
		}
	}
}

// awaitOpen holds a call of the API while the node starts, which is seldom for long.
func (s *Server) awaitOpen(ctx context.Context) error {
	select {
	case <-s.open:
		return nil
	default:
	}
	select {
	case <-s.open:
		return nil
	case <-s.stopping:
		return errStopping
	case <-time.After(startGrace):
		return errStarting
	case <-ctx.Done():
		return ctx.Err()
	}
}

// require refuses a call that is for another kind of node, and names some.
func (s *Server) require(role catalog.Roles) error {
	if s.Roles&role != 0 {
		return nil
	}
	const maxListed = 8
	var addrs []string
	for _, n := range s.Catalog.View().Members(role) {
		addrs = append(addrs, n.Addr)
	}
	advice := "no node has, so start one with it"
	if len(addrs) > 0 {
		advice = "use --addr " + strings.Join(addrs[:min(len(addrs), maxListed)], ",")
	}
	return fmt.Errorf("%w: it does not have the %s role; %s", errWrongRole, role.Names()[0], advice)
}

// Serve takes connections until the server stops, and then returns nil.
func (s *Server) Serve(l net.Listener) error {
	if err := s.grpc.Serve(l); !errors.Is(err, grpc.ErrServerStopped) {
		return err
	}
	return nil
}

// Services describes all that is served.
func (s *Server) Services() map[string]grpc.ServiceInfo { return s.grpc.GetServiceInfo() }

// SetUnhealthy makes the health service answer NOT_SERVING from now on.
func (s *Server) SetUnhealthy() { s.health.Shutdown() }

// Stop acknowledges the writes in flight, gives other calls a moment to finish,
// cancels the rest, and waits for all of them.
func (s *Server) Stop() {
	s.SetUnhealthy()
	close(s.stopping)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		s.grpc.GracefulStop()
	}()
	select {
	case <-stopped:
	case <-time.After(stopGrace):
		s.grpc.Stop()
		<-stopped
	}
	s.receivers.Wait()
}
