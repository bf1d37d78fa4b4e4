package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// history is the record of one seed, in two files that share one clock. run.log has
// the faults, the transfers and all that the nodes print; history.log has what clients did.
type history struct {
	began      time.Time
	log, calls *os.File

	mu    sync.Mutex
	tally tally
}

func newHistory(dir string) (h *history, err error) {
	h = &history{began: time.Now(), tally: make(tally)}
	if h.log, err = os.Create(filepath.Join(dir, "run.log")); err != nil {
		return nil, err
	}
	if h.calls, err = os.Create(filepath.Join(dir, "history.log")); err != nil {
		return nil, errors.Join(err, h.log.Close())
	}
	return h, nil
}

func (h *history) close() error { return errors.Join(h.log.Close(), h.calls.Close()) }

func (h *history) now() time.Duration { return time.Since(h.began) }

// note adds a line to run.log.
func (h *history) note(who, format string, args ...any) {
	fmt.Fprintf(h.log, "%8.3f %-8s %s\n", h.now().Seconds(), who, fmt.Sprintf(format, args...))
}

// call adds a line to history.log, for a call that has just ended.
func (h *history) call(began time.Duration, err error, format string, args ...any) {
	outcome := "ok"
	if err != nil {
		outcome = fmt.Sprintf("failed: %q", err)
	}
	fmt.Fprintf(h.calls, "%8.3f %8.3f %s: %s\n", began.Seconds(), h.now().Seconds(), fmt.Sprintf(format, args...), outcome)
}

func (h *history) count(section, what string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.tally[counter{section, what}]++
}

func (h *history) counts() tally {
	h.mu.Lock()
	defer h.mu.Unlock()
	return maps.Clone(h.tally)
}

// The sections of a tally.
const (
	injected  = "faults"
	transfers = "transfers"
	checked   = "checked"
	failed    = "failed calls"
	repairs   = "repairs"
)

type counter struct{ section, what string }

// tally counts what happened in one seed, or in all.
type tally map[counter]int

func (t tally) add(other tally) {
	for c, n := range other {
		t[c] += n
	}
}

func (t tally) sum(section string) (sum int) {
	for c, n := range t {
		if c.section == section {
			sum += n
		}
	}
	return sum
}

func (t tally) String() string {
	var text strings.Builder
	for _, section := range []string{injected, transfers, checked, failed, repairs} {
		var parts []string
		for c, n := range t {
			if c.section == section {
				parts = append(parts, fmt.Sprint(c.what, " ", n))
			}
		}
		if slices.Sort(parts); len(parts) > 0 {
			fmt.Fprintf(&text, "  %-13s %s\n", section+":", strings.Join(parts, ", "))
		}
	}
	return text.String()
}
