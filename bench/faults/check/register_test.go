package check

import (
	"errors"
	"strings"
	"testing"
	"time"
)

func read(value int64, began, ended int) Access {
	return Access{Value: value, Began: time.Duration(began) * time.Second, Ended: time.Duration(ended) * time.Second}
}

func write(value int64, began, ended int) Access {
	a := read(value, began, ended)
	a.Write = true
	return a
}

func unknown(value int64, began, ended int) Access {
	a := write(value, began, ended)
	a.Unknown = true
	return a
}

func TestRegisterAcceptsWhatTheGuaranteesAllow(t *testing.T) {
	for name, history := range map[string][]Access{
		"no point yet":              {read(0, 1, 2), write(1, 3, 4), read(1, 5, 6)},
		"either side of a write":    {write(1, 1, 2), write(2, 3, 8), read(1, 4, 5), read(2, 6, 7)},
		"writes in either order":    {write(1, 1, 4), write(2, 2, 3), read(1, 5, 6)},
		"an unknown write, never":   {write(1, 1, 2), unknown(2, 3, 4), read(1, 5, 6)},
		"an unknown write, at once": {unknown(1, 1, 2), read(1, 3, 4), write(2, 5, 6), read(2, 7, 8)},
		"an unknown write, later":   {unknown(1, 1, 2), write(2, 3, 4), read(2, 5, 6), read(1, 7, 8)},
		"an unknown write, twice":   {unknown(1, 1, 2), read(1, 3, 4), write(2, 5, 6), read(2, 7, 8), read(1, 9, 10)},
	} {
		if err := Register(history); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestRegisterNamesTheFirstReadThatNothingExplains(t *testing.T) {
	for name, history := range map[string][]Access{
		"a lost point":             {write(1, 1, 2), read(0, 20, 21)},
		"a stale read":             {write(1, 1, 2), read(1, 3, 4), write(2, 5, 6), read(1, 20, 21), read(1, 22, 23)},
		"a value never written":    {write(1, 1, 2), read(7, 20, 21), read(1, 22, 23)},
		"a read of the future":     {read(1, 20, 21), unknown(1, 22, 23)},
		"new, then old":            {write(1, 1, 2), write(2, 3, 30), read(2, 4, 5), read(1, 20, 21)},
		"an unknown write, undone": {write(1, 1, 2), unknown(2, 3, 4), read(2, 5, 6), read(1, 20, 21)},
		"an unknown write, thrice": {unknown(1, 1, 2), read(1, 3, 4), write(2, 5, 6), read(1, 7, 8), write(3, 9, 10), read(1, 20, 21)},
	} {
		if err := Register(history); !errors.Is(err, ErrRegister) || !strings.Contains(err.Error(), "from 20.000 to 21.000") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
