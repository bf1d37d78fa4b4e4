package client

import (
	"context"
	"fmt"
	"time"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/wire"
	pb "github.com/octrail/octrail/proto/octrail/v1"
)

// Stream describes a named set of points.
type Stream struct {
	Name   string
	Points int64 // distinct points
	Bytes  int64 // in tables; points that are still only in memory and the log are not counted

	// The times of the first and last point, and the box around all. They mean
	// nothing if Points is 0.
	First, Last time.Time
	Extent      geo.Box

	Attrs              []string // attribute names, sorted
	Shards, Subdomains int
	MaxFuture          time.Duration // how far ahead of the clock a point's time may be
	Retention          time.Duration // how long after its time a point is kept; 0 is for ever
	Cutoff             time.Time     // points before it have expired; zero if there has been no retention

	// Damage is empty unless a table cannot be read. The figures above then leave its
	// subdomain out, and this says which file it is and what to do.
	Damage string
}

// Streams describes every stream, in order of name.
func (c *Client) Streams(ctx context.Context) ([]Stream, error) {
	response, err := c.streams.ListStreams(ctx, &pb.ListStreamsRequest{})
	if err != nil {
		return nil, err
	}
	streams := make([]Stream, len(response.GetStreams()))
	for i, m := range response.GetStreams() {
		if streams[i], err = decodeStream(m); err != nil {
			return nil, err
		}
	}
	return streams, nil
}

// Stream describes one stream.
func (c *Client) Stream(ctx context.Context, name string) (Stream, error) {
	if err := checkNames(name); err != nil {
		return Stream{}, err
	}
	response, err := c.streams.GetStream(ctx, &pb.GetStreamRequest{Name: name})
	if err != nil {
		return Stream{}, err
	}
	return decodeStream(response.GetStream())
}

// DropStream removes a stream and all its points. It is never retried.
func (c *Client) DropStream(ctx context.Context, name string) error {
	if err := checkNames(name); err != nil {
		return err
	}
	_, err := c.streams.DropStream(ctx, &pb.DropStreamRequest{Name: name})
	return err
}

func decodeStream(m *pb.Stream) (Stream, error) {
	extent, err := wire.DecodeBox(m.GetExtent())
	if err != nil {
		return Stream{}, fmt.Errorf("the extent of stream %q: %w", m.GetName(), err)
	}
	s := Stream{
		Name: m.GetName(), Points: int64(m.GetPoints()), Bytes: int64(m.GetBytes()),
		Extent: extent, Attrs: m.GetAttrs(), Damage: m.GetDamage(),
		Shards: int(m.GetShards()), Subdomains: int(m.GetSubdomains()),
		MaxFuture: m.GetMaxFuture().AsDuration(), Retention: m.GetRetention().AsDuration(),
	}
	if m.GetCutoff() != nil {
		s.Cutoff = m.GetCutoff().AsTime()
	}
	if m.GetFirst() != nil {
		s.First, s.Last = m.GetFirst().AsTime(), m.GetLast().AsTime()
	}
	return s, nil
}
