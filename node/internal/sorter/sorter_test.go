package sorter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/internal/vfs"
	"github.com/octrail/octrail/internal/vfs/memfs"
	"github.com/octrail/octrail/point"
)

const scratch = "scratch"

// tinySpace spills after a few dozen points, and merges three runs at a time.
func tinySpace(t *testing.T, fsys vfs.FS, spareBytes int64) *Space {
	s, err := NewSpace(fsys, scratch, spareBytes)
	if err != nil {
		t.Fatal(err)
	}
	s.floorBytes, s.blockBytes, s.fanIn = 8<<10, 2<<10, 3
	return s
}

// randomPoints have distinct identities, and many share a time if the span is short.
func randomPoints(r *rand.Rand, n int, spanMicros int64) []point.Point {
	points := make([]point.Point, n)
	for i, serial := range r.Perm(n) {
		points[i] = point.Point{
			ID:   fmt.Sprint(r.IntN(30)),
			Time: time.UnixMicro(point.MinTime + r.Int64N(spanMicros)).UTC(),
			Lon:  float64(r.IntN(3)), Lat: float64(serial) / 1e7,
		}
		if r.IntN(3) == 0 {
			points[i].Attrs = map[string]point.Value{fmt.Sprint("a", r.IntN(3)): point.Text(strings.Repeat("x", r.IntN(200)))}
		}
	}
	return points
}

func addAll(s *Sorter, points []point.Point, batchRows int) error {
	for some := range slices.Chunk(points, batchRows) {
		var b point.Batch
		for _, p := range some {
			if err := b.Append(p); err != nil {
				return err
			}
		}
		if err := s.Add(&b); err != nil {
			return err
		}
	}
	return nil
}

func drain(ctx context.Context, s *Sorter) (points []point.Point, err error) {
	err = s.Drain(ctx, func(b *point.Batch) error {
		for row := range b.Len() {
			points = append(points, b.Point(row))
		}
		return nil
	})
	return points, err
}

func spillFiles(t *testing.T, fsys vfs.FS) []string {
	names, err := fsys.List(scratch)
	if err != nil {
		t.Fatal(err)
	}
	return names
}

func TestSorterAgreesWithSlicesSort(t *testing.T) {
	for seed := range uint64(60) {
		r := rand.New(rand.NewPCG(seed, 0))
		pick := func(from ...int64) int64 { return from[r.IntN(len(from))] }
		points := randomPoints(r, int(pick(0, 1, 200, 3000, 9000)), pick(1, 50, 1<<36, point.MaxTime-point.MinTime))
		limit, spare := pick(1, 70, 2500, math.MaxInt64, math.MaxInt64), pick(0, 100<<10, 1<<30)

		fsys := memfs.New()
		space := tinySpace(t, fsys, spare)
		s := space.NewSorter(limit)
		byID := limit == math.MaxInt64 && seed%2 == 0
		if byID {
			s = space.NewTrackSorter()
		}
		if err := addAll(s, points, 1+r.IntN(300)); err != nil {
			t.Fatal(err)
		}
		got, err := drain(t.Context(), s)
		s.Close()

		slices.SortFunc(points, func(a, b point.Point) int {
			return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.ID, b.ID), cmp.Compare(a.Lon, b.Lon), cmp.Compare(a.Lat, b.Lat))
		})
		if byID {
			slices.SortStableFunc(points, func(a, b point.Point) int { return cmp.Compare(a.ID, b.ID) })
		}
		want := points[:min(limit, int64(len(points)))]
		if err != nil || !slices.EqualFunc(got, want, func(a, b point.Point) bool { return reflect.DeepEqual(a, b) }) {
			t.Fatalf("seed %d: got %d points and %v, want the first %d in order", seed, len(got), err, len(want))
		}
		if files := spillFiles(t, fsys); len(files) > 0 || fsys.OpenFiles() > 0 || !space.spare.TryAcquire(spare) {
			t.Fatalf("seed %d: Close left files %v, %d open, or kept memory", seed, files, fsys.OpenFiles())
		}
	}
}

func TestSorterSpillsRatherThanWaitForAStalledOne(t *testing.T) {
	fsys := memfs.New()
	space := tinySpace(t, fsys, 300<<10)
	points := randomPoints(rand.New(rand.NewPCG(1, 0)), 2000, 1000)
	for i, wantFiles := range []int{0, 1} { // the first takes most of the memory, and keeps it
		s := space.NewSorter(math.MaxInt64)
		defer s.Close()
		if err := addAll(s, points, 100); err != nil {
			t.Fatal(err)
		}
		if files := spillFiles(t, fsys); len(files) != wantFiles {
			t.Fatalf("after sorter %d there are spill files %v, want %d", i, files, wantFiles)
		}
	}
}

func TestSmallLimitNeedsNoSpill(t *testing.T) {
	fsys := memfs.New()
	space, err := NewSpace(fsys, scratch, 0)
	if err != nil {
		t.Fatal(err)
	}
	s := space.NewSorter(10)
	defer s.Close()
	if err := addAll(s, randomPoints(rand.New(rand.NewPCG(1, 0)), 60_000, 1), 1000); err != nil {
		t.Fatal(err)
	}
	if files := spillFiles(t, fsys); len(files) > 0 {
		t.Errorf("spilled to %v", files)
	}
}

func TestSpillFailuresAreErrorsAndLeaveNoFile(t *testing.T) {
	points := randomPoints(rand.New(rand.NewPCG(1, 0)), 500, 1000)
	errDisk := errors.New("disk failed")
	for failAt := 0; ; failAt++ {
		fsys := memfs.New()
		s := tinySpace(t, fsys, 0).NewSorter(math.MaxInt64)
		failed := false
		fsys.SetHook(func(c memfs.Call) error {
			if c.N >= failAt && c.Op != "Close" && c.Op != "RemoveAll" && !failed {
				failed = true
				return errDisk
			}
			return nil
		})
		err := addAll(s, points, 100)
		if err == nil {
			_, err = drain(t.Context(), s)
		}
		s.Close()
		fsys.SetHook(nil)
		if failed != errors.Is(err, errDisk) || len(spillFiles(t, fsys)) > 0 {
			t.Fatalf("failing call %d: got %v and files %v", failAt, err, spillFiles(t, fsys))
		}
		if !failed {
			return
		}
	}
}

func TestDrainRefusesADamagedSpillAndStopsWhenCancelled(t *testing.T) {
	spilled := func() *Sorter {
		s := tinySpace(t, memfs.New(), 0).NewSorter(math.MaxInt64)
		t.Cleanup(s.Close)
		if err := addAll(s, randomPoints(rand.New(rand.NewPCG(1, 0)), 500, 1000), 100); err != nil {
			t.Fatal(err)
		}
		return s
	}
	s := spilled()
	if _, err := s.file.file.WriteAt([]byte("rot"), s.file.size/2); err != nil {
		t.Fatal(err)
	}
	if _, err := drain(t.Context(), s); !errors.Is(err, envelope.ErrDamaged) {
		t.Errorf("damaged: got %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := drain(ctx, spilled()); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: got %v", err)
	}
}

func TestNewSpaceRemovesWhatACrashLeft(t *testing.T) {
	fsys := memfs.New()
	if _, err := tinySpace(t, fsys, 0).createFile(); err != nil {
		t.Fatal(err)
	}
	tinySpace(t, fsys, 0)
	if files := spillFiles(t, fsys); len(files) > 0 {
		t.Errorf("left %v", files)
	}
}
