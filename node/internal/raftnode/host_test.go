package raftnode

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/internal/vfs"
	"github.com/octrail/octrail/internal/vfs/memfs"
)

// list is a state machine that keeps its entries. Its snapshots put the entries
// in a file and their number in the state.
type list struct {
	fs      vfs.FS
	mu      sync.Mutex // for held
	items   []string
	onCopy  func() error
	onApply func(item string) error
	onSave  func() error
}

func (l *list) Restore(dir string, state []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.items = nil; dir == "" {
		return nil
	}
	data, err := vfs.ReadFile(l.fs, filepath.Join(dir, "items"))
	if l.items = strings.Fields(string(data)); err == nil && fmt.Sprint(len(l.items)) != string(state) {
		return fmt.Errorf("%d items, and the state says %s", len(l.items), state)
	}
	return err
}

func (l *list) Apply(_ uint64, data []byte) (any, error) {
	if l.onApply != nil {
		if err := l.onApply(string(data)); err != nil {
			return nil, err
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.items = append(l.items, string(data))
	return len(l.items), nil
}

func (l *list) Snapshot() (Snapshot, error) {
	return &list{fs: l.fs, items: slices.Clip(l.items), onSave: l.onSave}, nil
}

func (l *list) Save(_ context.Context, dir string) ([]byte, error) {
	if l.onSave != nil {
		if err := l.onSave(); err != nil {
			return nil, err
		}
	}
	return fmt.Append(nil, len(l.items)), vfs.WriteFile(l.fs, filepath.Join(dir, "items"), []byte(strings.Join(l.items, " ")))
}

func (*list) Release() {}

func (l *list) Copy(_ context.Context, to, _ Saved, fetch func(string, io.Writer) error) error {
	var items bytes.Buffer
	if err := fetch("items", &items); err != nil {
		return err
	}
	if err := vfs.WriteFile(l.fs, filepath.Join(to.Dir, "items"), items.Bytes()); err != nil || l.onCopy == nil {
		return err
	}
	return l.onCopy()
}

func (l *list) held() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.items)
}

func testConfig(fsys vfs.FS) (Config, *list) {
	machine := &list{fs: fsys}
	return Config{Dir: testDir, ID: "a", FS: fsys, Network: newWires().end("a"), StateMachine: machine}, machine
}

// found opens a replica, and first founds its group if need be.
func found(ctx context.Context, c Config) (*Host, error) {
	if err := Create(c.FS, c.Dir, c.ID, true); err != nil {
		return nil, err
	}
	return Open(ctx, c)
}

func mustOpen(tb testing.TB, c Config) *Host {
	tb.Helper()
	h, err := found(tb.Context(), c)
	must(tb, err)
	tb.Cleanup(func() { must(tb, h.Close()) })
	return h
}

func openList(t *testing.T, fsys vfs.FS) (*Host, *list) {
	t.Helper()
	c, machine := testConfig(fsys)
	return mustOpen(t, c), machine
}

func item(n int) string { return fmt.Sprintf("item-%d.", n) }

// propose sends the items from one number up to another in a pipeline, and calls
// acknowledged with the count of items after each succeeds.
func propose(ctx context.Context, h *Host, from, to int, acknowledged func(int)) error {
	var futures []*Future
	for n := from; n < to; n++ {
		futures = append(futures, h.Propose(ctx, []byte(item(n))))
	}
	for i, f := range futures {
		result, err := f.Wait(ctx)
		if err != nil {
			return err
		}
		if result != from+i+1 {
			return fmt.Errorf("item %d was applied as number %v", from+i, result)
		}
		if acknowledged != nil {
			acknowledged(from + i + 1)
		}
	}
	return nil
}

// workload founds a group, writes, takes snapshots and reopens, until it fails.
func workload(ctx context.Context, fsys vfs.FS, acknowledged func(int)) error {
	for start := 0; start < 30; start += 10 {
		c, _ := testConfig(fsys)
		h, err := found(ctx, c)
		if err != nil {
			return err
		}
		err = propose(ctx, h, start, start+4, acknowledged)
		if err == nil && start > 0 {
			snapshot := make(chan error)
			go func() { snapshot <- h.Snapshot(ctx) }()
			err = errors.Join(propose(ctx, h, start+4, start+7, acknowledged), <-snapshot)
		} else if err == nil {
			err = propose(ctx, h, start+4, start+7, acknowledged)
		}
		if err == nil {
			err = propose(ctx, h, start+7, start+10, acknowledged)
		}
		if err = errors.Join(err, h.Close()); err != nil {
			return err
		}
	}
	return nil
}

