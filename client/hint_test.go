package client_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/octrail/octrail/client"
	pb "github.com/octrail/octrail/proto/octrail/v1"
	"github.com/octrail/octrail/query"
)

// busyFor returns a client of a server that refuses calls for a while, saying for how long, and counts them.
func busyFor(t *testing.T, d time.Duration, config client.Config) (c *client.Client, calls *int) {
	until, calls := time.Now().Add(d), new(int)
	answer := func() error {
		if *calls++; !time.Now().Before(until) {
			return nil
		}
		s, _ := status.New(codes.ResourceExhausted, "busy").WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(time.Until(until))})
		return s.Err()
	}
	l := bufconn.Listen(1 << 20)
	fake{count: answer, query: func(pb.PointService_QueryServer) error { return answer() }, write: func(call pb.PointService_WriteServer) error {
		if err := answer(); err != nil {
			return err
		}
		return recording(make(chan *pb.WriteRequest, 1))(call)
	}}.serve(t, l)
	config.Dial = l.DialContext
	return connect(t, config), calls
}

func TestACallComesBackWhenItIsToldToAndNoSooner(t *testing.T) {
	for name, call := range map[string]func(context.Context, *client.Client) error{
		"count": func(ctx context.Context, c *client.Client) error {
			_, _, err := c.Count(ctx, "s", query.Selection{}, client.ReadOptions{})
			return err
		},
		"query": func(ctx context.Context, c *client.Client) error {
			result, err := c.Query(ctx, "s", query.Selection{}, client.QueryOptions{})
			if err == nil {
				result.Close()
			}
			return err
		},
		"write": func(ctx context.Context, c *client.Client) error {
			_, err := c.Write(ctx, "s", fix(0, 0))
			return err
		},
	} {
		for _, c := range []struct {
			hint, deadline time.Duration
			noWait, waits  bool
		}{
			{5 * time.Second, time.Hour, false, true}, {5 * time.Second, time.Hour, true, false},
			{5 * time.Second, time.Second, false, false}, {time.Minute, time.Hour, false, false},
		} {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), c.deadline)
				defer cancel()
				caller, calls := busyFor(t, c.hint, client.Config{NoWait: c.noWait})
				err := call(ctx, caller)
				synctest.Wait()
				if hint, _ := client.RetryAfter(err); c.waits && (err != nil || *calls != 2) || !c.waits && (hint != c.hint || *calls != 1) {
					t.Errorf("%s, %+v: got %v after %d calls", name, c, err, *calls)
				}
			})
		}
	}
}
