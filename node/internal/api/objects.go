package api

import (
	"errors"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/wire"
	pb "github.com/octrail/octrail/proto/octrail/v1"
	"github.com/octrail/octrail/query"
)

type objectService struct {
	pb.UnimplementedObjectServiceServer
	*Server
}

func decodeTrack(req *pb.TrackRequest) query.Track {
	return query.Track{MaxSpeed: req.GetMaxSpeed(), Every: req.GetEvery().AsDuration()}
}

func (s objectService) Track(req *pb.TrackRequest, call pb.ObjectService_TrackServer) error {
	options := decodeTrack(req)
	sel, read, err := s.accept(req, whatever(options.Validate()))
	if err != nil {
		return err
	}
	a := s.newAnswer(call.SendMsg, req.GetColumnar())
	return a.end(s.Coordinator.Track(call.Context(), req.GetStream(), sel, options, read, a.begin, a.add))
}

func (s objectService) SummarizeTracks(req *pb.TrackRequest, call pb.ObjectService_SummarizeTracksServer) error {
	options := decodeTrack(req)
	sel, read, err := s.accept(req, whatever(options.Validate()))
	if err != nil {
		return err
	}
	a := newRows(wire.EncodeTrackSummary, func(rows []*pb.TrackSummary, stats *pb.Stats, missing []string) error {
		return call.Send(&pb.SummarizeTracksResponse{Rows: rows, Stats: stats, Missing: missing})
	})
	return a.end(s.Coordinator.SummarizeTracks(call.Context(), req.GetStream(), sel, options, read, a.add))
}

func (s objectService) Latest(req *pb.LatestRequest, call pb.ObjectService_LatestServer) error {
	options := wire.DecodeLatest(req.GetLatest())
	sel, read, err := s.accept(req, options.Validate)
	if err != nil {
		return err
	}
	a := s.newAnswer(call.SendMsg, req.GetColumnar())
	return a.end(s.Coordinator.Latest(call.Context(), req.GetStream(), sel, options, read, a.begin, a.add))
}

func (s objectService) Nearest(req *pb.NearestRequest, call pb.ObjectService_NearestServer) error {
	near, nearErr := geo.NewPosition(req.GetLon(), req.GetLat())
	want := query.Nearest{Near: near, K: int(req.GetK()), Objects: req.GetObjects()}
	if req.GetLatest() != nil {
		want.Latest = new(wire.DecodeLatest(req.GetLatest()))
	}
	sel, read, err := s.accept(req, func(sel query.Selection) error { return errors.Join(nearErr, want.Validate(sel)) })
	if err != nil {
		return err
	}
	a := s.newAnswer(call.SendMsg, req.GetColumnar())
	a.near = &near
	return a.end(s.Coordinator.Nearest(call.Context(), req.GetStream(), sel, want, read, a.begin, a.add))
}

func (s objectService) Visits(req *pb.VisitsRequest, call pb.ObjectService_VisitsServer) error {
	options := query.Visits{Gap: req.GetGap().AsDuration()}
	sel, read, err := s.accept(req, whatever(options.Validate()))
	if err != nil {
		return err
	}
	a := newRows(wire.EncodeVisit, func(rows []*pb.Visit, stats *pb.Stats, missing []string) error {
		return call.Send(&pb.VisitsResponse{Rows: rows, Stats: stats, Missing: missing})
	})
	return a.end(s.Coordinator.Visits(call.Context(), req.GetStream(), sel, options, read, a.add))
}

func (s objectService) Encounters(req *pb.EncountersRequest, call pb.ObjectService_EncountersServer) error {
	want := query.Encounters{Metres: req.GetMetres(), Window: req.GetWindow().AsDuration(), MinDuration: req.GetMinDuration().AsDuration()}
	sel, read, err := s.accept(req, whatever(want.Validate()))
	if err != nil {
		return err
	}
	a := newRows(wire.EncodeEncounter, func(rows []*pb.Encounter, stats *pb.Stats, missing []string) error {
		return call.Send(&pb.EncountersResponse{Rows: rows, Stats: stats, Missing: missing})
	})
	return a.end(s.Coordinator.Encounters(call.Context(), req.GetStream(), sel, want, read, a.add))
}
