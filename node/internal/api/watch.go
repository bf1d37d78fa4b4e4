package api

import (
	"context"
	"errors"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/watch"
	"github.com/octrail/octrail/point"
	pb "github.com/octrail/octrail/proto/octrail/v1"
)

type watchService struct {
	pb.UnimplementedWatchServiceServer
	*Server
}

// Watch ends as soon as the server begins to stop, since it would never finish.
func (s watchService) Watch(m *pb.WatchRequest, call pb.WatchService_WatchServer) error {
	if err := s.require(catalog.Coordinator); err != nil {
		return err
	}
	req, err := decodeWatch(m)
	if err != nil {
		return badRequest(err)
	}
	ctx, cancel := context.WithCancel(call.Context())
	defer cancel()
	s.receivers.Go(func() {
		select {
		case <-s.stopping:
			cancel()
		case <-ctx.Done():
		}
	})
	out := updates{send: call.SendMsg, columnar: m.GetColumnar()}
	if err = s.Watches.Watch(ctx, req, out.add); ctx.Err() != nil && call.Context().Err() == nil {
		return errStopping
	}
	return err
}

func decodeWatch(m *pb.WatchRequest) (req watch.Request, err error) {
	req = watch.Request{Stream: m.GetStream(), Events: m.GetEvents(), Dwell: m.GetDwell().AsDuration(), Resume: m.GetResume()}
	switch {
	case req.Dwell < 0:
		return req, errors.New("the dwell is negative")
	case req.Dwell > 0 && !req.Events:
		return req, errors.New("a dwell is for events; ask for those too")
	}
	req.Selection, err = wire.DecodeSelection(m.GetSelection())
	return req, err
}

// updates turns a watch's updates into responses.
type updates struct {
	send     func(any) error // takes a wire.Carrier of a pb.WatchResponse
	columnar bool
	resume   string // of the last update
}

// add gives an update's token only with the last of its responses.
func (u *updates) add(update watch.Update) error {
	if update.Points == nil || update.Points.Len() == 0 {
		u.resume = update.Resume
		return u.send(wire.Carrier{Message: &pb.WatchResponse{Events: encodeEvents(update.Events), Resume: u.resume}})
	}
	maxBytes, left := rowPieceBytes, update.Points.Len()
	if u.columnar {
		maxBytes = wire.MessageBytes
	}
	for piece := range wire.Cut(update.Points, maxBytes) {
		if left -= piece.Len(); left == 0 {
			u.resume = update.Resume
		}
		resp := &pb.WatchResponse{Resume: u.resume}
		message := wire.Carrier{Message: resp}
		if u.columnar {
			message.Batches = []*point.Batch{piece}
		} else {
			resp.Points = wire.EncodeRows(piece)
		}
		if err := u.send(message); err != nil {
			return err
		}
	}
	return nil
}

func encodeEvents(events []watch.Event) []*pb.Event {
	encoded := make([]*pb.Event, len(events))
	for i, e := range events {
		encoded[i] = &pb.Event{Crossing: pb.Crossing_CROSSING_ENTER, Region: e.Region, Point: &pb.Point{
			Id: e.ID, Time: timestamppb.New(time.UnixMicro(e.Time)), Lon: new(geo.Degrees(e.Lon)), Lat: new(geo.Degrees(e.Lat)),
		}}
		if e.Exit {
			encoded[i].Crossing = pb.Crossing_CROSSING_EXIT
		}
	}
	return encoded
}
