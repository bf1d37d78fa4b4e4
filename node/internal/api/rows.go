package api

import (
	"google.golang.org/protobuf/proto"

	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/node/internal/coordinator"
	pb "github.com/octrail/octrail/proto/octrail/v1"
)

// rows packs the rows of an answer that are not points into responses.
type rows[T any, M proto.Message] struct {
	encode func(T) M
	send   func([]M, *pb.Stats, []string) error

	held  []M
	bytes int
}

func newRows[T any, M proto.Message](encode func(T) M, send func([]M, *pb.Stats, []string) error) *rows[T, M] {
	return &rows[T, M]{encode: encode, send: send}
}

func (r *rows[T, M]) add(row T) error {
	m := r.encode(row)
	if r.held, r.bytes = append(r.held, m), r.bytes+proto.Size(m); r.bytes < wire.RowsBytes {
		return nil
	}
	full := r.held
	r.held, r.bytes = nil, 0
	return r.send(full, nil, nil)
}

func (r *rows[T, M]) end(outcome coordinator.Outcome, err error) error {
	if err != nil {
		return err
	}
	return r.send(r.held, wire.EncodeStats(outcome.Stats), outcome.Missing)
}
