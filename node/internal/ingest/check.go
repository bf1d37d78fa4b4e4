package ingest

import (
	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/point"
)

// check returns the rows that can be stored, and the others as rejections.
// Latest is the last time that the stream's max-future allows.
func check(b *point.Batch, latest int64) (*point.Batch, []point.Rejection) {
	invalid := b.Check()
	b = b.Without(invalid)
	var early []point.Rejection
	for row, micros := range b.Time {
		if micros > latest {
			early = append(early, point.Rejection{Row: row, Reason: point.InFuture})
		}
	}
	return b.Without(early), wire.CombineRejected(invalid, early)
}
