//go:build !linux

package main

import (
	"errors"
	"time"
)

func dropFromPageCache(string) error { return errors.ErrUnsupported }

// cpuTime is not measured where there is no /proc.
func cpuTime(int) time.Duration { return 0 }
