package coordinator

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// NoLimit is the Limit of a query that wants every point.
const NoLimit = math.MaxInt64

// maxPushedLimit is the largest limit for which an ordered query has each group
// sort too. Past it, that costs more than sending what is not wanted.
const maxPushedLimit = 100_000

// errEnough stops the groups once a query has reached its limit.
var errEnough = errors.New("limit reached")

// Query asks for points.
type Query struct {
	Stream    string
	Selection query.Selection
	Attrs     query.Attrs
	Ordered   bool // by (time, id, lon, lat)
	Limit     int64
	ReadOptions
}

// Query calls begin with the names of the answer's attributes, and then emit
// with its points, one batch at a time, each good until emit returns. If it has
// to start over, which is only ever before the first emit, it calls begin again.
func (c *Coordinator) Query(ctx context.Context, q Query, begin func(attrs []string), emit func(*point.Batch) error) (Outcome, error) {
	return c.withShards(ctx, q.Stream, q.Selection, q.ReadOptions, func(r *reading, shards []catalog.Shard) error {
		tasks := byGroup(shards...)
		names, err := r.attrNames(ctx, tasks, q.Attrs)
		if err != nil {
			return err
		}
		begin(names)

		s := search{reading: r, q: q, emit: emit}
		if q.Ordered {
			err = s.inOrder(ctx, shards)
		} else if q.Limit > 0 {
			err = s.scan(ctx, tasks, s.request(q.Limit, false), s.pass)
		}
		switch r.finish(tasks, s.returned); {
		case errors.Is(err, errEnough):
			return nil
		case errors.Is(err, group.ErrStale) && s.returned > 0:
			return ErrInterrupted
		}
		return err
	})
}

func (r *reading) attrNames(ctx context.Context, tasks []task, attrs query.Attrs) (all []string, err error) {
	if attrs.Only {
		return attrs.Names, nil
	}
	err = r.ask(ctx, tasks, func(ctx context.Context, t task, read group.Read) error {
		names, err := r.Groups.AttrNames(ctx, t.group, read)
		r.mu.Lock()
		defer r.mu.Unlock()
		all = append(all, names...)
		return err
	})
	slices.Sort(all)
	return slices.Compact(all), err
}

// search is one attempt at a query.
type search struct {
	*reading
	q        Query
	emit     func(*point.Batch) error
	returned int64
}

func (s *search) request(limit int64, earliest bool) group.SearchRequest {
	return group.SearchRequest{Selection: s.q.Selection, Attrs: s.q.Attrs, Limit: limit, Earliest: earliest}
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
	planned := s.view
	for _, shard := range shards {
		if s.returned == s.q.Limit {
			break
		}
		s.view = planned // which the shard is of, whatever the last one went on to
		if err := s.sortShard(ctx, shard); err != nil {
			return err
		}
	}
	return nil
}

func (s *search) sortShard(ctx context.Context, shard catalog.Shard) error {
	limit := s.q.Limit - s.returned
	sorted := s.Sorting.NewSorter(limit)
	defer sorted.Close()
	if limit > maxPushedLimit {
		limit = NoLimit
	}
	if err := s.scan(ctx, byGroup(shard), s.request(limit, limit != NoLimit), sorted.Add); err != nil {
		return err
	}
	return sorted.Drain(ctx, s.pass)
}

// Count counts the selected points, as the outcome's PointsReturned.
func (c *Coordinator) Count(ctx context.Context, stream string, sel query.Selection, options ReadOptions) (Outcome, error) {
	return c.withShards(ctx, stream, sel, options, func(r *reading, shards []catalog.Shard) error {
		var count int64
		tasks := byGroup(shards...)
		err := r.ask(ctx, tasks, func(ctx context.Context, t task, read group.Read) error {
			n, work, err := c.Groups.Count(ctx, t.group, read, r.live(sel))
			r.mu.Lock()
			defer r.mu.Unlock()
			if err == nil {
				count += n
				r.outcome.Add(work)
			}
			return err
		})
		r.finish(tasks, count)
		return err
	})
}
