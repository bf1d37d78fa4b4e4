package remote

import (
	"context"
	"errors"
	"io"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/codec"
	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/node/internal/peerpb"
	"github.com/octrail/octrail/point"
	pb "github.com/octrail/octrail/proto/octrail/v1"
	"github.com/octrail/octrail/query"
)

func (s server) Search(m *peerpb.SearchRequest, call peerpb.PeerService_SearchServer) error {
	sel, release, err := takeSelection(call.Context(), m.GetSelection())
	defer release()
	if err != nil {
		return err
	}
	req := group.SearchRequest{
		Read: decodeRead(m.GetRead()), Selection: sel, Limit: m.GetLimit(), Earliest: m.GetEarliest(),
		Attrs: query.Attrs{Only: m.GetAttrs() != nil, Names: m.GetAttrs().GetNames()}, From: decodeProgress(m.GetFrom()),
		Last: m.GetLast(), First: m.GetFirst(), Stream: m.GetStream(), Packed: m.GetPackVersion() == codec.PackVersion,
	}
	if n := m.GetNearest(); n != nil {
		req.Nearest = &query.Nearest{Near: geo.Position{Lon: n.GetLon(), Lat: n.GetLat()}, K: int(n.GetK()), Objects: n.GetObjects()}
		req.Metres = n.GetMetres()
	}
	stats, err := s.search(call.Context(), m.GetRead().GetGroup(), req, func(b *point.Batch, p group.Step) error {
		resp := &peerpb.SearchResponse{Progress: encodeProgress(p.Progress), Pack: p.Pack}
		return call.SendMsg(wire.Carrier{Message: resp, Batches: []*point.Batch{b}})
	})
	if err != nil {
		return err
	}
	return call.Send(&peerpb.SearchResponse{Stats: wire.EncodeStats(stats)})
}

// search reads no further ahead of emit than the call's window.
func (c *connection) search(ctx context.Context, id uint64, req group.SearchRequest, emit group.Emit) (stats query.Stats, err error) {
	m := &peerpb.SearchRequest{Read: EncodeRead(id, req.Read), Selection: wire.EncodeSelection(req.Selection), Limit: req.Limit, Earliest: req.Earliest}
	if m.From = encodeProgress(req.From); req.Attrs.Only {
		m.Attrs = &pb.AttrNames{Names: req.Attrs.Names}
	}
	if req.Packed {
		m.PackVersion = codec.PackVersion
	}
	if m.Last, m.First, m.Stream = req.Last, req.First, req.Stream; req.Nearest != nil {
		m.Nearest = &peerpb.Nearest{
			Lon: req.Nearest.Near.Lon, Lat: req.Nearest.Near.Lat, K: uint32(req.Nearest.K), Objects: req.Nearest.Objects, Metres: req.Metres,
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	call, err := c.client.Search(naming(ctx), m)
	for err == nil {
		resp := new(peerpb.SearchResponse)
		message := wire.Carrier{Message: resp}
		if err = call.RecvMsg(&message); err != nil {
			break
		}
		for _, b := range message.Batches {
			if err := emit(b, group.Step{Progress: decodeProgress(resp.GetProgress()), Pack: resp.GetPack()}); err != nil {
				return stats, err
			}
		}
		stats.Add(wire.DecodeStats(resp.GetStats()))
	}
	if errors.Is(err, io.EOF) {
		return stats, nil
	}
	return stats, decodeError(ctx, err)
}

func encodeProgress(p group.Progress) *peerpb.Progress {
	return &peerpb.Progress{Done: uint32(p.Done), Path: p.Path}
}

func decodeProgress(m *peerpb.Progress) group.Progress {
	return group.Progress{Done: int(m.GetDone()), Path: m.GetPath()}
}
