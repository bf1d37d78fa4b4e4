package ingest

import (
	"github.com/octrail/octrail/internal/names"
	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/point"
)

// check returns the rows of a request that can be stored, and all others as rejections.
func (in *Ingester) check(req Request) (*point.Batch, []point.Rejection, error) {
	if err := names.Check(req.Stream); err != nil {
		return nil, nil, err
	}
	stream, found := in.Catalog.View().Stream(req.Stream)
	if !found {
		stream.MaxFuture = catalog.DefaultMaxFuture
	}
	b, now := req.Points, in.Now()
	cutoff, latest := stream.Cutoff(now), point.Micros(now.Add(stream.MaxFuture))
	invalid := b.Check()
	b = b.Without(invalid)
	var untimely []point.Rejection
	for row, micros := range b.Time {
		if micros > latest {
			untimely = append(untimely, point.Rejection{Row: row, Reason: point.InFuture})
		} else if micros < cutoff {
			untimely = append(untimely, point.Rejection{Row: row, Reason: point.Expired})
		}
	}
	return b.Without(untimely), wire.CombineRejected(req.Rejected, wire.CombineRejected(invalid, untimely)), nil
}
