package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/wait"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// A producer writes so many batches without waiting for any, and then waits for all.
const (
	producerObjects = 50
	roundBatches    = 3
	roundFixes      = roundBatches * batchRows / producerObjects

	// One query in heavyEvery is large, or is left unread for stallFor.
	heavyEvery = 20
	stallFor   = 5 * time.Second
)

// crowd is clients with a connection each, of which half write and half ask.
type crowd struct {
	*bench
	producers [overloadClients / 2]producer
}

// pace is rounds of writes, and queries, a second. 0 is as many as can be.
type pace struct{ writes, queries float64 }

func (p pace) String() string {
	return fmt.Sprintf("%s points/s and %.1f queries/s", commas(int(p.writes*roundBatches*batchRows)), p.queries)
}

type refusals struct{ writes, queries, tooLarge, stalled atomic.Int64 }

func (r *refusals) String() string {
	return fmt.Sprintf("Told to come back, among the half who hear of it: %d writes and %d queries. Too large: %d queries. Ended unread: %d",
		r.writes.Load(), r.queries.Load(), r.tooLarge.Load(), r.stalled.Load())
}

type turnout struct {
	pace
	refusals *refusals
}

func newCrowd(b *bench) *crowd {
	c := &crowd{bench: b}
	for i := range c.producers {
		for object := range producerObjects {
			c.producers[i].ids = append(c.producers[i].ids, fmt.Sprintf("%d-%d", i, object))
		}
	}
	return c
}

// run counts only what was done in time, after which writers finish what they have begun, and the others hang up.
// Half of each kind leave refusals to the Go client, and must never see one.
func (c *crowd) run(ctx context.Context, addr string, clients int, length time.Duration, offered pace) (turnout, error) {
	conns := make([]*client.Client, clients)
	for i := range conns {
		conn, err := client.New(client.Config{Addrs: []string{addr}, NoWait: i%4 < 2, ReadAheadBytes: 1 << 20})
		if err != nil {
			return turnout{}, err
		}
		defer conn.Close()
		if _, err := conn.Streams(ctx); err != nil { // which connects
			return turnout{}, err
		}
		conns[i] = conn
	}
	var writes, queries atomic.Int64
	refused, end := new(refusals), time.Now().Add(length)
	running, ctx := errgroup.WithContext(ctx)
	asking, hangUp := context.WithCancel(ctx)
	defer hangUp()
	defer time.AfterFunc(length, hangUp).Stop()
	for i, conn := range conns {
		running.Go(func() error {
			m := member{rand: rand.New(rand.NewPCG(uint64(i), uint64(clients))), end: end, noWait: i%4 < 2}
			if i%2 == 0 {
				m.perSecond, m.done, m.refused = offered.writes/float64(clients/2), &writes, &refused.writes
				return m.keepAt(ctx, func() func() error { return c.producers[i/2].round(ctx, conn, m.rand) })
			}
			m.perSecond, m.done, m.refused = offered.queries/float64(clients/2), &queries, &refused.queries
			err := m.keepAt(asking, func() func() error { return c.question(asking, server{Client: conn}, m.rand, refused) })
			if errors.Is(err, context.Canceled) {
				return ctx.Err()
			}
			return err
		})
	}
	err := running.Wait()
	return turnout{pace{float64(writes.Load()) / length.Seconds(), float64(queries.Load()) / length.Seconds()}, refused}, err
}

type member struct {
	rand          *rand.Rand
	end           time.Time
	perSecond     float64
	noWait        bool
	done, refused *atomic.Int64
}

// keepAt does one job after another, each when it is due, or at once if it is late.
func (m member) keepAt(ctx context.Context, next func() (job func() error)) error {
	var interval time.Duration
	if m.perSecond > 0 {
		interval = time.Duration(float64(time.Second) / m.perSecond)
	}
	for due := time.Now().Add(time.Duration(m.rand.Float64() * float64(interval))); due.Before(m.end) && time.Now().Before(m.end); due = due.Add(interval) {
		if !wait.For(ctx, time.Until(due)) {
			return ctx.Err()
		}
		if err := m.insist(ctx, next()); err != nil {
			return err
		}
		if time.Now().Before(m.end) {
			m.done.Add(1)
		}
	}
	return nil
}

