package check

import (
	"errors"
	"fmt"
	"slices"
)

// ErrUndeleted is a violation, as those beside ErrMissing are.
var ErrUndeleted = errors.New("a deleted point is there (guarantees 2 and 6)")

// Erased is an object that had a point in each town, and whose delete is known to have
// taken effect. Its points in some towns may have been written again since.
type Erased struct {
	ID           string
	Acked, Maybe []int // the towns whose rewrite was acknowledged; those where its outcome is unknown
}

// Check judges the towns in which an answer has the object.
func (e Erased) Check(found []int) error {
	for town := range Towns {
		switch isThere, isOwed := slices.Contains(found, town), slices.Contains(e.Acked, town); {
		case isOwed && !isThere:
			return fmt.Errorf("%w: object %s in town %d, written after its delete", ErrMissing, e.ID, town)
		case isThere && !isOwed && !slices.Contains(e.Maybe, town):
			return fmt.Errorf("%w: object %s in town %d", ErrUndeleted, e.ID, town)
		}
	}
	return nil
}