// checkHolds opens a replica, which must hold at least so many items, in order and
// once each, and must have cleared away what a crash left.
func checkHolds(t *testing.T, fsys vfs.FS, atLeast int, when any) {
	t.Helper()
	c, machine := testConfig(fsys)
	h, err := found(t.Context(), c)
	if err != nil {
		t.Fatalf("%+v: %v", when, err)
	}
	must(t, h.Close())
	if len(machine.items) < atLeast {
		t.Fatalf("%+v: %d items are left of %d", when, len(machine.items), atLeast)
	}
	for n, got := range machine.items {
		if got != item(n) {
			t.Fatalf("%+v: recovered %v", when, machine.items)
		}
	}
	names, err := fsys.List(testDir)
	must(t, err)
	if all := strings.Join(names, " "); strings.Contains(all, temporarySuffix) || strings.Count(all, snapshotSuffix) > 1 {
		t.Fatalf("%+v: the directory holds %s", when, all)
	}
}

func TestAcknowledgedProposalsSurviveACrashAtEveryCall(t *testing.T) {
	forSeeds(t, 3, func(t *testing.T, r *rand.Rand) {
		type crash struct {
			image        *memfs.FS
			call         memfs.Call
			acknowledged int
		}
		var (
			disk         = memfs.New()
			acknowledged atomic.Int64
			mu           sync.Mutex
			crashes      []crash
		)
		disk.SetHook(func(call memfs.Call) error {
			mu.Lock()
			defer mu.Unlock()
			n := int(acknowledged.Load())
			crashes = append(crashes, crash{disk.Crash(nil), call, n}, crash{disk.Crash(r), call, n})
			return nil
		})
		must(t, workload(t.Context(), disk, func(n int) { acknowledged.Store(int64(n)) }))
		for _, c := range crashes {
			checkHolds(t, c.image, c.acknowledged, c.call)
		}
		checkHolds(t, disk.Crash(nil), 30, "at the end")
	})
}

func TestFailureOfAnyCallIsReportedAndLosesNothing(t *testing.T) {
	for failAt := 0; ; failAt++ {
		disk, acknowledged := memfs.New(), 0
		var failed atomic.Pointer[memfs.Call]
		disk.SetHook(func(call memfs.Call) error {
			if call.N != failAt {
				return nil
			}
			failed.Store(&call)
			return errDisk
		})
		err := workload(t.Context(), disk, func(n int) { acknowledged = n })
		call := failed.Load()
		if call == nil {
			must(t, err)
			return
		}
		// MakeDir lists a parent only to learn whether it is missing.
		if !errors.Is(err, errDisk) && (call.Op != "List" || call.Path != "/") {
			t.Fatalf("%+v failed, and the replica said: %v", *call, err)
		}
		if open := disk.OpenFiles(); open > 0 {
			t.Fatalf("%+v failed, and %d files are left open", *call, open)
		}
		checkHolds(t, disk.Crash(nil), acknowledged, *call)
		checkHolds(t, disk, acknowledged, *call)
	}
}

// The bubble's clock moves only when everything waits, and the bubble fails if a
// goroutine outlives it.
func TestReplicaStartsWithoutWaitingAndLeavesNoGoroutineOrNoise(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		c, _ := testConfig(memfs.New())
		c.Logger = slog.New(slog.NewTextHandler(&log, nil))
		start := time.Now()
		for n := range 2 {
			h := mustOpen(t, c)
			must(t, errors.Join(propose(t.Context(), h, n, n+1, nil), h.Snapshot(t.Context()), h.Close()))
		}
		if waited := time.Since(start); waited > 0 || log.Len() > 0 {
			t.Errorf("waited %v for timers, and logged %q", waited, &log)
		}
	})
}

func TestQueuedProposalsShareSyncs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := memfs.New()
		h, _ := openList(t, disk)
		syncs := 0
		disk.SetHook(func(call memfs.Call) error {
			if call.Op == "Sync" {
				syncs++
				time.Sleep(time.Millisecond) // of the bubble's time
			}
			return nil
		})
		must(t, propose(t.Context(), h, 0, 1000, nil))
		if syncs > 1000/entriesPerSync+3 {
			t.Errorf("1000 proposals took %d syncs", syncs)
		}
	})
}

