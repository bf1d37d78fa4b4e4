package client

import (
	"context"
	"time"

	pb "github.com/octrail/octrail/proto/octrail/v1"
)

// RunningQuery describes a query that is under way, without the ids, places or values that it selects.
type RunningQuery struct {
	ID        string
	Node      string // the name of the one that coordinates it
	Method    string // like "CountBy"
	Stream    string
	Token     string // its name, if one was needed
	Selection string // the kinds of its conditions, like "box from ids=2"
	State     string // "queued", "running", or "sending" while it waits for its reader

	Age, Worked time.Duration // since it came; running
	Bytes       int64         // the most memory that it has been charged on that node
}

// Queries lists those of all nodes, oldest first. If some nodes do not answer, the
// others' come with a *PartialError.
func (c *Client) Queries(ctx context.Context) (list []RunningQuery, err error) {
	response, err := c.admin.ListQueries(ctx, new(pb.ListQueriesRequest))
	if err != nil {
		return nil, err
	}
	for _, m := range response.GetQueries() {
		list = append(list, decodeRunning(m))
	}
	var missing []string
	for _, node := range response.GetUnreached() {
		missing = append(missing, "the queries of node "+node+", which does not answer")
	}
	return list, partial(missing)
}

// CancelQuery tells a query to end, whichever node has it, and its caller gets ErrCancelled.
// It fails with ErrNotFound if the query has ended already.
func (c *Client) CancelQuery(ctx context.Context, id string) (RunningQuery, error) {
	if err := checkNames(id); err != nil {
		return RunningQuery{}, err
	}
	response, err := c.admin.CancelQuery(ctx, &pb.CancelQueryRequest{Id: id})
	return decodeRunning(response.GetQuery()), err
}

func decodeRunning(m *pb.RunningQuery) RunningQuery {
	return RunningQuery{
		ID: m.GetId(), Node: m.GetNode(), Method: m.GetMethod(), Stream: m.GetStream(), Token: m.GetToken(), Selection: m.GetSelection(),
		State: m.GetState(), Age: m.GetAge().AsDuration(), Worked: m.GetWorked().AsDuration(), Bytes: int64(m.GetBytes()),
	}
}
