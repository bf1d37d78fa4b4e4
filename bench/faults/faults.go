package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/octrail/octrail/bench/faults/steered"
	"github.com/octrail/octrail/client"
)

// errNotNow means that a fault has nothing to act on yet, such as a node that runs.
var errNotNow = errors.New("nothing to act on")

// kind is a kind of fault.
type kind struct {
	name   string
	inject func(context.Context, *strike) error

	// longest is how long it may last. Those that leave a node unaware can outlast
	// gossip's suspicion, an election and some writes to the new leader.
	longest time.Duration

	// harms is set if the node may lose what it has synced. Only one node is
	// harmed until the cluster has mended itself.
	harms bool
}

func allKinds() []kind {
	return []kind{
		{name: "kill", inject: killOne, longest: 4 * time.Second},
		{name: "kill-all", inject: killAll, longest: time.Second},
		{name: "power", inject: cutPowerOfOne, longest: 3 * time.Second},
		{name: "power-all", inject: cutPowerOfAll, longest: time.Second},
		{name: "pause", inject: pause, longest: 6 * time.Second},
		{name: "partition", inject: partition, longest: 6 * time.Second},
		{name: "one-way", inject: cutOneWay, longest: 5 * time.Second},
		{name: "leader-cut", inject: cutLeaderOff, longest: 5 * time.Second},
		{name: "delay", inject: delay, longest: 5 * time.Second},
		{name: "skew", inject: skewClock, longest: 10 * time.Second},
		{name: "hung-disk", inject: hangDisk, longest: 3 * time.Second},
		{name: "hung-cut", inject: hangDiskAndCutOff, longest: 6 * time.Second},
		{name: "full-disk", inject: fillDisk, longest: 5 * time.Second, harms: true},
		{name: "disk-error", inject: failDisk, longest: 2 * time.Second, harms: true},
		{name: "flip-table", inject: flipTableBit, longest: time.Second, harms: true},
		{name: "flip-log", inject: flipLogBit, longest: time.Second, harms: true},
		{name: "wipe", inject: wipe, longest: 3 * time.Second, harms: true},
	}
}

// strike is one fault as it is injected. An injection that succeeds sets what and lift.
type strike struct {
	*cluster
	random *rand.Rand
	target int // the node, for a fault that is free to hit any one

	what string
	lift func()
}

func (s *strike) node() *node { return s.nodes[s.target] }

// others returns all nodes but some.
func (s *strike) others(but ...int) (others []int) {
	for i := range s.nodes {
		if !slices.Contains(but, i) {
			others = append(others, i)
		}
	}
	return others
}

func (s *strike) names(nodes []int) (names []string) {
	for _, i := range nodes {
		names = append(names, s.nodes[i].name)
	}
	return names
}

// kill kills nodes together, and keeps them down until the fault is lifted.
func (s *strike) kill(nodes ...*node) error {
	if !slices.ContainsFunc(nodes, (*node).runs) {
		return errNotNow
	}
	for _, n := range nodes {
		n.kill()
	}
	s.lift = func() {
		for _, n := range nodes {
			n.release()
		}
	}
	return nil
}

func killOne(_ context.Context, s *strike) error {
	s.what = s.node().name
	return s.kill(s.node())
}

func killAll(_ context.Context, s *strike) error {
	s.what = "all nodes"
	return s.kill(s.nodes...)
}

func cutPowerOfOne(_ context.Context, s *strike) error { return s.cutPower(s.node()) }
func cutPowerOfAll(_ context.Context, s *strike) error { return s.cutPower(s.nodes...) }

func (s *strike) cutPower(nodes ...*node) error {
	err := s.kill(nodes...)
	for i := 0; i < len(nodes) && err == nil; i++ {
		n := nodes[i]
		err = n.whenDead(func() error {
			lost, err := steered.LosePower(n.steerDir, n.dataDir, func(unsynced int64) int64 {
				return s.random.Int64N(2) * s.random.Int64N(unsynced) // none of it, or a part
			})
			s.what += fmt.Sprintf("%s loses %d bytes. ", n.name, lost)
			return err
		})
	}
	return err
}

func pause(_ context.Context, s *strike) (err error) {
	s.what = s.node().name
	s.lift, err = s.node().pause()
	return err
}

func partition(_ context.Context, s *strike) error {
	side := s.random.Perm(len(s.nodes))[:1+s.random.IntN(len(s.nodes)/2)]
	s.what = fmt.Sprint(s.names(side), " from ", s.names(s.others(side...)))
	s.lift = s.proxies.cut(both(side, s.others(side...)))
	return nil
}

// cutOneWay leaves a node unheard by some of the others, or deaf to them.
func cutOneWay(_ context.Context, s *strike) error {
	from, to := []int{s.target}, s.others(s.target)
	s.random.Shuffle(len(to), func(i, j int) { to[i], to[j] = to[j], to[i] })
	if to = to[:1+s.random.IntN(len(to))]; s.random.IntN(2) == 0 {
		from, to = to, from
	}
	s.what = fmt.Sprint(s.names(from), " cannot reach ", s.names(to))
	s.lift = s.proxies.cut(oneWay(from, to))
	return nil
}

// cutLeaderOff takes the leader of the catalog, which drives transfers, half the time.
func cutLeaderOff(ctx context.Context, s *strike) error {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	status, err := s.nodes[s.random.IntN(len(s.nodes))].client.Status(ctx)
	if err != nil || len(status.Groups) == 0 {
		return errNotNow
	}
	group := status.Groups[s.random.IntN(len(status.Groups))]
	of := fmt.Sprint("group ", group.ID)
	if s.random.IntN(2) == 0 {
		group, of = status.Catalog, "the catalog"
	}
	leader := s.leaderOf(group)
	if leader < 0 {
		return errNotNow
	}
	s.what = fmt.Sprint(group.Leader, ", which leads ", of)
	s.lift = s.proxies.cut(both([]int{leader}, s.others(leader)))
	return nil
}

// leaderOf returns -1 if there is none.
func (c *cluster) leaderOf(g client.Group) int {
	return slices.IndexFunc(c.nodes, func(n *node) bool { return n.name == g.Leader })
}

// delay ranges from what only slows a commit to what passes for a dead node.
func delay(_ context.Context, s *strike) error {
	by := 20 * time.Millisecond << s.random.IntN(6)
	s.what = fmt.Sprint(by, " to and from ", s.node().name)
	s.lift = s.proxies.delay(both([]int{s.target}, s.others(s.target)), by)
	return nil
}

// skewClock sets a wall clock wrong by between 2 seconds and a year, and later sets it right.
func skewClock(_ context.Context, s *strike) error {
	seconds := int64(2) << s.random.IntN(25) * (1 - 2*s.random.Int64N(2))
	s.what = fmt.Sprint(s.node().name, " by ", time.Duration(seconds)*time.Second)
	s.lift = turn(&s.node().knobs.SkewSeconds, seconds)
	return nil
}
