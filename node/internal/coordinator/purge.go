package coordinator

import (
	"context"
	"time"
)

// dropWithin is how long dropping a stream waits for replicas to let go of its retirees.
// One that is slower, or down, does so by itself within the hour.
const dropWithin = 3 * time.Second

// Purge is Compact, after which nothing that was deleted or had expired before the
// call is in any file of a replica that is up.
func (e *Eraser) Purge(ctx context.Context, stream string) (bytes int64, err error) {
	for whole := false; !whole; {
		if whole, err = e.expireAll(ctx, stream, func(now time.Time) time.Time { return now }); err != nil {
			return 0, err
		}
		// A transfer's targets have what was copied before a delete, until it is undone.
		if err := e.Catalog.AwaitCopies(ctx, stream); err != nil {
			return 0, err
		}
	}
	if bytes, err = e.Coordinator.Compact(ctx, stream); err != nil {
		return 0, err
	}
	return bytes, e.scour(ctx, stream, false)
}

// DropStream removes a stream, and the sources of its transfers that are kept for readers.
// The catalog no longer knows where those are.
func (e *Eraser) DropStream(ctx context.Context, name string) error {
	if err := e.Catalog.DropStream(ctx, name); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, dropWithin)
	defer cancel()
	_ = e.scour(ctx, name, true)
	return nil
}

func (e *Eraser) scour(ctx context.Context, stream string, onlyRetirees bool) error {
	return each(ctx, withEveryGroup(e.Coordinator.Catalog.View(), nil), func(ctx context.Context, t task) error {
		return e.Cluster.Scour(ctx, t.group, stream, onlyRetirees)
	})
}
