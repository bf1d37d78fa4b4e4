package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/output"
	"github.com/octrail/octrail/internal/params"
	"github.com/octrail/octrail/node"
)

func accessCommands() []*cobra.Command {
	return []*cobra.Command{
		newKeygenCommand(),
		newGroup("token", "Create, list and revoke tokens", "  octrail admin token create dashboard --scope read\n  octrail admin token list",
			newTokenCreateCommand(), newTokenListCommand(), newTokenRevokeCommand()),
	}
}

func newKeygenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "keygen DIR HOST...",
		Short: "Make a cluster's certificates and keys",
		Long: "Make a cluster's authority, one certificate for the hosts at which clients reach its nodes, and a gossip key.\n" +
			"Run again, it keeps the authority and the keys, and renews the certificate for the hosts given.",
		Example: "  octrail admin keygen ./keys 10.0.0.1 10.0.0.2 10.0.0.3 octrail.example.com",
		Args: func(cmd *cobra.Command, args []string) error {
			return arguments("DIR", "HOST")(cmd, args[:min(len(args), 2)])
		},
	}
	asJSON := addJSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		expires, err := node.GenerateKeys(args[0], args[1:])
		if err != nil {
			return err
		}
		in := func(name string) string { return filepath.Join(args[0], name) }
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), map[string]string{
				"tls_cert": in("node.pem"), "tls_key": in("node.key"), "tls_ca": in("ca.pem"), "gossip_key": in("gossip.key"),
				"ca_key": in("ca.key"), "expires": output.Time(expires),
			})
		}
		shown := func(name string) string { return output.Escape(in(name)) }
		cmd.PrintErrf("The certificate is valid until %s. Serve each node with\n  --auth --tls-cert %s --tls-key %s --tls-ca %s --gossip-key %s\n"+
			"Give clients %[4]s. Keep %[6]s off the nodes: it is needed only to run this again.\n",
			expires.UTC().Format(time.DateOnly), shown("node.pem"), shown("node.key"), shown("ca.pem"), shown("gossip.key"), shown("ca.key"))
		return nil
	}
	return cmd
}

type tokenView struct {
	Name    string   `json:"name"`
	Scopes  []string `json:"scopes"`
	Streams []string `json:"streams"`
	Rate    float64  `json:"rate,omitempty"`
	Created string   `json:"created"`
	Expires string   `json:"expires,omitempty"`
	Secret  string   `json:"token,omitempty"`
}

func viewToken(t client.Token, secret string) tokenView {
	v := tokenView{Name: t.Name, Scopes: t.Scopes, Streams: list(t.Streams), Rate: t.Rate, Secret: secret}
	if v.Created = output.Time(t.Created.Truncate(time.Second)); !t.Expires.IsZero() {
		v.Expires = output.Time(t.Expires.Truncate(time.Second))
	}
	return v
}

func newTokenCreateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create NAME --scope SCOPE",
		Short: "Make a token, and print its secret this once",
		Example: "  octrail admin token create dashboard --scope read --expires 90d --rate 50\n" +
			"  octrail admin token create buses --scope read,write --stream 'bus-*'",
		Args: arguments("NAME"),
	}
	var grant client.Grant
	var lifetime time.Duration
	flags := cmd.Flags()
	flags.Func("scope", "allow some of `read,write,admin`", appendList(&grant.Scopes))
	flags.Func("stream", "allow only these `STREAM,...`, where bus-* is all that begin so (default all)", appendList(&grant.Streams))
	flags.Float64Var(&grant.Rate, "rate", 0, "allow `N` requests a second on each node (default no limit)")
	flags.Func("expires", "stop working after `D`, like 12h or 90d (default never)", func(text string) (err error) {
		if lifetime, err = params.Duration(text); err == nil && lifetime <= 0 {
			err = errors.New("want a time like 12h or 90d")
		}
		return err
	})
	asJSON, conn := addJSONFlag(cmd), newConnection(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case len(grant.Scopes) == 0:
			return usagef("say what the token may do: --scope read, write or admin")
		case flags.Changed("stream") && len(grant.Streams) == 0: // an unset variable must not open every stream
			return usagef("--stream names no stream; leave it out to allow all")
		}
		return conn.use(func(ctx context.Context, c *client.Client) error {
			token, secret, err := c.CreateToken(ctx, args[0], grant, lifetime)
			if err != nil {
				return err
			}
			if *asJSON {
				return printJSON(cmd.OutOrStdout(), viewToken(token, secret))
			}
			cmd.PrintErrf("Created the token %s. Its secret cannot be shown again.\n", token.Name)
			_, err = fmt.Fprintln(cmd.OutOrStdout(), secret)
			return err
		})
	}
	return cmd
}

func newTokenListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the tokens, without their secrets", Example: "  octrail admin token list", Args: arguments()}
	asJSON, conn := addJSONFlag(cmd), newConnection(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return conn.use(func(ctx context.Context, c *client.Client) error {
			tokens, err := c.Tokens(ctx)
			if err != nil {
				return err
			}
			views := []tokenView{}
			for _, t := range tokens {
				views = append(views, viewToken(t, ""))
			}
			if *asJSON {
				return printJSON(cmd.OutOrStdout(), views)
			}
			t := output.NewTable(cmd.OutOrStdout(), "name", "scopes", "streams", "rate", "created", "expires")
			for _, v := range views {
				rate := "any"
				if v.Rate > 0 {
					rate = strconv.FormatFloat(v.Rate, 'f', -1, 64) + "/s"
				}
				t.Row(v.Name, strings.Join(v.Scopes, ","), cmp.Or(strings.Join(v.Streams, ","), "all"), rate, v.Created, cmp.Or(v.Expires, "never"))
			}
			return t.Flush()
		})
	}
	return cmd
}

func newTokenRevokeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "revoke NAME",
		Short:   "Remove a token, and end the watches and writers that use it",
		Example: "  octrail admin token revoke dashboard",
		Args:    arguments("NAME"),
	}
	asJSON, conn := addJSONFlag(cmd), newConnection(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return conn.use(func(ctx context.Context, c *client.Client) error {
			if err := c.RevokeToken(ctx, args[0]); err != nil {
				return err
			}
			if *asJSON {
				return printJSON(cmd.OutOrStdout(), map[string]string{"revoked": args[0]})
			}
			cmd.PrintErrf("Revoked the token %s.\n", args[0])
			return nil
		})
	}
	return cmd
}
