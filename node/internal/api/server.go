package api

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"runtime"
	"sync"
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
	"github.com/octrail/octrail/node/internal/coordinator"
	"github.com/octrail/octrail/node/internal/ingest"
	pb "github.com/octrail/octrail/proto/octrail/v1"
)

const (
	// streamWindowBytes is what a call may send ahead of the request being read.
	// Left to tune itself it grows to 16 MiB, which a hundred waiting writers
	// would all fill. A larger request is let through when its turn comes.
	streamWindowBytes = 256 << 10
	// connWindowBytes bounds no memory, since gRPC returns it on receipt.
	connWindowBytes = 16 << 20

	// minPingInterval is below the 10 s that gRPC's clients allow themselves, so
	// none is cut off for pinging.
	minPingInterval = 5 * time.Second
	// pingAfter frees what the calls of a vanished client hold.
	pingAfter = time.Minute

	// stopGrace is how long calls may take to finish when the server stops. It is
	// also the time for a handshake, because gRPC cannot stop during one.
	stopGrace = 3 * time.Second
)

// Catalog is what the API needs of the catalog.
type Catalog interface {
	DropStream(ctx context.Context, name string) error
}

// Options are the parts of a node that a Server calls.
type Options struct {
	Ingester    *ingest.Ingester
	Coordinator *coordinator.Coordinator
	Catalog     Catalog
	Logger      *slog.Logger

	// DecodeBytes is how many bytes of write requests may be decoded at once.
	DecodeBytes int64
	// VerifyFiles returns what is wrong with the node's files other than tables.
	VerifyFiles func() []error
}

// Server serves the API on any number of listeners.
type Server struct {
	Options
	grpc   *grpc.Server
	health *health.Server

	decoding  *semaphore.Weighted // of DecodeBytes
	stopping  chan struct{}       // closed when writers are to send no more
	receivers sync.WaitGroup      // each ends soon after its Write call
}

// NewServer returns a server that reports itself healthy.
func NewServer(o Options) *Server {
	s := &Server{Options: o, health: health.NewServer(), decoding: semaphore.NewWeighted(o.DecodeBytes), stopping: make(chan struct{})}
	buffers := new(wire.Buffers)
	s.grpc = grpc.NewServer(
		grpc.ForceServerCodecV2(wire.NewCodec(buffers)),
		experimental.BufferPool(buffers),
		grpc.ReadBufferSize(wire.SocketBufferBytes),
		grpc.WriteBufferSize(wire.SocketBufferBytes),
		grpc.UnaryInterceptor(s.interceptUnary),
		grpc.StreamInterceptor(s.interceptStream),
		grpc.MaxRecvMsgSize(wire.MaxRequestBytes),
		grpc.StaticStreamWindowSize(streamWindowBytes),
		grpc.StaticConnWindowSize(connWindowBytes),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: minPingInterval, PermitWithoutStream: true}),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingAfter, Timeout: pingAfter}),
		grpc.ConnectionTimeout(stopGrace),
		grpc.NumStreamWorkers(uint32(runtime.GOMAXPROCS(0))), // a small query would notice growing a new stack
		grpc.WaitForHandlers(true),
	)
	pb.RegisterPointServiceServer(s.grpc, pointService{Server: s})
	pb.RegisterStreamServiceServer(s.grpc, streamService{Server: s})
	pb.RegisterAdminServiceServer(s.grpc, adminService{Server: s})
	for service := range s.grpc.GetServiceInfo() {
		s.health.SetServingStatus(service, grpc_health_v1.HealthCheckResponse_SERVING)
	}
	grpc_health_v1.RegisterHealthServer(s.grpc, s.health)
	reflection.Register(s.grpc)
	return s
}

// Serve takes connections until the server stops, and then returns nil.
func (s *Server) Serve(l net.Listener) error {
	if err := s.grpc.Serve(l); !errors.Is(err, grpc.ErrServerStopped) {
		return err
	}
	return nil
}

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
