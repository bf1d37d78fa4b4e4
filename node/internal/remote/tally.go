package remote

import (
	"context"
	"errors"
	"io"

	"google.golang.org/protobuf/proto"

	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/node/internal/admission"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/node/internal/peerpb"
	"github.com/octrail/octrail/query"
)

// Tally is group.Group's, on the node's replica of a group.
func (n Node) Tally(ctx context.Context, id uint64, req group.TallyRequest) (group.Tallied, error) {
	return n.tally(ctx, id, req)
}

func (s server) tally(ctx context.Context, id uint64, req group.TallyRequest) (group.Tallied, error) {
	g, err := s.group(id)
	if err != nil {
		return group.Tallied{}, err
	}
	return g.Tally(ctx, req)
}

func (s server) Tally(m *peerpb.TallyRequest, call peerpb.PeerService_TallyServer) error {
	sel, release, err := takeSelection(call.Context(), m.GetSelection())
	defer release()
	if err != nil {
		return err
	}
	req := group.TallyRequest{Read: decodeRead(m.GetRead()), Selection: sel, Grouping: wire.DecodeGrouping(m.GetGrouping())}
	tallied, err := s.tally(call.Context(), m.GetRead().GetGroup(), req)
	if err != nil {
		return err
	}
	defer tallied.Tally.Budget.Release()
	resp, size := new(peerpb.TallyResponse), 0
	for bucket, objects := range tallied.Tally.Parts() {
		part := &peerpb.TallyPart{Bucket: wire.EncodeBucket(req.Grouping, bucket), Objects: append([]string(nil), objects...)}
		if resp.Parts, size = append(resp.Parts, part), size+proto.Size(part); size >= wire.RowsBytes {
			if err := call.Send(resp); err != nil {
				return err
			}
			resp, size = new(peerpb.TallyResponse), 0
		}
	}
	resp.Stats = wire.EncodeStats(tallied.Stats)
	return call.Send(resp)
}

func (c *connection) tally(ctx context.Context, id uint64, req group.TallyRequest) (tallied group.Tallied, err error) {
	tallied.Tally = query.NewTally(req.Grouping)
	tallied.Tally.Budget = admission.Budget(ctx)
	ctx, cancel := context.WithCancel(ctx)
	defer func() {
		if cancel(); err != nil {
			tallied.Tally.Budget.Release()
		}
	}()
	call, err := c.client.Tally(naming(ctx), &peerpb.TallyRequest{
		Read: EncodeRead(id, req.Read), Selection: wire.EncodeSelection(req.Selection), Grouping: wire.EncodeGrouping(req.Grouping),
	})
	for err == nil {
		var resp *peerpb.TallyResponse
		resp, err = call.Recv()
		for _, part := range resp.GetParts() {
			if err := tallied.Tally.Add(wire.DecodeBucket(part.GetBucket()), part.GetObjects()...); err != nil {
				return tallied, err
			}
		}
		tallied.Stats.Add(wire.DecodeStats(resp.GetStats()))
	}
	if errors.Is(err, io.EOF) {
		return tallied, nil
	}
	return tallied, decodeError(ctx, err)
}
