package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// dropFromPageCache has the system forget the contents of the files under dir, and no others.
func dropFromPageCache(dir string) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		// A dirty page would stay.
		return errors.Join(file.Sync(), unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED), file.Close())
	})
}

// cpuTime is how long a process's threads have run. The scheduler's own count is finer
// than the ticks of /proc/PID/stat, of which an idle server takes only a few.
func cpuTime(pid int) (sum time.Duration) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	for _, path := range threads {
		var ran time.Duration
		text, _ := os.ReadFile(path)
		_, _ = fmt.Sscan(string(text), &ran) // a thread may have ended
		sum += ran
	}
	return sum
}
