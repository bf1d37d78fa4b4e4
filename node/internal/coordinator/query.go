package coordinator

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"sort"

	"github.com/octrail/octrail/internal/codec"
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

// A shard is sorted in slices of time, since some points read twice cost far less than
// a sort that outgrows the processor's cache, or spills. Slices are cut only so often:
// where points are sparse, each reads the same leaves again.
const (
	slicePoints = 1 << 18
	sliceParts  = 4
	sliceCuts   = 2
)

// errCrowded stops the groups once a slice has more than slicePoints.
var errCrowded = errors.New("too many points for one slice")

// errEnough stops the groups once a query has reached its limit.
var errEnough = errors.New("limit reached")

// Query asks for points.
type Query struct {
	Stream    string
	Selection query.Selection
	Attrs     query.Attrs
	Ordered   bool // by (time, id, lon, lat)
	Limit     int64
	After     *point.Batch // if Ordered: only what follows its one point
	ReadOptions

	// EmitPack, if set, may be given some of an answer that has no order or limit, as a codec pack.
	EmitPack func([]byte) error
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
		if q.Limit > 0 && q.Ordered {
			err = s.inOrder(ctx)
		} else if q.Limit > 0 {
			req := group.SearchRequest{Selection: q.Selection, Attrs: q.Attrs, Limit: q.Limit, Packed: q.EmitPack != nil && q.Limit == NoLimit}
			r.takePack = s.passPack
			err = s.scan(ctx, tasks, req, s.pass)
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
	last     *point.Batch // the point that reached the limit of an ordered query
}

// pass emits as much of a batch as the limit has room for. An ordered query goes
// on until it has seen one point more, so that it can say whether there is any.
func (s *search) pass(b *point.Batch) error {
	room := s.q.Limit - s.returned
	isCut := int64(b.Len()) > room
	if isCut {
		b = rowsOf(b, 0, int(room))
	}
	if s.returned += int64(b.Len()); b.Len() > 0 {
		if err := s.emit(b); err != nil || s.returned < s.q.Limit {
			return err
		}
		s.last = rowsOf(b, b.Len()-1, b.Len())
	}
	if isCut && s.q.Ordered {
		s.outcome.Cut = s.last
	}
	if isCut || !s.q.Ordered && s.returned == s.q.Limit {
		return errEnough
	}
	return nil
}

func (s *search) passPack(pack []byte) error {
	s.returned += int64(codec.PackRows(pack))
	return s.q.EmitPack(pack)
}

func rowsOf(b *point.Batch, from, to int) *point.Batch {
	rows := make([]uint32, to-from)
	for i := range rows {
		rows[i] = uint32(from + i)
	}
	some := new(point.Batch)
	some.AppendRows(b, rows)
	return some
}

// inOrder takes the instant of the point to go on after by itself, since a group's limit
// would count the points of that instant which have been given already.
func (s *search) inOrder(ctx context.Context) error {
	sel, after := s.q.Selection, s.q.After
	if after == nil {
		return s.byTime(ctx, sel, s.wanted, s.pass)
	}
	at := after.Time[0]
	err := s.byTime(ctx, during(sel, at, at+1), func() int64 { return NoLimit }, func(b *point.Batch) error {
		first := sort.Search(b.Len(), func(row int) bool { return point.Compare(b, row, after, 0) > 0 })
		return s.pass(rowsOf(b, first, b.Len()))
	})
	if err != nil {
		return err
	}
	return s.byTime(ctx, during(sel, at+1, math.MaxInt64), s.wanted, s.pass)
}

func (s *search) wanted() int64 { return min(s.q.Limit-s.returned, NoLimit-1) + 1 }

// byTime sorts one shard at a time: shards do not overlap, so that orders them all.
func (s *search) byTime(ctx context.Context, sel query.Selection, limit func() int64, take func(*point.Batch) error) error {
	return s.eachShard(sel, func(shard catalog.Shard) error {
		return s.sortShard(ctx, shard, group.SearchRequest{Selection: sel, Attrs: s.q.Attrs, Limit: limit()}, take)
	})
}

// eachShard visits, in time order, the shards that a selection meets.
func (r *reading) eachShard(sel query.Selection, visit func(catalog.Shard) error) error {
	planned := r.view
	for _, shard := range meet(planned, r.stream, sel) {
		r.view = planned // which the shard is of, whatever the last one went on to
		if err := visit(shard); err != nil {
			return err
		}
	}
	return nil
}

// sortShard gives take the first points of a shard, up to the request's limit, in order.
func (r *reading) sortShard(ctx context.Context, shard catalog.Shard, req group.SearchRequest, take func(*point.Batch) error) error {
	if req.Earliest = req.Limit <= maxPushedLimit; req.Earliest {
		return r.sortSlice(ctx, shard, req, 0, take)
	}
	req.Limit = NoLimit // take stops it
	return r.sortSlice(ctx, shard, req, sliceCuts, take)
}

// sortSlice sorts the selected times of a shard. If they hold too many points, and it
// may cut them again, it gives up and takes their parts in turn.
func (r *reading) sortSlice(ctx context.Context, shard catalog.Shard, req group.SearchRequest, cuts int, take func(*point.Batch) error) error {
	sorted, planned, points := r.Sorting.NewSorter(req.Limit), r.view, 0
	defer sorted.Close()
	err := r.scan(ctx, byGroup(shard), req, func(b *point.Batch) error {
		if points += b.Len(); points > cmp.Or(r.slicePoints, slicePoints) && cuts > 0 {
			return errCrowded
		}
		return sorted.Add(b)
	})
	if err == nil {
		return sorted.Drain(ctx, take)
	}
	if !errors.Is(err, errCrowded) {
		return err
	}
	sorted.Close()
	whole := during(req.Selection, shard.From, shard.To)
	from, to := whole.Span()
	for length := (to-from)/sliceParts + 1; from < to; from += length {
		r.view, req.Selection = planned, during(whole, from, from+length)
		if err := r.sortSlice(ctx, shard, req, cuts-1, take); err != nil {
			return err
		}
	}
	return nil
}
