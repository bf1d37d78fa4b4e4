package group

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/octrail/octrail/internal/vfs/memfs"
	"github.com/octrail/octrail/point"
)

// followed returns the version of each point that a stream's writes after an index have stored.
func followed(t *testing.T, g *Group, stream, after uint64) (versions []int64, err error) {
	f, err := g.Follow(t.Context(), FollowRequest{Stream: stream, After: after, Until: must(g.Head(t.Context())).Through})
	for _, w := range f.Writes {
		for _, part := range must(DecodeWrite(w.GetEntry())).Parts {
			for row := range part.Points.Len() {
				versions = append(versions, part.Points.Point(row).Attrs["v"].Int())
			}
		}
	}
	return versions, err
}

func TestFollowGivesOnlyWhatAStreamsClientsStored(t *testing.T) {
	g := open(t, memfs.New())
	g.machine.tail.maxBytes = 1 << 20
	check(t, writeAs(t, g, WriteRequest{Stream: 7, Fence: Fence{Writer: 1, Sequence: 2}}, 1, 1))
	if err := writeAs(t, g, WriteRequest{Stream: 7, Fence: Fence{Writer: 1, Sequence: 1}}, 2, 1); !errors.Is(err, ErrSuperseded) {
		t.Fatal(err)
	}
	check(t, writeAs(t, g, WriteRequest{Stream: 8}, 3, 2))
	if err := writeAs(t, g, WriteRequest{Stream: 7}, 4, 99, 1); !errors.Is(err, ErrStale) {
		t.Fatal(err)
	}
	apply(t, g, must(ChunkEntry(Chunk{Source: 5, Target: 6, Shape: shapes(6)[6], Number: 1, Points: version(5)})))

	// The fifth of these would take a subdomain past 1,024 names.
	wide := new(point.Batch)
	for row := range 5 {
		attrs := map[string]point.Value{"v": point.Int(int64(10 + row))}
		for i := range point.MaxAttrs - 1 {
			attrs[fmt.Sprint(row, "-", i)] = point.Bool(true)
		}
		check(t, wide.Append(point.Point{ID: fmt.Sprint(row), Time: time.Unix(5, 0), Attrs: attrs}))
	}
	apply(t, g, must(WriteEntry(WriteRequest{Stream: 7, Parts: []Part{{Subdomain: 1, Points: wide}}})))
	check(t, g.Snapshot(t.Context()))
	if got, want := must(followed(t, g, 7, 0)), []int64{1, 4, 10, 11, 12, 13}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAPlaceIsGoodUntilALaterWriteOfItsStreamIsForgotten(t *testing.T) {
	fsys := memfs.New()
	g := open(t, fsys) // which keeps only its newest write
	check(t, writeAs(t, g, WriteRequest{Stream: 7}, 1, 1))
	caughtUp := must(g.Head(t.Context())).Through
	check(t, writeAs(t, g, WriteRequest{Stream: 8}, 2, 2))
	check(t, writeAs(t, g, WriteRequest{Stream: 8}, 3, 2))
	eachRecovery(t, fsys, g, func(t *testing.T, g *Group) {
		if got, err := followed(t, g, 7, caughtUp); err != nil || len(got) > 0 {
			t.Errorf("a reader that has caught up gets %v and %v", got, err)
		}
		for stream, after := range map[uint64]uint64{7: caughtUp - 1, 8: caughtUp} {
			if _, err := followed(t, g, stream, after); !errors.Is(err, ErrForgotten) {
				t.Errorf("a reader of stream %d that is behind gets %v", stream, err)
			}
		}
	})
}

func TestOldWritesAreForgotten(t *testing.T) {
	g := open(t, memfs.New())
	check(t, writeAs(t, g, WriteRequest{Stream: 7}, 1, 1))
	for age, want := range []error{nil, ErrForgotten} {
		g.machine.tail.expire(time.Now().Add(maxTailAge/2 + time.Duration(age)*maxTailAge))
		if _, err := followed(t, g, 7, 0); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestDeletedPointsAreNeitherFollowedNorSaved(t *testing.T) {
	fsys := memfs.New()
	g := open(t, fsys)
	g.machine.tail.maxBytes = 1 << 20
	check(t, writeAs(t, g, WriteRequest{Stream: 7}, 1, 1, 2))
	apply(t, g, deleteOf("a", DeletePart{Subdomain: 1}))
	apply(t, g, deleteOf("b", DeletePart{Subdomain: 2}))
	check(t, writeAs(t, g, WriteRequest{Stream: 7}, 2, 1))
	want := []int64{1, 2}
	if got := must(followed(t, g, 7, 0)); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	g.tailFile.save(&g.machine.tail)
	saved := must(DecodeWrite(must(readTail(fsys, g.tailFile.path)).GetWrites()[0].GetEntry()))
	if deleted, kept := saved.Parts[0].Points, saved.Parts[1].Points; deleted.Len()+len(deleted.IDs) > 0 || kept.Len() != 1 {
		t.Errorf("the file has %v and %v", deleted, kept)
	}
}
