package params

import (
	"cmp"
	"fmt"
	"strconv"
	"time"
)

// Switch reads a parameter that is on if it is given with no value, or as true.
func (v Values) Switch(name string) (bool, error) {
	return withDefault(v, name, false, func(text string) (bool, error) {
		on, err := strconv.ParseBool(cmp.Or(text, "true"))
		if err != nil {
			return false, fmt.Errorf("%q is neither true nor false", text)
		}
		return on, nil
	})
}

// Text reads a parameter that may be given once.
func (v Values) Text(name string) (text string, given bool, err error) {
	text, err = withDefault(v, name, "", func(text string) (string, error) { return text, nil })
	return text, len(v[name]) == 1, err
}

// Duration reads a length of time, which is 0 if it is not given.
func (v Values) Duration(name string) (time.Duration, error) {
	return withDefault(v, name, 0, Duration)
}
