package router

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/node/internal/peerpb"
)

// clockWithin is how long a node may take to tell the time.
const clockWithin = 2 * time.Second

// ApplyOnce has a group apply an entry that must not be repeated, full disks or not. It
// looks for another leader only while the entry has surely had no effect. That is also
// so after group.ErrStale; after any other error the outcome is unknown.
func (r *Router) ApplyOnce(ctx context.Context, id uint64, entry group.Entry) (group.Result, error) {
	var unknown error
	result, err := onLeader(ctx, r, id, func(node string) (group.Result, error) {
		pending, err := r.propose(ctx, node, id, entry)
		if err != nil {
			return group.Result{}, err
		}
		result, err := answer(ctx, pending)
		if mayPass(err) && !errors.Is(err, group.ErrNotLeader) {
			unknown, err = err, nil // which ends the tries
		}
		return result, err
	})
	if unknown != nil {
		r.failed(id)
		return result, r.unavailable(id, unknown)
	}
	return result, err
}

// Scour is group.Group's Scour, or only its DropRetirees, on every replica that is up.
func (r *Router) Scour(ctx context.Context, id uint64, stream string, onlyRetirees bool) error {
	nodes := slices.DeleteFunc(r.holders(id), func(node string) bool { return !r.IsUp(node) })
	errs := make([]error, len(nodes))
	var running sync.WaitGroup
	for i, node := range nodes {
		running.Go(func() {
			_, err := r.Nodes.Node(node).Scour(ctx, &peerpb.ScourRequest{Group: id, Stream: stream, OnlyRetirees: onlyRetirees})
			if !errors.Is(err, group.ErrNotLeader) { // a node with no replica has nothing of it
				errs[i] = r.onNode(node, err)
			}
		})
	}
	running.Wait()
	return errors.Join(errs...)
}

// Clocks returns the time on each of some nodes that answers soon, once it has applied an entry of the catalog.
func (r *Router) Clocks(ctx context.Context, nodes []string, after uint64) (clocks []time.Time) {
	ctx, cancel := context.WithTimeout(ctx, clockWithin)
	defer cancel()
	var mu sync.Mutex
	var asking sync.WaitGroup
	for _, node := range nodes {
		if node != r.Self && !r.IsUp(node) {
			continue
		}
		asking.Go(func() {
			if resp, err := r.Nodes.Node(node).Clock(ctx, &peerpb.ClockRequest{After: after}); err == nil {
				mu.Lock()
				defer mu.Unlock()
				clocks = append(clocks, time.UnixMicro(resp.GetNow()))
			}
		})
	}
	asking.Wait()
	return clocks
}
