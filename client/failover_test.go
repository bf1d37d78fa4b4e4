package client_test

import (
	"errors"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/wire"
	pb "github.com/octrail/octrail/proto/octrail/v1"
	"github.com/octrail/octrail/query"
)

// member is a node on loopback that ends every call with one code.
type member struct {
	net.Listener
	calls atomic.Int32
	down  atomic.Bool // it hangs up on new connections
}

func (m *member) Accept() (net.Conn, error) {
	for {
		conn, err := m.Listener.Accept()
		if err != nil || !m.down.Load() {
			return conn, err
		}
		_ = conn.Close()
	}
}

func startMembers(t *testing.T, answers ...codes.Code) (members []*member, c *client.Client) {
	var config client.Config
	for _, code := range answers {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		m := &member{Listener: l}
		answer := func() error {
			m.calls.Add(1)
			return status.Error(code, code.String())
		}
		fake{count: answer, drop: answer, query: func(call pb.PointService_QueryServer) error {
			if err := answer(); err != nil {
				return err
			}
			return call.Send(&pb.QueryResponse{Columns: wire.EncodeColumns(fixes(t, 0, 1, 0))})
		}, write: func(call pb.PointService_WriteServer) error {
			if err := answer(); err != nil {
				return err
			}
			return recording(make(chan *pb.WriteRequest, 10))(call)
		}}.serve(t, m)
		members, config.Addrs = append(members, m), append(config.Addrs, l.Addr().String())
	}
	return members, connect(t, config)
}

// eachCall runs a test with each kind of call that may go to another node.
func eachCall(t *testing.T, test func(t *testing.T, call func(*client.Client) error)) {
	for name, call := range map[string]func(*client.Client) error{
		"count": func(c *client.Client) error {
			_, _, err := c.Count(t.Context(), "s", query.Selection{}, client.ReadOptions{})
			return err
		},
		"query": func(c *client.Client) error {
			result, err := c.Query(t.Context(), "s", query.Selection{}, client.QueryOptions{})
			if err == nil {
				_, err = drain(t, result)
			}
			return err
		},
		"write": func(c *client.Client) error {
			_, err := c.Write(t.Context(), "s", fix(0, 0))
			return err
		},
	} {
		t.Run(name, func(t *testing.T) { test(t, call) })
	}
}

func TestACallMovesOnFromNodesThatCannotServeItAndStaysThere(t *testing.T) {
	eachCall(t, func(t *testing.T, call func(*client.Client) error) {
		members, c := startMembers(t, codes.Unavailable, codes.FailedPrecondition, codes.OK)
		must(t, call(c))
		refused := members[0].calls.Load() + members[1].calls.Load()
		must(t, call(c))
		if again := members[0].calls.Load() + members[1].calls.Load() - refused; again != 0 || members[2].calls.Load() != 2 {
			t.Errorf("%d more calls went to the nodes that refused, and %d to the other", again, members[2].calls.Load())
		}
	})
}

func TestACallThatNoNodeWouldServeIsNotRepeated(t *testing.T) {
	eachCall(t, func(t *testing.T, call func(*client.Client) error) {
		members, c := startMembers(t, codes.InvalidArgument, codes.InvalidArgument)
		wantError(t, call(c), client.ErrInvalid, "")
		if calls := members[0].calls.Load() + members[1].calls.Load(); calls != 1 {
			t.Errorf("%d calls", calls)
		}
	})
}

func TestACallFailsIfNoNodeHasItsRole(t *testing.T) {
	eachCall(t, func(t *testing.T, call func(*client.Client) error) {
		_, c := startMembers(t, codes.FailedPrecondition, codes.FailedPrecondition)
		err := call(c)
		if wantError(t, err, nil, "FailedPrecondition"); errors.Is(err, client.ErrUnavailable) {
			t.Errorf("%v says to try again", err)
		}
	})
}

func TestTheOnlyNodeWithTheRoleIsFoundWhenItComesBack(t *testing.T) {
	eachCall(t, func(t *testing.T, call func(*client.Client) error) {
		members, c := startMembers(t, codes.OK, codes.FailedPrecondition)
		members[0].down.Store(true)
		outcome := make(chan error, 1)
		go func() {
			err := call(c)
			for ; errors.Is(err, client.ErrUnavailable); err = call(c) {
				time.Sleep(time.Millisecond)
			}
			outcome <- err
		}()
		for members[1].calls.Load() < 3 && len(outcome) == 0 {
			time.Sleep(time.Millisecond)
		}
		members[0].down.Store(false)
		must(t, <-outcome)
	})
}

func TestADropIsNeverRepeated(t *testing.T) {
	members, c := startMembers(t, codes.Unavailable, codes.Unavailable)
	wantError(t, c.DropStream(t.Context(), "s"), client.ErrUnavailable, "")
	if calls := members[0].calls.Load() + members[1].calls.Load(); calls != 1 {
		t.Errorf("%d calls", calls)
	}
}

func TestADeleteIsRepeatedOnlyAfterANodeWithoutTheRole(t *testing.T) {
	members, c := startMembers(t, codes.FailedPrecondition, codes.Unavailable, codes.OK)
	wantError(t, c.Delete(t.Context(), "s", query.Selection{IDs: []string{"a"}}), client.ErrUnavailable, "may have taken effect")
	if second, third := members[1].calls.Load(), members[2].calls.Load(); second != 1 || third != 0 {
		t.Errorf("%d and %d calls", second, third)
	}
}

func TestAnAnswerThatHasBegunIsNotAskedForAgain(t *testing.T) {
	var calls atomic.Int32
	var config client.Config
	for range 2 {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		fake{query: func(call pb.PointService_QueryServer) error {
			calls.Add(1)
			_ = call.Send(&pb.QueryResponse{Columns: wire.EncodeColumns(fixes(t, 0, 2, 0))}) // the count below shows a failure
			return status.Error(codes.Unavailable, "no leader")
		}}.serve(t, l)
		config.Addrs = append(config.Addrs, l.Addr().String())
	}
	result, err := connect(t, config).Query(t.Context(), "s", query.Selection{}, client.QueryOptions{})
	must(t, err)
	points, err := drain(t, result)
	if wantError(t, err, client.ErrUnavailable, "no leader"); points != 2 || calls.Load() != 1 {
		t.Errorf("%d points in %d calls", points, calls.Load())
	}
}
