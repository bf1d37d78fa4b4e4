package backup

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/internal/twin"
	"github.com/octrail/octrail/internal/vfs"
	"github.com/octrail/octrail/internal/vfs/memfs"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

const (
	dir         = "backup"
	shardMicros = 1 << 20
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// cluster is a Source with one stream, of three shards.
type cluster struct {
	id       string
	points   twin.Store
	versions [3]uint64
	digests  atomic.Int32
	onRead   func() error
}

func newCluster() *cluster {
	c := &cluster{id: "one"}
	for shard := range c.versions {
		c.write(shard, 30)
	}
	return c
}

func during(from, to int64) query.Selection {
	return query.Selection{From: new(time.UnixMicro(from)), To: new(time.UnixMicro(to))}
}

func (c *cluster) write(shard, rows int) {
	c.versions[shard]++
	r := rand.New(rand.NewPCG(uint64(shard), c.versions[shard]))
	b := twin.RandomBatch(r, rows)
	for row := range b.Time {
		b.Time[row] = int64(shard)*shardMicros + r.Int64N(shardMicros)
	}
	c.points.Write(b)
}

func (c *cluster) empty(shard int64) {
	c.versions[shard]++
	c.points.Delete(during(shard*shardMicros, (shard+1)*shardMicros))
}

func (c *cluster) List(context.Context) (*Manifest, error) {
	s := Stream{Name: "s", RetentionMicros: 7, MaxFutureMicros: 8, Floor: -9}
	for i, version := range c.versions {
		s.Shards = append(s.Shards, Shard{From: int64(i) * shardMicros, To: int64(i+1) * shardMicros, Version: version})
	}
	return &Manifest{Cluster: c.id, Streams: []Stream{s}}, nil
}

func (c *cluster) batch(from, to int64) *point.Batch {
	b := new(point.Batch)
	for _, p := range c.points.Select(during(from, to)) {
		if err := b.Append(p); err != nil {
			panic(err)
		}
	}
	return b
}

func (c *cluster) Digest(_ context.Context, _ string, from, to int64) ([]Part, error) {
	c.digests.Add(1)
	cutter := NewCutter(from, to)
	cutter.Add(c.batch(from, to))
	return cutter.Parts(), nil
}

func (c *cluster) Read(_ context.Context, _ string, from, to int64, emit func(*point.Batch) error) error {
	if c.onRead != nil {
		if err := c.onRead(); err != nil {
			return err
		}
	}
	return emit(c.batch(from, to))
}

func (*cluster) Persist(_ context.Context, try func() error) error { return try() }

// holds returns nil if the backup has just the twin's points.
func holds(fsys vfs.FS, want *twin.Store) error {
	b, err := Open(context.Background(), fsys, dir)
	if err != nil {
		return err
	}
	defer b.Close()
	var got []point.Point
	for part := range b.parts() {
		if err := b.Read(part, func(points *point.Batch) error {
			got = append(got, twin.Points(points)...)
			return nil
		}); err != nil {
			return err
		}
	}
	return want.Check(query.Selection{}, got)
}

func partPaths(fsys vfs.FS) (paths []string) {
	for _, name := range must(fsys.List(dir)) {
		if isPartName(name) {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths
}

func TestALaterBackupCopiesWhatChangedAndRemovesWhatWasDeleted(t *testing.T) {
	c, fsys := newCluster(), memfs.New()
	for _, step := range []struct {
		what                     string
		do                       func()
		digests, copied, removed int
	}{
		{"the first", func() {}, 3, 3, 0},
		{"nothing", func() {}, 0, 0, 0},
		{"a transfer", func() { c.versions[0] += 100 }, 1, 0, 0},
		{"a write", func() { c.write(1, 1) }, 1, 1, 1},
		{"a delete", func() { c.empty(2) }, 1, 0, 1},
		{"a lost file", func() { check(t, fsys.RemoveAll(partPaths(fsys)[0])) }, 0, 1, 0},
		{"rot", func() { flip(t, fsys, partPaths(fsys)[0], headerBytes+20) }, 0, 1, 0},
	} {
		step.do()
		s := must(Take(t.Context(), fsys, dir, c))
		if digests := int(c.digests.Swap(0)); digests != step.digests || s.CopiedFiles != step.copied || s.RemovedFiles != step.removed ||
			s.Files != len(partPaths(fsys)) || s.Points != c.points.Count(query.Selection{}) {
			t.Errorf("after %s, it digested %d shards, and did %+v", step.what, digests, s)
		}
		check(t, holds(fsys, &c.points))
	}
	if fsys.OpenFiles() != 0 {
		t.Errorf("%d files are left open", fsys.OpenFiles())
	}
}

func TestACrashOrAFailureAtAnyWriteLeavesTheOldBackupOrTheNew(t *testing.T) {
	before, after, base := newCluster(), newCluster(), memfs.New()
	must(Take(t.Context(), base, dir, before))
	after.write(0, 5)
	after.empty(1)
	r, olds, news := rand.New(rand.NewPCG(1, 0)), 0, 0
	for at, reached := 0, true; reached; at++ {
		fsys := base.Crash(nil)
		left := []*memfs.FS{fsys}
		var changes atomic.Int32
		fsys.SetHook(func(call memfs.Call) error {
			if !call.Mutates || int(changes.Add(1)) != at+1 {
				return nil
			}
			left = append(left, fsys.Crash(nil), fsys.Crash(r))
			return errors.New("the disk fails")
		})
		_, err := Take(t.Context(), fsys, dir, after)
		reached = len(left) > 1
		fsys.SetHook(nil)
		if err == nil {
			check(t, holds(fsys.Crash(nil), &after.points))
		}
		for _, fsys := range left {
			if holds(fsys, &before.points) == nil {
				olds++
			} else if news++; holds(fsys, &after.points) != nil {
				t.Fatalf("at call %d: %v", at, holds(fsys, &after.points))
			}
		}
		again := left[len(left)-1]
		if s := must(Take(t.Context(), again, dir, after)); s.Files != len(partPaths(again)) || holds(again, &after.points) != nil {
			t.Fatalf("at call %d, the next run leaves %q", at, partPaths(again))
		}
	}
	if olds < 5 || news < 5 {
		t.Errorf("the old backup was left %d times, and the new %d", olds, news)
	}
}

func flip(t *testing.T, fsys vfs.FS, path string, at int) {
	data := must(vfs.ReadFile(fsys, path))
	data[at] ^= 0x10
	check(t, vfs.WriteFile(fsys, path, data))
}

func TestEveryByteIsChecked(t *testing.T) {
	c, fsys := &cluster{}, memfs.New()
	c.write(0, 3)
	must(Take(t.Context(), fsys, dir, c))
	for _, path := range append(partPaths(fsys), filepath.Join(dir, manifestName)) {
		whole := must(vfs.ReadFile(fsys, path))
		for at := range whole {
			flipped := slices.Clone(whole)
			flipped[at] ^= 1 << (at % 8)
			for _, data := range [][]byte{flipped, whole[:at], append(slices.Clip(whole), whole[at:]...)} {
				check(t, vfs.WriteFile(fsys, path, data))
				if err := holds(fsys, &c.points); !errors.Is(err, envelope.ErrDamaged) || !strings.Contains(err.Error(), path) {
					t.Fatalf("with %s changed at %d: %v", path, at, err)
				}
			}
		}
		check(t, vfs.WriteFile(fsys, path, whole))
	}
	check(t, holds(fsys, &c.points))
}

func TestADirectoryThatIsNotItsToUseIsLeftAlone(t *testing.T) {
	c, fsys := newCluster(), memfs.New()
	must(Take(t.Context(), fsys, dir, c))
	check(t, errors.Join(fsys.MkdirAll("home"), vfs.WriteFile(fsys, "home/notes", nil)))
	if _, err := Take(t.Context(), fsys, "home", c); !strings.Contains(fmt.Sprint(err), `holds "notes"`) || len(must(fsys.List("home"))) != 1 {
		t.Errorf("got %v", err)
	}
	if _, err := Take(t.Context(), fsys, dir, &cluster{id: "two"}); !strings.Contains(fmt.Sprint(err), "another cluster") {
		t.Errorf("got %v", err)
	}
	open := must(Open(t.Context(), fsys, dir))
	if _, err := Take(t.Context(), fsys, dir, &cluster{id: c.id}); !errors.Is(err, vfs.ErrLocked) {
		t.Errorf("got %v", err)
	}
	check(t, errors.Join(open.Close(), holds(fsys, &c.points)))
}

func TestOthersFilesAreNotTakenForParts(t *testing.T) {
	const theirs = dir + "/map.tif.points"
	c, fsys := newCluster(), memfs.New()
	must(Take(t.Context(), fsys, dir, c))
	check(t, vfs.WriteFile(fsys, theirs, nil))
	must(Take(t.Context(), fsys, dir, c))
	if _, err := vfs.ReadFile(fsys, theirs); err != nil {
		t.Error(err)
	}
}

func TestAClusterThatIsReplacedMeanwhileDoesNotEraseItsBackup(t *testing.T) {
	c, fsys := newCluster(), memfs.New()
	must(Take(t.Context(), fsys, dir, c))
	c.write(0, 1)
	c.onRead = func() error {
		c.id = "an empty one"
		return ErrDropped
	}
	if _, err := Take(t.Context(), fsys, dir, c); !strings.Contains(fmt.Sprint(err), "another cluster") {
		t.Errorf("got %v", err)
	}
	check(t, holds(fsys, &newCluster().points))
}

func TestAStreamThatIsDroppedMeanwhileIsLeftOutWhole(t *testing.T) {
	c, fsys := newCluster(), memfs.New()
	var reads atomic.Int32
	c.onRead = func() error {
		if reads.Add(1) > 1 {
			return ErrDropped
		}
		return nil
	}
	if s := must(Take(t.Context(), fsys, dir, c)); s.Streams != 0 || len(partPaths(fsys)) != 0 {
		t.Errorf("it did %+v, and left %q", s, partPaths(fsys))
	}
}

func TestAPointMovesTheBordersOfNoOtherPart(t *testing.T) {
	cutter, b := NewCutter(-5, 1_000_000), new(point.Batch)
	for micros := int64(-5); micros < 1_000_000; micros += 997 {
		b.AppendFixed("a", micros, 0, 0)
	}
	cutter.Add(b)
	before := cutter.halve(nil, 0, len(cutter.slots), 100)
	b.Reset()
	for micros := range int64(50) {
		b.AppendFixed("b", 500_000+micros, 0, 0)
	}
	cutter.Add(b)
	after := cutter.halve(nil, 0, len(cutter.slots), 100)
	m := Manifest{Streams: []Stream{{Shards: []Shard{{From: -5, To: 1_000_000, Parts: after}}}}}
	if gone := slices.DeleteFunc(slices.Clone(before), func(p Part) bool { return slices.Contains(after, p) }); len(before) < 10 || len(gone) != 1 || !m.isOrdered() {
		t.Errorf("%v became %v", before, after)
	}
}

func TestTheDigestSeesEveryPartOfAPoint(t *testing.T) {
	seen := make(map[Digest]bool)
	for _, change := range []func(*point.Point){
		func(*point.Point) {},
		func(p *point.Point) { p.ID = "b" },
		func(p *point.Point) { p.Time = p.Time.Add(time.Microsecond) },
		func(p *point.Point) { p.Lon, p.Lat = p.Lat, p.Lon },
		func(p *point.Point) { p.Attrs["x"] = point.Int(0) },
		func(p *point.Point) { p.Attrs["x"] = point.Bool(false) },
		func(p *point.Point) { p.Attrs["x"] = point.Float(0) },
		func(p *point.Point) { p.Attrs["x"] = point.Text("") },
		func(p *point.Point) { p.Attrs["y"] = point.Int(0) },
		func(p *point.Point) { p.Attrs["x"], p.Attrs["y"] = point.Int(1), point.Int(2) },
		func(p *point.Point) { p.Attrs["x"], p.Attrs["y"] = point.Int(2), point.Int(1) },
	} {
		p, b, d := point.Point{ID: "a", Time: time.Unix(0, 0), Lon: 1, Lat: 2, Attrs: map[string]point.Value{}}, new(point.Batch), Digest{}
		change(&p)
		check(t, b.Append(p))
		if d.addBatch(b); seen[d] {
			t.Errorf("%+v has the digest of another", p)
		}
		seen[d] = true
	}
}

func extremes() *point.Batch {
	b := new(point.Batch)
	for row, v := range []point.Value{
		point.Int(math.MinInt64), point.Int(math.MaxInt64), point.Int(0), point.Int(math.MinInt64), point.Bool(true), point.Text("\x00é"),
		point.Float(math.Copysign(0, -1)), point.Float(math.MaxFloat64), point.Float(math.SmallestNonzeroFloat64), point.Float(0.1),
	} {
		b.AppendFixed("a", []int64{point.MinTime, point.MaxTime}[row%2], int32(row%3-1)*1_800_000_000, int32(row))
		b.AddAttr("all").Append(row, v)
		b.AddAttr(fmt.Sprint("pair", row/2)).Append(row, v)
	}
	return b
}

func TestABlockKeepsEveryValue(t *testing.T) {
	batches := []*point.Batch{extremes()}
	for seed := range uint64(50) {
		batches = append(batches, twin.RandomBatch(rand.New(rand.NewPCG(seed, 0)), 1+int(seed*seed)/10))
	}
	for i, b := range batches {
		var want, got Digest
		want.addBatch(b)
		if got.addBatch(must(decodeBlock(encodeBlock(b)))); got != want {
			t.Errorf("batch %d came back as %v", i, twin.Points(must(decodeBlock(encodeBlock(b)))))
		}
	}
}

func FuzzDecodeBlock(f *testing.F) {
	f.Add(encodeBlock(extremes()))
	f.Add(encodeBlock(twin.RandomBatch(rand.New(rand.NewPCG(1, 0)), 20)))
	f.Fuzz(func(t *testing.T, data []byte) {
		b, err := decodeBlock(data)
		if err != nil {
			if !errors.Is(err, envelope.ErrDamaged) {
				t.Fatal(err)
			}
			return
		}
		var want, got Digest
		want.addBatch(b)
		if got.addBatch(must(decodeBlock(encodeBlock(b)))); got != want {
			t.Fatalf("%v does not come back the same", twin.Points(b))
		}
	})
}

// FuzzFiles seals what it is given, so that it gets past the checksums of a manifest and of a part's header.
func FuzzFiles(f *testing.F) {
	fsys := memfs.New()
	must(Take(f.Context(), fsys, dir, newCluster()))
	part := must(vfs.ReadFile(fsys, partPaths(fsys)[0]))
	f.Add(must(manifestFormat().Open(must(vfs.ReadFile(fsys, filepath.Join(dir, manifestName))))), []byte{})
	f.Add(must(partFormat().Open(part[:headerBytes])), part[headerBytes:])
	f.Fuzz(func(t *testing.T, sealed, rest []byte) {
		for _, format := range []envelope.Format{manifestFormat(), partFormat()} {
			fsys := memfs.New()
			check(t, vfs.WriteFile(fsys, "file", append(format.Seal(sealed), rest...)))
			err := Inspect(new(strings.Builder), fsys, "file", []byte(format.Magic))
			if err != nil && !errors.Is(err, envelope.ErrDamaged) {
				t.Fatal(err)
			}
		}
	})
}
