// Package wait lets time pass in a way that can be given up.
package wait

import (
	"context"
	"time"
)

// For waits a while, and reports false if ctx ended first.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
