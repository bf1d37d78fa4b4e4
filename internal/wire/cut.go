package wire

import (
	"iter"

	"github.com/octrail/octrail/point"
)

const (
	// MaxRequestBytes is the largest request that a server takes.
	MaxRequestBytes = 16 << 20
	// MessageBytes is about what senders cut batches to: well under the 4 MiB that
	// gRPC clients accept by default, and large enough to spread a message's cost.
	MessageBytes = 1 << 20
	// SocketBufferBytes takes a usual batch in one system call.
	SocketBufferBytes = 256 << 10
)

// Cut yields a batch's rows, in order, in pieces of at most maxBytes by
// Batch.Size, or of one row. A batch that fits is yielded itself.
func Cut(b *point.Batch, maxBytes int) iter.Seq[*point.Batch] {
	return func(yield func(*point.Batch) bool) { cut(b, maxBytes, yield) }
}

func cut(b *point.Batch, maxBytes int, yield func(*point.Batch) bool) bool {
	size := b.Size()
	if size <= maxBytes || b.Len() == 0 {
		return yield(b)
	}
	pieceRows := max(1, b.Len()/(size/maxBytes+1))
	rows := make([]uint32, 0, pieceRows)
	for row := range b.Len() {
		if rows = append(rows, uint32(row)); len(rows) < pieceRows && row < b.Len()-1 {
			continue
		}
		piece := new(point.Batch)
		piece.AppendRows(b, rows)
		rows = rows[:0]
		// Rows differ in size, so a piece may need cutting again.
		if piece.Len() == 1 && !yield(piece) || piece.Len() > 1 && !cut(piece, maxBytes, yield) {
			return false
		}
	}
	return true
}
