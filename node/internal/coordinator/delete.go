package coordinator

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/query"
	"github.com/octrail/octrail/scheduler"
)

// ErasingCatalog is what removing points needs of the catalog, besides its views.
type ErasingCatalog interface {
	Leads() bool
	DropStream(ctx context.Context, name string) error
	Configure(ctx context.Context, s catalog.Stream, to catalog.Settings, now time.Time) error
	Expire(ctx context.Context, s catalog.Stream, now time.Time) error
	AwaitCopies(ctx context.Context, stream string) error
}

// ErasingCluster is what removing points needs of the groups and of other nodes.
type ErasingCluster interface {
	// Apply is for an entry that may be repeated, and ApplyOnce for one that may not.
	Apply(ctx context.Context, group uint64, entry group.Entry) (index uint64, err error)
	ApplyOnce(ctx context.Context, group uint64, entry group.Entry) (group.Result, error)
	Scour(ctx context.Context, group uint64, stream string, onlyRetirees bool) error
	// Clocks leaves out the nodes that do not soon have an entry of the catalog.
	Clocks(ctx context.Context, nodes []string, after uint64) []time.Time
}

// Eraser removes points: from answers, and from files. It is safe for concurrent use.
type Eraser struct {
	Coordinator *Coordinator
	Catalog     ErasingCatalog
	Cluster     ErasingCluster
}

// Delete removes the selected points. If it fails, it may have removed any of them, or may yet.
//
// No place has the delete applied twice, which would remove what was written there in
// between. So only what a subdomain has refused, being frozen or gone, is sent again: to
// whichever subdomains cover that extent once the transfer has ended, and clipped to it.
func (e *Eraser) Delete(ctx context.Context, stream string, sel query.Selection) error {
	views := e.Coordinator.Catalog
	view, err := views.Current(ctx)
	if err != nil {
		return err
	}
	if err := view.Require(stream); err != nil {
		return err
	}
	var only []scheduler.Extent // nil for everywhere
	for named, _ := view.Stream(stream); view.Has(named); {
		if only, err = e.deleteOnce(ctx, byGroup(meet(view, stream, sel)...), sel, only); err != nil || len(only) == 0 {
			return err
		}
		if view, err = views.AwaitTurn(ctx, view.Turn); err != nil {
			return err
		}
	}
	return nil // the stream has been dropped, points and all
}

// deleteOnce returns the extents that were refused. A group that fails stops no other.
func (e *Eraser) deleteOnce(ctx context.Context, tasks []task, sel query.Selection, only []scheduler.Extent) (refused []scheduler.Extent, err error) {
	var mu sync.Mutex
	_ = each(ctx, tasks, func(ctx context.Context, t task) error {
		extents, failure := e.deleteIn(ctx, t, sel, only)
		mu.Lock()
		defer mu.Unlock()
		refused, err = append(refused, extents...), errors.Join(err, failure)
		return nil
	})
	return refused, err
}

func (e *Eraser) deleteIn(ctx context.Context, t task, sel query.Selection, only []scheduler.Extent) (refused []scheduler.Extent, err error) {
	var parts []group.DeletePart
	var extents []scheduler.Extent
	for _, sub := range t.subdomains {
		for _, extent := range within([]scheduler.Extent{sub.Extent()}, only) {
			part := group.DeletePart{Subdomain: sub.ID}
			if extent != sub.Extent() {
				part.Only = &extent
			}
			parts, extents = append(parts, part), append(extents, extent)
		}
	}
	if len(parts) == 0 {
		return nil, nil
	}
	entry, err := group.DeleteEntry(sel, parts)
	if err != nil {
		return nil, err
	}
	result, err := e.Cluster.ApplyOnce(ctx, t.group, entry)
	if errors.Is(err, group.ErrStale) { // the whole group has gone
		return extents, nil
	}
	for _, i := range result.Refused {
		refused = append(refused, extents[i])
	}
	return refused, err
}
