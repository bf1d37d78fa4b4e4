package main

import (
	"hash/crc32"
	"slices"
	"sort"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/hilbert"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/scheduler"
)

// hilbertCuts is the shards and subdomains that the scheduler plans as the batches
// come. It knows only the past, and no transfer mends its cuts.
type hilbertCuts struct {
	shards     []scheduler.Shard               // in time order
	subdomains map[int64][]scheduler.Subdomain // by the start of their shard
}

// newHilbertCuts cuts each shard by the batch that first needs it and the one before, as a live stream's is cut by its last seconds.
func newHilbertCuts(batches []*point.Batch, groups int) *hilbertCuts {
	c := &hilbertCuts{subdomains: make(map[int64][]scheduler.Subdomain)}
	loads := make([]scheduler.Load, groups)
	for g := range loads {
		loads[g].Group = uint64(g)
	}
	for i, b := range batches {
		for _, shard := range scheduler.PlanShards(c.shards, b.Time) {
			c.subdomains[shard.From], loads = scheduler.PlanSubdomains(shard, sampleEach(batches[max(i-1, 0):i+1]), loads)
			c.shards = slices.Insert(c.shards, c.find(shard.From), scheduler.Shard{From: shard.From, To: shard.To, First: shard.To, Last: shard.From})
		}
		for _, micros := range b.Time {
			s := &c.shards[c.find(micros)]
			s.Points, s.First, s.Last = s.Points+1, min(s.First, micros), max(s.Last, micros)
		}
	}
	return c
}

func sampleEach(batches []*point.Batch) (samples []scheduler.Sample) {
	for i, b := range batches {
		r := scheduler.NewReservoir(uint64(i))
		r.Show(b.Len(), func(row int) uint64 { return hilbert.Value(b.Lon[row], b.Lat[row]) })
		samples = append(samples, r.Sample())
	}
	return samples
}

// find returns the place of the first shard that ends after a time.
func (c *hilbertCuts) find(micros int64) int {
	return sort.Search(len(c.shards), func(i int) bool { return c.shards[i].To > micros })
}

func (c *hilbertCuts) groupOf(b *point.Batch, row int) int {
	subs, value := c.subdomains[c.shards[c.find(b.Time[row])].From], hilbert.Value(b.Lon[row], b.Lat[row])
	return int(subs[sort.Search(len(subs), func(i int) bool { return subs[i].Hilbert.To > value })].Group)
}

func (c *hilbertCuts) ask(p probe, asked []bool) {
	const coverRanges = 32 // as a coordinator takes
	cover := hilbert.Cover(p.selection(), coverRanges)
	for _, shard := range c.shards {
		for _, sub := range c.subdomains[shard.From] {
			if shard.From < p.to && p.from < shard.To && slices.ContainsFunc(cover, sub.Hilbert.Overlaps) {
				asked[sub.Group] = true
			}
		}
	}
}

// grid has equal cells over a box, whose outer ones take all that is beyond it.
// A square of groups is laid over them again and again.
type grid struct {
	box           geo.Box
	cells, groups int // along one side
}

// bulkOf returns the box between the first and last percentiles of each coordinate.
// With this hindsight, stray fixes do not stretch a grid.
func bulkOf(points *point.Batch) (box geo.Box) {
	ends := func(coordinates []int32) (low, high int32) {
		sorted := slices.Sorted(slices.Values(coordinates))
		return sorted[len(sorted)/100], sorted[len(sorted)-1-len(sorted)/100]
	}
	box.West, box.East = ends(points.Lon)
	box.South, box.North = ends(points.Lat)
	return box
}

func (g grid) cell(lon, lat int32) (x, y int) {
	along := func(at, low, high int64) int {
		return int((min(max(at, low), high) - low) * int64(g.cells) / (high - low + 1))
	}
	return along(int64(lon), int64(g.box.West), int64(g.box.East)), along(int64(lat), int64(g.box.South), int64(g.box.North))
}

func (g grid) groupAt(x, y int) int { return x%g.groups*g.groups + y%g.groups }

func (g grid) groupOf(b *point.Batch, row int) int { return g.groupAt(g.cell(b.Lon[row], b.Lat[row])) }

func (g grid) ask(p probe, asked []bool) {
	if p.class.kind == track {
		p.box = g.box
	}
	west, south := g.cell(p.box.West, p.box.South)
	east, north := g.cell(p.box.East, p.box.North)
	for x := west; x <= east; x++ {
		for y := south; y <= north; y++ {
			asked[g.groupAt(x, y)] = true
		}
	}
}

// idHash spreads objects over so many groups.
type idHash int

func (h idHash) groupOfID(id string) int { return int(crc32.ChecksumIEEE([]byte(id)) % uint32(h)) }

func (h idHash) groupOf(b *point.Batch, row int) int { return h.groupOfID(b.IDs[b.ID[row]]) }

func (h idHash) ask(p probe, asked []bool) {
	if p.class.kind == track {
		asked[h.groupOfID(p.id)] = true
		return
	}
	for g := range asked {
		asked[g] = true
	}
}
