package watch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/internal/wait"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/coordinator"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

const (
	// progressEvery is how often a watch with nothing to give renews its token.
	progressEvery = time.Second
	// fullRows in one update are worth a message, so no rest follows.
	fullRows = 10_000
	// maxEvents is where events are cut into updates.
	maxEvents = 1024
)

// Request asks for a stream's points as they are written, or for events.
type Request struct {
	Stream    string
	Selection query.Selection
	Events    bool
	Dwell     time.Duration
	Resume    string // an Update's, or ""
}

// Update is what a watch has next, which may be only a token.
type Update struct {
	Points *point.Batch // or nil
	Events []Event
	Resume string // goes on from after this update
}

// watch is one call of Watch.
type watch struct {
	*Hub
	Request
	send   func(Update) error
	stream catalog.Stream
	feed   *feed
	queue  *queue
	fence  *fence // nil unless it is for events

	at      token // all up to here has been sent
	resumed bool  // it has yet to catch up from a caller's token
}

// Watch calls send with an empty update once it has begun, and then with each that
// follows, good until send returns. It ends only by failing.
func (h *Hub) Watch(ctx context.Context, req Request, send func(Update) error) error {
	defer h.watches.Add(-1)
	if h.watches.Add(1) > maxWatches {
		return fmt.Errorf("watches are %w of 10,000 on a node; use another node, or put several regions in one watch", ErrLimit)
	}
	view, now, err := h.head(ctx, req.Stream)
	if err != nil {
		return err
	}
	w := &watch{Hub: h, Request: req, send: send, resumed: req.Resume != ""}
	w.stream, _ = view.Stream(req.Stream)
	if err := w.place(view, now); err != nil {
		return err
	}
	w.queue = h.newQueue(req)
	if req.Events {
		w.fence = newFence(w.queue.filter, w.queue.dwell)
	}
	w.feed = h.join(w.stream, now)
	defer h.leave(w.feed)
	defer w.feed.detach(w.queue)

	switch err := w.run(ctx, now.cursor); {
	case errors.Is(err, coordinator.ErrInterrupted): // which a resume gets past
		return fmt.Errorf("some stored points are %w: %s", group.ErrUnavailable, err.Error())
	case !errors.Is(err, group.ErrForgotten):
		return err
	case w.resumed:
		return fmt.Errorf("the resume token has expired (%s); %w", err.Error(), ErrExpired)
	default:
		return fmt.Errorf("the watch fell behind (%s); %w", err.Error(), ErrExpired)
	}
}

// place sets where the watch begins. The head comes before any history is read, so
// a write is in the history, or after the head, or both.
func (w *watch) place(view *catalog.View, now head) (err error) {
	own := token{cluster: uint64(envelope.Checksum([]byte(view.ClusterID))), stream: w.stream.Number(), cursor: now.cursor}
	if w.Resume == "" {
		if w.at = own; w.Selection.From != nil {
			from, _ := w.Selection.Span()
			w.at.setHistoryFrom(from)
		}
		return nil
	}
	switch w.at, err = parseToken(w.Resume); {
	case err != nil:
		return err
	case w.at.cluster != own.cluster:
		return fmt.Errorf("%w: it is from another store; start a new watch", ErrBadToken)
	case w.at.stream != own.stream:
		return fmt.Errorf("%w: it is for another stream than %q, or for one of that name that was dropped; start a new watch", ErrBadToken, w.Stream)
	case w.at.known > now.known || !now.max(w.at.cursor).equal(now.cursor):
		return fmt.Errorf("%w: it is ahead of this store, which may be an older copy; start a new watch", ErrBadToken)
	}
	return nil
}

// run catches up to the head even if the feed is behind that: the feed gives
// points as they were written, and a resume must leave out those that have gone since.
func (w *watch) run(ctx context.Context, head cursor) error {
	joined := w.feed.attach(w.queue, head).max(head)
	if err := w.checkKept(ctx, joined); err != nil {
		return err
	}
	if err := w.give(Update{}, w.at); err != nil {
		return err
	}
	var err error
	if w.at.history != 0 {
		err = w.giveHistory(ctx)
	} else if w.resumed && w.Events {
		err = w.rebuild(ctx)
	}
	for err == nil {
		if err = w.catchUp(ctx, joined); err == nil {
			w.resumed = false
			err = w.giveLive(ctx)
			joined = w.feed.attach(w.queue, w.at.cursor)
		}
	}
	return err
}

