package main

import (
	"context"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/output"
)

// move is a call that tells of its steps. The ids are the command's arguments, if they are numbers.
type move func(ctx context.Context, c *client.Client, ids []uint64, progress func(string)) error

// newMoveCommand completes a command that makes such a call. Its steps go to stderr,
// unless isPlan says that they are the result.
func newMoveCommand(cmd *cobra.Command, numeric bool, isPlan *bool, call move) *cobra.Command {
	asJSON, conn := addJSONFlag(cmd), newConnection(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ids := make([]uint64, len(args))
		for i, arg := range args {
			var err error
			if ids[i], err = strconv.ParseUint(arg, 10, 64); numeric && err != nil {
				return usagef("%q is not an id; `octrail admin subdomains STREAM` lists those of subdomains and groups", arg)
			}
		}
		out, steps := cmd.ErrOrStderr(), []string{}
		if isPlan != nil && *isPlan && !*asJSON {
			out = cmd.OutOrStdout()
		}
		err := conn.use(func(ctx context.Context, c *client.Client) error {
			return call(ctx, c, ids, func(line string) {
				steps = append(steps, line)
				fmt.Fprintln(out, output.Escape(line))
			})
		})
		if err != nil || !*asJSON {
			return err
		}
		return printJSON(cmd.OutOrStdout(), map[string][]string{"steps": steps})
	}
	return cmd
}

func newSplitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "split ID",
		Short:   "Cut a subdomain in two, each with half of its points",
		Example: "  octrail admin split 12\n  octrail admin split 12 --by-time",
		Args:    arguments("ID"),
	}
	var options client.SplitOptions
	cmd.Flags().BoolVar(&options.ByTime, "by-time", false, "cut in time, rather than by Hilbert value")
	return newMoveCommand(cmd, true, nil, func(ctx context.Context, c *client.Client, ids []uint64, progress func(string)) error {
		return c.Split(ctx, ids[0], options, progress)
	})
}

func newMoveSubdomainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "move ID GROUP",
		Short:   "Move a subdomain to another group",
		Example: "  octrail admin move 12 3",
		Args:    arguments("ID", "GROUP"),
	}
	return newMoveCommand(cmd, true, nil, func(ctx context.Context, c *client.Client, ids []uint64, progress func(string)) error {
		return c.Move(ctx, ids[0], ids[1], progress)
	})
}

func newMergeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "merge ID ID",
		Short:   "Join two neighbouring subdomains, in the group of the first",
		Example: "  octrail admin merge 12 13",
		Args:    arguments("ID", "a second ID"),
	}
	return newMoveCommand(cmd, true, nil, func(ctx context.Context, c *client.Client, ids []uint64, progress func(string)) error {
		return c.Merge(ctx, ids[0], ids[1], progress)
	})
}

func newRebalanceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "rebalance",
		Short:   "Even out the groups now",
		Long:    "Even out the groups now, and more closely than the cluster does by itself.",
		Example: "  octrail admin rebalance --dry-run\n  octrail admin rebalance",
		Args:    arguments(),
	}
	var options client.RebalanceOptions
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "print the transfers and their reasons, and make none")
	return newMoveCommand(cmd, false, &options.DryRun, func(ctx context.Context, c *client.Client, _ []uint64, progress func(string)) error {
		return c.Rebalance(ctx, options, progress)
	})
}

func newDrainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "drain NODE",
		Short:   "Move everything off a node, and keep it empty",
		Example: "  octrail admin drain n4\n  octrail admin drain n4 --cancel",
		Args:    arguments("NODE"),
	}
	var options client.DrainOptions
	cmd.Flags().BoolVar(&options.Cancel, "cancel", false, "let the node hold data again")
	return newMoveCommand(cmd, false, nil, func(ctx context.Context, c *client.Client, _ []uint64, progress func(string)) error {
		return c.Drain(ctx, cmd.Flags().Arg(0), options, progress)
	})
}

func newRemoveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "remove NODE",
		Short:   "Take a node that is drained or down out of the cluster, for good",
		Example: "  octrail admin remove n4",
		Args:    arguments("NODE"),
	}
	return newMoveCommand(cmd, false, nil, func(ctx context.Context, c *client.Client, _ []uint64, progress func(string)) error {
		return c.Remove(ctx, cmd.Flags().Arg(0), progress)
	})
}
