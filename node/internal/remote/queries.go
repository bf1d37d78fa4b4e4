package remote

import (
	"context"
	"strconv"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/node/internal/admission"
	"github.com/octrail/octrail/node/internal/peerpb"
	pb "github.com/octrail/octrail/proto/octrail/v1"
	"github.com/octrail/octrail/query"
)

// queryKey is the metadata that says which query a call is for.
const queryKey = "query"

// naming returns a context whose calls are charged to its query, if it is one's.
func naming(ctx context.Context) context.Context {
	if id, found := admission.QueryID(ctx); found {
		return metadata.AppendToOutgoingContext(ctx, queryKey, strconv.FormatUint(id, 16))
	}
	return ctx
}

// account returns a context with the account of the query that a call names, if it names one.
func (s server) account(ctx context.Context) (_ context.Context, closeAccount func()) {
	for _, text := range metadata.ValueFromIncomingContext(ctx, queryKey) {
		if id, err := strconv.ParseUint(text, 16, 64); err == nil {
			return s.local.Gate().Open(ctx, id)
		}
	}
	return ctx, func() {}
}

// callWith is a call with another context.
type callWith struct {
	grpc.ServerStream
	ctx context.Context
}

func (c callWith) Context() context.Context { return c.ctx }

// takeSelection decodes one, and charges for it until release is called, as it must be even after an error.
func takeSelection(ctx context.Context, m *pb.Selection) (sel query.Selection, release func(), err error) {
	budget := admission.Budget(ctx)
	if err = budget.Hold(wire.WeighSelection(m)); err == nil {
		sel, err = wire.DecodeSelection(m)
	}
	return sel, budget.Release, err
}

func (s server) Queries(_ context.Context, req *peerpb.QueriesRequest) (*peerpb.QueriesResponse, error) {
	var list []admission.Info
	if req.GetCancel() == "" {
		list = s.local.Gate().List()
	} else {
		list = s.local.Gate().Cancel(req.GetCancel())
	}
	resp := new(peerpb.QueriesResponse)
	for _, q := range list {
		resp.Queries = append(resp.Queries, EncodeQuery(q))
	}
	return resp, nil
}

// EncodeQuery leaves out the node.
func EncodeQuery(q admission.Info) *pb.RunningQuery {
	return &pb.RunningQuery{
		Id: q.ID, Method: q.Method, Stream: q.Stream, Token: q.Token, Selection: q.Selection,
		State: string(q.State), Age: durationpb.New(q.Age), Worked: durationpb.New(q.Worked), Bytes: uint64(q.Bytes),
	}
}

// DecodeQuery undoes EncodeQuery.
func DecodeQuery(m *pb.RunningQuery) admission.Info {
	return admission.Info{
		ID: m.GetId(), About: admission.About{Method: m.GetMethod(), Stream: m.GetStream(), Token: m.GetToken(), Selection: m.GetSelection()},
		State: admission.State(m.GetState()), Age: m.GetAge().AsDuration(), Worked: m.GetWorked().AsDuration(), Bytes: int64(m.GetBytes()),
	}
}
