package node

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/internal/twin"
	"github.com/octrail/octrail/internal/vfs"
	"github.com/octrail/octrail/internal/vfs/memfs"
	"github.com/octrail/octrail/node/internal/disk"
	"github.com/octrail/octrail/point"
	pb "github.com/octrail/octrail/proto/octrail/v1"
	"github.com/octrail/octrail/query"
)

// step is one call of a script, and its effect on the twins of the streams.
type step struct {
	name  string
	run   func(*testNode) error
	model func(map[string]*twin.Store)
}

// script meets every way in which a node changes its files.
func script() []step {
	r := rand.New(rand.NewPCG(1, 0))
	write := func(stream string) step {
		b := twin.RandomBatch(r, 40)
		b.AppendFixed("rewritten", 0, 0, 0)
		b.AddAttr("version").Append(b.Len()-1, point.Int(r.Int64()))
		return step{"write " + stream, func(n *testNode) error { return n.write(stream, b) }, func(m map[string]*twin.Store) {
			m[stream] = cmp.Or(m[stream], new(twin.Store))
			m[stream].Write(b)
		}}
	}
	compact := step{"compact", (*testNode).compact, func(map[string]*twin.Store) {}}
	drop := step{"drop b", func(n *testNode) error { return n.drop("b") }, func(m map[string]*twin.Store) { delete(m, "b") }}
	return []step{write("a"), write("b"), compact, write("a"), drop, write("b"), write("a")}
}

// holds returns nil if the node has exactly the effect of the steps.
func (n *testNode) holds(steps []step) error {
	models := make(map[string]*twin.Store)
	for _, s := range steps {
		s.model(models)
	}
	for _, stream := range []string{"a", "b"} {
		// A write that was cut off may have made its stream, and stored nothing.
		err := n.agrees(stream, cmp.Or(models[stream], new(twin.Store)), query.Selection{})
		if err != nil && (models[stream] != nil || status.Code(err) != codes.NotFound) {
			return fmt.Errorf("stream %s: %w", stream, err)
		}
	}
	return nil
}

// checkRecovery starts a node on what was left once some steps had been
// acknowledged. The next may have taken effect too. The node must then take the rest.
func checkRecovery(t *testing.T, fsys *memfs.FS, steps []step, acknowledged int) (err error) {
	n, err := tryStart(t, fsys, Config{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, n.stop()) }()
	done := acknowledged
	if err := n.holds(steps[:done]); err != nil {
		if done++; done > len(steps) || n.holds(steps[:done]) != nil {
			return err
		}
	}
	for _, s := range steps[done:min(done+1, len(steps))] {
		if err := s.run(n); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		done++
	}
	return n.holds(steps[:done])
}

func TestNodeSurvivesACrashAtEveryCall(t *testing.T) {
	skipIfShort(t)
	type image struct {
		fsys         *memfs.FS
		call         memfs.Call
		acknowledged int
	}
	var (
		mu           sync.Mutex
		images       []image
		acknowledged atomic.Int64
	)
	fsys, steps, r := memfs.New(), script(), rand.New(rand.NewPCG(1, 0))
	fsys.SetHook(func(c memfs.Call) error {
		mu.Lock()
		defer mu.Unlock()
		// The other calls leave what the call before them did. Holding mu keeps a step
		// from being counted between the count and the image.
		if c.Mutates {
			done := int(acknowledged.Load())
			images = append(images, image{fsys.Crash(nil), c, done}, image{fsys.Crash(r), c, done})
		}
		return nil
	})
	n := startOn(t, fsys, Config{})
	for i, s := range steps {
		check(t, s.run(n))
		mu.Lock()
		acknowledged.Add(1)
		mu.Unlock()
		if i == len(steps)-2 { // so that recovery and shutdown are crashed too
			check(t, n.stop())
			n = startOn(t, fsys, Config{})
		}
	}
	check(t, n.stop())
	if fsys.OpenFiles() > 0 {
		t.Errorf("%d files are still open", fsys.OpenFiles())
	}
	for i, im := range images {
		if err := checkRecovery(t, im.fsys, steps, im.acknowledged); err != nil {
			t.Fatalf("crash at %+v (unsynced data kept: %v), after %d steps: %v", im.call, i%2 == 1, im.acknowledged, err)
		}
	}
	t.Logf("%d crashes", len(images))
}

func TestNodeLosesNothingWhenTheDiskFailsAtAnyCall(t *testing.T) {
	skipIfShort(t)
	errDisk, steps := errors.New("the disk failed"), script()
	for failFrom := int64(1); ; failFrom += 3 {
		var calls atomic.Int64
		fsys := memfs.New()
		fsys.SetHook(func(c memfs.Call) error {
			if c.Mutates && calls.Add(1) >= failFrom {
				return errDisk
			}
			return nil
		})
		acknowledged := 0
		n, err := tryStart(t, fsys, Config{})
		if err == nil {
			for _, s := range steps {
				if err = s.run(n); err != nil {
					break
				}
				acknowledged++
			}
			_ = n.stop() // may meet the failure too
		}
		if err != nil && !strings.Contains(err.Error(), errDisk.Error()) {
			t.Fatalf("failing from call %d: the error hides its cause: %v", failFrom, err)
		}
		fsys.SetHook(nil)
		if err := checkRecovery(t, fsys, steps, acknowledged); err != nil {
			t.Fatalf("failing from call %d, after %d steps: %v", failFrom, acknowledged, err)
		}
		if calls.Load() < failFrom {
			return
		}
	}
}