func TestProposeWaitsForRoomAndCloseAnswersEveryFuture(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, machine := testConfig(memfs.New())
		applying := make(chan struct{})
		machine.onApply = func(string) error { <-applying; return nil }
		h := mustOpen(t, c)
		var futures []*Future
		for range maxPending {
			futures = append(futures, h.Propose(t.Context(), []byte("x")))
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := h.Propose(ctx, []byte("x")).Wait(t.Context()); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("one proposal too many: %v", err)
		}
		waiting := make(chan *Future)
		go func() { waiting <- h.Propose(t.Context(), []byte("x")) }()
		synctest.Wait()
		go func() { _ = h.Close() }() // checked by the cleanup
		for _, f := range append(futures, <-waiting, h.Propose(t.Context(), nil)) {
			if _, err := f.Wait(t.Context()); !errors.Is(err, ErrClosed) {
				t.Fatalf("got %v", err)
			}
		}
		close(applying)
	})
}

func TestProposalMayBeLargerThanTheQueueButNotThanTheLimit(t *testing.T) {
	h, _ := openList(t, memfs.New())
	data := make([]byte, MaxProposalBytes+1)
	if _, err := h.Propose(t.Context(), data).Wait(t.Context()); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("got %v", err)
	}
	_, err := h.Propose(t.Context(), data[:maxPendingBytes+1]).Wait(t.Context())
	must(t, err)
}

func TestLoneVoterReadsWithoutWriting(t *testing.T) {
	h, _ := openList(t, memfs.New())
	before := h.LogBytes()
	must(t, h.Barrier(t.Context()))
	if after := h.LogBytes(); before == 0 || after != before {
		t.Errorf("the log went from %d bytes to %d", before, after)
	}
}

func TestSnapshotRemovesEarlierEntriesWhileLaterOnesArrive(t *testing.T) {
	disk := memfs.New()
	c, machine := testConfig(disk)
	var h *Host
	machine.onSave = func() error { return propose(t.Context(), h, 5, 6, nil) }
	h = mustOpen(t, c)
	must(t, errors.Join(propose(t.Context(), h, 0, 5, nil), h.Snapshot(t.Context())))

	image := disk.Crash(nil)
	paths, err := listSuffix(image, testDir, segmentSuffix)
	must(t, err)
	for _, path := range paths {
		if bytes.Contains(readFile(t, image, path), []byte(item(4))) {
			t.Errorf("%s still holds an entry from before the snapshot", path)
		}
	}
	checkHolds(t, image, 6, "after the snapshot")
}

func TestEverySnapshotIsNewAndEmptiesTheLog(t *testing.T) {
	disk := memfs.New()
	var earlier []string
	for range 2 {
		h, _ := openList(t, disk)
		for range 2 {
			must(t, h.Snapshot(t.Context()))
			names, err := disk.Crash(nil).List(testDir)
			must(t, err)
			if len(names) != 2 || names[1] != stableName || slices.Equal(names, earlier) {
				t.Fatalf("the directory went from %v to %v", earlier, names)
			}
			earlier = names
		}
		must(t, h.Close())
	}
}

func TestSnapshotsFollowTheBytesApplied(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, machine := testConfig(memfs.New())
		var saves atomic.Int64
		machine.onSave = func() error { saves.Add(1); return nil }
		c.SnapshotBytes = 10_000
		h := mustOpen(t, c)
		for n := 1; n <= 35; n++ {
			_, err := h.Propose(t.Context(), make([]byte, 1000)).Wait(t.Context())
			must(t, err)
			time.Sleep(5 * time.Minute) // of the bubble's time, for raft's own timer to pass
			if synctest.Wait(); saves.Load() != int64(n/10) {
				t.Fatalf("%d snapshots after %d kB", saves.Load(), n)
			}
		}
	})
}

func TestFailedApplyStopsTheReplicaAndKeepsTheEntry(t *testing.T) {
	disk := memfs.New()
	c, machine := testConfig(disk)
	machine.onApply = func(got string) error { return map[string]error{item(2): errDisk}[got] }
	h := mustOpen(t, c)
	proposeErr := propose(t.Context(), h, 0, 9, nil)
	<-h.Done()
	must(t, h.Close())
	_, openErr := Open(t.Context(), c)
	for i, err := range []error{proposeErr, h.Err(), h.Barrier(t.Context()), h.Snapshot(t.Context()), openErr} {
		if !errors.Is(err, errDisk) {
			t.Errorf("call %d: got %v", i, err)
		}
	}
	if len(machine.items) != 2 {
		t.Errorf("applied %v", machine.items)
	}
	checkHolds(t, disk, 3, "with a sound state machine")
}

