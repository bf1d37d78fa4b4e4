package client

import (
	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/point"
	pb "github.com/octrail/octrail/proto/octrail/v1"
)

const rejectionBytes = 24

// enqueue encodes a batch into the window, as a request for each piece and
// then an empty one, whose turn comes when all of those are acknowledged. Held
// is the bytes that acked keeps alive. The caller holds intake.
func (w *Writer) enqueue(b *point.Batch, held int, acked func(Ack)) error {
	// Rows that are plainly bad stay here: protobuf would refuse their whole
	// batch for an attribute that is not UTF-8.
	rows, withheld := b.Len(), b.Check()
	var refused []point.Rejection // by their rows among those not withheld
	next := 0
	for piece := range wire.Cut(b.Without(withheld), maxPieceBytes(b)) {
		if piece.Len() == 0 {
			break
		}
		first := next
		next += piece.Len()
		body, err := w.codec.Marshal(wire.Carrier{Message: &pb.WriteRequest{Stream: w.stream}, Batches: []*point.Batch{piece}})
		if err != nil {
			w.stop(err)
			break
		}
		r := &request{body: body, rows: piece.Len(), acked: func(rejected []point.Rejection) {
			for _, r := range rejected {
				refused = append(refused, point.Rejection{Row: first + r.Row, Reason: r.Reason})
			}
		}}
		if body.Len()+maxFenceBytes > wire.MaxRequestBytes { // Cut leaves only a single point this large
			r = &request{acked: func([]point.Rejection) {
				refused = append(refused, point.Rejection{Row: first, Reason: point.TooLarge})
			}}
		}
		if err := w.window.push(w.ctx, r); err != nil {
			return err
		}
	}
	return w.window.push(w.ctx, &request{held: held + len(withheld)*rejectionBytes, acked: func([]point.Rejection) {
		rejected := wire.CombineRejected(withheld, refused)
		w.outcome.Lock()
		defer w.outcome.Unlock()
		w.totals.Written += int64(rows - len(rejected))
		w.totals.Rejected += int64(len(rejected))
		acked(Ack{Written: rows - len(rejected), Rejected: rejected})
	}})
}

// maxPieceBytes allows for attributes, which usually take a quarter of their Size in a message.
func maxPieceBytes(b *point.Batch) int {
	return wire.MessageBytes + min((&point.Batch{Attrs: b.Attrs}).Size()/4*3, 2*wire.MessageBytes)
}
