package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/params"
	"github.com/octrail/octrail/internal/question"
	"github.com/octrail/octrail/query"
)

func newDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "delete STREAM",
		Short: "Remove the points of some objects, a region or a time range",
		Long: `Remove the points that meet all of the given conditions, of which there must be one.

They leave answers at once, and every replica's files within a day or by the end of
"octrail admin compact". A delete that fails is not retried, and may have taken effect.`,
		Example: `  octrail delete ships --id 367000140
  octrail delete ships --near -74.04,40.69 --radius 500m --to 2024-02-01 --yes`,
		Args: arguments("STREAM"),
	}
	values := make(params.Values)
	cmd.Flags().SortFlags = false
	addParams(cmd, values, question.SelectionParams())
	cmd.Flags().Lookup("where").Hidden = true // it is known only to be refused with a reason
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask first")
	asJSON, conn := addJSONFlag(cmd), newConnection(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		sel, err := values.Selection(environment(cmd))
		if err == nil {
			err = sel.ValidateDelete()
		}
		if err != nil {
			return usageError{err}
		}
		return conn.use(func(ctx context.Context, c *client.Client) error {
			what, count, err := countToRemove(ctx, c, args[0], sel)
			if err == nil && !*yes {
				err = askToRemove(ctx, cmd, what)
			}
			if err == nil {
				err = c.Delete(ctx, args[0], sel)
			}
			if err != nil {
				return err
			}
			if *asJSON {
				return printJSON(cmd.OutOrStdout(), map[string]*int64{"deleted": count})
			}
			cmd.PrintErrf("Removed %s.\n", what)
			return nil
		})
	}
	return cmd
}

// countToRemove gives no count if the points are too damaged to count. They must still be removable.
func countToRemove(ctx context.Context, c *client.Client, stream string, sel query.Selection) (what string, count *int64, err error) {
	n, _, err := c.Count(ctx, stream, sel, client.ReadOptions{})
	if errors.Is(err, client.ErrDamaged) {
		return "an unknown number of points from " + stream, nil, nil
	}
	return fmt.Sprintf("%s from %s", counted(n, "point"), stream), &n, err
}

// askToRemove fails unless there is a terminal, and the answer there is yes.
func askToRemove(ctx context.Context, cmd *cobra.Command, what string) error {
	if !isTerminal(cmd.InOrStdin()) {
		return fmt.Errorf("this would remove %s for good, and there is no terminal to ask on: pass --yes", what)
	}
	return confirm(ctx, cmd.InOrStdin(), cmd.ErrOrStderr(), "Remove "+what+" for good?")
}