// snapshotted returns a directory with a snapshot of 5 items and a log of 2 more,
// each in a frame of its own.
func snapshotted(t *testing.T) (disk *memfs.FS, snapshot, segment string) {
	t.Helper()
	disk = memfs.New()
	h, _ := openList(t, disk)
	ctx := t.Context()
	must(t, errors.Join(propose(ctx, h, 0, 5, nil), h.Snapshot(ctx), propose(ctx, h, 5, 6, nil), propose(ctx, h, 6, 7, nil)))
	snapshot, segment = h.directory.snapshots.path(h.directory.snapshots.current()), h.directory.log.newest().path
	must(t, h.Close())
	return disk, snapshot, segment
}

func TestReplicaWithAPartMissingOrDamagedDoesNotOpen(t *testing.T) {
	disk, snapshot, segment := snapshotted(t)
	stable, meta := filepath.Join(testDir, stableName), filepath.Join(snapshot, snapshotMetaName)
	without := func(paths ...string) *memfs.FS {
		image := disk.Crash(nil)
		for _, path := range paths {
			must(t, image.RemoveAll(path))
		}
		return image
	}
	for name, c := range map[string]struct {
		image *memfs.FS
		want  error
	}{
		"no snapshot":         {without(snapshot), envelope.ErrDamaged},
		"no snapshot nor log": {without(snapshot, segment), envelope.ErrDamaged},
		"no term":             {without(stable), envelope.ErrDamaged},
		"no snapshot meta":    {without(meta), fs.ErrNotExist},
		"no snapshot file":    {without(filepath.Join(snapshot, "items")), fs.ErrNotExist},
		"bad term":            {withFile(t, disk, stable, flipped(readFile(t, disk, stable), 200)), envelope.ErrDamaged},
		"bad snapshot meta":   {withFile(t, disk, meta, flipped(readFile(t, disk, meta), 200)), envelope.ErrDamaged},
	} {
		config, _ := testConfig(c.image)
		for _, open := range []func(context.Context, Config) (*Host, error){Open, found} {
			if _, err := open(t.Context(), config); !errors.Is(err, c.want) {
				t.Errorf("%s: got %v, want %v", name, err, c.want)
			}
		}
	}
	config, _ := testConfig(disk)
	config.ID = "b"
	if _, err := Open(t.Context(), config); err == nil || !strings.Contains(err.Error(), `belongs to replica "a"`) {
		t.Errorf("another id: got %v", err)
	}
}

func TestPossibleLossIsReportedUntilTheFileIsDeleted(t *testing.T) {
	disk, _, segment := snapshotted(t)
	data := readFile(t, disk, segment)
	disk = withFile(t, disk, segment, flipped(data, 8*len(data)-1))
	for opening, want := range []int{1, 1, 0} {
		var log bytes.Buffer
		c, machine := testConfig(disk)
		c.Logger = slog.New(slog.NewTextHandler(&log, nil))
		h := mustOpen(t, c)
		must(t, h.Close())
		lost := h.PossibleLoss()
		if len(machine.items) != 6 || len(lost) != want || strings.Count(log.String(), "may be lost") != want {
			t.Fatalf("opening %d: %d items, possible loss in %v, logged %q", opening, len(machine.items), lost, &log)
		}
		if opening == 1 {
			must(t, disk.RemoveAll(lost[0]))
		}
	}
}

// counter is a state machine that keeps no entries.
type counter struct {
	StateMachine
	applied int
}

func (*counter) Restore(string, []byte) error { return nil }

func (c *counter) Apply(uint64, []byte) (any, error) {
	c.applied++
	return c.applied, nil
}

func BenchmarkPropose(b *testing.B) {
	for _, size := range []int{100, 200_000} {
		b.Run(fmt.Sprint(size, " bytes"), func(b *testing.B) {
			c, _ := testConfig(vfs.OS())
			c.Dir, c.StateMachine, c.SnapshotBytes = b.TempDir(), &counter{}, math.MaxInt64
			h := mustOpen(b, c)
			data := make([]byte, size)
			b.SetBytes(int64(size))
			var last *Future
			for range b.N { // with the wait for the last one, which b.Loop would leave out
				last = h.Propose(b.Context(), data)
			}
			_, err := last.Wait(b.Context())
			must(b, err)
		})
	}
}