// checkKept refuses an expired token before anything has been sent.
func (w *watch) checkKept(ctx context.Context, to cursor) error {
	if !w.resumed {
		return nil
	}
	for id := uint64(1); id <= to.known; id++ {
		if at := (place{id, w.at.index(id)}); at.index < to.index(id) {
			if _, _, err := w.readAfter(ctx, at, to.index(id)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *watch) give(u Update, through token) error {
	w.at, u.Resume = through, through.String()
	return w.send(u)
}

func (w *watch) after(c cursor) token {
	t := w.at
	t.cursor = t.max(c)
	return t
}

// giveHistory goes by time, so that a token can say how far it has got. A fence needs
// the points outside its regions too, and all from the start even if their events have been given.
func (w *watch) giveHistory(ctx context.Context) error {
	reached := w.at.historyFrom()
	q := coordinator.Query{Stream: w.Stream, Selection: w.Selection, Ordered: true, Limit: coordinator.NoLimit}
	if w.Events {
		q.Selection, q.Attrs = w.everywhere()
	} else {
		from, _ := w.Selection.Span()
		q.Selection.From = new(time.UnixMicro(max(from, reached)))
	}
	_, err := w.store.Query(ctx, q, func([]string) {}, func(b *point.Batch) error {
		through := w.at
		through.setHistoryFrom(max(reached, b.Time[b.Len()-1]))
		if !w.Events {
			return w.give(Update{Points: b}, through)
		}
		rows := allRows(b)
		given, _ := slices.BinarySearch(b.Time, reached)
		for _, row := range rows[:given] {
			w.fence.step(nil, b, row)
		}
		return w.giveEvents(b, rows[given:], through)
	})
	if err != nil {
		return err
	}
	through := w.at
	through.history = 0
	return w.give(Update{}, through)
}

// everywhere returns what a fence must be told of stored points.
func (w *watch) everywhere() (query.Selection, query.Attrs) {
	attrs := query.Attrs{Only: true}
	for _, where := range w.Selection.Where {
		attrs.Names = append(attrs.Names, where.Name)
	}
	slices.Sort(attrs.Names)
	attrs.Names = slices.Compact(attrs.Names)
	return query.Selection{From: w.Selection.From, To: w.Selection.To, IDs: w.Selection.IDs}, attrs
}

func (w *watch) giveEvents(b *point.Batch, rows []uint32, through token) error {
	var events []Event
	for _, row := range rows {
		for events = w.fence.step(events, b, row); len(events) > maxEvents; events = events[maxEvents:] {
			if err := w.give(Update{Events: events[:maxEvents]}, w.at); err != nil {
				return err
			}
		}
	}
	if err := w.fence.trim(); err != nil {
		return err
	}
	return w.give(Update{Events: events}, through)
}

// giveLive returns nil if the queue overflows.
func (w *watch) giveLive(ctx context.Context) error {
	if w.Events {
		w.feed.narrow(w.queue, w.fence.open())
	}
	progress := time.NewTicker(progressEvery)
	defer progress.Stop()
	var rows heldRows
	var points point.Batch
	for {
		through, overflowed := w.feed.drain(w.queue, &rows)
		if overflowed {
			return nil
		}
		rows.moveTo(&points)
		if err := w.givePoints(&points, through); err != nil {
			return err
		}
		if rest := w.rest(); points.Len() > 0 && points.Len() < fullRows && rest > 0 {
			wait.For(ctx, rest)
		}
		select {
		case <-w.queue.ready:
		case <-progress.C:
		case <-w.feed.ctx.Done():
			return context.Cause(w.feed.ctx)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// givePoints sends nothing if there are none, and the token would be the same.
func (w *watch) givePoints(b *point.Batch, c cursor) error {
	switch through := w.after(c); {
	case b.Len() == 0 && through.equal(w.at.cursor):
		return nil
	case w.Events:
		return w.giveEvents(b, allRows(b), through)
	default:
		return w.give(Update{Points: b}, through)
	}
}