func TestAFailedDiskIsReportedEverywhere(t *testing.T) {
	fsys := memfs.New()
	n := startOn(t, fsys, Config{Listen: "127.0.0.1:0"})
	check(t, n.write("s", onePoint("a", 0)))
	errDisk := errors.New("the disk failed")
	fsys.SetHook(func(c memfs.Call) error {
		if c.Op == "Sync" {
			return errDisk
		}
		return nil
	})
	wantStatus(t, n.write("s", onePoint("b", 0)), codes.Unavailable, errDisk.Error())
	if err := <-n.Failed(); !errors.Is(err, errDisk) {
		t.Errorf("Failed gave %v", err)
	}
	if code, body := get(t, n, "/readyz"); code != http.StatusServiceUnavailable || !strings.Contains(body, errDisk.Error()) {
		t.Errorf("/readyz gave %d %q", code, body)
	}
	health := must(grpc_health_v1.NewHealthClient(n.conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{}))
	if health.Status != grpc_health_v1.HealthCheckResponse_NOT_SERVING || must(n.Status(t.Context(), &pb.StatusRequest{})).Healthy {
		t.Errorf("the node still reports itself healthy")
	}
}

func flipBit(t *testing.T, fsys vfs.FS, path string, offset int64) {
	f := must(fsys.OpenWritable(path))
	b := make([]byte, 1)
	must(f.ReadAt(b, offset))
	b[0] ^= 1
	must(f.WriteAt(b, offset))
	check(t, f.Close())
}

func tables(fsys vfs.FS) []string {
	return slices.DeleteFunc(files(fsys, "data/groups/1/raft"), func(path string) bool { return filepath.Ext(path) != ".sst" })
}

func TestADamagedTableFailsOnlyTheQueriesThatMeetIt(t *testing.T) {
	const later = 1e15
	fsys := memfs.New()
	n := startOn(t, fsys, Config{})
	check(t, n.write("s", onePoint("early", 0)))
	check(t, n.stop())
	table := tables(fsys)[0]
	flipBit(t, fsys, table, envelope.HeaderBytes+envelope.ChecksumBytes+1)

	n = startOn(t, fsys, Config{})
	check(t, n.write("s", onePoint("late", later)))
	_, err := n.query(&pb.QueryRequest{Stream: "s"})
	wantStatus(t, err, codes.DataLoss, filepath.Base(table))
	if got, err := n.query(&pb.QueryRequest{Stream: "s", Selection: &pb.Selection{From: timestamppb.New(time.UnixMicro(later))}}); len(got) != 1 {
		t.Errorf("the other shard gave %v and %v", got, err)
	}
	if problems := must(n.Verify(t.Context(), &pb.VerifyRequest{})).Problems; len(problems) != 1 || !strings.Contains(problems[0], filepath.Base(table)) {
		t.Errorf("Verify found %q", problems)
	}
	check(t, n.drop("s"))
}

func TestVerifyFindsDamageInEveryFileThatAStartReads(t *testing.T) {
	for i := 0; ; i++ { // on a new node each time, since verify replaces what it finds damaged
		dir, fsys := t.TempDir(), vfs.OS()
		n := startOn(t, fsys, Config{Dir: dir})
		check(t, errors.Join(n.write("s", onePoint("a", 0)), n.compact(), n.write("s", onePoint("b", 0))))
		if report := must(n.Verify(t.Context(), &pb.VerifyRequest{})); len(report.Problems) > 0 || report.Tables != 1 {
			t.Errorf("with nothing damaged, Verify gave %v", report)
		}
		paths := files(fsys, dir)
		if i >= len(paths) {
			return
		}
		path := paths[i]
		var text strings.Builder
		if err := Inspect(&text, path); err != nil || text.Len() == 0 {
			t.Errorf("Inspect(%s) gave %q and %v", path, text.String(), err)
		}
		if name := filepath.Base(path); name == lockFile || name == disk.ReserveName {
			continue
		}
		if flipBit(t, fsys, path, must(os.Stat(path)).Size()-1); Inspect(io.Discard, path) == nil {
			t.Errorf("with %s damaged, Inspect found nothing", path)
		}
		if problems := must(n.Verify(t.Context(), &pb.VerifyRequest{})).Problems; len(problems) != 1 || !strings.Contains(problems[0], filepath.Base(path)) {
			t.Errorf("with %s damaged, Verify found %q", path, problems)
		}
	}
}
