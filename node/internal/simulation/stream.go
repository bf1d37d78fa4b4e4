package main

import (
	"math/rand/v2"
	"time"

	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/scheduler"
)

// These are as in packages ingest and scheduler.
const (
	cutAheadBy      = 15 * time.Second
	sampledSpan     = 8 * time.Second // it is 5 to 10
	samplesPerNode  = 2
	valuesPerSample = 2048
)

// tick is the step of the clock, and the time between the balancer's surveys.
const tick = 2 * time.Second

// start is the first time of the stream, and of a shard of any length that it can have.
const start int64 = 3 << 49

// policy is what is done about traffic that moves.
type policy int

const (
	fixedCuts policy = iota // every shard is cut as the first was
	newCuts                 // every shard is cut by the latest sample
	transfers               // and the balancer runs too, as in a real cluster
)

// stream is a live stream, which every node of a cluster takes part in writing.
type stream struct {
	*cluster
	policy    policy
	perSecond float64
	chance    *rand.Rand

	now    time.Duration // since the start
	lately []traffic     // one for each tick, the latest last

	shards   []scheduler.Shard
	cuts     []scheduler.Subdomain // of the last shard
	loads    []scheduler.Load
	stored   map[uint64]float64 // points, by subdomain
	balancer balancer

	skews []float64 // of each tick's writes
}

// runStream cuts a first shard, and only then sets a hot spot going.
func runStream(c *cluster, p policy, perSecond float64, hot path, length time.Duration) *stream {
	s := &stream{cluster: c, policy: p, perSecond: perSecond, chance: rand.New(rand.NewPCG(0, 4)), stored: make(map[uint64]float64)}
	for _, g := range c.View().Groups {
		s.loads = append(s.loads, scheduler.Load{Group: g.ID})
	}
	s.lately = []traffic{newTraffic(len(s.loads))}
	s.addShard(scheduler.PlanTrial(start))
	for ; s.now < length; s.now += tick {
		s.lately = append(s.lately[max(len(s.lately)+1-int(longSpan/tick), 0):], s.latest().withHotSpot(hot(s.now)))
		s.write()
		if end := s.shards[len(s.shards)-1].To; end-s.micros() <= cutAheadBy.Microseconds() {
			s.addShard(scheduler.PlanShards(s.shards, []int64{end})[0])
		}
		if p == transfers {
			s.balance()
		}
	}
	return s
}

func (s *stream) micros() int64 { return start + s.now.Microseconds() }

func (s *stream) latest() traffic { return s.lately[len(s.lately)-1] }

// during returns the traffic of the last ticks.
func (s *stream) during(span time.Duration) []traffic {
	return s.lately[max(len(s.lately)-int(span/tick), 0):]
}

// open returns the shard that is being written.
func (s *stream) open() catalog.Shard {
	shard, _ := s.View().ShardAt(streamName, s.micros())
	return shard
}

func (s *stream) write() {
	open, points := s.open(), s.perSecond*tick.Seconds()
	byGroup := make(map[uint64]float64)
	for _, sub := range open.Subdomains {
		written := points * s.latest().share(sub.Hilbert)
		s.stored[sub.ID] += written
		byGroup[sub.Group] += written
	}
	s.skews = append(s.skews, s.skew(byGroup))
	for i := range s.shards {
		if shard := &s.shards[i]; shard.From == open.From {
			shard.Points, shard.First, shard.Last = shard.Points+int64(points), shard.From, s.micros()+tick.Microseconds()
		}
	}
}

// sample returns what the nodes' reservoirs hold.
func (s *stream) sample() []scheduler.Sample {
	recent, samples := s.during(sampledSpan), make([]scheduler.Sample, samplesPerNode*len(s.View().Nodes))
	for i := range samples {
		samples[i] = scheduler.Sample{Seen: valuesPerSample, Values: make([]uint64, valuesPerSample)}
		for j := range samples[i].Values {
			samples[i].Values[j] = recent[j%len(recent)].draw(s.chance)
		}
	}
	return samples
}

func (s *stream) addShard(shard scheduler.Shard) {
	if s.cuts == nil || s.policy != fixedCuts {
		s.cuts, s.loads = scheduler.PlanSubdomains(shard, s.sample(), s.loads)
	}
	for _, id := range s.createShard(shard.From, shard.To, s.cuts) {
		s.activate(id) // each group's report is an entry
	}
	s.shards = append(s.shards, scheduler.Shard{From: shard.From, To: shard.To})
}

// outcome sums up how even the writes were, and what that cost.
func (s *stream) outcome() []figure {
	const uneven = 1.5
	var sum, worst, unevenTicks float64
	for _, skew := range s.skews {
		if sum, worst = sum+skew, max(worst, skew); skew > uneven {
			unevenTicks++
		}
	}
	ticks := float64(len(s.skews))
	return []figure{
		rounded("mean skew", sum/ticks),
		rounded("worst skew", worst),
		rounded("% of the time over 1.5", 100*unevenTicks/ticks),
		counted("transfers", s.balancer.transfers),
		rounded("% of the points copied", 100*s.balancer.copied/(s.perSecond*s.now.Seconds())),
	}
}
