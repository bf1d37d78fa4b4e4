package coordinator

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/octrail/octrail/internal/wait"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

const (
	// maxSkew is how far apart clocks may be and still agree.
	maxSkew = time.Minute

	// removalLag is how long a clock may be wrong before it costs points. Removal also
	// moves in steps of this, since each step rewrites the tables at the cutoff.
	removalLag = time.Hour

	firstExpiryAfter = time.Minute
	expireEvery      = 10 * time.Minute
)

// live leaves out of a selection the points that have expired. Every selection
// passes through it on its way to the groups.
func (r *reading) live(sel query.Selection) query.Selection {
	cutoff := r.cutoff()
	if from, to := sel.Span(); from < min(cutoff, to) {
		sel.From = new(time.UnixMicro(min(cutoff, to)))
	}
	return sel
}

// cutoff is the time before which points have expired.
func (r *reading) cutoff() int64 {
	stream, _ := r.view.Stream(r.stream)
	return stream.Cutoff(time.Now())
}

// agree returns a time that most of so many voters have reached, and whether their
// clocks are that close. If not, it is the earliest clock, of which there must be one.
func agree(clocks []time.Time, voters int) (now time.Time, agreed bool) {
	slices.SortFunc(clocks, time.Time.Compare)
	for i := 0; i+voters/2 < len(clocks); i++ {
		if clocks[i+voters/2].Sub(clocks[i]) <= maxSkew {
			return clocks[i], true
		}
	}
	return clocks[0], false
}

func (e *Eraser) now(ctx context.Context, view *catalog.View) (now time.Time, agreed bool, err error) {
	clocks := e.Cluster.Clocks(ctx, view.Voters, 0)
	if len(clocks) <= len(view.Voters)/2 { // the one that answers may be the fast one
		return now, false, errors.Join(ctx.Err(), fmt.Errorf("%w: most of its voters do not tell the time", catalog.ErrUnavailable))
	}
	now, agreed = agree(clocks, len(view.Voters))
	return now, agreed, nil
}

// Configure changes a stream's settings, and returns once the nodes that are up go by them.
func (e *Eraser) Configure(ctx context.Context, name string, to catalog.Settings) error {
	view, err := e.Coordinator.Catalog.Current(ctx)
	if err != nil {
		return err
	}
	if err := view.Require(name); err != nil {
		return err
	}
	// Clocks that disagree must not keep anyone from lengthening a retention.
	now, _, err := e.now(ctx, view)
	if err != nil {
		return err
	}
	stream, _ := view.Stream(name)
	if err := e.Catalog.Configure(ctx, stream, to, now); err != nil {
		return err
	}
	view = e.Coordinator.Catalog.View()
	var nodes []string
	for _, n := range view.Members(0) {
		nodes = append(nodes, n.ID)
	}
	e.Cluster.Clocks(ctx, nodes, view.Index)
	return nil
}

// KeepExpiring removes expired points whenever this node leads the catalog, until ctx ends.
func (e *Eraser) KeepExpiring(ctx context.Context, logger *slog.Logger) {
	for rest := firstExpiryAfter; wait.For(ctx, rest); rest = expireEvery {
		if !e.Catalog.Leads() {
			continue
		}
		if _, err := e.expireAll(ctx, "", behind); err != nil && ctx.Err() == nil {
			logger.Warn("expired points are hidden, but could not be removed yet", "error", err)
		}
	}
}

func behind(now time.Time) time.Time { return now.Add(-removalLag).Truncate(removalLag) }

// expireAll removes what had expired in a stream, or in all if it is "", as of a time
// that follows from the agreed one. It reports false if a transfer kept it from some.
func (e *Eraser) expireAll(ctx context.Context, name string, asOf func(now time.Time) time.Time) (whole bool, err error) {
	view, err := e.Coordinator.Catalog.Current(ctx)
	if err != nil {
		return false, err
	}
	streams := slices.DeleteFunc(slices.Collect(view.Streams()), func(s catalog.Stream) bool {
		return name != "" && s.Name != name || len(below(view, s.Name, s.Cutoff(time.Now()))) == 0
	})
	if len(streams) == 0 {
		return true, nil
	}
	now, agreed, err := e.now(ctx, view)
	if err != nil {
		return false, err
	} else if !agreed {
		return false, catalog.Refuse("expired points are removed only when most of the catalog's voters are up and their clocks "+
			"within %v of each other; see `octrail admin status`, and set the clocks", maxSkew)
	}
	whole = true
	for _, s := range streams {
		done, failure := e.expire(ctx, s, asOf(now))
		whole, err = whole && done, errors.Join(err, failure)
	}
	return whole, err
}

func (e *Eraser) expire(ctx context.Context, s catalog.Stream, now time.Time) (whole bool, err error) {
	if err := e.Catalog.Expire(ctx, s, now); err != nil {
		return false, err
	}
	view := e.Coordinator.Catalog.View()
	if !view.Has(s) {
		return true, nil
	}
	s, _ = view.Stream(s.Name)
	subs := below(view, s.Name, s.Floor())
	still := slices.DeleteFunc(slices.Clone(subs), view.IsMoving)
	err = each(ctx, byGroup(catalog.Shard{Subdomains: still}), func(ctx context.Context, t task) error {
		entry, err := group.ExpireEntry(t.read(false).Subdomains, s.Floor())
		if err == nil {
			_, err = e.Cluster.Apply(ctx, t.group, entry)
		}
		return err
	})
	if errors.Is(err, group.ErrStale) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	// A transfer that began meanwhile may have copied the points first.
	if view, err = e.Coordinator.Catalog.Current(ctx); err != nil {
		return false, err
	}
	return slices.Equal(still, below(view, s.Name, s.Floor())) && !slices.ContainsFunc(still, view.IsMoving), nil
}

// below returns the subdomains of a stream that may hold points before a time.
func below(view *catalog.View, stream string, before int64) (subs []catalog.Subdomain) {
	if before > point.MinTime {
		for _, shard := range meet(view, stream, query.Selection{To: new(time.UnixMicro(before))}) {
			subs = append(subs, shard.Subdomains...)
		}
	}
	return subs
}
