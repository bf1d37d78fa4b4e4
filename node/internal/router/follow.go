package router

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/node/internal/peerpb"
)

// followWithin is well past the time that a replica waits for a write. One that is
// silent for longer has hung, and has probably been deposed.
const followWithin = 3 * time.Second

// Head is group.Group's, on the leader.
func (r *Router) Head(ctx context.Context, id uint64) (group.Followed, error) {
	resp, err := onLeader(ctx, r, id, func(node string) (*peerpb.HeadResponse, error) {
		return r.Nodes.Node(node).Head(ctx, &peerpb.HeadRequest{Group: id})
	})
	return group.Followed{Through: resp.GetIndex(), Vacant: resp.GetVacant()}, err
}

// Follow is group.Group's. It asks the leader, which is the first to apply a write. A
// leader that has restarted or is new to the group may lack what another replica still has.
func (r *Router) Follow(ctx context.Context, id uint64, wanted group.FollowRequest) (group.Followed, error) {
	req := &peerpb.FollowRequest{Group: id, Stream: wanted.Stream, After: wanted.After, Until: wanted.Until}
	followed, err := onLeader(ctx, r, id, func(node string) (group.Followed, error) { return r.followOn(ctx, node, req) })
	if !errors.Is(err, group.ErrForgotten) {
		return followed, err
	}
	for _, node := range r.nearestFirst(id) {
		if followed, err := r.followOn(ctx, node, req); err == nil && followed.Through > wanted.After {
			return followed, nil
		}
	}
	return followed, err
}

func (r *Router) followOn(ctx context.Context, node string, req *peerpb.FollowRequest) (group.Followed, error) {
	waiting, cancel := context.WithTimeout(ctx, followWithin)
	defer cancel()
	resp, err := r.Nodes.Node(node).Follow(waiting, req)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		err = fmt.Errorf("its leader has not answered in %v, so it is %w", followWithin, group.ErrUnavailable)
	}
	return group.Followed{Writes: resp.GetWrites(), Through: resp.GetThrough(), Vacant: resp.GetVacant()}, err
}
