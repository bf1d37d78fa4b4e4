package coordinator

import (
	"context"
	"slices"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// leaveOutErased makes a stream's total that of the points which a query would find.
// A tree's summary takes in expired points, and its bounds deleted ones, until a merge.
//
// Mending that takes a read of the subdomain. One that has only deletes is spared it
// if others reach as far on every side, so the ends of the stream go first.
func (c *Coordinator) leaveOutErased(ctx context.Context, view *catalog.View, s Stream) error {
	live := (&reading{Coordinator: c, stream: s.Name, view: view}).live(query.Selection{})
	cutoff, _ := live.Span()
	var exact group.Description
	exact.Empty = true
	for i := range s.Subdomains {
		if i%2 == 1 {
			i = 2*len(s.Subdomains) - i
		}
		sub := &s.Subdomains[i/2]
		switch {
		case sub.Points == 0 || sub.Last < cutoff:
			sub.Points, sub.Empty = 0, true
		case sub.First < cutoff || sub.Deletes > 0 && !encloses(exact, sub.Description):
			if err := c.measure(ctx, sub, live); err != nil {
				return err
			}
		}
		sum := Stream{Subdomains: []Subdomain{{Description: exact}, *sub}}
		exact = sum.Total()
	}
	return nil
}

func encloses(outer, inner group.Description) bool {
	return !outer.Empty && outer.First <= inner.First && inner.Last <= outer.Last && outer.Extent.Relate(inner.Extent) == geo.Inside
}

// measure sets a subdomain's count and bounds to those of its selected points.
func (c *Coordinator) measure(ctx context.Context, sub *Subdomain, sel query.Selection) error {
	d := &sub.Description
	d.Points, d.First, d.Last = 0, point.MaxTime, point.MinTime
	d.Extent = geo.Box{West: geo.MaxLon, South: geo.MaxLat, East: -geo.MaxLon, North: -geo.MaxLat}
	req := group.SearchRequest{Read: group.Read{Subdomains: []uint64{sub.ID}}, Selection: sel, Attrs: query.Attrs{Only: true}, Limit: NoLimit}
	_, err := c.Groups.Search(ctx, sub.Group, req, func(b *point.Batch, _ group.Step) error {
		if e := &d.Extent; b.Len() > 0 {
			d.Points += int64(b.Len())
			d.First, d.Last = min(d.First, slices.Min(b.Time)), max(d.Last, slices.Max(b.Time))
			e.West, e.East = min(e.West, slices.Min(b.Lon)), max(e.East, slices.Max(b.Lon))
			e.South, e.North = min(e.South, slices.Min(b.Lat)), max(e.North, slices.Max(b.Lat))
		}
		return nil
	})
	d.Empty = d.Points == 0
	return err
}
