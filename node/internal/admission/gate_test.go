package admission

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

const mib = 1 << 20

// caller is a query whose steps run in the background, so that a test can see them wait.
type caller struct {
	*Query
	ctx     context.Context
	outcome chan error
}

func arrive(t *testing.T, g *Gate) *caller {
	c := &caller{outcome: make(chan error, 1)}
	c.ctx, c.Query = g.Begin(t.Context())
	return c.do(func() error { return c.Start(About{}) })
}

func (c *caller) do(step func() error) *caller {
	go func() { c.outcome <- step() }()
	synctest.Wait()
	return c
}

var errWaiting = errors.New("still waiting")

func (c *caller) want(t *testing.T, want error) *caller {
	t.Helper()
	synctest.Wait()
	got := errWaiting
	if len(c.outcome) > 0 {
		got = <-c.outcome
	}
	if !errors.Is(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
	return c
}

func (c *caller) hold(bytes int64) *caller {
	return c.do(func() error { return Budget(c.ctx).Hold(bytes) })
}

func wantStats(t *testing.T, g *Gate, want Stats) {
	t.Helper()
	if got := g.Stats(); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestQueriesQueueInOrderAndAFloodIsTurnedAway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewGate(Limits{Slots: 1})
		first := arrive(t, g).want(t, nil)
		var queued []*caller
		for range maxQueued {
			queued = append(queued, arrive(t, g).want(t, errWaiting))
		}
		arrive(t, g).want(t, ErrBusy).End()
		first.End()
		queued[0].want(t, nil)
		queued[1].want(t, errWaiting)
		time.Sleep(queueFor)
		for _, c := range queued[1:] {
			c.want(t, ErrBusy).End()
		}
		queued[0].End()
		wantStats(t, g, Stats{Refused: [Reasons]uint64{QueueFull: maxQueued}})
	})
}

func TestLongAnswersAndNewQueriesTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewGate(Limits{Slots: 1, Sending: 9})
		a := arrive(t, g).want(t, nil)
		a.Pause()
		b := arrive(t, g).want(t, nil)
		b.Pause()
		c := arrive(t, g).want(t, nil)
		d, e := arrive(t, g), arrive(t, g)
		a.do(a.Resume)
		b.do(b.Resume)
		for _, next := range []*caller{a, d, b, e} {
			next.want(t, errWaiting)
			c.End()
			c = next.want(t, nil)
		}
		c.End()
		wantStats(t, g, Stats{})
	})
}

func TestAStalledReaderIsEndedOnlyWhenItsRoomIsNeeded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewGate(Limits{Slots: 1, Sending: 1, Timeout: time.Second})
		older := arrive(t, g).want(t, nil)
		older.Pause()
		time.Sleep(time.Hour)
		newer := arrive(t, g).want(t, nil)
		newer.Pause()
		wantStats(t, g, Stats{Sending: 2})

		next := arrive(t, g).want(t, errWaiting)
		if !errors.Is(context.Cause(older.ctx), ErrStalled) || newer.ctx.Err() != nil {
			t.Errorf("the older has %v, and the newer %v", context.Cause(older.ctx), newer.ctx.Err())
		}
		older.End()
		next.want(t, nil).End()
		newer.End()
		wantStats(t, g, Stats{Refused: [Reasons]uint64{Stalled: 1}})
	})
}

func TestTheTimeoutCountsFromTheLastMessage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := arrive(t, NewGate(Limits{Timeout: time.Minute})).want(t, nil)
		for range 100 {
			time.Sleep(59 * time.Second)
			c.Pause()
			time.Sleep(time.Hour)
			c.do(c.Resume).want(t, nil)
		}
		if c.ctx.Err() != nil {
			t.Fatal(context.Cause(c.ctx))
		}
		<-c.ctx.Done()
		if err, worked := context.Cause(c.ctx), c.End(); !strings.Contains(err.Error(), "--query-timeout") || worked != 5960*time.Second {
			t.Errorf("got %v after %v", err, worked)
		}
	})
}

func TestTheLargestWaitsForMemoryAndSmallOnesNeverDo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewGate(Limits{Slots: 9, Bytes: 10 * mib})
		large := arrive(t, g).want(t, nil).hold(6*mib).want(t, nil)
		medium := arrive(t, g).want(t, nil).hold(2*mib).want(t, nil)
		medium.hold(3*mib).want(t, ErrBusy)
		large.hold(4*mib).want(t, errWaiting)
		arrive(t, g).want(t, nil).hold(mib).want(t, ErrBusy).End() // it would fit, but the large one has waited longer
		medium.hold(mib).want(t, ErrBusy)
		arrive(t, g).want(t, nil).hold(freeBytes).want(t, nil).End()
		medium.End()
		large.want(t, nil).hold(mib).want(t, ErrTooLarge).End()
		wantStats(t, g, Stats{Refused: [Reasons]uint64{MemoryBusy: 2, TooLarge: 1}})
	})
}

func TestAStalledReaderGivesUpItsMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewGate(Limits{Slots: 9, Bytes: 10 * mib})
		stalled := arrive(t, g).want(t, nil).hold(5*mib).want(t, nil)
		stalled.Pause()
		next := arrive(t, g).want(t, nil).hold(8*mib).want(t, errWaiting)
		<-stalled.ctx.Done()
		stalled.End()
		next.want(t, nil).End()
		wantStats(t, g, Stats{Refused: [Reasons]uint64{Stalled: 1}})
	})
}

func TestAnotherNodesCallsForOneQueryShareAnAccount(t *testing.T) {
	g := NewGate(Limits{Bytes: 10 * mib})
	one, closeOne := g.Open(t.Context(), 7)
	two, closeTwo := g.Open(t.Context(), 7)
	if first, second := Budget(one).Hold(7*mib), Budget(two).Hold(6*mib); first != nil || !errors.Is(second, ErrTooLarge) {
		t.Errorf("got %v, and then %v", first, second)
	}
	closeOne()
	closeTwo()
	wantStats(t, g, Stats{Refused: [Reasons]uint64{TooLarge: 1}})
}

func TestCancelEndsAQueryThatWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewGate(Limits{})
		running := arrive(t, g).want(t, nil)
		time.Sleep(time.Second)
		queued := arrive(t, g)
		list := g.List()
		if len(list) != 2 || list[0].State != Running || list[1].State != Queued || g.Cancel("none") != nil || len(g.Cancel(list[1].ID)) != 1 {
			t.Errorf("got %+v", list)
		}
		queued.want(t, ErrCancelled).End()
		running.End()
		wantStats(t, g, Stats{Refused: [Reasons]uint64{Cancelled: 1}})
	})
}

func BenchmarkASmallQuery(b *testing.B) {
	g := NewGate(Limits{Timeout: time.Minute})
	for b.Loop() {
		ctx, q := g.Begin(b.Context())
		if err := errors.Join(q.Start(About{}), Budget(ctx).Hold(1000)); err != nil {
			b.Fatal(err)
		}
		q.Pause()
		q.End()
	}
}
