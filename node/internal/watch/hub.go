package watch

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/coordinator"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

var (
	// ErrExpired means that writes which a watch has yet to give are no longer kept.
	ErrExpired = errors.New("start a new watch, with --from for what was missed")
	// ErrLimit means that a watch is past one.
	ErrLimit = errors.New("over the limit")
)

const (
	maxWatches = 10_000

	// A message costs far more than a point in it. So each watch rests after one, for
	// longer the more watches there are, which holds a node to about 5,000 a second.
	restPerWatch = 200 * time.Microsecond
	longestRest  = 250 * time.Millisecond
)

// Catalog is what watches need of the catalog.
type Catalog interface {
	View() *catalog.View
	Current(context.Context) (*catalog.View, error)
}

// Groups is group.Group's methods of the same names, for a group named by its id.
type Groups interface {
	Head(ctx context.Context, id uint64) (group.Followed, error)
	Follow(ctx context.Context, id uint64, req group.FollowRequest) (group.Followed, error)
}

// Store is coordinator.Coordinator's methods of the same names.
type Store interface {
	Query(context.Context, coordinator.Query, func([]string), func(*point.Batch) error) (coordinator.Outcome, error)
	Latest(context.Context, string, query.Selection, query.Latest, coordinator.ReadOptions, func([]string), func(*point.Batch) error) (coordinator.Outcome, error)
}

// Hub runs a node's watches. It is safe for concurrent use, and has no goroutines
// but while Watch is being called.
type Hub struct {
	catalog Catalog
	groups  Groups
	store   Store

	maxBytes int64
	bytes    atomic.Int64 // in all queues
	watches  atomic.Int64

	mu    sync.Mutex
	feeds map[uint64]*feed // by the number of their stream
}

// NewHub returns a hub whose queues hold about so many bytes in all.
func NewHub(c Catalog, groups Groups, store Store, queueBytes int64) *Hub {
	return &Hub{catalog: c, groups: groups, store: store, maxBytes: queueBytes, feeds: make(map[uint64]*feed)}
}

// Open returns how many watches there are.
func (h *Hub) Open() int64 { return h.watches.Load() }

// hasRoom lets a queue borrow what the others are not using, and always leaves it its share.
func (h *Hub) hasRoom(queueBytes int64) bool {
	return queueBytes < h.maxBytes/4 && (h.bytes.Load() < h.maxBytes || queueBytes*h.watches.Load() < h.maxBytes)
}

func (h *Hub) rest() time.Duration {
	return min(time.Duration(h.watches.Load()-1)*restPerWatch, longestRest)
}

// head is a cursor after every write that had been acknowledged at some moment.
type head struct {
	cursor
	vacant map[uint64]bool // the groups that held no subdomain
}

// head fails if the stream does not exist.
func (h *Hub) head(ctx context.Context, stream string) (*catalog.View, head, error) {
	for {
		view, err := h.catalog.Current(ctx)
		if err != nil {
			return nil, head{}, err
		}
		if err := view.Require(stream); err != nil {
			return nil, head{}, err
		}
		if now, err := h.headOf(ctx, view); !errors.Is(err, group.ErrStale) { // or else a group has just been removed
			return view, now, err
		}
	}
}

func (h *Hub) headOf(ctx context.Context, view *catalog.View) (now head, err error) {
	now.vacant = make(map[uint64]bool)
	for id := uint64(1); hasHad(view, id); id++ {
		at := group.Followed{Vacant: true}
		if g, found := view.Group(id); !found {
			at.Through = finished
		} else if g.Ready {
			if at, err = h.groups.Head(ctx, id); err != nil {
				return now, err
			}
		}
		now.cursor, now.vacant[id] = now.with(id, at.Through), at.Vacant
	}
	return now, nil
}

func hasHad(view *catalog.View, group uint64) bool {
	_, found := view.Group(group)
	return found || view.IsGone(group)
}

// join returns a stream's feed, and starts it from a head if there is none. The caller must leave it.
func (h *Hub) join(stream catalog.Stream, from head) *feed {
	h.mu.Lock()
	defer h.mu.Unlock()
	f := h.feeds[stream.Number()]
	if f == nil || f.ctx.Err() != nil {
		f = startFeed(h, stream, from)
		h.feeds[stream.Number()] = f
	}
	f.users++
	return f
}

func (h *Hub) leave(f *feed) {
	h.mu.Lock()
	f.users--
	isLast := f.users == 0
	if isLast && h.feeds[f.stream.Number()] == f {
		delete(h.feeds, f.stream.Number())
	}
	h.mu.Unlock()
	if isLast {
		f.fail(context.Canceled)
		f.running.Wait()
	}
}

// write is the points that one entry of a group's log has stored.
type write struct {
	place
	parts []group.Part
	bytes int
}

// follow is Groups.Follow, decoded.
func (h *Hub) follow(ctx context.Context, stream catalog.Stream, after place, until uint64) ([]write, group.Followed, error) {
	followed, err := h.groups.Follow(ctx, after.group, group.FollowRequest{Stream: stream.Number(), After: after.index, Until: until})
	if err != nil {
		return nil, followed, err
	}
	writes := make([]write, len(followed.Writes))
	for i, w := range followed.Writes {
		req, err := group.DecodeWrite(w.GetEntry())
		if err != nil {
			return nil, followed, fmt.Errorf("entry %d of group %d: %w", w.GetIndex(), after.group, err)
		}
		writes[i] = write{place{after.group, w.GetIndex()}, req.Parts, len(w.GetEntry())}
	}
	return writes, followed, nil
}

func errRemoved(id uint64) error {
	return fmt.Errorf("group %d has been removed, and its last writes are %w", id, group.ErrForgotten)
}
