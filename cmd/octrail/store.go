package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/output"
	"github.com/octrail/octrail/node"
)

// useStore runs a node with no ports inside the command, for --data. It asks for no
// token, even of a store that is served with --auth: whoever can open the files has them all.
func (c *connection) useStore(ctx context.Context, work func(context.Context, *client.Client) error) (err error) {
	if !c.creates {
		if names, err := os.ReadDir(c.data); errors.Is(err, fs.ErrNotExist) || err == nil && len(names) == 0 {
			return fmt.Errorf("there is no store in %s; import makes one", c.data)
		}
	}
	tuneRuntime(node.DefaultMemory)
	n, err := node.Start(ctx, node.Config{Dir: c.data})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, n.Close()) }()
	for _, warning := range n.Warnings() {
		c.cmd.PrintErrln("warning:", output.Escape(warning))
	}
	inside, err := client.New(client.Config{Dial: n.Dial})
	if err != nil {
		return err
	}
	defer inside.Close()

	// A writer would otherwise keep retrying a node that is never coming back.
	ctx, stop := context.WithCancelCause(ctx)
	done := make(chan error, 1)
	go func() { done <- work(ctx, inside) }()
	select {
	case err = <-done:
		stop(nil)
	case err = <-n.Failed():
		stop(err)
		<-done
	}
	return err
}
