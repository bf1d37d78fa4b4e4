package consume

import (
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/octrail/octrail/internal/importer"
	"github.com/octrail/octrail/internal/output"
	"github.com/octrail/octrail/point"
)

const progressEvery = 10 * time.Second

// A journal tells people how a run goes, in few enough lines to keep for months.
type journal struct {
	w       io.Writer
	stop    chan struct{}
	ticking sync.WaitGroup
	reasons map[point.Reason]bool // of which a row has been shown

	mu                sync.Mutex
	last              string
	written, rejected int64
}

func newJournal(w io.Writer) *journal {
	j := &journal{w: w, stop: make(chan struct{}), reasons: make(map[point.Reason]bool)}
	j.ticking.Go(j.tick)
	return j
}

// say prints a line, unless it is the last one again.
func (j *journal) say(format string, args ...any) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if line := fmt.Sprintf(format, args...); line != j.last {
		j.last = line
		fmt.Fprintln(j.w, output.Escape(line))
	}
}

// count takes the total written and a batch's rejects, and shows the first row with each reason.
func (j *journal) count(written int64, rejected []importer.Rejected) {
	for _, r := range rejected {
		if !j.reasons[r.Reason] {
			j.reasons[r.Reason] = true
			j.say("rejected %s: %s: %.200s", r.Place, r.Reason, r.Row)
		}
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.written, j.rejected = written, j.rejected+int64(len(rejected))
}

// tick prints the totals now and then, if they have changed.
func (j *journal) tick() {
	for told := int64(0); ; {
		select {
		case <-j.stop:
			return
		case <-time.After(progressEvery):
		}
		j.mu.Lock()
		written, rejected := j.written, j.rejected
		j.mu.Unlock()
		if written+rejected > told {
			told = written + rejected
			j.say("%s written, %s rejected so far", humanize.Comma(written), humanize.Comma(rejected))
		}
	}
}

func (j *journal) close() {
	close(j.stop)
	j.ticking.Wait()
}
