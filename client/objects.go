package client

import (
	"context"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/wire"
	pb "github.com/octrail/octrail/proto/octrail/v1"
	"github.com/octrail/octrail/query"
)

// Each of these returns when its answer begins, as Query does.

// Track asks for the selected points by id and time.
func (c *Client) Track(ctx context.Context, stream string, sel query.Selection, track query.Track, options ReadOptions) (*Result, error) {
	if err := checkQuestion(stream, sel, track.Validate()); err != nil {
		return nil, err
	}
	return c.askPoints(ctx, pb.ObjectService_Track_FullMethodName, trackRequest(stream, sel, track, options))
}

// SummarizeTracks asks for a summary of what Track would give of each object, by id.
func (c *Client) SummarizeTracks(ctx context.Context, stream string, sel query.Selection, track query.Track, options ReadOptions) (*Rows[query.TrackSummary], error) {
	if err := checkQuestion(stream, sel, track.Validate()); err != nil {
		return nil, err
	}
	request := trackRequest(stream, sel, track, options)
	return askRows[pb.SummarizeTracksResponse](ctx, c, pb.ObjectService_SummarizeTracks_FullMethodName, request, wire.DecodeTrackSummary)
}

func trackRequest(stream string, sel query.Selection, track query.Track, options ReadOptions) *pb.TrackRequest {
	return &pb.TrackRequest{
		Stream: stream, Selection: wire.EncodeSelection(sel), Read: options.encode(), Columnar: true,
		MaxSpeed: track.MaxSpeed, Every: durationpb.New(track.Every),
	}
}

// Latest asks for each object's last point, if that point is selected, by id.
func (c *Client) Latest(ctx context.Context, stream string, sel query.Selection, latest query.Latest, options ReadOptions) (*Result, error) {
	if err := checkQuestion(stream, sel, latest.Validate(sel)); err != nil {
		return nil, err
	}
	return c.askPoints(ctx, pb.ObjectService_Latest_FullMethodName, &pb.LatestRequest{
		Stream: stream, Selection: wire.EncodeSelection(sel), Read: options.encode(), Columnar: true, Latest: wire.EncodeLatest(&latest),
	})
}

// Nearest asks for the nearest selected points, nearest first. geo.Distance gives the metres to each.
func (c *Client) Nearest(ctx context.Context, stream string, sel query.Selection, nearest query.Nearest, options ReadOptions) (*Result, error) {
	if err := checkQuestion(stream, sel, nearest.Validate(sel)); err != nil {
		return nil, err
	}
	return c.askPoints(ctx, pb.ObjectService_Nearest_FullMethodName, &pb.NearestRequest{
		Stream: stream, Selection: wire.EncodeSelection(sel), Read: options.encode(), Columnar: true,
		Lon: geo.Degrees(nearest.Near.Lon), Lat: geo.Degrees(nearest.Near.Lat), K: uint32(nearest.K),
		Objects: nearest.Objects, Latest: wire.EncodeLatest(nearest.Latest),
	})
}

// Visits asks for objects' stays in the selection's regions, by id, time and region.
func (c *Client) Visits(ctx context.Context, stream string, sel query.Selection, visits query.Visits, options ReadOptions) (*Rows[query.Visit], error) {
	if err := checkQuestion(stream, sel, visits.Validate()); err != nil {
		return nil, err
	}
	request := &pb.VisitsRequest{Stream: stream, Selection: wire.EncodeSelection(sel), Read: options.encode(), Gap: durationpb.New(visits.Gap)}
	return askRows[pb.VisitsResponse](ctx, c, pb.ObjectService_Visits_FullMethodName, request, wire.DecodeVisit)
}

// Encounters asks for the times that two objects were together, by their end and their ids.
func (c *Client) Encounters(ctx context.Context, stream string, sel query.Selection, limits query.Encounters, options ReadOptions) (*Rows[query.Encounter], error) {
	if err := checkQuestion(stream, sel, limits.Validate()); err != nil {
		return nil, err
	}
	return askRows[pb.EncountersResponse](ctx, c, pb.ObjectService_Encounters_FullMethodName, &pb.EncountersRequest{
		Stream: stream, Selection: wire.EncodeSelection(sel), Read: options.encode(),
		Metres: limits.Metres, Window: durationpb.New(limits.Window), MinDuration: durationpb.New(limits.MinDuration),
	}, wire.DecodeEncounter)
}

// checkQuestion takes what is wrong with the rest of a question, if anything.
func checkQuestion(stream string, sel query.Selection, problem error) error {
	if problem != nil {
		return invalid(problem)
	}
	return checkSelection(stream, sel)
}
