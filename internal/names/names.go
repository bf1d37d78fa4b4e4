// Package names has the rule for the names of streams and tokens, which servers and commands share.
package names

import (
	"errors"
	"fmt"
)

// ErrBad is the rule.
var ErrBad = errors.New("must be 1 to 64 of a-z 0-9 _ . -, starting with a letter or digit")

const maxBytes = 64

// Check reports whether a stream may have this name.
func Check(name string) error {
	ok := name != "" && len(name) <= maxBytes
	for i := 0; ok && i < len(name); i++ {
		c := name[i]
		ok = 'a' <= c && c <= 'z' || '0' <= c && c <= '9' || i > 0 && (c == '_' || c == '.' || c == '-')
	}
	if !ok {
		return fmt.Errorf("stream name %.80q %w", name, ErrBad)
	}
	return nil
}
