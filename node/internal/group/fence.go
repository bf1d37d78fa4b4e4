package group

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// ErrSuperseded means that a write arrived after a later one from its writer.
var ErrSuperseded = errors.New("a later batch from this writer has been applied")

// keptWriters is how many of its most recent writers a subdomain is sure to
// remember. A fence is needed only while a delayed batch may still be on its way.
const keptWriters = 1024

// Fence places a write among those of one writer, so that a delayed write cannot
// undo a later one. The zero Fence is never refused.
type Fence struct {
	Writer, Epoch, Sequence uint64
}

// writers holds the newest fence that a subdomain has applied from each writer.
type writers map[uint64]applied

type applied struct {
	Fence
	index uint64 // of the log entry, which stands in for a clock
}

// check refuses a fence older than its writer's newest. The same one may come
// twice: nothing of that writer's has come between, so there is nothing to undo.
func (w writers) check(f Fence) error {
	newest, known := w[f.Writer]
	if known && cmp.Or(cmp.Compare(f.Epoch, newest.Epoch), cmp.Compare(f.Sequence, newest.Sequence)) < 0 {
		return fmt.Errorf("epoch %d, sequence %d: %w (epoch %d, sequence %d)",
			f.Epoch, f.Sequence, ErrSuperseded, newest.Epoch, newest.Sequence)
	}
	return nil
}

// record forgets writers in bulk, which spreads the cost of finding the oldest.
func (w writers) record(f Fence, index uint64) {
	if f.Writer == 0 {
		return
	}
	w[f.Writer] = applied{Fence: f, index: index}
	if len(w) >= 2*keptWriters {
		for _, old := range w.oldestFirst()[:len(w)-keptWriters] {
			delete(w, old.Writer)
		}
	}
}

func (w writers) oldestFirst() []applied {
	return slices.SortedFunc(maps.Values(w), func(a, b applied) int {
		return cmp.Or(cmp.Compare(a.index, b.index), cmp.Compare(a.Writer, b.Writer)) // a transfer brings many at one index
	})
}
