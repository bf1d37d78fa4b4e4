package api

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/octrail/octrail/internal/names"
	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/node/internal/admission"
	"github.com/octrail/octrail/node/internal/catalog"
	pb "github.com/octrail/octrail/proto/octrail/v1"
)

const (
	// lightRequestBytes cannot weigh enough to be worth weighing.
	lightRequestBytes = 2 << 10

	// writeAfter is when a writer that was turned away comes back. It has to send all again.
	writeAfter = time.Second
)

// isQuery reports whether a method's calls pass the gate: all that read a stream's points, and end.
func isQuery(method string) bool {
	return ruleFor(method) == rule{namedStream, catalog.Read} &&
		method != pb.WatchService_Watch_FullMethodName && method != pb.StreamService_GetStream_FullMethodName
}

func (s *Server) limitUnary(method string, handle grpc.MethodHandler) grpc.MethodHandler {
	if !ruleFor(method).needsCatalog() {
		return handle
	}
	return func(service any, ctx context.Context, decode func(any) error, intercept grpc.UnaryServerInterceptor) (resp any, err error) {
		err = s.limit(ctx, method, func(c *limitedCall) (err error) {
			resp, err = handle(service, c.ctx, func(m any) error { return c.receive(decode, m) }, intercept)
			return err
		})
		return resp, err
	}
}

func (s *Server) limitStream(ctx context.Context, method string, call grpc.ServerStream, handle func(context.Context, grpc.ServerStream) error) error {
	if !ruleFor(method).needsCatalog() || method == pb.PointService_Write_FullMethodName {
		return handle(ctx, call)
	}
	return s.limit(ctx, method, func(c *limitedCall) error {
		c.ServerStream = call
		return handle(c.ctx, c)
	})
}

// limit runs a call that has been admitted. One that is no query is only charged for decoding its request.
func (s *Server) limit(ctx context.Context, method string, handle func(*limitedCall) error) (err error) {
	c := &limitedCall{server: s, ctx: ctx, method: method}
	if !isQuery(method) {
		return handle(c)
	}
	c.ctx, c.query = s.Gate.Begin(ctx)
	defer func() {
		if err != nil && c.ctx.Err() != nil && ctx.Err() == nil {
			err = context.Cause(c.ctx)
		}
		worked := c.query.End()
		if worked >= s.SlowQuery {
			s.logSlow(c.query.Info(), err)
		}
		if errors.Is(err, admission.ErrBusy) {
			err = &retryLater{err.Error(), admission.RetryAfter(worked)}
		}
	}()
	return handle(c)
}

// logSlow gives only an error's code, since its text may quote the request.
func (s *Server) logSlow(q admission.Info, err error) {
	outcome := "OK"
	if err != nil {
		outcome = code(err).String()
	}
	s.logger.Info("slow query", "query", q.ID, "method", q.Method, "stream", q.Stream, "selection", q.Selection, "token", q.Token,
		"worked", q.Worked.Round(time.Millisecond), "took", q.Age.Round(time.Millisecond), "bytes", q.Bytes, "outcome", outcome)
}

// limitedCall takes a call through the gate.
type limitedCall struct {
	grpc.ServerStream // nil if the call is unary
	server            *Server
	ctx               context.Context
	method            string
	query             *admission.Query // nil if it is none
	hasSent           bool
}

func (c *limitedCall) RecvMsg(m any) error { return c.receive(c.ServerStream.RecvMsg, m) }

// receive asks for a slot only once it has the request, so that a slow sender holds none.
func (c *limitedCall) receive(from func(any) error, m any) error {
	request := m.(proto.Message)
	if err := c.decode(from, request); err != nil || c.query == nil {
		return err
	}
	about := admission.About{Method: path.Base(c.method), Token: passOf(c.ctx).Name}
	if stream := streamOf(request); names.Check(stream) == nil {
		about.Stream = stream
	}
	if q, selects := request.(question); selects {
		about.Selection = outline(q.GetSelection())
	}
	return c.query.Start(about)
}

func (c *limitedCall) decode(from func(any) error, request proto.Message) error {
	var raw wire.Raw
	if err := from(&raw); err != nil {
		return err
	}
	defer raw.Free()
	if ctx := c.ctx; raw.Len() > lightRequestBytes {
		if c.query == nil {
			var decoding *admission.Query
			ctx, decoding = c.server.Gate.Begin(ctx)
			defer decoding.End()
		}
		if err := admission.Budget(ctx).Hold(wire.Weigh(raw.ReadOnlyData(), request.ProtoReflect().Descriptor())); err != nil {
			return err
		}
	}
	if err := proto.Unmarshal(raw.ReadOnlyData(), request); err != nil {
		return badRequest(err)
	}
	return nil
}

// outline says what kinds of condition a selection has, and nothing of whom or where it selects.
func outline(m *pb.Selection) string {
	kinds := make([]string, 0, 6)
	for _, kind := range [...]struct {
		name  string
		given bool
	}{{"box", m.GetBox() != nil}, {"circle", m.GetCircle() != nil}, {"from", m.GetFrom() != nil}, {"to", m.GetTo() != nil}} {
		if kind.given {
			kinds = append(kinds, kind.name)
		}
	}
	for _, kind := range [...]struct {
		name  string
		count int
	}{{"regions=", len(m.GetWithin())}, {"ids=", len(m.GetIds())}, {"where=", len(m.GetWhere())}} {
		if kind.count > 0 {
			kinds = append(kinds, kind.name+strconv.Itoa(kind.count))
		}
	}
	return strings.Join(kinds, " ")
}

// SendMsg gives up the query's slot until the reader has room for a message, and for good after the last.
func (c *limitedCall) SendMsg(m any) error {
	if c.query == nil {
		return c.ServerStream.SendMsg(m)
	}
	data, err := c.server.codec.Marshal(m)
	if err != nil {
		return err
	}
	if c.query.Pause(); c.hasSent {
		err = c.sendOrQuit(data)
	} else { // gRPC never waits to queue a call's first message
		err, c.hasSent = c.ServerStream.SendMsg(data), true
	}
	if err != nil || isLast(m) {
		return err
	}
	return c.query.Resume()
}

// sendOrQuit returns when the gate ends the query, as gRPC's send does only once the call has.
func (c *limitedCall) sendOrQuit(m any) error {
	sent := make(chan error, 1)
	c.server.receivers.Go(func() { sent <- c.ServerStream.SendMsg(m) })
	select {
	case err := <-sent:
		return err
	case <-c.ctx.Done():
		return context.Cause(c.ctx)
	}
}

func isLast(m any) bool {
	if carrier, ok := m.(wire.Carrier); ok {
		m = carrier.Message
	}
	resp, ok := m.(interface{ GetStats() *pb.Stats })
	return ok && resp.GetStats() != nil
}

// queueWrite counts a write request as waiting until leave is called, or refuses it if too
// many are. That ends its call, which frees what the writer has sent ahead too.
func (s *Server) queueWrite(bytes int) (leave func(), err error) {
	const aheadPerByte = 8
	weight := int64(bytes + min(aheadPerByte*bytes, streamWindowBytes))
	if all := s.waiting.Add(weight); all > s.WaitingBytes && all > weight {
		s.waiting.Add(-weight)
		return nil, &retryLater{fmt.Sprintf("%v: the writes that wait for it fill their share of its --memory", admission.ErrBusy), writeAfter}
	}
	return func() { s.waiting.Add(-weight) }, nil
}
