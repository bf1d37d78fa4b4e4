package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/octrail/octrail/internal/wait"
	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/point"
	pb "github.com/octrail/octrail/proto/octrail/v1"
	"github.com/octrail/octrail/query"
)

// WatchOptions shapes a watch. The zero value asks for each selected point that is written from now on.
type WatchOptions struct {
	// Events asks for objects entering and leaving the selection's regions, in place of points.
	Events bool
	// Dwell is how long, in point time, an object must stay across a border for that to be an event.
	Dwell time.Duration
	// Resume is from an Update of an earlier watch with the same selection and options.
	Resume string
	// OnRetry, if it is set, hears once of each break that the watch is waiting out.
	OnRetry func(error)
}

// Update is what a watch has next, which may be only a newer token. It is the caller's to keep.
type Update struct {
	Points *point.Batch // never nil
	Events []Event
	Resume string // goes on from after this update
}

// Event is an object's entering or leaving a region.
type Event struct {
	Exit   bool
	Region string // empty for a box or a circle
	// Point is its first across the border, with no attributes.
	Point point.Point
}

// Watch yields each selected point that is written to a stream, at least once, after
// those already stored if the selection has a From. The first update is empty: all that
// is acknowledged after it will be seen. From then on the watch reconnects and resumes
// by itself, for as long as that takes.
//
// It ends when the loop is left, or with an error: ctx's cause, or ErrExpired if the
// servers no longer have the writes that it is to go on with.
func (c *Client) Watch(ctx context.Context, stream string, sel query.Selection, options WatchOptions) iter.Seq2[Update, error] {
	return func(yield func(Update, error) bool) {
		if err := errors.Join(checkSelection(stream, sel), checkNames(options.Resume)); err != nil {
			yield(Update{}, err)
			return
		}
		w := watch{client: c, yield: yield, request: &pb.WatchRequest{
			Stream: stream, Selection: wire.EncodeSelection(sel), Columnar: true,
			Events: options.Events, Dwell: durationpb.New(options.Dwell), Resume: options.Resume,
		}}
		if err := w.run(ctx, options.OnRetry); err != nil {
			yield(Update{}, err)
		}
	}
}

// watch is a series of calls, each from where the last got to.
type watch struct {
	client  *Client
	request *pb.WatchRequest
	yield   func(Update, error) bool
	updates int // yielded
}

// run returns nil if the loop was left.
func (w *watch) run(ctx context.Context, onRetry func(error)) error {
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		before := w.updates
		err := w.client.eachNode(ctx, &w.client.reader, func(conn *grpc.ClientConn) (bool, error) {
			err := w.call(ctx, conn)
			return w.updates == before, err
		})
		if w.updates == 0 || !errors.Is(err, ErrUnavailable) {
			return err
		}
		if w.updates > before {
			if pause = firstPause; onRetry != nil {
				onRetry(err)
			}
		}
		if !wait.For(ctx, pause/2+rand.N(pause)) {
			return context.Cause(ctx)
		}
	}
}

func (w *watch) call(ctx context.Context, conn *grpc.ClientConn) error {
	c := w.client
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	call, err := pb.NewWatchServiceClient(conn).Watch(ctx, w.request)
	if err != nil {
		return c.openError(ctx, err)
	}
	c.reached.Store(true)
	for {
		response := new(pb.WatchResponse)
		message := wire.Carrier{Message: response}
		if err := call.RecvMsg(&message); errors.Is(err, io.EOF) {
			return fmt.Errorf("%s ended the watch, and is %w", c.target, ErrUnavailable)
		} else if err != nil {
			return c.callError(ctx, err)
		}
		w.request.Resume, w.updates = response.GetResume(), w.updates+1
		if !w.yield(decodeUpdate(response, message.Batches), nil) {
			return nil
		}
	}
}

func decodeUpdate(m *pb.WatchResponse, batches []*point.Batch) Update {
	u := Update{Resume: m.GetResume()}
	if len(batches) > 0 {
		u.Points = batches[0]
	} else {
		u.Points = new(point.Batch)
	}
	for _, e := range m.GetEvents() {
		p := e.GetPoint()
		u.Events = append(u.Events, Event{
			Exit: e.GetCrossing() == pb.Crossing_CROSSING_EXIT, Region: e.GetRegion(),
			Point: point.Point{ID: p.GetId(), Time: p.GetTime().AsTime(), Lon: p.GetLon(), Lat: p.GetLat()},
		})
	}
	return u
}
