package client

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"

	pb "github.com/octrail/octrail/proto/octrail/v1"
)

// The calls below return when they are done, and give progress, unless it is nil, a
// line for people at each step. One that is given up goes on in the cluster as far as
// it has been begun. One that would lose data or a majority fails with ErrInvalid.
//
// A transfer gives the subdomains that it makes new ids.

// SplitOptions says how to split.
type SplitOptions struct {
	// ByTime cuts in time. Otherwise the cut is by Hilbert value, unless the points are at one place.
	ByTime bool
}

// Split replaces a subdomain by two in its group, each with half of its points.
func (c *Client) Split(ctx context.Context, subdomain uint64, options SplitOptions, progress func(string)) error {
	return follow(ctx, c, pb.AdminServiceClient.Split, &pb.SplitRequest{Subdomain: subdomain, ByTime: options.ByTime}, progress)
}

// Move replaces a subdomain by one in another group.
func (c *Client) Move(ctx context.Context, subdomain, group uint64, progress func(string)) error {
	return follow(ctx, c, pb.AdminServiceClient.Move, &pb.MoveRequest{Subdomain: subdomain, Group: group}, progress)
}

// Merge replaces two subdomains of one shard that share a whole side by one, in the group of the first.
func (c *Client) Merge(ctx context.Context, subdomain, neighbour uint64, progress func(string)) error {
	return follow(ctx, c, pb.AdminServiceClient.Merge, &pb.MergeRequest{Subdomain: subdomain, Neighbour: neighbour}, progress)
}

// RebalanceOptions says whether to act.
type RebalanceOptions struct {
	DryRun bool // tell of the steps, and take none
}

// Rebalance evens out the groups now, and more closely than the cluster does by itself.
func (c *Client) Rebalance(ctx context.Context, options RebalanceOptions, progress func(string)) error {
	return follow(ctx, c, pb.AdminServiceClient.Rebalance, &pb.RebalanceRequest{DryRun: options.DryRun}, progress)
}

// DrainOptions says which way a drain goes.
type DrainOptions struct {
	Cancel bool // let the node hold data again
}

// Drain moves everything off a node, and keeps it empty.
func (c *Client) Drain(ctx context.Context, node string, options DrainOptions, progress func(string)) error {
	if err := checkNames(node); err != nil {
		return err
	}
	return follow(ctx, c, pb.AdminServiceClient.Drain, &pb.DrainRequest{Node: node, Cancel: options.Cancel}, progress)
}

// Remove takes a node that is drained or down out of the cluster, for good.
func (c *Client) Remove(ctx context.Context, node string, progress func(string)) error {
	if err := checkNames(node); err != nil {
		return err
	}
	return follow(ctx, c, pb.AdminServiceClient.Remove, &pb.RemoveRequest{Node: node}, progress)
}

// follow makes a call whose responses tell of its progress. Once a node has had it, no other is asked.
func follow[Request, Response any, Told interface {
	*Response
	GetProgress() string
}](
	ctx context.Context, c *Client,
	method func(pb.AdminServiceClient, context.Context, Request, ...grpc.CallOption) (grpc.ServerStreamingClient[Response], error),
	request Request, progress func(string),
) error {
	return c.eachNode(ctx, &c.reader, func(conn *grpc.ClientConn) (bool, error) {
		call, err := method(pb.NewAdminServiceClient(conn), ctx, request)
		if err != nil {
			return false, c.openError(ctx, err)
		}
		for c.reached.Store(true); ; {
			response, err := call.Recv()
			if errors.Is(err, io.EOF) {
				return false, nil
			} else if err != nil {
				return false, c.callError(ctx, err)
			}
			if progress != nil {
				progress(Told(response).GetProgress())
			}
		}
	})
}
