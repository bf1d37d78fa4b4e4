package client

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/peer"

	pb "github.com/octrail/octrail/proto/octrail/v1"
)

var (
	// errWrongNode means that a node does not have the role for a call.
	errWrongNode = errors.New("wrong node")
	// errUnreached means that a call got no connection, and so was not sent.
	errUnreached = fmt.Errorf("%w: no connection", ErrUnavailable)
)

// eachNode tries a call on one connection after another, from the one at a place,
// until one can serve it or try says that a node that has had it must be the last.
// The place moves past each that could not.
func (c *Client) eachNode(place *atomic.Uint32, try func(*grpc.ClientConn) (again bool, err error)) (err error) {
	conns, pinned := c.roaming, c.pinned.Load()
	if pinned {
		conns = c.direct
	}
	first, count := place.Load(), uint32(len(conns))
	var refusal error // from a node without the role
	for i := range count {
		again, outcome := try(conns[(first+i)%count])
		isWrongNode := errors.Is(outcome, errWrongNode)
		switch {
		case isWrongNode && !pinned:
			c.pinned.Store(true)
			return c.eachNode(place, try)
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
	return c.eachNode(&c.reader, func(conn *grpc.ClientConn) (bool, error) {
		var server peer.Peer
		err := conn.Invoke(ctx, method, request, response, grpc.Peer(&server))
		if server.Addr == nil {
			return false, c.openError(ctx, err)
		}
		c.reached.Store(true)
		removes := method == pb.StreamService_DropStream_FullMethodName || method == pb.PointService_Delete_FullMethodName
		return !removes, c.callError(ctx, err)
	})
}
