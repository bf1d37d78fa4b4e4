package main

import (
	"slices"
	"time"

	"github.com/octrail/octrail/hilbert"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/scheduler"
)

// These are as in package mover.
const (
	shortSpan, longSpan = 6 * time.Second, 12 * time.Second
	unevenSurveys       = 4
	stepsAtOnce         = 4
	maxCopying          = 2
	copiedPerSecond     = 1_200_000 // points, by one transfer: about its 32 MiB
)

// balancer is what the catalog's leader keeps between surveys. It evens out only writes.
type balancer struct {
	uneven        int // surveys in a row
	unsteadyUntil time.Duration
	ends          map[uint64]time.Duration // of the transfers under way

	transfers int
	copied    float64 // points
}

func (s *stream) balance() {
	b := &s.balancer
	for _, t := range s.View().Transfers {
		if b.ends[t.ID] <= s.now {
			s.end(t)
		}
	}
	if len(s.View().Transfers) > 0 || s.now < max(b.unsteadyUntil, longSpan) {
		return
	}
	groups, subdomains := s.survey(func(u *scheduler.Usage) {
		if u.Extent.From <= s.micros() && s.micros() < u.Extent.To {
			u.Writes = min(s.rate(u.Extent, shortSpan), s.rate(u.Extent, longSpan))
		}
	})
	steps, _ := scheduler.Rebalance(groups, subdomains, scheduler.Limits{Steps: stepsAtOnce, Only: scheduler.Writes})
	if b.uneven++; len(steps) == 0 {
		b.uneven = 0
	} else if b.uneven >= unevenSurveys {
		b.uneven = 0
		s.take(steps)
	}
}

// rate returns the points a second that an extent of the open shard took in the last span.
func (s *stream) rate(e scheduler.Extent, span time.Duration) (perSecond float64) {
	ticks := s.during(min(span, time.Duration(s.micros()-e.From)*time.Microsecond+tick))
	for _, t := range ticks {
		perSecond += s.perSecond * t.share(e.Hilbert) * tick.Seconds() / span.Seconds()
	}
	return perSecond
}

// take begins transfers, and works out when each will have had its turn to copy.
func (s *stream) take(steps []scheduler.Step) {
	s.balancer.ends = make(map[uint64]time.Duration)
	samples, freeAt := s.sample(), slices.Repeat([]time.Duration{s.now}, maxCopying)
	for _, step := range steps {
		source, _, _ := s.View().Subdomain(step.Sources[0])
		targets, ok := step.Cut(source.Extent(), samples)
		if !ok {
			continue
		}
		slices.Sort(freeAt)
		// What is written meanwhile must be copied too. A transfer that cannot catch up ends after its shard does.
		writes, open := s.perSecond*s.latest().share(source.Hilbert), (time.Duration(source.Shape.To-s.micros()) * time.Microsecond).Seconds()
		seconds := (s.stored[source.ID] + writes*open) / copiedPerSecond
		if writes < copiedPerSecond {
			seconds = min(seconds, (s.stored[source.ID]+writes*(freeAt[0]-s.now).Seconds())/(copiedPerSecond-writes))
		}
		freeAt[0] += time.Duration(seconds * float64(time.Second))
		s.balancer.ends[s.begin(source, targets, step.Reason).ID] = freeAt[0]
	}
}

// end shares a source's points among its targets, as their ranges share the cities and the hot spot now.
func (s *stream) end(t catalog.Transfer) {
	s.finish(t)
	source, b := t.Sources[0], &s.balancer
	places := func(r hilbert.Range) float64 { return max(s.latest().share(r), 1e-9) }
	for _, target := range t.Targets {
		s.stored[target.ID] = s.stored[source.ID] * places(target.Hilbert) / places(source.Hilbert)
	}
	b.transfers, b.copied, b.unsteadyUntil = b.transfers+1, b.copied+s.stored[source.ID], s.now+longSpan
	delete(s.stored, source.ID)
}
