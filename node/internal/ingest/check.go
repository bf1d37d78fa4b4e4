package ingest

import (
	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/point"
)

// check returns the rows of a request that can be stored, and all others as rejections.
func (in *Ingester) check(req Request) (*point.Batch, []point.Rejection, error) {
	if err := catalog.CheckName(req.Stream); err != nil {
		return nil, nil, err
	}
	maxFuture := catalog.DefaultMaxFuture
	if stream, found := in.Catalog.View().Stream(req.Stream); found {
		maxFuture = stream.MaxFuture
	}
	b, latest := req.Points, point.Micros(in.Now().Add(maxFuture))
	invalid := b.Check()
	b = b.Without(invalid)
	var early []point.Rejection
	for row, micros := range b.Time {
		if micros > latest {
			early = append(early, point.Rejection{Row: row, Reason: point.InFuture})
		}
	}
	return b.Without(early), wire.CombineRejected(req.Rejected, wire.CombineRejected(invalid, early)), nil
}
