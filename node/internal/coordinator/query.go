package coordinator

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"

	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// NoLimit is the Limit of a query that wants every point.
const NoLimit = math.MaxInt64

// ErrInterrupted means that a subdomain went away after part of an answer had
// been given, which cannot be taken back.
var ErrInterrupted = errors.New("the stream was dropped or rearranged during the query, so the answer is not whole")

// errEnough stops the groups once a query has reached its limit.
var errEnough = errors.New("limit reached")

// Query asks for points.
type Query struct {
	Stream    string
	Selection query.Selection
	Attrs     query.Attrs
	Ordered   bool // by (time, id, lon, lat)
	Limit     int64
}

// Query calls begin with the names of the answer's attributes, and then emit
// with its points, one batch at a time, each good until emit returns. If it has
// to start over, which is only ever before the first emit, it calls begin again.
func (c *Coordinator) Query(ctx context.Context, q Query, begin func(attrs []string), emit func(*point.Batch) error) (query.Stats, error) {
	var stats query.Stats
	err := c.withShards(ctx, q.Stream, q.Selection, func(shards []catalog.Shard) error {
		tasks := byGroup(shards...)
		names, err := c.attrNames(ctx, tasks, q.Attrs)
		if err != nil {
			return err
		}
		begin(names)

		s := search{Coordinator: c, q: q, emit: emit}
		if q.Ordered {
			err = s.inOrder(ctx, shards)
		} else if q.Limit > 0 {
			err = s.scan(ctx, tasks, q.Limit, s.pass)
		}
		stats = finish(s.stats, tasks, s.returned)
		switch {
		case errors.Is(err, errEnough):
			return nil
		case errors.Is(err, group.ErrStale) && s.returned > 0:
			return ErrInterrupted
		}
		return err
	})
	return stats, err
}

func (c *Coordinator) attrNames(ctx context.Context, tasks []task, attrs query.Attrs) ([]string, error) {
	if attrs.Only {
		return attrs.Names, nil
	}
	var (
		mu  sync.Mutex
		all []string
	)
	err := c.ask(ctx, tasks, func(ctx context.Context, g Group, subdomains []uint64) error {
		names, err := g.AttrNames(ctx, subdomains)
		mu.Lock()
		defer mu.Unlock()
		all = append(all, names...)
		return err
	})
	slices.Sort(all)
	return slices.Compact(all), err
}

// search is one attempt at a query.
type search struct {
	*Coordinator
	q    Query
	emit func(*point.Batch) error

	mu       sync.Mutex // held by a group while its batch is taken, so the others wait
	stats    query.Stats
	returned int64
}

// scan gives take the groups' batches as they come, one at a time.
func (s *search) scan(ctx context.Context, tasks []task, limit int64, take func(*point.Batch) error) error {
	return s.ask(ctx, tasks, func(ctx context.Context, g Group, subdomains []uint64) error {
		req := group.SearchRequest{Subdomains: subdomains, Selection: s.q.Selection, Attrs: s.q.Attrs, Limit: limit}
		stats, err := g.Search(ctx, req, func(b *point.Batch) error {
			s.mu.Lock()
			defer s.mu.Unlock()
			return take(b)
		})
		s.mu.Lock()
		defer s.mu.Unlock()
		s.stats.Add(stats)
		return err
	})
}

// pass emits as much of a batch as the limit has room for.
func (s *search) pass(b *point.Batch) error {
	room := s.q.Limit - s.returned
	if room == 0 {
		return errEnough
	}
	if int64(b.Len()) > room {
		rows := make([]uint32, room)
		for i := range rows {
			rows[i] = uint32(i)
		}
		head := new(point.Batch)
		head.AppendRows(b, rows)
		b = head
	}
	s.returned += int64(b.Len())
	if err := s.emit(b); err != nil || s.returned < s.q.Limit {
		return err
	}
	return errEnough
}

// inOrder sorts one shard at a time: shards do not overlap, so that orders them all.
func (s *search) inOrder(ctx context.Context, shards []catalog.Shard) error {
	for _, shard := range shards {
		if s.returned == s.q.Limit {
			break
		}
		if err := s.sortShard(ctx, shard); err != nil {
			return err
		}
	}
	return nil
}

func (s *search) sortShard(ctx context.Context, shard catalog.Shard) error {
	sorted := s.Sorting.NewSorter(s.q.Limit - s.returned)
	defer sorted.Close()
	if err := s.scan(ctx, byGroup(shard), NoLimit, sorted.Add); err != nil {
		return err
	}
	return sorted.Drain(ctx, s.pass)
}

// Count returns the number of selected points.
func (c *Coordinator) Count(ctx context.Context, stream string, sel query.Selection) (count int64, stats query.Stats, err error) {
	err = c.withShards(ctx, stream, sel, func(shards []catalog.Shard) error {
		count, stats = 0, query.Stats{}
		var mu sync.Mutex
		tasks := byGroup(shards...)
		err := c.ask(ctx, tasks, func(ctx context.Context, g Group, subdomains []uint64) error {
			n, work, err := g.Count(ctx, group.CountRequest{Subdomains: subdomains, Selection: sel})
			mu.Lock()
			defer mu.Unlock()
			count += n
			stats.Add(work)
			return err
		})
		stats = finish(stats, tasks, count)
		return err
	})
	return count, stats, err
}
