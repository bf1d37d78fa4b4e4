package main

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"time"

	"github.com/octrail/octrail/internal/wait"
)

// servePeer runs a peer's server for the length of use, which begins once ping succeeds.
// The command must end with its context.
func servePeer(ctx context.Context, command func(context.Context) *exec.Cmd, ping func(context.Context) error, use func() error) (err error) {
	running, stop := context.WithCancel(ctx)
	defer stop()
	var log bytes.Buffer
	server := command(running)
	server.Stdout, server.Stderr = &log, &log
	if err := server.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		defer stop()
		_ = server.Wait() // if it ends early, its log says why
	}()
	if err = awaitPeer(running, ping); err == nil {
		err = use()
	}
	stop()
	if <-exited; err != nil {
		return fmt.Errorf("%w\nThe server's log:\n%s", err, &log)
	}
	return nil
}

func awaitPeer(ctx context.Context, ping func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for {
		err := ping(ctx)
		if err == nil {
			return nil
		}
		if !wait.For(ctx, 50*time.Millisecond) {
			return fmt.Errorf("the server did not start: %w", err)
		}
	}
}
