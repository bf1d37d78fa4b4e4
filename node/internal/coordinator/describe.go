package coordinator

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/query"
)

// Stream is a stream and what it holds.
type Stream struct {
	catalog.Stream
	Shards     int
	Subdomains []Subdomain // in time order
	Damage     error       // why some of them are described as empty; nil if none is
}

// Subdomain is a subdomain and what it holds.
type Subdomain struct {
	catalog.Subdomain
	group.Description
}

// Total describes all of the stream's subdomains together.
func (s Stream) Total() group.Description {
	var total group.Description
	total.Empty = true
	for _, sub := range s.Subdomains {
		total.Points += sub.Points
		total.Tables += sub.Tables
		total.Bytes += sub.Bytes
		total.Attrs = append(total.Attrs, sub.Attrs...)
		switch {
		case sub.Empty:
		case total.Empty:
			total.Empty, total.First, total.Last, total.Extent = false, sub.First, sub.Last, sub.Summary.Extent
		default:
			total.First, total.Last = min(total.First, sub.First), max(total.Last, sub.Last)
			a, b := total.Extent, sub.Summary.Extent
			total.Extent = geo.Box{
				West: min(a.West, b.West), South: min(a.South, b.South), East: max(a.East, b.East), North: max(a.North, b.North),
			}
		}
	}
	slices.Sort(total.Attrs)
	total.Attrs = slices.Compact(total.Attrs)
	return total
}

// Describe describes one stream.
func (c *Coordinator) Describe(ctx context.Context, name string) (described Stream, err error) {
	err = c.withCurrent(ctx, func(view *catalog.View) error {
		if err := view.Require(name); err != nil {
			return err
		}
		stream, _ := view.Stream(name)
		described, err = c.describe(ctx, view, stream)
		return err
	})
	return described, err
}

// DescribeAll describes every stream, by name.
func (c *Coordinator) DescribeAll(ctx context.Context) (all []Stream, err error) {
	err = c.withCurrent(ctx, func(view *catalog.View) error {
		all = nil
		for stream := range view.Streams() {
			described, err := c.describe(ctx, view, stream)
			if err != nil {
				return err
			}
			all = append(all, described)
		}
		return nil
	})
	return all, err
}

// withCurrent tries again while a group finds the view stale.
func (c *Coordinator) withCurrent(ctx context.Context, try func(*catalog.View) error) error {
	for {
		view, err := c.Catalog.Current(ctx)
		if err != nil {
			return err
		}
		if err := c.whyStale(ctx, view, false, try(view)); !errors.Is(err, group.ErrStale) {
			return err
		}
	}
}

func (c *Coordinator) describe(ctx context.Context, view *catalog.View, stream catalog.Stream) (Stream, error) {
	shards := meet(view, stream.Name, query.Selection{})
	var mu sync.Mutex
	byID := make(map[uint64]group.Description)
	var damage error
	err := each(ctx, byGroup(shards...), func(ctx context.Context, t task) error {
		described, damaged, err := c.describeSound(ctx, t.group, t.read(false))
		mu.Lock()
		defer mu.Unlock()
		damage = cmp.Or(damage, damaged)
		for i, d := range described {
			byID[t.subdomains[i].ID] = d
		}
		return err
	})
	s := Stream{Stream: stream, Shards: len(shards), Damage: damage}
	for _, shard := range shards {
		for _, sub := range shard.Subdomains {
			s.Subdomains = append(s.Subdomains, Subdomain{Subdomain: sub, Description: byID[sub.ID]})
		}
	}
	if err != nil {
		return s, err
	}
	return s, c.leaveOutErased(ctx, view, s)
}

// describeSound describes as empty each subdomain that is too damaged to be counted, and returns the first such damage.
func (c *Coordinator) describeSound(ctx context.Context, id uint64, read group.Read) (described []group.Description, damage, err error) {
	described, err = c.Groups.Describe(ctx, id, read)
	if !errors.Is(err, lsmoctree.ErrDamaged) {
		return described, nil, err
	}
	described = nil
	for _, subdomain := range read.Subdomains {
		alone := read
		alone.Subdomains = []uint64{subdomain}
		one, err := c.Groups.Describe(ctx, id, alone)
		if errors.Is(err, lsmoctree.ErrDamaged) {
			one, damage = []group.Description{{Summary: lsmoctree.Summary{Empty: true}}}, cmp.Or(damage, err)
		} else if err != nil {
			return nil, nil, err
		}
		described = append(described, one...)
	}
	return described, damage, nil
}
