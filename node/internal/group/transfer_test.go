package group

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/octrail/octrail/internal/vfs/memfs"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

func try(t *testing.T, g *Group, entry Entry) error {
	_, err := g.Propose(t.Context(), entry)(t.Context())
	return err
}

func chunk(number uint64, n int64, fences ...Fence) Entry {
	return must(ChunkEntry(Chunk{Source: 1, Target: 9, Shape: shapes(9)[9], Number: number, Points: version(n), Fences: fences}))
}

func TestATargetIsUnseenUntilActiveAndTakesEachChunkOnce(t *testing.T) {
	fsys := memfs.New()
	g := open(t, fsys)
	apply(t, g, chunk(1, 1))
	apply(t, g, chunk(2, 2, Fence{Writer: 7, Epoch: 3}))
	eachRecovery(t, fsys, g, func(t *testing.T, g *Group) {
		apply(t, g, chunk(1, 1))
		_, _, countErr := g.Count(t.Context(), of(9), query.Selection{})
		if writeErr := write(t, g, Fence{}, 5, 9); !errors.Is(countErr, ErrStale) || !errors.Is(writeErr, ErrStale) {
			t.Errorf("before it is active: got %v and %v", countErr, writeErr)
		}
		apply(t, g, must(ActivateEntry(shapes(9))))
		if err := try(t, g, chunk(3, 3)); !errors.Is(err, errOver) {
			t.Errorf("a late chunk: got %v", err)
		}
		if err := write(t, g, Fence{Writer: 7, Epoch: 2}, 4, 9); !errors.Is(err, ErrSuperseded) || stored(t, g, 9) != 2 {
			t.Errorf("a write that the source would have refused: got %v and version %d", err, stored(t, g, 9))
		}
	})
}

func TestAChunkThatItsTargetCannotHoldIsRefused(t *testing.T) {
	g, outside := open(t, memfs.New()), new(point.Batch)
	outside.AppendFixed("a", -1, 0, 0)
	for range 2 {
		if err := try(t, g, must(ChunkEntry(Chunk{Source: 1, Target: 9, Shape: shapes(9)[9], Number: 1, Points: outside}))); err == nil {
			t.Error("it was taken")
		}
	}
}

func TestASourceThatHasRefusedAWriteRefusesAllOfItsTurn(t *testing.T) {
	fsys := memfs.New()
	g := open(t, fsys)
	check(t, write(t, g, Fence{}, 1, 1))
	apply(t, g, must(FreezeEntry(20, 1)))
	if err := writeAs(t, g, WriteRequest{Turn: 5}, 2, 1); !errors.Is(err, ErrStale) || stored(t, g, 1) != 1 {
		t.Fatalf("while frozen: got %v", err)
	}
	eachRecovery(t, fsys, g, func(t *testing.T, g *Group) {
		apply(t, g, must(ThawEntry(19, 1))) // of an earlier transfer, and late
		apply(t, g, must(ThawEntry(20, 1)))
		if err := try(t, g, must(FreezeEntry(20, 1))); !errors.Is(err, errOver) {
			t.Errorf("a late freeze: got %v", err)
		}
		if err := writeAs(t, g, WriteRequest{Turn: 5}, 3, 1); !errors.Is(err, ErrStale) {
			t.Errorf("the same turn: got %v", err)
		}
		check(t, writeAs(t, g, WriteRequest{Turn: 6}, 4, 1))
	})
}

func TestALateThawLeavesTheNextTransferFrozen(t *testing.T) {
	g := open(t, memfs.New())
	for _, entry := range []Entry{must(ThawEntry(20, 1)), must(FreezeEntry(30, 1)), must(ThawEntry(20, 1))} {
		apply(t, g, entry)
	}
	if err := writeAs(t, g, WriteRequest{Turn: 25}, 1, 1); !errors.Is(err, ErrStale) {
		t.Errorf("got %v", err)
	}
}

func TestRoundsAreReadInOrderAndTheLastOnlyOnceFrozen(t *testing.T) {
	g := open(t, memfs.New())
	read := func(r Round) (versions []int64, fences []Fence, err error) {
		r.Transfer, r.Source = 20, 1
		fences, err = g.ReadRound(t.Context(), r, func(b *point.Batch) error {
			versions = append(versions, b.Point(0).Attrs["v"].Int())
			return nil
		})
		return versions, fences, err
	}
	check(t, write(t, g, Fence{}, 1, 1))
	if got, _, err := read(Round{}); err != nil || !slices.Equal(got, []int64{1}) {
		t.Fatalf("the first round: got %v and %v", got, err)
	}
	for _, wrong := range []Round{{}, {Number: 2}, {Number: 1, FrozenAt: 1}} {
		if _, _, err := read(wrong); err == nil {
			t.Errorf("%+v was read", wrong)
		}
	}
	fence := Fence{Writer: 7, Sequence: 2}
	check(t, write(t, g, fence, 2, 1))
	got, fences, err := read(Round{Number: 1, FrozenAt: apply(t, g, must(FreezeEntry(20, 1)))})
	if err != nil || !slices.Equal(got, []int64{2}) || !slices.Equal(fences, []Fence{fence}) {
		t.Errorf("the last round: got %v, %v and %v", got, fences, err)
	}
}

func TestASearchThatHasBegunOutlivesATransferButNotADrop(t *testing.T) {
	for transferred, want := range map[bool]error{true: nil, false: ErrStale} {
		t.Run(fmt.Sprint(transferred), func(t *testing.T) {
			g, points := open(t, memfs.New()), 0
			check(t, write(t, g, Fence{}, 1, 1, 2))
			_, err := g.Search(t.Context(), SearchRequest{Read: of(1, 2), Limit: math.MaxInt64}, func(b *point.Batch, _ Step) error {
				points += b.Len()
				if transferred {
					return try(t, g, must(RetireEntry("s", 2)))
				}
				return try(t, g, must(DropEntry([]uint64{2})))
			})
			if !errors.Is(err, want) || transferred && points != 2 {
				t.Errorf("got %d points and %v", points, err)
			}
			if g.machine.dropRetirees(func(retiree) bool { return false }); len(g.machine.retirees) > 0 {
				t.Error("the subdomain is kept with nobody reading it")
			}
		})
	}
}