// insist fails at any refusal that does not say when to come back, and which flag is behind it.
func (m member) insist(ctx context.Context, job func() error) error {
	for {
		err := job()
		pause, isHinted := client.RetryAfter(err)
		if !isHinted || !m.noWait {
			return err
		}
		if text := err.Error(); pause <= 0 || !strings.Contains(text, "--memory") && !strings.Contains(text, "--max-queries") {
			return fmt.Errorf("an unclear refusal: %w", err)
		}
		if m.refused.Add(1); !wait.For(ctx, pause+time.Duration(m.rand.Int64N(int64(pause)))) {
			return ctx.Err()
		}
	}
}

// producer follows some objects of its own, live.
type producer struct {
	ids          []string
	last         int64 // the latest time that it has used
	acknowledged int64 // points of each object
}

func (p *producer) round(ctx context.Context, c *client.Client, r *rand.Rand) func() error {
	const cityUnits = 3_000_000
	var batches [roundBatches]point.Batch
	first := max(time.Now().UnixMicro(), p.last+1)
	p.last = first + roundFixes
	for _, id := range p.ids {
		lon, lat := r.Int32N(cityUnits), r.Int32N(cityUnits)
		for fix := range roundFixes {
			batches[fix*roundBatches/roundFixes].AppendFixed(id, first+int64(fix), lon+int32(fix), lat)
		}
	}
	return func() error {
		w := c.NewWriter(ctx, liveStream, client.WriterOptions{})
		for i := range batches {
			_ = w.WriteBatch(&batches[i], nil) // Close says why not
		}
		err := w.Close()
		if err == nil {
			p.acknowledged += roundFixes
		}
		return err
	}
}

// question is mostly one of the benchmark's, whose answer is checked.
func (c *crowd) question(ctx context.Context, s server, r *rand.Rand, refused *refusals) func() error {
	if r.IntN(heavyEvery) > 0 {
		one := c.probes[r.IntN(len(c.probes)):][:1]
		return func() error {
			_, err := timePass(ctx, one, s.answer)
			return err
		}
	}
	kind, row := r.IntN(5), r.IntN(c.points.Len())
	return func() error {
		err := c.askHeavy(ctx, s, kind, row)
		switch {
		case !errors.Is(err, client.ErrExhausted) || errors.Is(err, client.ErrRateLimited):
			return err
		case strings.Contains(err.Error(), "a larger --memory"):
			refused.tooLarge.Add(1)
		case strings.Contains(err.Error(), "left unread"):
			refused.stalled.Add(1)
		default:
			return err
		}
		return nil
	}
}

func (c *crowd) askHeavy(ctx context.Context, s server, kind, row int) (err error) {
	var result *client.Result
	var all query.Selection
	at := time.UnixMicro(c.points.Time[row])
	switch kind {
	case 0:
		return countAll(ctx, s, all, query.Grouping{By: query.ByCell, Degrees: 0.000001}) // which is too large, of a million points or more
	case 1:
		return countAll(ctx, s, query.Selection{From: &at, To: new(at.Add(6 * time.Hour))}, query.Grouping{By: query.ByCell, Degrees: 0.001, Distinct: true})
	case 2:
		result, err = s.Latest(ctx, stream, all, query.Latest{At: &at}, client.ReadOptions{})
	case 3:
		result, err = s.Nearest(ctx, stream, all, query.Nearest{Near: geo.Position{Lon: c.points.Lon[row], Lat: c.points.Lat[row]}, K: query.MaxK}, client.ReadOptions{})
	default:
		if result, err = s.Query(ctx, stream, query.Selection{From: &at, To: new(at.Add(12 * time.Hour))}, client.QueryOptions{Order: client.ByTime}); err == nil {
			wait.For(ctx, stallFor)
		}
	}
	if err != nil {
		return err
	}
	for _, err := range result.Batches() {
		if err != nil {
			return err
		}
	}
	return nil
}

func countAll(ctx context.Context, s server, sel query.Selection, g query.Grouping) error {
	rows, err := s.CountBy(ctx, stream, sel, g, client.ReadOptions{})
	if err != nil {
		return err
	}
	for _, err := range rows.All() {
		if err != nil {
			return err
		}
	}
	return nil
}
