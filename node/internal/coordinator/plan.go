package coordinator

import (
	"slices"
	"sync"
	"time"

	"github.com/octrail/octrail/hilbert"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// coverRanges is how finely a region is turned into Hilbert ranges. Too few would
// ask a group that has nothing in the region; more take longer to work out.
const coverRanges = 32

// meet returns the shards that a selection meets, in time order, each with only
// the subdomains that it meets. One that is not active has no points.
func meet(view *catalog.View, stream string, sel query.Selection) []catalog.Shard {
	from, to := sel.Span()
	if from >= to {
		return nil
	}
	var met []catalog.Shard
	// It is worked out only if a shard is cut in space.
	cover := sync.OnceValue(func() []hilbert.Range { return hilbert.Cover(sel, coverRanges) })
	missed := func(sub catalog.Subdomain) bool {
		if sub.State != catalog.Active || sub.Shape.To <= from || to <= sub.Shape.From {
			return true
		}
		return sub.Hilbert != hilbert.All() && !slices.ContainsFunc(cover(), sub.Hilbert.Overlaps)
	}
	for shard := range view.Shards(stream, from, to) {
		if slices.ContainsFunc(shard.Subdomains, missed) {
			shard.Subdomains = slices.DeleteFunc(slices.Clone(shard.Subdomains), missed)
		}
		if len(shard.Subdomains) > 0 {
			met = append(met, shard)
		}
	}
	return met
}

// during narrows a selection to the times [from, to).
func during(sel query.Selection, from, to int64) query.Selection {
	ownFrom, ownTo := sel.Span()
	to = max(min(to, ownTo), point.MinTime)
	sel.From, sel.To = new(time.UnixMicro(min(max(from, ownFrom), to))), new(time.UnixMicro(to))
	return sel
}

// anywhere returns a selection without its conditions on position.
func anywhere(sel query.Selection) query.Selection {
	sel.Box, sel.Circle, sel.Within = nil, nil, nil
	return sel
}

// task is the subdomains to ask one group about.
type task struct {
	group      uint64
	subdomains []catalog.Subdomain
}

func (t task) read(stale bool) group.Read {
	read := group.Read{Subdomains: make([]uint64, len(t.subdomains)), Stale: stale}
	for i, sub := range t.subdomains {
		read.Subdomains[i], read.Transferred = sub.ID, read.Transferred || sub.Transferred
	}
	return read
}

func byGroup(shards ...catalog.Shard) []task {
	var tasks []task
	for _, shard := range shards {
		for _, sub := range shard.Subdomains {
			i := slices.IndexFunc(tasks, func(t task) bool { return t.group == sub.Group })
			if i < 0 {
				i, tasks = len(tasks), append(tasks, task{group: sub.Group})
			}
			tasks[i].subdomains = append(tasks[i].subdomains, sub)
		}
	}
	return tasks
}

// finish adds to the groups' statistics what only the coordinator knows.
func (r *reading) finish(tasks []task, returned int64) {
	stats := &r.outcome.Stats
	stats.Groups, stats.Subdomains, stats.PointsReturned = int64(len(tasks)), 0, returned
	for _, t := range tasks {
		stats.Subdomains += int64(len(t.subdomains))
	}
}
