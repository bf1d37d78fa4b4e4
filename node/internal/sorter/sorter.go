package sorter

import (
	"context"
	"math"
	"slices"

	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/point"
)

const (
	// pieceBytes is the size of the batches that a sorter gives out.
	pieceBytes = 256 << 10
	// minTrimRows keeps a tiny limit from causing a sort every few rows, while there is memory.
	minTrimRows = 4096
	// maxPooledRows is the most that a sorter's buffers may have room for, and be kept for another.
	maxPooledRows = 8192
)

// Sorter takes batches, then gives their points back in order. It is for one
// goroutine and one use, and must be closed.
type Sorter struct {
	space *Space
	limit int64

	*buffers
	borrowed int64 // from space.spare
	cutoff   int64 // limit points are known at or before this time, so later ones are not wanted

	file *spillFile // nil until the first spill
	runs []run
}

// buffers is a sorter's memory. That of a small sort is pooled, as it would take longer to allocate than to sort.
type buffers struct {
	held, piece point.Batch
	orderer     orderer
	wanted      []uint32
}

// isSmall reports whether there is some memory, and little.
func (b *buffers) isSmall() bool {
	rows := cap(b.held.Time) + cap(b.wanted)
	return rows > 0 && rows <= maxPooledRows && b.held.Size() <= pieceBytes
}

// NewSorter returns a sorter that gives back only the first limit points,
// which must be at least 1.
func (s *Space) NewSorter(limit int64) *Sorter {
	b, _ := s.buffers.Get().(*buffers)
	if b == nil {
		b = new(buffers)
	}
	b.orderer.byID = false
	return &Sorter{space: s, limit: limit, buffers: b, cutoff: math.MaxInt64}
}

// NewTrackSorter returns a sorter that gives back every point, by id and then by time.
func (s *Space) NewTrackSorter() *Sorter {
	sorter := s.NewSorter(math.MaxInt64)
	sorter.orderer.byID = true
	return sorter
}

// Add copies a batch.
func (s *Sorter) Add(b *point.Batch) error {
	s.wanted = slices.Grow(s.wanted[:0], b.Len())
	for row, t := range b.Time {
		if t <= s.cutoff {
			s.wanted = append(s.wanted, uint32(row))
		}
	}
	s.held.AppendRows(b, s.wanted)
	if n := s.held.Len(); int64(n/2) >= s.limit && (n >= minTrimRows || !s.reserve()) {
		var kept point.Batch
		kept.AppendRows(&s.held, s.firstRows())
		s.held = kept
	}
	if s.reserve() {
		return nil
	}
	return s.spill()
}

// firstRows returns the held rows that may be in the answer, in order.
func (s *Sorter) firstRows() []uint32 {
	rows := s.orderer.order(&s.held)
	if int64(len(rows)) >= s.limit {
		rows = rows[:s.limit]
		s.cutoff = s.held.Time[rows[len(rows)-1]]
	}
	return rows
}

// reserve reports whether there is memory to hold and sort what has been added.
func (s *Sorter) reserve() bool {
	short := int64(s.held.Size()+s.held.Len()*keyBytes-s.space.floorBytes) - s.borrowed
	if short <= 0 {
		return true
	}
	if !s.space.spare.TryAcquire(short) {
		return false
	}
	s.borrowed += short
	return true
}

func (s *Sorter) spill() (err error) {
	if s.file == nil {
		if s.file, err = s.space.createFile(); err != nil {
			return err
		}
	}
	var r run
	err = emitRows(&s.held, s.firstRows(), &s.piece, s.space.blockBytes, func(block *point.Batch) error {
		return s.file.appendBlock(&r, block)
	})
	s.runs = append(s.runs, r)
	s.held.Reset()
	return err
}

// Drain calls emit with the points in order, in batches that are good until it
// returns. It stops at the first error.
func (s *Sorter) Drain(ctx context.Context, emit func(*point.Batch) error) error {
	if s.file == nil {
		return emitRows(&s.held, s.firstRows(), &s.piece, pieceBytes, emit)
	}
	if err := s.spill(); err != nil {
		return err
	}
	s.releaseMemory()
	for len(s.runs) > s.space.fanIn {
		if err := s.mergePass(ctx); err != nil {
			return err
		}
	}
	return s.file.merge(ctx, &s.orderer, s.runs, s.limit, pieceBytes, emit)
}

// mergePass replaces the runs by fanIn times fewer, in a new file.
func (s *Sorter) mergePass(ctx context.Context) error {
	next, err := s.space.createFile()
	if err != nil {
		return err
	}
	previous, runs := s.file, s.runs
	defer previous.remove()
	s.file, s.runs = next, nil
	for some := range slices.Chunk(runs, s.space.fanIn) {
		var merged run
		err := previous.merge(ctx, &s.orderer, some, s.limit, s.space.blockBytes, func(block *point.Batch) error {
			return next.appendBlock(&merged, block)
		})
		if err != nil {
			return err
		}
		s.runs = append(s.runs, merged)
	}
	return nil
}

// Close gives back the sorter's memory and removes its file.
func (s *Sorter) Close() {
	used, isPooled := s.buffers, s.file == nil && s.isSmall()
	if s.releaseMemory(); isPooled {
		used.held.Reset()
		used.piece.Reset()
		s.space.buffers.Put(used)
	}
	if s.file != nil {
		s.file.remove()
		s.file = nil
	}
}

func (s *Sorter) releaseMemory() {
	s.buffers = &buffers{orderer: orderer{byID: s.orderer.byID}}
	s.space.spare.Release(s.borrowed)
	s.borrowed = 0
}

// emitRows calls emit with the given rows of b, in batches of about maxBytes, which it makes in piece.
func emitRows(b *point.Batch, rows []uint32, piece *point.Batch, maxBytes int, emit func(*point.Batch) error) error {
	if len(rows) == 0 {
		return nil
	}
	for some := range slices.Chunk(rows, max(1, maxBytes/(b.Size()/b.Len()))) {
		piece.Reset()
		piece.AppendRows(b, some)
		// The rows were counted by their mean size, and these may be far larger.
		for part := range wire.Cut(piece, 2*maxBytes) {
			if err := emit(part); err != nil {
				return err
			}
		}
	}
	return nil
}
