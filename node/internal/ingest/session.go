package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/octrail/octrail/internal/gather"
	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/point"
)

// ErrUnsettled means that a batch was not sent, because earlier ones may be waiting for
// a transfer. It can be written again after Settle.
var ErrUnsettled = errors.New("earlier batches have yet to be stored")

// Session is one writer's batches, in order. It hides transfers from the writer, by
// sending again what a frozen or dropped subdomain has refused.
//
// That must not let one batch overtake another. So all that are in flight are routed
// by views of one turn; a subdomain that refuses one refuses the rest; and they are
// all stored before any is routed by a later turn.
type Session struct {
	*Ingester

	mu     sync.Mutex // held while anything is sent
	turn   uint64
	flying []*flight // oldest first
	err    error     // of Settle, after which nothing is sent
}

// NewSession returns a session, which needs no closing.
func (in *Ingester) NewSession() *Session { return &Session{Ingester: in} }

// flight is a batch on its way.
type flight struct {
	fence  group.Fence
	stream string
	landed atomic.Bool

	mu       sync.Mutex
	sends    []send // unanswered
	refused  []part
	rejected []point.Rejection // by trees
	err      error
}

// part is some rows of a flight's batch.
type part struct {
	points *point.Batch
	rows   []uint32 // in that batch; nil for all
}

// send is an entry that went to one group.
type send struct {
	entry   group.Entry
	rows    [][]uint32 // of each of its parts
	pending group.Pending
}

// Write sends a batch on its way, waiting only for room and for new shards. Rather
// than wait for a transfer, it fails with ErrUnsettled. It keeps nothing of req.Points.
func (s *Session) Write(ctx context.Context, req Request) (Pending, error) {
	points, rejected, err := s.check(req)
	if err != nil {
		return nil, err
	}
	f := &flight{fence: req.Fence, stream: req.Stream}
	if points.Len() > 0 {
		if err := s.launch(ctx, f, points); err != nil {
			return nil, err
		}
	}
	return func(ctx context.Context) ([]point.Rejection, error) {
		err := f.collect(ctx)
		if err == nil && !f.landed.Load() {
			err = s.Settle(ctx)
		}
		if err != nil && !f.landed.Load() {
			return nil, err
		}
		slices.SortFunc(f.rejected, func(a, b point.Rejection) int { return cmp.Compare(a.Row, b.Row) })
		return wire.CombineRejected(rejected, f.rejected), nil
	}, nil
}

func (s *Session) launch(ctx context.Context, f *flight, b *point.Batch) error {
	if !s.mu.TryLock() {
		return ErrUnsettled
	}
	defer s.mu.Unlock()
	for len(s.flying) > 0 && s.flying[0].landed.Load() {
		s.flying = s.flying[1:]
	}
	for s.err == nil {
		view, routes, err := s.route(ctx, f.stream, b)
		if err != nil {
			return err
		}
		if view.Turn < s.turn {
			continue
		}
		if view.Turn > s.turn && len(s.flying) > 0 {
			return ErrUnsettled
		}
		s.turn = view.Turn
		if len(view.Groups) > 1 { // or else there is nothing to cut
			for _, r := range routes {
				s.samples.show(r.shard, b, r.rows, s.Now())
			}
		}
		s.flying = append(s.flying, f)
		f.err = s.send(ctx, f, part{points: b}, routes)
		return f.err
	}
	return s.err
}

// send needs the flight to itself.
func (s *Session) send(ctx context.Context, f *flight, p part, routes []route) error {
	slices.SortStableFunc(routes, func(a, b route) int { return cmp.Compare(a.subdomain.Group, b.subdomain.Group) })
	for len(routes) > 0 {
		var next send
		id, req := routes[0].subdomain.Group, group.WriteRequest{Fence: f.fence, Turn: s.turn, Stream: routes[0].stream}
		for ; len(routes) > 0 && routes[0].subdomain.Group == id; routes = routes[1:] {
			req.Parts = append(req.Parts, group.Part{Subdomain: routes[0].subdomain.ID, Points: routes[0].points(p.points)})
			next.rows = append(next.rows, p.batchRows(routes[0].rows))
		}
		var err error
		if next.entry, err = group.WriteEntry(req); err != nil {
			return err
		}
		if next.pending, err = s.Cluster.Write(ctx, id, next.entry); err != nil {
			return err
		}
		f.sends = append(f.sends, next)
	}
	return nil
}

// batchRows turns rows of the part into rows of its batch.
func (p part) batchRows(rows []uint32) []uint32 {
	switch {
	case rows == nil:
		return p.rows
	case p.rows == nil:
		return rows
	}
	return gather.Rows(nil, p.rows, rows)
}

// collect waits for the groups' answers. The flight has then landed, unless some refused.
func (f *flight) collect(ctx context.Context) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	for ; f.err == nil && len(f.sends) > 0; f.sends = f.sends[1:] {
		f.err = f.hear(ctx, f.sends[0])
	}
	f.sends = nil
	f.landed.Store(f.err == nil && len(f.refused) == 0)
	return f.err
}

func (f *flight) hear(ctx context.Context, s send) error {
	result, err := s.pending(ctx)
	if err != nil {
		return err
	}
	for i, rejected := range result.Rejected {
		for _, r := range rejected {
			if s.rows[i] != nil {
				r.Row = int(s.rows[i][r.Row])
			}
			f.rejected = append(f.rejected, r)
		}
	}
	if len(result.Refused) == 0 {
		return nil
	}
	sent, err := group.DecodeWrite(s.entry)
	if err != nil {
		return err
	}
	for _, i := range result.Refused {
		f.refused = append(f.refused, part{sent.Parts[i].Points, s.rows[i]})
	}
	return nil
}

// Settle returns once every batch that was sent is stored.
func (s *Session) Settle(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.err == nil {
		for _, f := range s.flying {
			if s.err == nil {
				s.err = f.collect(ctx)
			}
		}
		if s.flying = slices.DeleteFunc(s.flying, func(f *flight) bool { return f.landed.Load() }); s.err != nil || len(s.flying) == 0 {
			break
		}
		var view *catalog.View
		view, s.err = s.Catalog.AwaitTurn(ctx, s.turn)
		for _, f := range s.flying {
			if s.err == nil {
				s.err = s.sendAgain(ctx, view, f)
			}
		}
	}
	return s.err
}

func (s *Session) sendAgain(ctx context.Context, view *catalog.View, f *flight) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	s.turn = view.Turn
	for _, p := range f.refused {
		routes, ok := routeBatch(view, f.stream, p.points, slices.Min(p.points.Time), slices.Max(p.points.Time))
		if !ok {
			f.err = fmt.Errorf("the stream or an expired shard of it was dropped meanwhile, and is %w", group.ErrStale)
		}
		if f.err == nil {
			f.err = s.send(ctx, f, p, routes)
		}
	}
	f.refused = nil
	return f.err
}
