package client

import (
	"slices"
	"sync/atomic"

	"github.com/octrail/octrail/internal/codec"
	"github.com/octrail/octrail/point"
)

// piecesAhead is how many a second goroutine may have decoded that the reader has yet to take.
const piecesAhead = 4

// unpacking is the memory that packs are decoded in. It is pooled, as it would take longer to allocate than to fill.
type unpacking struct {
	codec.Unpacker
	own, other codec.PieceDecoder // the reader's goroutine's, and the second's

	// The reader's own is the first. The others are filled in turn, and so
	// the one that it has is never among those that wait or are being filled.
	lent [1 + piecesAhead + 2]point.Batch
}

type decoded struct {
	batch *point.Batch
	err   error
}

func decodePiece(d *codec.PieceDecoder, piece codec.Piece, b *point.Batch, lend bool) decoded {
	if !lend {
		b = new(point.Batch)
	}
	err := d.Decode(b, piece)
	if !lend {
		b.IDs = slices.Clone(b.IDs)
	}
	return decoded{b, err}
}

// each yields the points of a pack, if there is one, and reports whether more are wanted. Where
// decoding takes much longer than sending, as with many attributes, a second goroutine shares it.
func (u *unpacking) each(pack []byte, lend bool, yield func(*point.Batch, error) bool) (more bool, err error) {
	if len(pack) == 0 {
		return true, nil
	}
	pieces, err := u.Open(pack)
	if err != nil {
		return false, err
	}
	var taken atomic.Int64
	var ready chan decoded
	if len(pieces) > 1 && pieces[0].IsHeavy() {
		ready = make(chan decoded, piecesAhead)
		go func() {
			defer close(ready)
			for turn, i := 0, taken.Add(1)-1; int(i) < len(pieces); turn, i = turn+1, taken.Add(1)-1 {
				ready <- decodePiece(&u.other, pieces[i], &u.lent[1+turn%(len(u.lent)-1)], lend)
			}
		}()
		defer func() {
			taken.Store(int64(len(pieces)))
			for range ready { // until it has ended
				continue
			}
		}()
	}
	for range pieces {
		var next decoded
		if len(ready) > 0 {
			next = <-ready
		} else if i := taken.Add(1) - 1; int(i) < len(pieces) {
			next = decodePiece(&u.own, pieces[i], &u.lent[0], lend)
		} else {
			next = <-ready
		}
		if next.err != nil || !yield(next.batch, nil) {
			return false, next.err
		}
	}
	return true, nil
}
