package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/output"
	"github.com/octrail/octrail/internal/view"
	"github.com/octrail/octrail/node"
)

func newAdminCommand() *cobra.Command {
	admin := newGroup("admin", "Check and maintain a store", "  octrail admin status\n  octrail admin verify --data ./store",
		newStatusCommand(), newSubdomainsCommand(), newSplitCommand(), newMoveSubdomainCommand(), newMergeCommand(), newRebalanceCommand(),
		newDrainCommand(), newRemoveCommand(), newCompactCommand(), newVerifyCommand(), newInspectCommand())
	admin.AddCommand(newQueriesCommand(), newCancelCommand())
	admin.AddCommand(accessCommands()...)
	admin.AddCommand(backupCommands()...)
	return admin
}

func newSubdomainsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "subdomains STREAM",
		Short:   "Show how a stream is cut up in time and space",
		Example: "  octrail admin subdomains ships",
		Args:    arguments("STREAM"),
	}
	asJSON, conn := addJSONFlag(cmd), newConnection(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return conn.use(func(ctx context.Context, c *client.Client) error {
			subdomains, err := c.Subdomains(ctx, args[0])
			if err != nil {
				return err
			}
			views := view.OfSubdomains(subdomains)
			if *asJSON {
				return printJSON(cmd.OutOrStdout(), views)
			}
			t := output.NewTable(cmd.OutOrStdout(), "id", "from", "to", "hilbert", "group", "points", "in tables")
			for _, v := range views {
				t.Row(fmt.Sprint(v.ID), v.From, v.To, fmt.Sprintf("%d-%d", v.HilbertFrom, v.HilbertTo),
					fmt.Sprint(v.Group), humanize.Comma(v.Points), byteSize(v.Bytes))
			}
			return t.Flush()
		})
	}
	return cmd
}

func newCompactCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "compact [STREAM]",
		Short:   "Merge tables and empty the log on every replica, erasing deleted and expired points",
		Example: "  octrail admin compact\n  octrail admin compact ships --data ./store",
		Args:    arguments("[STREAM]"),
	}
	asJSON, conn := addJSONFlag(cmd), newConnection(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return conn.use(func(ctx context.Context, c *client.Client) error {
			bytes, err := c.Compact(ctx, cmd.Flags().Arg(0))
			if err != nil {
				return err
			}
			if *asJSON {
				return printJSON(cmd.OutOrStdout(), map[string]int64{"bytes": bytes})
			}
			cmd.PrintErrf("Compacted: %s in tables.\n", byteSize(bytes))
			return nil
		})
	}
	return cmd
}

type reportView struct {
	Tables   int      `json:"tables"`
	Bytes    int64    `json:"bytes"`
	Problems []string `json:"problems"`
}

func newVerifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check every checksum, and compare replicas",
		Long: "Read everything stored on every node, check every checksum, and compare each group's replicas.\n" +
			"Print a line for each damaged file and each replica that differs or is down, and exit 1 if there is any.",
		Example: "  octrail admin verify\n  octrail admin verify --data ./store --json",
		Args:    arguments(),
	}
	asJSON, conn := addJSONFlag(cmd), newConnection(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return conn.use(func(ctx context.Context, c *client.Client) error {
			report, err := c.Verify(ctx)
			if err != nil {
				return err
			}
			err = printReport(cmd.OutOrStdout(), report, *asJSON)
			if len(report.Problems) > 0 { // outranks a closed pipe, which would exit 0
				return fmt.Errorf("the store fails its checks: %s", counted(int64(len(report.Problems)), "problem"))
			}
			return err
		})
	}
	return cmd
}

func printReport(w io.Writer, report client.Report, asJSON bool) error {
	if asJSON {
		return printJSON(w, reportView{report.Tables, report.Bytes, list(report.Problems)})
	}
	t := output.NewTable(w)
	for _, problem := range report.Problems {
		t.Row(problem)
	}
	if len(report.Problems) == 0 {
		t.Row(fmt.Sprintf("ok: %s, %s", counted(int64(report.Tables), "table"), byteSize(report.Bytes)))
	}
	return t.Flush()
}

func newInspectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "inspect FILE",
		Short:   "Print any file of a data directory or a backup",
		Long:    "Print a table, log segment, manifest or other file of a data directory or a backup. The store may be in use.",
		Example: "  octrail admin inspect ./store/IDENTITY",
		Args:    arguments("FILE"),
	}
	points := cmd.Flags().Bool("points", false, "print every point in a table, a log segment or a part of a backup as NDJSON, deleted or not")
	asJSON := addJSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *points {
			out := output.NewPointWriter(cmd.OutOrStdout(), output.Options{Format: output.FormatNDJSON})
			return cmp.Or(node.InspectPoints(args[0], out.Write), out.Flush())
		}
		if !*asJSON {
			out := bufio.NewWriter(cmd.OutOrStdout())
			return cmp.Or(node.Inspect(out, args[0]), out.Flush())
		}
		var text strings.Builder
		if err := node.Inspect(&text, args[0]); err != nil {
			return err
		}
		return printJSON(cmd.OutOrStdout(), map[string]string{"file": args[0], "text": text.String()})
	}
	return cmd
}
