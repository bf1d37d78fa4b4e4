package api

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/node/internal/catalog"
	pb "github.com/octrail/octrail/proto/octrail/v1"
)

func (s pointService) Delete(ctx context.Context, req *pb.DeleteRequest) (*pb.DeleteResponse, error) {
	if err := s.require(catalog.Coordinator); err != nil {
		return nil, err
	}
	sel, err := wire.DecodeSelection(req.GetSelection())
	if err == nil {
		err = sel.ValidateDelete()
	}
	if err == nil && (len(req.ProtoReflect().GetUnknown()) > 0 || len(req.GetSelection().ProtoReflect().GetUnknown()) > 0) {
		err = errors.New("the delete has a condition that this server is too old to know, and would remove more without it")
	}
	if err != nil {
		return nil, badRequest(err)
	}
	return new(pb.DeleteResponse), s.Eraser.Delete(ctx, req.GetStream(), sel)
}

func (s streamService) SetStream(ctx context.Context, req *pb.SetStreamRequest) (*pb.SetStreamResponse, error) {
	retention, retentionErr := decodeSetting("retention", req.GetRetention())
	maxFuture, maxFutureErr := decodeSetting("max-future", req.GetMaxFuture())
	if err := errors.Join(retentionErr, maxFutureErr); err != nil {
		return nil, badRequest(err)
	}
	if retention == nil && maxFuture == nil {
		return nil, badRequest(errors.New("there is nothing to set: give a retention or a max-future"))
	}
	return new(pb.SetStreamResponse), s.Eraser.Configure(ctx, req.GetName(), catalog.Settings{Retention: retention, MaxFuture: maxFuture})
}

func decodeSetting(name string, m *durationpb.Duration) (*time.Duration, error) {
	if m == nil {
		return nil, nil
	}
	d := m.AsDuration()
	if !m.IsValid() || d != 0 && d < time.Microsecond {
		return nil, fmt.Errorf("%s is %v, and must be 0 or at least a microsecond", name, d)
	}
	return &d, nil
}
