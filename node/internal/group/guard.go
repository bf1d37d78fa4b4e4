package group

import (
	"fmt"
	"runtime/debug"
)

// Guard is deferred to turn a panic into an error that is not tried again. A query
// that met a bug would otherwise kill each of a group's leaders in turn.
func Guard(err *error) {
	const stackBytes = 2 << 10 // fits a status
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("a bug in the server: %v\n%.*s", cause, stackBytes, debug.Stack())
	}
}
