package group

import (
	"context"
	"errors"
	"slices"

	"github.com/octrail/octrail/internal/gather"
	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// Only an object that has been in a region can end there. Finding those first pays if that
// reads at most so many points, and so small a share of those in the same times.
const maxVisitorPoints, maxVisitorShare = 1 << 18, 3

// minDepartures is how many visitors make it faster to look for those that have left than for each one's end.
const minDepartures = 64

// eachTree visits some trees, from that end of time which is wanted.
type eachTree func(visit func(*lsmoctree.Tree) error) error

var errCrowded = errors.New("the region has too many points")

// visitors finds the objects whose last point may lie in some regions.
type visitors struct {
	each   eachTree
	budget query.Budget
	stats  *query.Stats
	inside query.Selection
}

// find returns, by id, a point of each, or errCrowded if they are not worth finding.
// It reports whether those are sure to be their last points, whole.
func (v *visitors) find(ctx context.Context, anywhere query.Selection) (_ *point.Batch, areEnds bool, err error) {
	if v.inside.Where = nil; len(v.inside.IDs) > 0 || v.inside.Box == nil && v.inside.Circle == nil && v.inside.Within == nil {
		return nil, false, errCrowded
	}
	if err := v.checkCost(ctx, anywhere); err != nil {
		return nil, false, err
	}
	before, hasAttrs := v.state()
	isUnchanged := func() bool { now, _ := v.state(); return now == before }
	seen, err := v.lastInside(ctx)
	if err != nil || seen.Len() < minDepartures || !isUnchanged() {
		return seen, false, err
	}
	left := make([]bool, seen.Len())
	// After a write or a delete, the two passes might together give what was never so.
	if err := v.each(func(t *lsmoctree.Tree) error { return t.Departures(ctx, v.inside, seen, left, v.stats) }); err != nil || !isUnchanged() {
		return seen, false, err
	}
	stayed := new(point.Batch)
	stayed.AppendRows(seen, slices.DeleteFunc(gather.Range(nil, 0, len(left)), func(row uint32) bool { return left[row] }))
	return stayed, !hasAttrs, nil
}

func (v *visitors) state() (changes int64, hasAttrs bool) {
	_ = v.each(func(t *lsmoctree.Tree) error {
		summary := t.Summary()
		changes, hasAttrs = changes+summary.Changes, hasAttrs || len(summary.Attrs) > 0
		return nil
	})
	return changes, hasAttrs
}

func (v *visitors) checkCost(ctx context.Context, anywhere query.Selection) error {
	var near, all int64
	err := v.each(func(t *lsmoctree.Tree) error {
		there, err := t.Cost(ctx, v.inside)
		if near += there; err == nil && near > maxVisitorPoints {
			return errCrowded
		}
		everywhere, allErr := t.Cost(ctx, anywhere)
		all += everywhere
		return errors.Join(err, allErr)
	})
	if err == nil && near*maxVisitorShare > all {
		return errCrowded
	}
	return err
}

// lastInside returns each object's last point inside the regions, without attributes.
func (v *visitors) lastInside(ctx context.Context) (*point.Batch, error) {
	ends := query.Ends{Budget: v.budget}
	err := v.each(func(t *lsmoctree.Tree) error {
		for b, err := range t.Search(ctx, v.inside, query.Attrs{Only: true}, v.stats) {
			if err == nil {
				ends.Add(b)
				err = ends.Reserve(0)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return ends.Selected(query.Selection{}), nil // ends is then garbage, and its share of the budget covers what follows
}
