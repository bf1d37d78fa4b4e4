package raftnode

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/octrail/octrail/internal/vfs"
	"github.com/octrail/octrail/internal/vfs/memfs"
)

const (
	testDir          = "/group"
	testSegmentBytes = 400
)

var errDisk = errors.New("injected disk failure")

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func forSeeds(t *testing.T, seeds uint64, test func(*testing.T, *rand.Rand)) {
	t.Helper()
	if testing.Short() {
		seeds = min(seeds, 2)
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { test(t, rand.New(rand.NewPCG(seed, 0))) })
	}
}

func mustOpenLog(tb testing.TB, fsys vfs.FS) *segmentLog {
	tb.Helper()
	must(tb, vfs.MakeDir(fsys, testDir))
	l, err := openLog(fsys, testDir, testSegmentBytes)
	must(tb, err)
	return l
}

func entriesOf(tb testing.TB, store raft.LogStore) []*raft.Log {
	tb.Helper()
	first, err := store.FirstIndex()
	must(tb, err)
	last, err := store.LastIndex()
	must(tb, err)
	var entries []*raft.Log
	for index := first; index <= last && last > 0; index++ {
		entries = append(entries, new(raft.Log))
		must(tb, store.GetLog(index, entries[len(entries)-1]))
	}
	for _, outside := range []uint64{first - 1, last + 1} {
		if err := store.GetLog(outside, new(raft.Log)); err != raft.ErrLogNotFound { //nolint:errorlint // as raft compares it
			tb.Fatalf("entry %d of a log from %d to %d: %v", outside, first, last, err)
		}
	}
	return entries
}

func sameEntries(a, b []*raft.Log) bool {
	return slices.EqualFunc(a, b, func(a, b *raft.Log) bool {
		return a.Index == b.Index && a.Term == b.Term && a.Type == b.Type && bytes.Equal(a.Data, b.Data) && bytes.Equal(a.Extensions, b.Extensions)
	})
}

func within(entries []*raft.Log, from, to uint64) []*raft.Log {
	return slices.DeleteFunc(slices.Clone(entries), func(e *raft.Log) bool { return e.Index < from || e.Index > to })
}

func describe(entries []*raft.Log) string {
	if len(entries) == 0 {
		return "no entries"
	}
	return fmt.Sprintf("entries %d to %d", entries[0].Index, entries[len(entries)-1].Index)
}

func randomBytes(r *rand.Rand, n int) []byte {
	data := make([]byte, n)
	for i := range data {
		data[i] = byte(r.Uint32())
	}
	return data
}

// randomChange returns something that raft might do to a log with these entries.
func randomChange(r *rand.Rand, entries []*raft.Log) func(raft.LogStore) error {
	next := 1 + r.Uint64N(1000)
	if len(entries) > 0 {
		first, last := entries[0].Index, entries[len(entries)-1].Index
		middle := first + r.Uint64N(last-first+1)
		if ranges := [][2]uint64{{first, middle}, {middle, last}, {middle, last}, {first, last}}; r.IntN(4) == 0 {
			deleted := ranges[r.IntN(len(ranges))]
			return func(store raft.LogStore) error { return store.DeleteRange(deleted[0], deleted[1]) }
		}
		next = last + 1
	}
	added := make([]*raft.Log, 1+r.IntN(4))
	for i := range added {
		size := r.IntN(60)
		if r.IntN(60) == 0 {
			size = r.IntN(2 * directWriteBytes)
		}
		added[i] = &raft.Log{
			Index: next + uint64(i), Term: r.Uint64(), Type: raft.LogType(r.IntN(6)),
			Data: randomBytes(r, size), Extensions: randomBytes(r, r.IntN(3)),
		}
	}
	return func(store raft.LogStore) error { return store.StoreLogs(added) }
}

// checkRecovered reopens a log that was on its way from before to after. It must
// hold all that both do, and from there on be the start of one of them; deleted
// entries before the start may be back.
func checkRecovered(t *testing.T, fsys vfs.FS, before, after []*raft.Log) {
	t.Helper()
	l := mustOpenLog(t, fsys)
	got := entriesOf(t, l)
	longer, shorter := before, after
	if len(after) > len(before) {
		longer, shorter = after, before
	}
	if len(longer) > 0 {
		seen := within(got, longer[0].Index, math.MaxUint64)
		if len(seen) > 0 && !sameEntries(seen, within(longer, seen[0].Index, seen[len(seen)-1].Index)) {
			t.Fatalf("recovered %s, which differ from the %s stored", describe(got), describe(longer))
		}
	} else if len(got) > 0 {
		t.Fatalf("an empty log came back with %s", describe(got))
	}
	if len(shorter) > 0 && !sameEntries(within(got, shorter[0].Index, shorter[len(shorter)-1].Index), shorter) {
		t.Fatalf("recovered %s, want at least %s", describe(got), describe(shorter))
	}

	_, last := l.bounds()
	added := &raft.Log{Index: last + 1, Data: []byte("after recovery")}
	must(t, errors.Join(l.StoreLog(added), l.close()))
	if again := entriesOf(t, mustOpenLog(t, fsys)); !sameEntries(again, append(got, added)) {
		t.Fatalf("added to %s, and reopened with %s", describe(got), describe(again))
	}
}

