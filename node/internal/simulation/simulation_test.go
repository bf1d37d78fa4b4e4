package main

import (
	"math"
	"strings"
	"testing"
	"time"
)

func TestFollowingAHotSpotEvensOutWritesAndLosesNone(t *testing.T) {
	const perSecond, length = 5000, 12 * time.Minute
	last := math.Inf(1)
	for _, p := range []policy{fixedCuts, newCuts, transfers} {
		s := runStream(newCluster(6), p, perSecond, jumping, length)
		var stored, skew float64
		for shard := range s.View().AllShards(streamName) {
			for _, sub := range shard.Subdomains {
				stored += s.stored[sub.ID]
			}
		}
		for _, each := range s.skews {
			skew += each / float64(len(s.skews))
		}
		if math.Abs(stored/(perSecond*length.Seconds())-1) > 1e-6 || skew >= last || (s.balancer.transfers > 0) != (p == transfers) {
			t.Errorf("policy %d: %.0f points are stored, with %d transfers, and the skew went from %.2f to %.2f", p, stored, s.balancer.transfers, last, skew)
		}
		last = skew
	}
}

func TestTheTablesAgreeWithArithmetic(t *testing.T) {
	var out strings.Builder
	compareSizes(&out, []int{10}, 24*time.Hour)
	compareHotSpots(&out, time.Minute)
	for _, want := range []string{
		"| catalog entries to form the cluster | 21 |", // one for each node, a plan, and one for each group
		"| subdomains | 12,880 |",                      // a shard is 2^26 microseconds
		"| skew of bytes before | 1.1 |",
		"| 500,000; drifts; that, and transfers |",
	} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("there is no %q in:\n%s", want, &out)
		}
	}
}
