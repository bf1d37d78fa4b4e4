package ingest

import (
	"slices"
	"sort"

	"github.com/octrail/octrail/hilbert"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/point"
)

// route is the rows of a batch that go to one subdomain.
type route struct {
	subdomain catalog.Subdomain
	stream    uint64 // its number
	shard     uint64
	rows      []uint32 // ascending; nil for the whole batch
}

// routeBatch sends every row of a batch, which must have some, to a subdomain.
// Its times are from first to last. It fails if the view has no active shard for one of them.
func routeBatch(view *catalog.View, stream string, b *point.Batch, first, last int64) ([]route, bool) {
	if shard, found := view.ShardAt(stream, first); found && last < shard.To && len(shard.Subdomains) == 1 {
		return newShardRoutes(view, shard).routes, shard.Active()
	}
	var (
		met []*shardRoutes // in time order
		at  *shardRoutes   // of the previous row, which most often is the next one's too
	)
	for row, micros := range b.Time {
		if at == nil || micros < at.from || micros >= at.to {
			i := sort.Search(len(met), func(i int) bool { return micros < met[i].to })
			if i == len(met) || micros < met[i].from {
				shard, found := view.ShardAt(stream, micros)
				if !found || !shard.Active() {
					return nil, false
				}
				met = slices.Insert(met, i, newShardRoutes(view, shard))
			}
			at = met[i]
		}
		r := at.find(micros, b.Lon[row], b.Lat[row])
		r.rows = append(r.rows, uint32(row))
	}
	var routes []route
	for _, shard := range met {
		routes = append(routes, slices.DeleteFunc(shard.routes, func(r route) bool { return r.rows == nil })...)
	}
	return routes, true
}

// shardRoutes has a route for each subdomain of one shard.
type shardRoutes struct {
	from, to int64
	routes   []route
}

func newShardRoutes(view *catalog.View, shard catalog.Shard) *shardRoutes {
	stream, _ := view.Stream(shard.Stream)
	s := &shardRoutes{from: shard.From, to: shard.To}
	for _, sub := range shard.Subdomains {
		s.routes = append(s.routes, route{subdomain: sub, stream: stream.Number(), shard: shard.ID})
	}
	return s
}

func (s *shardRoutes) find(micros int64, lon, lat int32) *route {
	if len(s.routes) == 1 {
		return &s.routes[0]
	}
	value := hilbert.Value(lon, lat)
	for i := range s.routes {
		sub := &s.routes[i].subdomain
		if sub.Hilbert.Contains(value) && sub.Shape.From <= micros && micros < sub.Shape.To {
			return &s.routes[i]
		}
	}
	panic("ingest: the subdomains of a shard do not tile it")
}

// points returns the route's rows of b.
func (r route) points(b *point.Batch) *point.Batch {
	if r.rows == nil {
		return b
	}
	part := new(point.Batch)
	part.AppendRows(b, r.rows)
	return part
}
