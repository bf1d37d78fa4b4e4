package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/octrail/octrail/bench/faults/check"
	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/wait"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

const (
	// There is a register in each town, so that transfers part them.
	registerStream = "registers"
	registerAttr   = "value"

	accessEvery = 30 * time.Millisecond

	// accessWithin is short, so that a paused node wakes to calls that were made
	// after the others had gone on without it.
	accessWithin = 700 * time.Millisecond
)

// registers is the workload in which a client at each node writes and reads the same few identities.
type registers struct {
	*cluster
	lastValue atomic.Int64

	mu       sync.Mutex
	accesses [check.Towns][]check.Access
}

func newRegisters(c *cluster) *registers { return &registers{cluster: c} }

func registerPoint(register int, value int64) point.Point {
	town := check.Town(register)
	moment, _ := check.Era(0)
	return point.Point{
		ID: fmt.Sprint("r", register), Time: moment.Add(time.Duration(register) * time.Minute),
		Lon: geo.Degrees(town.West), Lat: geo.Degrees(town.South), Attrs: map[string]point.Value{registerAttr: point.Int(value)},
	}
}

func (r *registers) prepare(ctx context.Context) error {
	return r.onEach(ctx, r.write)
}

// onEach accesses each register until that succeeds.
func (r *registers) onEach(ctx context.Context, access func(context.Context, *node, int) (failure, violation error)) (violation error) {
	for register := range check.Towns {
		err := retry(ctx, settleWithin, func(ctx context.Context) (failure error) {
			if failure, violation = access(ctx, r.nodes[register%len(r.nodes)], register); violation != nil {
				return nil
			}
			return failure
		})
		if err := errors.Join(violation, err); err != nil {
			return fmt.Errorf("register %d: %w", register, err)
		}
	}
	return nil
}

func (r *registers) clients() (loops []clientLoop) {
	for _, n := range r.nodes {
		loops = append(loops, func(ctx context.Context, random *rand.Rand) error {
			for wait.For(ctx, accessEvery) {
				access := r.read
				if random.IntN(3) == 0 {
					access = r.write
				}
				ctx, cancel := context.WithTimeout(ctx, accessWithin)
				_, violation := access(ctx, n, random.IntN(check.Towns))
				if cancel(); violation != nil {
					return violation
				}
			}
			return nil
		})
	}
	return loops
}

func (r *registers) record(register int, a check.Access) {
	a.Ended = r.history.now()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.accesses[register] = append(r.accesses[register], a)
}

// write sends a value once. Were the client to retry, it could take effect any number of times.
func (r *registers) write(ctx context.Context, n *node, register int) (failure, violation error) {
	a := check.Access{Write: true, Value: r.lastValue.Add(1), Began: r.history.now()}
	w := n.client.NewWriter(ctx, registerStream, client.WriterOptions{RetryFor: -1})
	_ = w.Write(registerPoint(register, a.Value)) // Close says why not
	failure = w.Close()
	a.Unknown = failure != nil
	r.record(register, a)
	r.history.call(a.Began, failure, "register %d write %d through %s", register, a.Value, n.name)
	if failure != nil {
		return failure, r.noteFailure("register writes", failure)
	}
	r.history.count(checked, "register writes")
	return nil, nil
}

// read asks only for the register's own microsecond, which a known shard covers. So
// nothing but the group's barrier stands between it and an old answer.
func (r *registers) read(ctx context.Context, n *node, register int) (failure, violation error) {
	a, want := check.Access{Began: r.history.now()}, registerPoint(register, 0)
	box := check.Town(register)
	points, failure := readPoints(ctx, n.client, query.Selection{Box: &box, From: &want.Time, To: new(want.Time.Add(time.Microsecond))})
	if len(points) > 0 {
		a.Value = points[0].Attrs[registerAttr].Int()
	}
	r.history.call(a.Began, failure, "register %d read %d through %s", register, a.Value, n.name)
	switch {
	case len(points) > 1:
		return failure, fmt.Errorf("%w: register %d through %s: %v", check.ErrDoubled, register, n.name, points)
	case len(points) == 1 && fmt.Sprint(points[0]) != fmt.Sprint(registerPoint(register, a.Value)):
		return failure, fmt.Errorf("%w: register %d through %s: %v", check.ErrInvented, register, n.name, points)
	case failure != nil:
		return failure, r.noteFailure("register reads", failure)
	}
	r.record(register, a)
	r.history.count(checked, "register reads")
	return nil, nil
}

func readPoints(ctx context.Context, c *client.Client, sel query.Selection) (points []point.Point, err error) {
	result, err := c.Query(ctx, registerStream, sel, client.QueryOptions{})
	if err != nil {
		return nil, err
	}
	for p, err := range result.Points() {
		if err != nil {
			return points, err
		}
		points = append(points, p)
	}
	return points, nil
}

func (r *registers) finish(ctx context.Context) error {
	if err := r.onEach(ctx, r.read); err != nil {
		return err
	}
	for register, accesses := range r.accesses {
		if err := check.Register(accesses); err != nil {
			return fmt.Errorf("register %d: %w", register, err)
		}
	}
	return errors.Join(r.require(checked, "register writes", 2), r.require(checked, "register reads", 4))
}
