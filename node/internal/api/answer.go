package api

import (
	"sync"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/node/internal/coordinator"
	"github.com/octrail/octrail/point"
	pb "github.com/octrail/octrail/proto/octrail/v1"
)

const (
	// gatherBytes is the size below which a batch or a pack is copied to share a message
	// with what follows, and above which the copy would cost more than a message.
	gatherBytes = 64 << 10

	// rowPieceBytes of columns make at most a full message of plain rows, where
	// each 13-byte value may repeat a name of 256 bytes.
	rowPieceBytes = wire.MessageBytes / 22
)

// answer packs a query's batches into responses. A small answer, with its
// names and statistics, makes just one.
type answer struct {
	send     func(any) error // takes a wire.Carrier of a pb.QueryResponse
	columnar bool
	near     *geo.Position // to give each point's distance from; may be nil

	attrs *pb.AttrNames // until the first response has taken it
	*gathering
	pool *sync.Pool
}

// gathering is what waits to share a response. It is pooled, as its columns would take longer to allocate than to fill.
type gathering struct {
	gathered point.Batch
	pack     []byte
}

// newAnswer returns an answer, which must be ended.
func (s *Server) newAnswer(send func(any) error, columnar bool) *answer {
	g, _ := s.gatherings.Get().(*gathering)
	if g == nil {
		g = new(gathering)
	}
	return &answer{send: send, columnar: columnar, gathering: g, pool: &s.gatherings}
}

func (a *answer) begin(attrs []string) { a.attrs = &pb.AttrNames{Names: attrs} }

func (a *answer) add(b *point.Batch) error {
	if b.Size() >= gatherBytes {
		if err := a.flush(); err != nil {
			return err
		}
		return a.sendBatch(b, nil)
	}
	if a.gathered.AppendBatch(b); a.gathered.Size() >= gatherBytes {
		return a.flush()
	}
	return nil
}

func (a *answer) addPack(pack []byte) error {
	if len(a.pack) > 0 {
		if err := a.flush(); err != nil {
			return err
		}
	}
	if len(pack) < gatherBytes {
		a.pack = append(a.pack, pack...)
		return nil
	}
	resp := &pb.QueryResponse{Attrs: a.attrs, Pack: pack}
	a.attrs = nil
	return a.send(wire.Carrier{Message: resp})
}

func (a *answer) flush() error {
	if a.gathered.Len()+len(a.pack) == 0 {
		return nil
	}
	defer a.gathered.Reset()
	return a.sendBatch(&a.gathered, nil)
}

func (a *answer) end(outcome coordinator.Outcome, err error) error {
	if err == nil {
		err = a.sendBatch(&a.gathered, &outcome)
	}
	a.gathered.Reset()
	a.pack = a.pack[:0]
	a.pool.Put(a.gathering)
	return err
}

// sendBatch sends at least one response, and puts the outcome in the last.
func (a *answer) sendBatch(b *point.Batch, outcome *coordinator.Outcome) error {
	maxBytes := rowPieceBytes
	if a.columnar {
		// The slack spares a copy of a batch that the engine filled just past a message.
		maxBytes = wire.MessageBytes + wire.MessageBytes/8
	}
	left := b.Len()
	for piece := range wire.Cut(b, maxBytes) {
		resp := &pb.QueryResponse{Attrs: a.attrs, Pack: a.pack}
		a.attrs, a.pack = nil, a.pack[:0]
		if left -= piece.Len(); left == 0 && outcome != nil {
			resp.Stats, resp.Missing = wire.EncodeStats(outcome.Stats), outcome.Missing
			resp.Next = encodeAfter(outcome.Cut)
		}
		for row := 0; a.near != nil && row < piece.Len(); row++ {
			resp.Metres = append(resp.Metres, geo.Distance(*a.near, geo.Position{Lon: piece.Lon[row], Lat: piece.Lat[row]}))
		}
		message := wire.Carrier{Message: resp}
		if !a.columnar {
			resp.Points = wire.EncodeRows(piece)
		} else if piece.Len() > 0 {
			message.Batches = []*point.Batch{piece}
		}
		if err := a.send(message); err != nil {
			return err
		}
	}
	return nil
}
