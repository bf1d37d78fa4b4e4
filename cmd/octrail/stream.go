package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/output"
	"github.com/octrail/octrail/internal/view"
)

func newStreamCommand() *cobra.Command {
	return newGroup("stream", "List, describe, set and drop streams", "  octrail stream list\n  octrail stream show ships",
		newStreamListCommand(), newStreamShowCommand(), newStreamSetCommand(), newStreamDropCommand())
}

// damageIn fails a command that has described only the sound part of a stream.
func damageIn(streams ...client.Stream) (err error) {
	for _, s := range streams {
		if s.Damage != "" {
			err = errors.Join(err, fmt.Errorf("the figures of stream %s leave out what cannot be read: %s", s.Name, s.Damage))
		}
	}
	return err
}

func newStreamListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the streams",
		Example: "  octrail stream list\n  octrail stream list --data ./store --json",
		Args:    arguments(),
	}
	asJSON, conn := addJSONFlag(cmd), newConnection(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return conn.use(func(ctx context.Context, c *client.Client) error {
			streams, err := c.Streams(ctx)
			if err != nil {
				return err
			}
			views := view.OfStreams(streams)
			if *asJSON {
				return errors.Join(printJSON(cmd.OutOrStdout(), views), damageIn(streams...))
			}
			t := output.NewTable(cmd.OutOrStdout(), "name", "points", "in tables", "first", "last", "retention", "max-future")
			for _, v := range views {
				t.Row(v.Name, humanize.Comma(v.Points), byteSize(v.Bytes), v.First, v.Last, v.Retention, v.MaxFuture)
			}
			return errors.Join(t.Flush(), damageIn(streams...))
		})
	}
	return cmd
}

func newStreamShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "show NAME",
		Short:   "Describe a stream: its size, times, extent and attributes",
		Example: "  octrail stream show ships",
		Args:    streamName,
	}
	asJSON, conn := addJSONFlag(cmd), newConnection(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return conn.use(func(ctx context.Context, c *client.Client) error {
			s, err := c.Stream(ctx, args[0])
			if err != nil {
				return err
			}
			v := view.OfStream(s)
			if *asJSON {
				return errors.Join(printJSON(cmd.OutOrStdout(), v), damageIn(s))
			}
			t := output.NewTable(cmd.OutOrStdout())
			t.Row("name", v.Name)
			t.Row("points", humanize.Comma(v.Points))
			t.Row("in tables", byteSize(v.Bytes))
			if v.Points > 0 {
				t.Row("first", v.First)
				t.Row("last", v.Last)
				t.Row("bbox", output.Box(s.Extent))
			}
			t.Row("attributes", strings.Join(v.Attrs, ", "))
			t.Row("shards", fmt.Sprint(v.Shards))
			t.Row("subdomains", fmt.Sprint(v.Subdomains))
			t.Row("retention", v.Retention)
			if v.Cutoff != "" {
				t.Row("expired before", v.Cutoff)
			}
			t.Row("max-future", v.MaxFuture)
			return errors.Join(t.Flush(), damageIn(s))
		})
	}
	return cmd
}

func newStreamDropCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "drop NAME",
		Short:   "Remove a stream and all its points",
		Example: "  octrail stream drop ships\n  octrail stream drop ships --yes",
		Args:    streamName,
	}
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask first")
	asJSON, conn := addJSONFlag(cmd), newConnection(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return conn.use(func(ctx context.Context, c *client.Client) error {
			s, err := c.Stream(ctx, args[0])
			if err != nil {
				return err
			}
			what := fmt.Sprintf("stream %s and its %s", s.Name, counted(s.Points, "point"))
			if s.Damage != "" { // so not all were counted
				what = fmt.Sprintf("stream %s and all its points", s.Name)
			}
			if !*yes {
				if err := askToRemove(ctx, cmd, what); err != nil {
					return err
				}
			}
			if err := c.DropStream(ctx, args[0]); err != nil {
				return err
			}
			if *asJSON {
				return printJSON(cmd.OutOrStdout(), map[string]string{"dropped": args[0]})
			}
			cmd.PrintErrf("Removed %s.\n", what)
			return nil
		})
	}
	return cmd
}

// confirm asks a question, and fails unless the answer is yes.
func confirm(ctx context.Context, in io.Reader, out io.Writer, question string) error {
	fmt.Fprint(out, question, " [y/N] ")
	answers := make(chan string, 1)
	// A read from a terminal cannot be cancelled. If ctx ends first, so does the process.
	go func() {
		line, _ := bufio.NewReader(in).ReadString('\n') // no answer is a no
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		if answer != "y" && answer != "yes" {
			return errors.New("nothing was removed")
		}
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// streamName accepts the one argument of a stream command.
func streamName(cmd *cobra.Command, args []string) error {
	return cobra.MatchAll(arguments("NAME"), arguments("STREAM"))(cmd, args)
}
