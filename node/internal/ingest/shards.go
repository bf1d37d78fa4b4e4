package ingest

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/scheduler"
)

const (
	// enoughToCut is the points from which the shares of a few groups come out within a tenth.
	enoughToCut = 1000

	// subdomainWeight is what a subdomain adds to its group's load besides its
	// points, so that new and empty ones are spread too.
	subdomainWeight = 1000

	// nearShards on each side of a new one are enough to tell the rate there.
	nearShards = 32

	// A stream is live if its points are within liveWithin of the clock. Its next
	// shard is cut when they are within cutAheadBy of the last one's end.
	liveWithin = time.Minute
	cutAheadBy = 15 * time.Second
)

// survey is what is known when a stream's new shards are planned.
type survey struct {
	shards []scheduler.Shard // with what has been written to each, which gives the stream's rate
	loads  []scheduler.Load  // of the groups that can take writes
}

// survey leaves out the shards that are far from the times [first, last] and from both ends of the stream.
func (in *Ingester) survey(ctx context.Context, view *catalog.View, stream string, first, last int64) (s survey, err error) {
	byGroup, shardOf := make(map[uint64][]uint64), make(map[uint64]int)
	for shard := range surveyed(view, stream, first, last) {
		for _, sub := range shard.Subdomains {
			byGroup[sub.Group], shardOf[sub.ID] = append(byGroup[sub.Group], sub.ID), len(s.shards)
		}
		s.shards = append(s.shards, scheduler.Shard{From: shard.From, To: shard.To, First: shard.To, Last: shard.From})
	}
	var mu sync.Mutex
	var asking sync.WaitGroup
	for _, g := range view.Groups {
		if !g.Ready {
			continue
		}
		asking.Go(func() {
			loads, failure := in.Cluster.Loads(ctx, g.ID, byGroup[g.ID])
			mu.Lock()
			defer mu.Unlock()
			if err = cmp.Or(err, failure); failure != nil {
				return
			}
			s.loads = append(s.loads, scheduler.Load{Group: g.ID, Points: loads.Written + loads.Active*subdomainWeight})
			for i, load := range loads.Subdomains {
				if shard := &s.shards[shardOf[byGroup[g.ID][i]]]; load.Written > 0 {
					shard.Points, shard.First, shard.Last = shard.Points+load.Written, min(shard.First, load.First), max(shard.Last, load.Last)
				}
			}
		})
	}
	if asking.Wait(); len(s.loads) == 0 {
		return s, cmp.Or(err, fmt.Errorf("storage is %w: no group is ready; start a node with the storage role", group.ErrUnavailable))
	}
	retiring := view.Retiring()
	if fit := slices.DeleteFunc(slices.Clone(s.loads), func(l scheduler.Load) bool {
		return slices.Contains(retiring, l.Group) || !in.Cluster.HasRoom(l.Group)
	}); len(fit) > 0 {
		s.loads = fit
	}
	return s, nil
}

// surveyed yields, in order, the shards at or near some times, which give the rate there, and those that give the stream's span.
func surveyed(view *catalog.View, stream string, first, last int64) iter.Seq[catalog.Shard] {
	before := func(micros int64) int64 {
		if from, found := view.StartOfLast(stream, nearShards, micros); found {
			return from
		}
		return point.MinTime
	}
	return func(yield func(catalog.Shard) bool) {
		next := point.MinTime
		for _, stretch := range [][2]int64{{point.MinTime, point.MinTime}, {before(first), last}, {before(math.MaxInt64), math.MaxInt64}} {
			past := 0
			for shard := range view.Shards(stream, stretch[0], math.MaxInt64) {
				if shard.From > stretch[1] {
					past++
				}
				if past > nearShards {
					break
				}
				if shard.From >= next && !yield(shard) {
					return
				}
				next = max(next, shard.To)
			}
		}
	}
}

