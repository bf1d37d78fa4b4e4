package ingest

import "github.com/octrail/octrail/point"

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
	return b.Without(early), combine(invalid, early)
}

// combine merges two steps' rejections. The second step saw only what the first
// let through, so its rows are numbered anew as the first step's were.
func combine(first, second []point.Rejection) []point.Rejection {
	if len(second) == 0 {
		return first
	}
	all := make([]point.Rejection, 0, len(first)+len(second))
	before := 0 // how many of first come before the row in hand
	for _, r := range second {
		for ; before < len(first) && first[before].Row <= r.Row+before; before++ {
			all = append(all, first[before])
		}
		all = append(all, point.Rejection{Row: r.Row + before, Reason: r.Reason})
	}
	return append(all, first[before:]...)
}
