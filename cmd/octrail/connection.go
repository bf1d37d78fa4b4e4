package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/params"
)

// connection is the flags by which every client command finds its store.
type connection struct {
	cmd        *cobra.Command
	addr, data string
	timeout    time.Duration

	// creates lets --data make a store where there is none. Only a command that
	// writes points sets it: for any other, that is a mistyped directory.
	creates bool
}

// newConnection adds the connection flags to a command.
func newConnection(cmd *cobra.Command) *connection {
	c := &connection{cmd: cmd}
	flags := cmd.Flags()
	flags.StringVar(&c.addr, "addr", "",
		"the server's `HOST:PORT`, or several with commas (default $OCTRAIL_ADDR, or "+client.DefaultAddr+")")
	flags.StringVar(&c.data, "data", "", "open the store in `DIR` inside this command, with no server")
	flags.Func("timeout", "fail if not done after `D`, like 90s or 1h (default no limit)", func(text string) (err error) {
		c.timeout, err = params.Duration(text)
		return err
	})
	return c
}

// use connects as the flags say, calls work, and disconnects.
func (c *connection) use(work func(context.Context, *client.Client) error) error {
	given := c.cmd.Flags().Changed
	switch {
	case given("data") && given("addr"):
		return usagef("give --data to open a store here or --addr to reach a server, not both")
	case given("data") && c.data == "":
		return usagef("--data names no directory")
	case given("addr") && c.addr == "":
		return usagef("--addr names no server")
	}
	ctx := c.cmd.Context()
	if c.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.timeout)
		defer cancel()
	}
	connect := c.useServer
	if given("data") {
		connect = c.useStore
	}
	err := connect(ctx, work)
	if c.timeout > 0 && errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("not done within --timeout %v: %w", c.timeout, err)
	}
	return err
}

func (c *connection) useServer(ctx context.Context, work func(context.Context, *client.Client) error) error {
	var config client.Config
	for addr := range strings.SplitSeq(cmp.Or(c.addr, os.Getenv("OCTRAIL_ADDR"), client.DefaultAddr), ",") {
		config.Addrs = append(config.Addrs, strings.TrimSpace(addr))
	}
	server, err := client.New(config)
	if err != nil && c.addr == "" {
		return usagef("OCTRAIL_ADDR: %w", err)
	} else if err != nil {
		return usagef("--addr: %w", err)
	}
	defer server.Close()
	return work(ctx, server)
}
