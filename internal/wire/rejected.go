package wire

import (
	"cmp"
	"slices"

	"github.com/octrail/octrail/point"
	pb "github.com/octrail/octrail/proto/octrail/v1"
)

// EncodeRejected groups rejections, which must be in row order, by reason.
// Reasons come in the order of their first rows.
func EncodeRejected(rejected []point.Rejection) []*pb.Rejected {
	var groups []*pb.Rejected
	for _, r := range rejected {
		i := slices.IndexFunc(groups, func(g *pb.Rejected) bool { return g.Reason == string(r.Reason) })
		if i < 0 {
			i, groups = len(groups), append(groups, &pb.Rejected{Reason: string(r.Reason)})
		}
		groups[i].Rows = append(groups[i].Rows, uint32(r.Row))
	}
	return groups
}

// DecodeRejected returns the rejections in row order. It cannot know the batch,
// so the caller checks the rows before indexing with them.
func DecodeRejected(groups []*pb.Rejected) []point.Rejection {
	var rejected []point.Rejection
	for _, g := range groups {
		for _, row := range g.GetRows() {
			rejected = append(rejected, point.Rejection{Row: int(row), Reason: point.Reason(g.GetReason())})
		}
	}
	slices.SortFunc(rejected, func(a, b point.Rejection) int { return cmp.Compare(a.Row, b.Row) })
	return rejected
}

// CombineRejected merges two steps' rejections. The second step saw only what the first
// let through, so its rows are numbered anew as the first step's were.
func CombineRejected(first, second []point.Rejection) []point.Rejection {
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
