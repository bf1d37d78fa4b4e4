package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"time"

	"github.com/octrail/octrail/bench/faults/check"
	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/wait"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

const (
	readEvery = 200 * time.Millisecond

	// readWithin outlasts a node's patience, so that a query ends as the node sees fit.
	readWithin = 8 * time.Second
)

// read is a query of the feeds.
type read struct {
	query.Selection
	client.ReadOptions
	count, ordered bool
}

func randomRead(random *rand.Rand, feeds []check.Progress) read {
	oneIn := func(n int) bool { return random.IntN(n) == 0 }
	r := read{count: oneIn(4), ordered: oneIn(3), ReadOptions: client.ReadOptions{Stale: oneIn(12), Partial: oneIn(6)}}
	if !oneIn(3) { // inside known shards, where the catalog is not asked
		from, to := check.Era(random.IntN(1 + random.IntN(check.Eras)))
		if oneIn(2) {
			from = from.Add(time.Duration(random.Int64N(int64(to.Sub(from)))))
		}
		r.From, r.To = &from, &to
	}
	if oneIn(2) {
		box := check.Town(random.IntN(check.Towns))
		if oneIn(2) {
			box.West += random.Int32N(box.East - box.West)
			box.North -= random.Int32N(box.North - box.South)
		}
		r.Box = &box
	}
	if oneIn(6) {
		r.IDs = []string{feeds[random.IntN(len(feeds))].Object(random.IntN(check.BatchPoints))}
	}
	return r
}

func (r read) String() string {
	text := "query"
	if r.count {
		text = "count"
	} else if r.ordered {
		text = "ordered query"
	}
	if r.From != nil {
		text += fmt.Sprintf(" from %s to %s", r.From.Format(time.RFC3339Nano), r.To.Format(time.RFC3339Nano))
	}
	if r.Box != nil {
		text += fmt.Sprint(" in ", *r.Box)
	}
	if r.IDs != nil {
		text += fmt.Sprint(" of ", r.IDs)
	}
	if r.Stale || r.Partial {
		text += fmt.Sprintf(" %+v", r.ReadOptions)
	}
	return text
}

// reader stays with one node, whether or not the other nodes can reach that.
func (f *feeds) reader(n *node) clientLoop {
	return func(ctx context.Context, random *rand.Rand) error {
		for wait.For(ctx, readEvery) {
			began := time.Now()
			failure, violation := f.read(ctx, n.client, n.name, randomRead(random, f.snapshot()))
			if violation != nil {
				return violation
			}
			if failure == nil { // answers grow through a run, and must not come to take the whole machine
				wait.For(ctx, min(time.Since(began), time.Second))
			}
		}
		return nil
	}
}

// slowReader takes everything through a thin pipe, so that its answers stay open
// across faults and transfers.
func (f *feeds) slowReader(ctx context.Context, random *rand.Rand) error {
	for wait.For(ctx, readEvery) {
		n := f.nodes[random.IntN(len(f.nodes))]
		c, err := client.New(client.Config{Dial: func(ctx context.Context) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, "tcp", n.addr)
			if err != nil {
				return nil, err
			}
			return slowConn{conn}, conn.(*net.TCPConn).SetReadBuffer(slowReadBytes)
		}})
		if err != nil {
			return err
		}
		_, err = f.read(ctx, c, n.name+", slowly", read{ordered: random.IntN(2) == 0})
		if err := errors.Join(err, c.Close()); err != nil {
			return err
		}
	}
	return nil
}

const slowReadBytes, slowReadEvery = 64 << 10, 40 * time.Millisecond

type slowConn struct{ net.Conn }

func (c slowConn) Read(data []byte) (int, error) {
	time.Sleep(slowReadEvery)
	return c.Conn.Read(data[:min(len(data), slowReadBytes)])
}

// mustRead fails if the node gives no answer, as well as for a wrong one.
func (f *feeds) mustRead(ctx context.Context, n *node, r read) (violation error) {
	err := retry(ctx, settleWithin, func(ctx context.Context) (failure error) {
		if failure, violation = f.read(ctx, n.client, n.name, r); violation != nil {
			return nil
		}
		return failure
	})
	return errors.Join(violation, err)
}

// read makes a query and checks its answer, or as much of it as came before a failure.
func (f *feeds) read(ctx context.Context, c *client.Client, through string, r read) (failure, violation error) {
	ctx, cancel := context.WithTimeout(ctx, readWithin)
	defer cancel()
	var (
		count  int64
		answer []*point.Batch
	)
	began, before := f.history.now(), f.snapshot()
	if r.count {
		count, _, failure = c.Count(ctx, feedStream, r.Selection, r.ReadOptions)
	} else {
		answer, count, failure = collect(ctx, c, r)
	}
	_, isPartial := errors.AsType[*client.PartialError](failure)
	q := check.Query{Selection: r.Selection, Ordered: r.ordered, Weak: r.Stale || failure != nil, Feeds: f.snapshot()}
	for i := range q.Feeds {
		if q.Feeds[i].Acked = 0; i < len(before) {
			q.Feeds[i].Acked = before[i].Acked
		}
	}
	f.history.call(began, failure, "%v through %s, %d points", r, through, count)

	switch {
	case isPartial && !r.Partial:
		violation = fmt.Errorf("%w: %w", check.ErrInexact, failure)
	case errors.Is(failure, client.ErrNotFound) && !r.Stale:
		violation = fmt.Errorf("%w: %w", check.ErrMissing, failure)
	case r.count:
		violation = q.Count(count)
	default:
		violation = q.Rows(answer)
	}
	switch {
	case violation != nil:
		return failure, fmt.Errorf("the %v through %s, begun at %.3f s: %w", r, through, began.Seconds(), violation)
	case failure != nil && !isPartial:
		return failure, f.noteFailure("queries", failure)
	case q.Weak:
		f.history.count(checked, "stale or partial queries")
	default:
		f.history.count(checked, "queries")
	}
	return failure, nil
}

func collect(ctx context.Context, c *client.Client, r read) (answer []*point.Batch, count int64, err error) {
	options := client.QueryOptions{ReadOptions: r.ReadOptions}
	if r.ordered {
		options.Order = client.ByTime
	}
	result, err := c.Query(ctx, feedStream, r.Selection, options)
	if err != nil {
		return nil, 0, err
	}
	for b, err := range result.Batches() {
		if err != nil {
			return answer, count, err
		}
		answer, count = append(answer, b), count+int64(b.Len())
	}
	return answer, count, nil
}
