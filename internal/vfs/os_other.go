//go:build !linux

package vfs

func (osFile) Uncache(_, _ int64) {}
