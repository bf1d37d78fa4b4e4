package ingest

import (
	"cmp"
	"context"
	"errors"
	"sort"
	"sync/atomic"

	"github.com/octrail/octrail/internal/gather"
	"github.com/octrail/octrail/internal/intern"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/point"
)

const (
	// maxJointBytes is some four usual batches.
	maxJointBytes = 3 << 19
	// maxJoints are open on a node at a time. Other writers' batches go as they come, and still share syncs.
	maxJoints = 3
)

// Joiner is a Session for a writer that sends ahead of its acknowledgements. The batches that
// come while an earlier one is being stored are joined, and go when that is done or they are enough.
// Much of what an entry costs each replica is the same for any size, and an entry has only one group's share of a batch.
//
// Its Pendings must be called in order, from one goroutine.
type Joiner struct {
	session *Session
	flying  atomic.Int64 // sends that have not been waited for

	turn chan struct{} // holds a token while the rest is in use
	open *joint
	err  error // after which nothing is sent
}

// NewJoiner returns a joiner that lasts until ctx ends.
func (in *Ingester) NewJoiner(ctx context.Context) *Joiner {
	j := &Joiner{session: in.NewSession(), turn: make(chan struct{}, 1)}
	context.AfterFunc(ctx, func() {
		j.turn <- struct{}{}
		defer j.endTurn()
		j.dropOpenLocked(ctx.Err())
	})
	return j
}

func (j *Joiner) endTurn() { <-j.turn }

// joint is some batches that are written as one.
type joint struct {
	last   Request // without its points
	buffer *jointBuffer
	rows   int
	bytes  int64

	sent    chan struct{} // closed once pending is set
	pending Pending
}

// jointBuffer holds a joint's points, with each id once.
type jointBuffer struct {
	points           point.Batch // but for their dictionary
	ids              *intern.Table
	numbers, indexes []uint32
}

// Write is Session.Write.
func (j *Joiner) Write(ctx context.Context, req Request) (Pending, error) {
	j.turn <- struct{}{}
	defer j.endTurn()
	bytes := int64(req.Points.Size())
	// Any other request is rare, and may be much heavier than its size.
	isJoinable := bytes <= maxJointBytes/2 && len(req.Rejected) == 0 && len(req.Points.Attrs) <= point.MaxAttrs
	if open := j.open; open == nil || !isJoinable || open.bytes+bytes > maxJointBytes || !follows(req, open.last) {
		if err := j.sendOpenLocked(ctx); err != nil {
			return nil, err
		}
	}
	if j.open == nil {
		if !isJoinable || j.flying.Load() == 0 || !j.session.joints.TryAcquire(1) {
			return j.send(ctx, req)
		}
		j.open = &joint{buffer: j.session.jointBuffers.Get().(*jointBuffer), sent: make(chan struct{})}
	}
	open, from := j.open, j.open.rows
	open.buffer.add(req.Points)
	open.last, open.rows, open.bytes = Request{Stream: req.Stream, Fence: req.Fence}, from+req.Points.Len(), open.bytes+bytes
	to := open.rows
	return func(ctx context.Context) ([]point.Rejection, error) {
		rejected, err := j.wait(ctx, open)
		return within(rejected, from, to), err
	}, nil
}

// follows reports whether a request may share the last one's entry, and lend it its fence. No
// batch of the writer's lies between them, so the fence keeps out all that the last one's would.
func follows(req, last Request) bool {
	next := last.Fence
	if next != (group.Fence{}) {
		next.Sequence++
	}
	return req.Stream == last.Stream && req.Fence == next && next.Sequence >= last.Fence.Sequence
}

func newJointBuffer() any { return &jointBuffer{ids: intern.New()} }

func (b *jointBuffer) add(from *point.Batch) {
	b.numbers = b.ids.Number(b.numbers[:0], from.IDs)
	b.indexes = gather.Rows(b.indexes[:0], b.numbers, from.ID)
	b.points.AppendBatch(&point.Batch{ID: b.indexes, Time: from.Time, Lon: from.Lon, Lat: from.Lat, Attrs: from.Attrs})
}

// send returns a Pending that may be called again.
func (j *Joiner) send(ctx context.Context, req Request) (Pending, error) {
	pending, err := j.session.Write(ctx, req)
	if err != nil {
		return nil, err
	}
	j.flying.Add(1)
	var rejected []point.Rejection
	return func(ctx context.Context) ([]point.Rejection, error) {
		if pending != nil {
			rejected, err = pending(ctx)
			pending = nil
			j.flying.Add(-1)
		}
		return rejected, err
	}, nil
}

func (j *Joiner) sendOpenLocked(ctx context.Context) error {
	if j.err != nil || j.open == nil {
		return j.err
	}
	req := j.open.last
	req.Points = new(j.open.buffer.points)
	req.Points.IDs = j.open.buffer.ids.Texts()
	pending, err := j.send(ctx, req)
	if err == nil {
		j.open.pending = pending
		close(j.open.sent)
	}
	if !errors.Is(err, ErrUnsettled) {
		j.dropOpenLocked(err)
	}
	return err
}

// dropOpenLocked lets go of the open joint's points. If there is a cause, nothing more is sent.
func (j *Joiner) dropOpenLocked(cause error) {
	if j.err = cmp.Or(j.err, cause); j.open == nil {
		return
	}
	j.open.buffer.points.Reset()
	j.open.buffer.ids.Reset()
	j.session.jointBuffers.Put(j.open.buffer)
	j.session.joints.Release(1)
	j.open = nil
}

// wait sends a joint, if no later batch has made it go.
func (j *Joiner) wait(ctx context.Context, of *joint) ([]point.Rejection, error) {
	for {
		select {
		case <-of.sent:
			return of.pending(ctx)
		case j.turn <- struct{}{}:
		}
		err := j.sendAndEndTurn(ctx, of)
		if errors.Is(err, ErrUnsettled) {
			err = j.Settle(ctx)
		}
		if err != nil {
			return nil, err
		}
	}
}

func (j *Joiner) sendAndEndTurn(ctx context.Context, of *joint) error {
	defer j.endTurn()
	if of.pending != nil {
		return nil
	}
	return j.sendOpenLocked(ctx)
}

// Settle is Session.Settle.
func (j *Joiner) Settle(ctx context.Context) error { return j.session.Settle(ctx) }

// within returns the rejections of the rows [from, to), which it numbers from 0.
func within(rejected []point.Rejection, from, to int) (some []point.Rejection) {
	for _, r := range rejected[sort.Search(len(rejected), func(i int) bool { return rejected[i].Row >= from }):] {
		if r.Row >= to {
			break
		}
		some = append(some, point.Rejection{Row: r.Row - from, Reason: r.Reason})
	}
	return some
}
