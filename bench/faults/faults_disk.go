package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/octrail/octrail/bench/faults/steered"
	"github.com/octrail/octrail/internal/wait"
)

// turn adds to a knob, and returns what takes that back.
func turn(knob *atomic.Int64, by int64) (lift func()) {
	knob.Add(by)
	return func() { knob.Add(-by) }
}

// hangDisk also gives a loss of power something to lose.
func hangDisk(_ context.Context, s *strike) error {
	if !s.node().runs() {
		return errNotNow
	}
	s.what, s.lift = s.node().name, turn(&s.node().knobs.HungSyncs, 1)
	return nil
}

// hangDiskAndCutOff makes a leader that does not know that it has been deposed. One
// that is only cut off steps down before the election, but Raft cannot while it waits
// for a sync. Then nothing but the barrier keeps it from giving old answers.
func hangDiskAndCutOff(ctx context.Context, s *strike) error {
	const untilAWrite = 300 * time.Millisecond
	if err := hangDisk(ctx, s); err != nil {
		return err
	}
	wait.For(ctx, untilAWrite)
	free, mend := s.lift, s.proxies.cut(both([]int{s.target}, s.others(s.target)))
	s.lift = func() {
		mend()
		free()
	}
	return nil
}

// fillDisk leaves no room at all, or room for a few more writes.
func fillDisk(_ context.Context, s *strike) error {
	n, free := s.node(), s.random.Int64N(2)*s.random.Int64N(32<<10)
	if !n.runs() {
		return errNotNow
	}
	n.knobs.FreeBytes.Store(free)
	s.what, s.lift = fmt.Sprintf("%s has %d bytes left", n.name, free), turn(&n.knobs.Full, 1)
	return nil
}

// failDisk counts only once a call has failed.
func failDisk(ctx context.Context, s *strike) error {
	n := s.node()
	calls, knob := "writes", &n.knobs.FailingWrites
	if s.random.IntN(2) == 0 {
		calls, knob = "syncs", &n.knobs.FailingSyncs
	}
	before, lift := n.knobs.Refusals.Load(), turn(knob, 1)
	err := retry(ctx, time.Second, func(context.Context) error {
		if n.knobs.Refusals.Load() == before {
			return errNotNow
		}
		return nil
	})
	if err != nil {
		lift()
		return err
	}
	s.what, s.lift = fmt.Sprintf("%s fails its %s", n.name, calls), lift
	return nil
}

func wipe(_ context.Context, s *strike) error {
	n := s.node()
	if err := s.kill(n); err != nil {
		return err
	}
	s.what = n.name
	return n.whenDead(func() error {
		// With the files goes the journal of what in them was synced.
		_, err := steered.LosePower(n.steerDir, n.dataDir, func(int64) int64 { return 0 })
		return errors.Join(err, os.RemoveAll(n.dataDir), os.Mkdir(n.dataDir, 0o700))
	})
}

func isTable(name string) bool { return strings.HasSuffix(name, ".sst") }

// isRaftState leaves out IDENTITY, without which a node waits for an operator.
func isRaftState(name string) bool {
	return strings.HasSuffix(name, ".log") || name == "STABLE" || name == "SNAPSHOT"
}

func flipTableBit(_ context.Context, s *strike) error { return s.flipBit(isTable) }
func flipLogBit(_ context.Context, s *strike) error   { return s.flipBit(isRaftState) }

// flipBit damages a file under a running node, or else restarts the node, which
// then has none of the file in its caches.
func (s *strike) flipBit(matches func(name string) bool) error {
	n := s.node()
	flip := func() error {
		paths := findFiles(n.dataDir, matches)
		if len(paths) == 0 {
			return errNotNow
		}
		path := paths[s.random.IntN(len(paths))]
		bit, err := flipBitIn(path, s.random.Int64N)
		if errors.Is(err, fs.ErrNotExist) {
			return errNotNow
		}
		s.what += fmt.Sprintf("bit %d of byte %d of %s%s", bit%8, bit/8, n.name, strings.TrimPrefix(path, n.dataDir))
		return err
	}
	if s.random.IntN(2) == 0 || len(findFiles(n.dataDir, matches)) == 0 {
		s.lift = func() {}
		return flip()
	}
	if err := s.kill(n); err != nil {
		return err
	}
	s.what = "with a restart, "
	err := n.whenDead(flip)
	if err != nil {
		s.lift()
	}
	return err
}

// findFiles passes over what a running node removes meanwhile.
func findFiles(dir string, matches func(name string) bool) (paths []string) {
	_ = filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error { // it never fails
		if err == nil && !info.IsDir() && matches(info.Name()) {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

func flipBitIn(path string, choose func(n int64) int64) (bit int64, err error) {
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	info, err := f.Stat()
	if err != nil || info.Size() == 0 {
		return 0, errors.Join(errNotNow, err)
	}
	bit = choose(8 * info.Size())
	var b [1]byte
	if _, err := f.ReadAt(b[:], bit/8); err != nil {
		return 0, errors.Join(errNotNow, err) // it has just been cut
	}
	b[0] ^= 1 << (bit % 8)
	_, err = f.WriteAt(b[:], bit/8)
	return bit, err
}