func TestLogAgreesWithRaftsMemoryStore(t *testing.T) {
	forSeeds(t, 20, func(t *testing.T, r *rand.Rand) {
		disk, twin := memfs.New(), raft.NewInmemStore()
		l := mustOpenLog(t, disk)
		for step := range 200 {
			change := randomChange(r, entriesOf(t, twin))
			must(t, errors.Join(change(l), change(twin)))
			switch first, _ := l.bounds(); r.IntN(10) {
			case 0:
				l.seal()
			case 1:
				must(t, l.close())
				if open := disk.OpenFiles(); open > 0 {
					t.Fatalf("%d files are left open", open)
				}
				l = mustOpenLog(t, disk)
				must(t, l.DeleteRange(0, max(first, 1)-1))
			}
			got, want := entriesOf(t, l), entriesOf(t, twin)
			if !sameEntries(got, want) {
				t.Fatalf("step %d: got %s, want %s", step, describe(got), describe(want))
			}
			names, err := listSuffix(disk, testDir, segmentSuffix)
			must(t, err)
			if len(names) > len(want) {
				t.Fatalf("step %d: %s are in %v", step, describe(want), names)
			}
		}
	})
}

func TestLogSurvivesACrashAtEveryCall(t *testing.T) {
	forSeeds(t, 10, func(t *testing.T, r *rand.Rand) {
		disk, twin := memfs.New(), raft.NewInmemStore()
		l := mustOpenLog(t, disk)
		for range 60 {
			before := entriesOf(t, twin)
			change := randomChange(r, before)
			must(t, change(twin))
			after := entriesOf(t, twin)
			disk.SetHook(func(memfs.Call) error {
				checkRecovered(t, disk.Crash(nil), before, after)
				// And again while that crash is being mended.
				image := disk.Crash(r)
				image.SetHook(func(call memfs.Call) error {
					if call.Mutates && r.IntN(8) == 0 {
						checkRecovered(t, image.Crash(r), before, after)
					}
					return nil
				})
				mustOpenLog(t, image)
				image.SetHook(nil)
				checkRecovered(t, image, before, after)
				return nil
			})
			must(t, change(l))
			checkRecovered(t, disk.Crash(r), after, after)
		}
	})
}

func TestLogRefusesEveryChangeAfterAFailedCall(t *testing.T) {
	for failAt, failed := 0, true; failed; failAt++ {
		r, disk, twin := rand.New(rand.NewPCG(1, 0)), memfs.New(), raft.NewInmemStore()
		l := mustOpenLog(t, disk)
		failed = false
		disk.SetHook(func(call memfs.Call) error {
			if call.N != failAt {
				return nil
			}
			failed = true
			return errDisk
		})
		for step := 0; step < 50 && !failed; step++ {
			before := entriesOf(t, twin)
			change := randomChange(r, before)
			must(t, change(twin))
			if err := change(l); !failed {
				must(t, err)
				continue
			} else if again := change(l); !errors.Is(err, errDisk) || !errors.Is(again, errDisk) {
				t.Fatalf("call %d failed, and the log said %v and then %v", failAt, err, again)
			}
			must(t, l.close())
			if open := disk.OpenFiles(); open > 0 {
				t.Fatalf("call %d failed, and %d files are left open", failAt, open)
			}
			checkRecovered(t, disk.Crash(r), before, entriesOf(t, twin))
			checkRecovered(t, disk, before, entriesOf(t, twin))
		}
	}
}

func TestLogRefusesGaps(t *testing.T) {
	for name, change := range map[string]func(*segmentLog) error{
		"skipping an index":    func(l *segmentLog) error { return l.StoreLog(&raft.Log{Index: 5}) },
		"repeating an index":   func(l *segmentLog) error { return l.StoreLog(&raft.Log{Index: 3}) },
		"a gap inside a frame": func(l *segmentLog) error { return l.StoreLogs([]*raft.Log{{Index: 4}, {Index: 6}}) },
		"deleting the middle":  func(l *segmentLog) error { return l.DeleteRange(2, 2) },
	} {
		l, entries := mustOpenLog(t, memfs.New()), []*raft.Log{{Index: 1}, {Index: 2}, {Index: 3}}
		must(t, l.StoreLogs(entries))
		if err := change(l); err == nil || !sameEntries(entriesOf(t, l), entries) {
			t.Errorf("%s: error %v, leaving %s", name, err, describe(entriesOf(t, l)))
		}
	}
}

func TestOpeningSyncsWhatAKilledProcessOnlyWrote(t *testing.T) {
	disk := memfs.New()
	l := mustOpenLog(t, disk)
	must(t, l.StoreLog(&raft.Log{Index: 1}))
	entries := []*raft.Log{{Index: 2}}
	header, err := l.headerFor(entries)
	must(t, err)
	must(t, l.writer.write(l.newest().file, l.newest().bytes, header, entries))

	seen := entriesOf(t, mustOpenLog(t, disk))
	if kept := entriesOf(t, mustOpenLog(t, disk.Crash(nil))); len(seen) != 2 || !sameEntries(kept, seen) {
		t.Errorf("opened with %s, of which a crash kept %s", describe(seen), describe(kept))
	}
}
