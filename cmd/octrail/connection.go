package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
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
	flags.String("token", "", "send the token `SECRET`, where a server asks for one (default $OCTRAIL_TOKEN)")
	flags.String("tls-ca", "", "use TLS, trusting the authority in `FILE` (default $OCTRAIL_TLS_CA)")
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
	case given("tls-ca") && c.setting("tls-ca") == "": // an unset variable must not send the token in the clear
		return usagef("--tls-ca names no file")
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
	config := client.Config{Token: strings.TrimSpace(c.setting("token"))}
	if path := c.setting("tls-ca"); path != "" {
		authorities, err := readAuthorities("--tls-ca", path)
		if err != nil {
			return err
		}
		config.TLS = &tls.Config{RootCAs: authorities}
	}
	for addr := range strings.SplitSeq(cmp.Or(c.setting("addr"), client.DefaultAddr), ",") {
		config.Addrs = append(config.Addrs, strings.TrimSpace(addr))
	}
	server, err := client.New(config)
	switch {
	case errors.Is(err, client.ErrUnauthenticated):
		return err
	case err != nil && c.addr == "":
		return usagef("OCTRAIL_ADDR: %w", err)
	case err != nil:
		return usagef("--addr: %w", err)
	}
	defer server.Close()
	return work(ctx, server)
}

func readAuthorities(flag, path string) (*x509.CertPool, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	authorities := x509.NewCertPool()
	if !authorities.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s %s holds no certificate in PEM", flag, path)
	}
	return authorities, nil
}

// setting returns a flag's value or else its variable's, which as a default --help would print.
func (c *connection) setting(flag string) string {
	if f := c.cmd.Flags().Lookup(flag); f.Changed {
		return f.Value.String()
	}
	return os.Getenv(variableFor(flag))
}
