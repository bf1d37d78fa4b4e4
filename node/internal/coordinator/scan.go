package coordinator

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/octrail/octrail/hilbert"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/scheduler"
)

// ErrInterrupted means that a subdomain went away after part of it had been given,
// which cannot be taken back.
var ErrInterrupted = errors.New("the stream was dropped during the query, or a part of it expired, or moved while it was compacted or a node failed, so the answer is not whole")

// errDropped lets a query that has given nothing yet begin again.
var errDropped = fmt.Errorf("the stream was dropped, and is %w", group.ErrStale)

// scan gives take the selected points of some subdomains, each once, in batches as
// they come. A group holds the lock while its batch is taken, so the others wait.
//
// A group lets a search that has begun finish, though its subdomains are transferred.
// For those that have gone before, scan asks their successors, about just the same space.
func (r *reading) scan(ctx context.Context, tasks []task, req group.SearchRequest, take func(*point.Batch) error) error {
	var only []scheduler.Extent // nil for all that the subdomains cover
	for {
		gone, err := r.scanOnce(ctx, tasks, req, only, take)
		if err != nil || len(gone) == 0 {
			return err
		}
		view, err := r.refresh(ctx)
		if err != nil {
			return err
		}
		if then, _ := r.view.Stream(r.stream); !view.Has(then) {
			return errDropped
		}
		r.view = view
		tasks, only = successors(meet(view, r.stream, req.Selection), within(gone, only))
	}
}

// scanOnce returns the extents of the subdomains that it found gone.
func (r *reading) scanOnce(ctx context.Context, tasks []task, req group.SearchRequest, only []scheduler.Extent,
	take func(*point.Batch) error,
) (gone []scheduler.Extent, err error) {
	req.Selection = r.live(req.Selection)
	cutoff := r.cutoff()
	if only != nil { // a group's limit would count points that are not wanted
		req.Limit, req.Earliest, req.Packed = NoLimit, false, false
	}
	err = r.ask(ctx, tasks, func(ctx context.Context, t task, read group.Read) error {
		var reached group.Progress
		req := req
		req.Read = read
		// A packed leaf brings along points that are not selected, which must not be expired ones.
		req.Packed = req.Packed && !slices.ContainsFunc(t.subdomains, func(sub catalog.Subdomain) bool { return sub.Shape.From < cutoff })
		stats, err := r.Groups.Search(ctx, t.group, req, func(b *point.Batch, p group.Step) error {
			if reached, b = p.Progress, clip(b, only); b.Len()+len(p.Pack) == 0 {
				return nil
			}
			r.mu.Lock()
			defer r.mu.Unlock()
			if len(p.Pack) > 0 {
				if err := r.takePack(p.Pack); err != nil || b.Len() == 0 {
					return err
				}
			}
			return take(b)
		})
		if errors.Is(err, group.ErrStale) && len(reached.Path) > 0 {
			return ErrInterrupted
		}
		err = r.whyStale(ctx, r.view, r.Stale, err)
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.outcome.Add(stats); !errors.Is(err, group.ErrStale) {
			return err
		}
		for _, sub := range t.subdomains[reached.Done:] {
			gone = append(gone, sub.Extent())
		}
		return nil
	})
	return gone, err
}

// within returns what some extents share with others, or all of them if the others are nil.
func within(extents, others []scheduler.Extent) (shared []scheduler.Extent) {
	if others == nil {
		return extents
	}
	for _, e := range extents {
		for _, other := range others {
			if both, overlap := e.Intersect(other); overlap {
				shared = append(shared, both)
			}
		}
	}
	return shared
}

// successors returns the tasks that cover some extents. If they cover more, as
// after a merge, it also returns the extents, to clip them to.
func successors(shards []catalog.Shard, wanted []scheduler.Extent) (tasks []task, only []scheduler.Extent) {
	for i, shard := range shards {
		shards[i].Subdomains = slices.DeleteFunc(slices.Clone(shard.Subdomains), func(sub catalog.Subdomain) bool {
			shared := within(wanted, []scheduler.Extent{sub.Extent()})
			if whole, _ := scheduler.Join(shared...); len(shared) > 0 && (len(shared) > 1 || whole != sub.Extent()) {
				only = wanted
			}
			return len(shared) == 0
		})
	}
	return byGroup(shards...), only
}

func clip(b *point.Batch, only []scheduler.Extent) *point.Batch {
	if only == nil {
		return b
	}
	var rows []uint32
	for row, micros := range b.Time {
		value := hilbert.Value(b.Lon[row], b.Lat[row])
		if slices.ContainsFunc(only, func(e scheduler.Extent) bool { return e.Contains(micros, value) }) {
			rows = append(rows, uint32(row))
		}
	}
	clipped := new(point.Batch)
	clipped.AppendRows(b, rows)
	return clipped
}
