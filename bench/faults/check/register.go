package check

import (
	"errors"
	"fmt"
	"sort"
	"time"

	"github.com/anishathalye/porcupine"
)

// Access is a write or a read of one identity that several clients rewrite.
type Access struct {
	Write        bool
	Value        int64         // each write has its own; a read of no point gives 0
	Began, Ended time.Duration // by one monotonic clock
	Unknown      bool          // a write that failed. Reads that failed are left out
}

// searchWithin bounds porcupine, whose search can take exponential time.
const searchWithin = time.Minute

// Register checks that the accesses of one identity are linearizable. Each write
// must have been sent only once, and not retried.
func Register(history []Access) error {
	switch linearizable(history) {
	case porcupine.Ok:
		return nil
	case porcupine.Unknown:
		return errors.New("porcupine did not finish in time, so the history is not checked")
	}
	// Name the earliest read that cannot be explained, with all the writes to choose from.
	until := func(end time.Duration) (part []Access) {
		for _, a := range history {
			if a.Write || a.Ended <= end {
				part = append(part, a)
			}
		}
		return part
	}
	var reads []Access
	for _, a := range history {
		if !a.Write {
			reads = append(reads, a)
		}
	}
	sort.Slice(reads, func(i, j int) bool { return reads[i].Ended < reads[j].Ended })
	bad := reads[sort.Search(len(reads)-1, func(i int) bool { return linearizable(until(reads[i].Ended)) == porcupine.Illegal })]
	return fmt.Errorf("%w: the read from %.3f to %.3f s gave %d", ErrRegister, bad.Began.Seconds(), bad.Ended.Seconds(), bad.Value)
}

// linearizable offers a write of unknown outcome twice, since it "may take effect
// later, or twice". A second effect that is not needed goes right after the first.
//
// What such a write does after the last read of its value is as if it had not
// happened. Ending it there, or leaving it out if it was never read, changes no
// verdict and keeps the search small.
func linearizable(history []Access) porcupine.CheckResult {
	lastRead := make(map[int64]time.Duration)
	for _, a := range history {
		if !a.Write {
			lastRead[a.Value] = max(lastRead[a.Value], a.Ended)
		}
	}
	var operations []porcupine.Operation
	for _, a := range history {
		operation := porcupine.Operation{Input: a, Call: int64(a.Began), Return: int64(a.Ended)}
		if end, wasRead := lastRead[a.Value]; !a.Unknown {
			operations = append(operations, operation)
		} else if wasRead && end >= a.Began {
			operation.Return = int64(end)
			operations = append(operations, operation, operation)
		}
	}
	return porcupine.CheckOperationsTimeout(porcupine.Model{
		Init: func() any { return int64(0) },
		Step: func(state, input, _ any) (bool, any) {
			a := input.(Access)
			return a.Write || a.Value == state, a.Value
		},
	}, operations, searchWithin)
}
