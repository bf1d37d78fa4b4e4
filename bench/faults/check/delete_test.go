package check

import (
	"errors"
	"testing"
)

func TestAnErasedObjectHasOnlyWhatWasWrittenAgain(t *testing.T) {
	e := Erased{ID: "a", Acked: []int{1}, Maybe: []int{2}}
	for _, c := range []struct {
		found []int
		want  error
	}{{[]int{1}, nil}, {[]int{1, 2}, nil}, {[]int{2}, ErrMissing}, {[]int{1, 3}, ErrUndeleted}} {
		if err := e.Check(c.found); !errors.Is(err, c.want) {
			t.Errorf("%v: got %v", c.found, err)
		}
	}
}
