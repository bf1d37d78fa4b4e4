package main

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/output"
	"github.com/octrail/octrail/internal/params"
	"github.com/octrail/octrail/internal/view"
	"github.com/octrail/octrail/query"
)

func newStreamSetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set NAME",
		Short: "Set how long a stream keeps points, and how far ahead they may be",
		Long: `Set how long a stream keeps points, and how far ahead of the clock they may be.

Retention goes by a point's time. Points that are older leave answers at once, and a
longer retention does not bring them back.`,
		Example: "  octrail stream set ships --retention 90d\n  octrail stream set ships --retention forever --max-future 5m",
		Args:    streamName,
	}
	var to client.StreamSettings
	cmd.Flags().Func("retention", "keep points until their time is `D` ago, like 90d; or forever", func(text string) error {
		if strings.EqualFold(text, view.Forever) {
			text = "0"
		}
		return setDuration(&to.Retention, text)
	})
	cmd.Flags().Func("max-future", "reject points more than `D` ahead of the clock", func(text string) error { return setDuration(&to.MaxFuture, text) })
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask before a retention removes points")
	asJSON, conn := addJSONFlag(cmd), newConnection(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if to == (client.StreamSettings{}) {
			return usagef("there is nothing to set: give --retention or --max-future")
		}
		return conn.use(func(ctx context.Context, c *client.Client) error {
			removed, err := confirmRetention(ctx, cmd, c, args[0], to.Retention, *yes)
			if err == nil {
				err = c.SetStream(ctx, args[0], to)
			}
			if err != nil {
				return err
			}
			if *asJSON {
				return printJSON(cmd.OutOrStdout(), map[string]string{"set": args[0]})
			}
			cmd.PrintErrf("Changed the settings of %s.%s\n", args[0], removed)
			if to.Retention == nil {
				return nil
			}
			s, err := c.Stream(ctx, args[0])
			if err == nil && !s.Cutoff.IsZero() { // if it cannot be told, the settings stand all the same
				cmd.PrintErrf("Points before %s have expired, and stay rejected under any later retention.\n", output.Time(s.Cutoff.Truncate(time.Second)))
			}
			return nil
		})
	}
	return cmd
}

func setDuration(setting **time.Duration, text string) error {
	d, err := params.Duration(text)
	*setting = &d
	return err
}

// confirmRetention returns a sentence on the points that a retention removes, if there are any.
func confirmRetention(ctx context.Context, cmd *cobra.Command, c *client.Client, stream string, retention *time.Duration, yes bool) (string, error) {
	if retention == nil || *retention == 0 {
		return "", nil
	}
	what, count, err := countToRemove(ctx, c, stream, query.Selection{To: new(time.Now().Add(-*retention))})
	if err != nil || count != nil && *count == 0 {
		return "", err
	}
	if what += " older than " + view.Retention(*retention); !yes {
		err = askToRemove(ctx, cmd, what)
	}
	return " Removed " + what + ".", err
}
