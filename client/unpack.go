package client

import (
	"slices"
	"sync"

	"github.com/octrail/octrail/internal/codec"
	"github.com/octrail/octrail/point"
)

// unpacking is the memory that packs are decoded in. It is pooled, as it would take longer to allocate than to fill.
type unpacking struct {
	codec.Unpacker
	near, ahead unpacked // the piece that is wanted now, and the one after
}

type unpacked struct {
	decoder codec.PieceDecoder
	lent    point.Batch
	batch   *point.Batch
	err     error
}

func (u *unpacked) decode(piece codec.Piece, lend bool) {
	if u.batch = &u.lent; !lend {
		u.batch = new(point.Batch)
	}
	if u.err = u.decoder.Decode(u.batch, piece); !lend {
		u.batch.IDs = slices.Clone(u.batch.IDs)
	}
}

// each yields the points of a pack, if there is one, and reports whether more are wanted.
// With many attributes the server would wait for this end, so two pieces are decoded at once.
func (u *unpacking) each(pack []byte, lend bool, yield func(*point.Batch, error) bool) (more bool, err error) {
	if len(pack) == 0 {
		return true, nil
	}
	var decoding sync.WaitGroup
	defer decoding.Wait()
	pieces, err := u.Open(pack)
	for ; len(pieces) > 0; pieces = pieces[1:] {
		isPair := len(pieces) > 1 && pieces[0].IsHeavy()
		if isPair {
			next := pieces[1]
			decoding.Go(func() { u.ahead.decode(next, lend) })
		}
		if u.near.decode(pieces[0], lend); u.near.err != nil || !yield(u.near.batch, nil) {
			return false, u.near.err
		}
		if decoding.Wait(); !isPair {
			continue
		}
		if pieces = pieces[1:]; u.ahead.err != nil || !yield(u.ahead.batch, nil) {
			return false, u.ahead.err
		}
	}
	return err == nil, err
}
