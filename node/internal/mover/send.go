package mover

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/octrail/octrail/hilbert"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/point"
)

const (
	// copyBytesPerSecond is a node's limit for first rounds: over a million points a second,
	// and about a third of a core on each replica. Later rounds must outrun the writers.
	copyBytesPerSecond = 32 << 20

	// chunkBytes is about two of a writer's batches, which is how long one waits behind it.
	chunkBytes = 512 << 10

	// stalledAfter is how long a round may send nothing. While it lasts, no other transfer is planned.
	stalledAfter = time.Minute
)

// Send copies one round of a source from this node's replica to the targets' groups.
func (m *Mover) Send(ctx context.Context, from *group.Group, round group.Round, targets []catalog.Subdomain) (points int64, err error) {
	s := sender{Mover: m, round: round, targets: targets, gathered: make([]point.Batch, len(targets)), rows: make([][]uint32, len(targets))}
	s.stalled = time.NewTimer(stalledAfter)
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watching.Go(func() {
		defer cancel()
		s.abortIfStalled(ctx)
	})
	fences, err := from.ReadRound(ctx, round, func(b *point.Batch) error {
		points += int64(b.Len())
		return s.deal(ctx, b)
	})
	// Every target hears of the last round, even one that has no points.
	for i := 0; i < len(targets) && err == nil; i++ {
		if s.gathered[i].Len() > 0 || round.FrozenAt != 0 {
			err = s.flush(ctx, i, fences)
		}
	}
	return points, err
}

type sender struct {
	*Mover
	round   group.Round
	targets []catalog.Subdomain
	chunks  uint32      // sent in this round
	stalled *time.Timer // each of those puts it off

	// For each target.
	gathered []point.Batch
	rows     [][]uint32
}

// abortIfStalled tells the catalog itself, since a round that waits for a disk would not return if cancelled.
func (s *sender) abortIfStalled(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-s.stalled.C:
		why := fmt.Sprintf("nothing of subdomain %d was copied for %v", s.round.Source, stalledAfter)
		_ = s.catalog.Advance(ctx, s.round.Transfer, catalog.Aborted, why) // or else the catalog's next leader aborts it
	}
}

func (s *sender) deal(ctx context.Context, b *point.Batch) error {
	at := 0 // the target of the last row, and most often of the next
	for row, micros := range b.Time {
		value := hilbert.Value(b.Lon[row], b.Lat[row])
		if !s.targets[at].Extent().Contains(micros, value) {
			if at = slices.IndexFunc(s.targets, func(t catalog.Subdomain) bool { return t.Extent().Contains(micros, value) }); at < 0 {
				return fmt.Errorf("subdomain %d holds a point that is outside it", s.round.Source)
			}
		}
		s.rows[at] = append(s.rows[at], uint32(row))
	}
	for i, rows := range s.rows {
		s.gathered[i].AppendRows(b, rows)
		if s.rows[i] = rows[:0]; s.gathered[i].Size() >= chunkBytes {
			if err := s.flush(ctx, i, nil); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *sender) flush(ctx context.Context, i int, fences []group.Fence) error {
	target, b := s.targets[i], &s.gathered[i]
	defer b.Reset()
	for left := b.Size(); left > 0 && s.round.Number == 0; left -= chunkBytes {
		if err := s.throttle.WaitN(ctx, min(left, chunkBytes)); err != nil {
			return err
		}
	}
	if !s.hasRoom(s.catalog.View(), target.Group) {
		return fmt.Errorf("a disk of group %d is %w", target.Group, group.ErrFull)
	}
	s.chunks++
	chunk := group.Chunk{
		Source: s.round.Source, Target: target.ID, Shape: target.Shape, Number: uint64(s.round.Number)<<32 | uint64(s.chunks), Fences: fences,
	}
	if b.Len() > 0 {
		chunk.Points = b
		s.Activity.Copied.Add(int64(b.Len()))
	}
	_, err := s.apply(ctx, target.Group)(group.ChunkEntry(chunk))
	s.stalled.Reset(stalledAfter)
	return err
}

// hasRoom reports whether all of a group's disks do. A transfer is not worth filling one.
func (m *Mover) hasRoom(view *catalog.View, id uint64) bool {
	g, _ := view.Group(id)
	return !slices.ContainsFunc(g.Nodes(), m.cluster.IsFull)
}
