package mover

import (
	"testing"
	"time"

	"github.com/octrail/octrail/node/internal/group"
)

func TestARateRisesWithALoadThatLastsAndFallsWhenItEnds(t *testing.T) {
	var m meter
	var clock time.Time
	var written int64
	pass := func(surveys int, perSecond int64) float64 {
		for range surveys {
			clock, written = clock.Add(surveyEvery), written+perSecond*int64(surveyEvery/time.Second)
			m.add(reading{clock, map[uint64]group.Load{1: {Written: written, Read: -written}}})
		}
		writes, reads := m.rates(1)
		if reads != 0 {
			t.Errorf("a count that fell gave %v reads a second", reads)
		}
		return writes
	}
	for _, c := range []struct {
		surveys   int
		perSecond int64
		want      float64
	}{{1, 1e6, 0}, {10, 0, 0}, {3, 600, 300}, {3, 600, 600}, {3, 0, 0}, {10, 0, 0}, {1, 600, 100}, {unevenSurveys - 1, 0, 0}} {
		if got := pass(c.surveys, c.perSecond); got != c.want {
			t.Errorf("after %d surveys at %d a second, the rate is %v, want %v", c.surveys, c.perSecond, got, c.want)
		}
	}
	if quiet := clock.Sub(m.lastWrite[1]); quiet != (unevenSurveys-1)*surveyEvery {
		t.Errorf("it has been quiet for %v", quiet)
	}
	for range 1000 {
		clock = clock.Add(10 * time.Millisecond)
		m.add(reading{at: clock})
	}
	if len(m.readings) > 20 {
		t.Errorf("%d readings are kept", len(m.readings))
	}
}
