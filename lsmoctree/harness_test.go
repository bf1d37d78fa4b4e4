package lsmoctree

import (
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"testing"
	"time"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/codec"
	"github.com/octrail/octrail/internal/twin"
	"github.com/octrail/octrail/internal/vfs"
	"github.com/octrail/octrail/internal/vfs/memfs"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

const (
	treeID  = 7
	liveDir = "/live"
	second  = int64(1e6)
)

func testShape() Shape { return Shape{From: -1000 * second, To: 3000 * second, CubeLevel: 9} }

// harness is a tree beside its twin. Its engine does nothing in the background,
// so a test decides when each roll and merge happens.
type harness struct {
	*testing.T
	fs     *memfs.FS
	engine *Engine
	store  *Store
	tree   *Tree
	twin   twin.Store
	saves  int
}

func newHarness(t *testing.T, leafPoints int) *harness {
	t.Helper()
	h := &harness{T: t, fs: memfs.New()}
	h.open(leafPoints, "")
	h.tree = must(h.store.CreateTree(treeID, testShape()))
	t.Cleanup(func() {
		h.ok(h.engine.Close())
		if n := h.fs.OpenFiles(); n != 0 {
			t.Errorf("%d files are still open", n)
		}
		if h.engine.c0Bytes != 0 || h.engine.sections.bytes+h.engine.chunks.bytes != 0 {
			t.Errorf("a closed engine counts %d bytes of C0s and %d of cache", h.engine.c0Bytes, h.engine.sections.bytes+h.engine.chunks.bytes)
		}
	})
	return h
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (h *harness) ok(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h *harness) open(leafPoints int, checkpoint string) {
	h.engine = newEngine(Options{FS: h.fs})
	h.engine.leafPoints, h.engine.minRowsUnpacked = leafPoints, 0
	h.engine.pageIDs = 3
	h.store = must(h.engine.Open(liveDir, checkpoint))
	h.tree = h.store.Tree(treeID)
}

func (h *harness) write(b *point.Batch) {
	h.Helper()
	if rejected, err := h.tree.Write(b); err != nil || len(rejected) > 0 {
		h.Fatalf("Write: rejected %v, error %v", rejected, err)
	}
	h.twin.Write(b)
}

func (h *harness) delete(s query.Selection) {
	h.Helper()
	h.ok(h.tree.Delete(s))
	h.twin.Delete(s)
}

func (h *harness) roll()    { h.ok(h.tree.rollAll(h.Context())) }
func (h *harness) compact() { h.ok(h.tree.Compact(h.Context())) }

// save saves a checkpoint in a new directory, and returns that.
func (h *harness) save() string {
	h.saves++
	dir := fmt.Sprint("/checkpoint", h.saves)
	c := h.store.Checkpoint()
	defer c.Release()
	h.ok(c.Save(h.Context(), dir))
	return dir
}

// restart saves, cuts the power and opens what is left.
func (h *harness) restart() {
	dir := h.save()
	crashed := h.fs.Crash(nil)
	h.ok(h.engine.Close())
	h.fs = crashed
	h.open(h.engine.leafPoints, dir)
}

func (h *harness) tables() (paths []string) {
	for _, name := range must(h.fs.List(liveDir)) {
		paths = append(paths, filepath.Join(liveDir, name))
	}
	return paths
}

func (h *harness) flip(path string, bit int) {
	f := must(h.fs.OpenWritable(path))
	b := []byte{0}
	must(f.ReadAt(b, int64(bit/8)))
	b[0] ^= 1 << (bit % 8)
	must(f.WriteAt(b, int64(bit/8)))
	h.ok(f.Sync())
	h.ok(f.Close())
	for _, r := range h.tree.runs {
		h.engine.forget(r.table)
	}
}

func (h *harness) contents(path string) []byte { return must(vfs.ReadFile(h.fs, path)) }

func find(t *testing.T, tree *Tree, s query.Selection, stats *query.Stats) (found []point.Point, err error) {
	for b, err := range tree.Search(t.Context(), s, query.Attrs{}, stats) {
		if err != nil {
			return found, err
		}
		for row := range b.Len() {
			found = append(found, b.Point(row))
		}
	}
	return found, nil
}

// findPacked also returns how many of the points came in packs.
func findPacked(t *testing.T, tree *Tree, s query.Selection, attrs query.Attrs) (found []point.Point, packed int, err error) {
	var pack []byte
	for b, err := range tree.SearchPacked(t.Context(), s, attrs, nil, new(Cursor), &pack) {
		if err != nil {
			return nil, 0, err
		}
		if found = append(found, twin.Points(b)...); pack != nil {
			found, packed = append(found, must(twin.Unpack(pack))...), packed+codec.PackRows(pack)
		}
	}
	return found, packed, nil
}

// agree compares a tree's search and count with a twin's.
func agree(t *testing.T, tree *Tree, want *twin.Store, s query.Selection) error {
	found, err := find(t, tree, s, nil)
	if err != nil {
		return err
	}
	if err := want.Check(s, found); err != nil {
		return fmt.Errorf("search of %+v: %w", s, err)
	}
	if found, _, err := findPacked(t, tree, s, query.Attrs{}); err != nil {
		return err
	} else if err := want.Check(s, found); err != nil {
		return fmt.Errorf("packed search of %+v: %w", s, err)
	}
	if n, err := tree.Count(t.Context(), s, nil); err != nil || n != int64(len(found)) {
		return fmt.Errorf("count of %+v is %d, want %d: %w", s, n, len(found), err)
	}
	return nil
}

func (h *harness) check(s query.Selection) {
	h.Helper()
	h.ok(agree(h.T, h.tree, &h.twin, s))
}

// chance draws points and selections from few enough values that they collide:
// rewrites, points on borders, and many points in one place.
type chance struct{ *rand.Rand }

func newChance(seed int) chance { return chance{rand.New(rand.NewPCG(uint64(seed), 1))} }

func oneOf[T any](c chance, values ...T) T { return values[c.IntN(len(values))] }

func (c chance) id() string { return fmt.Sprint(oneOf(c, "", "ship ", "é"), c.IntN(12)) }

func (c chance) time() int64 {
	shape := testShape()
	return oneOf(c, 0, int64(c.IntN(30))*100*second, int64(c.IntN(5)), shape.From+c.Int64N(shape.To-shape.From), shape.From, shape.To-1)
}

func (c chance) coordinate(limit int32) int32 {
	return oneOf(c, 0, 0, int32(c.IntN(8))*300_000, int32(c.IntN(3)), int32(c.Int64N(2*int64(limit))-int64(limit)), limit, -limit)
}

func (c chance) position() geo.Position {
	return geo.Position{Lon: c.coordinate(geo.MaxLon), Lat: c.coordinate(geo.MaxLat)}
}

func (c chance) value() point.Value {
	return oneOf(c,
		point.Value{}, point.Int(int64(c.IntN(5))), point.Int(int64(c.Uint64())), point.Bool(c.IntN(2) == 0),
		point.Float(float64(c.IntN(50))/10), point.Float(c.NormFloat64()), point.Float(math.Copysign(0, -1)),
		point.Text(c.id()), point.Text(""))
}

func (c chance) batch(rows int) *point.Batch {
	b := new(point.Batch)
	names := []string{"a", "b", "c"}[:c.IntN(4)]
	for row := range rows {
		b.AppendFixed(c.id(), c.time(), c.coordinate(geo.MaxLon), c.coordinate(geo.MaxLat))
		for _, name := range names {
			b.AddAttr(name).Append(row, c.value())
		}
	}
	return b
}

func at(micros int64) *time.Time { return new(time.UnixMicro(micros)) }

func (c chance) identities() (s query.Selection) {
	if c.IntN(4) == 0 {
		s.Circle = twin.RandomCircle(c.Rand, c.position)
	}
	if c.IntN(4) == 0 {
		s.Within = twin.RandomRegions(c.Rand, c.position)
	}
	if c.IntN(2) == 0 {
		a, b := c.coordinate(geo.MaxLat), c.coordinate(geo.MaxLat)
		s.Box = &geo.Box{West: c.coordinate(geo.MaxLon), South: min(a, b), East: c.coordinate(geo.MaxLon), North: max(a, b)}
	}
	a, b := c.time(), c.time()
	s.From, s.To = oneOf(c, nil, at(min(a, b))), oneOf(c, nil, at(max(a, b)))
	for range oneOf(c, 0, 0, 1, 3) {
		s.IDs = append(s.IDs, oneOf(c, c.id(), c.id(), "nobody"))
	}
	return s
}

func (c chance) selection() query.Selection {
	s := c.identities()
	if v := c.value(); c.IntN(3) == 0 && v.Kind() != point.KindAbsent {
		s.Where = []query.Filter{{Name: oneOf(c, "a", "b"), Op: query.Op(1 + c.IntN(6)), Values: []point.Value{v}}}
	}
	return s
}