// createShards adds the shards that a batch lacks, unless others come first.
func (in *Ingester) createShards(ctx context.Context, view *catalog.View, stream string, b *point.Batch) (*catalog.View, error) {
	first, last := slices.Min(b.Time), slices.Max(b.Time)
	s, err := in.survey(ctx, view, stream, first, last)
	if err != nil {
		return nil, err
	}
	planned := scheduler.PlanShards(s.shards, b.Time)
	if len(s.shards) == 0 && len(s.loads) > 1 && b.Len() < enoughToCut && in.isLive(last) {
		planned = []scheduler.Shard{scheduler.PlanTrial(last)} // any other times are for the next round
	}
	// The whole batch gives the shape: a shard may begin with only its last row.
	cubeLevel := lsmoctree.FitShape(first, last+1, b).CubeLevel
	var shards []catalog.Shard
	for _, shard := range planned {
		var samples []scheduler.Sample
		if len(s.loads) > 1 {
			samples = in.samplesFor(ctx, view, stream, shard, b)
		}
		shards = append(shards, s.cut(shard, cubeLevel, samples))
	}
	return in.Catalog.CreateShards(ctx, stream, shards, first, last+1)
}

// samplesFor returns what says most of where a new shard's points will lie: those
// that it begins with, and those of the shard that it follows or precedes.
func (in *Ingester) samplesFor(ctx context.Context, view *catalog.View, stream string, shard scheduler.Shard, b *point.Batch) []scheduler.Sample {
	var rows []uint32 // all, if too few are its own
	for row, micros := range b.Time {
		if shard.Points >= enoughToCut && shard.From <= micros && micros < shard.To {
			rows = append(rows, uint32(row))
		}
	}
	own := scheduler.NewReservoir(0)
	show(own, b, rows)
	neighbour, found := view.ShardAt(stream, shard.From-1)
	if !found {
		neighbour, found = view.ShardAt(stream, shard.To)
	}
	if !found {
		return []scheduler.Sample{own.Sample()}
	}
	return append(in.Cluster.SampleWritten(ctx, neighbour.ID), own.Sample())
}

// cut divides a new shard among the groups, and counts it in their loads.
func (s *survey) cut(planned scheduler.Shard, cubeLevel int, samples []scheduler.Sample) catalog.Shard {
	shape := lsmoctree.Shape{From: planned.From, To: planned.To, CubeLevel: cubeLevel}
	shard := catalog.Shard{From: planned.From, To: planned.To}
	var subdomains []scheduler.Subdomain
	subdomains, s.loads = scheduler.PlanSubdomains(planned, samples, s.loads)
	for _, sub := range subdomains {
		shard.Subdomains = append(shard.Subdomains, catalog.Subdomain{Shape: shape, Hilbert: sub.Hilbert, Group: sub.Group})
	}
	return shard
}

func (in *Ingester) isLive(micros int64) bool {
	return in.Now().Sub(time.UnixMicro(micros)).Abs() < liveWithin
}

// noteLatest asks for a live stream's next shard if that will soon be needed, so
// that no write waits for it.
func (in *Ingester) noteLatest(view *catalog.View, stream string, micros int64) {
	shard, found := view.ShardAt(stream, micros)
	if !found || shard.To-micros > cutAheadBy.Microseconds() || !in.isLive(micros) {
		return
	}
	if _, found := view.ShardAt(stream, shard.To); !found {
		select {
		case in.ending <- shard:
		default: // the next batch asks again
		}
	}
}

// CutAhead creates the shards that live streams are about to need, until ctx ends.
func (in *Ingester) CutAhead(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case last := <-in.ending:
			_ = in.cutAfter(ctx, last) // or else the first write that needs it will, and hear why not
		}
	}
}

// isLast reports whether a shard's stream is still there, with no shard just after it.
func isLast(view *catalog.View, shard catalog.Shard) bool {
	still, found := view.ShardAt(shard.Stream, shard.From)
	_, followed := view.ShardAt(shard.Stream, shard.To)
	return found && still.ID == shard.ID && !followed
}

func (in *Ingester) cutAfter(ctx context.Context, last catalog.Shard) error {
	view := in.Catalog.View()
	if !isLast(view, last) {
		return nil
	}
	s, err := in.survey(ctx, view, last.Stream, last.To, last.To)
	if err != nil {
		return err
	}
	var shards []catalog.Shard
	for _, next := range scheduler.PlanShards(s.shards, []int64{last.To}) {
		shards = append(shards, s.cut(next, last.Subdomains[0].Shape.CubeLevel, in.Cluster.SampleWritten(ctx, last.ID)))
	}
	if !isLast(in.Catalog.View(), last) { // asking can take seconds, and a new shard would undo a drop
		return nil
	}
	_, err = in.Catalog.CreateShards(ctx, last.Stream, shards, last.To, last.To+1)
	return err
}
