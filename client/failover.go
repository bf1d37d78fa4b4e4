package client

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/peer"

	"github.com/octrail/octrail/internal/wait"
	pb "github.com/octrail/octrail/proto/octrail/v1"
)

// errUnreached means that a call got no connection, and so was not sent.
var errUnreached = fmt.Errorf("%w: no connection", ErrUnavailable)

// longestHint is the most that a call waits at a server's word. Any longer would look like a hang.
const longestHint = 30 * time.Second

// eachNode makes a call, and makes it again for as long as a server says when to. Such
// a refusal comes before the call has had any effect.
func (c *Client) eachNode(ctx context.Context, place *atomic.Uint32, try func(*grpc.ClientConn) (again bool, err error)) error {
	for {
		err := c.goRound(place, try)
		pause, isHinted := RetryAfter(err)
		if !isHinted || c.noWait || pause > longestHint {
			return err
		}
		pause = max(pause, 0) + rand.N(max(pause/2, firstPause)) // so that those who were refused together do not return together
		if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < pause {
			return err
		}
		if !wait.For(ctx, pause) {
			return context.Cause(ctx)
		}
	}
}

// goRound tries a call on one connection after another, from the one at a place,
// until one can serve it or try says that a node that has had it must be the last.
// The place moves past each that could not.
func (c *Client) goRound(place *atomic.Uint32, try func(*grpc.ClientConn) (again bool, err error)) (err error) {
	conns, pinned := c.roaming, c.pinned.Load()
	if pinned {
		conns = c.direct
	}
	first, count := place.Load(), uint32(len(conns))
	var refusal error // from a node without the role
	for i := range count {
		again, outcome := try(conns[(first+i)%count])
		isWrongNode := errors.Is(outcome, ErrWrongNode)
		switch {
		case isWrongNode && !pinned:
			c.pinned.Store(true)
			return c.goRound(place, try)
		case isWrongNode:
			again, refusal = true, outcome
		case errors.Is(outcome, errUnreached):
			again = pinned // a roaming connection has tried every address
		case !errors.Is(outcome, ErrUnavailable):
			return outcome
		}
		if place.Store((first + i + 1) % count); err == nil || !isWrongNode { // the right node may be back soon
			err = outcome
		}
		if !again {
			break
		}
	}
	if refusal != nil && errors.Is(err, errUnreached) {
		return &failure{errUnreached, fmt.Sprintf("a node cannot be reached, and the others refuse: %v", refusal)}
	}
	return err
}

// anyNode makes the calls that have one response, and turns their failures into this package's errors.
type anyNode struct {
	grpc.ClientConnInterface // nil: streams do not come this way
	client                   *Client
}

func (n anyNode) Invoke(ctx context.Context, method string, request, response any, _ ...grpc.CallOption) error {
	c := n.client
	return c.eachNode(ctx, &c.reader, func(conn *grpc.ClientConn) (bool, error) {
		var server peer.Peer
		err := conn.Invoke(ctx, method, request, response, grpc.Peer(&server))
		if server.Addr == nil {
			return false, c.openError(ctx, err)
		}
		c.reached.Store(true)
		return isRepeatable(method), c.callError(ctx, err)
	})
}

// isRepeatable reports whether a call that may have taken effect can be made again.
func isRepeatable(method string) bool {
	switch method {
	case pb.StreamService_DropStream_FullMethodName, pb.PointService_Delete_FullMethodName,
		pb.TokenService_CreateToken_FullMethodName, pb.TokenService_RevokeToken_FullMethodName:
		return false
	}
	return true
}
