package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/output"
	"github.com/octrail/octrail/internal/view"
)

func newStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show the nodes and groups, and whether all is well",
		Example: "  octrail admin status\n  octrail admin status --addr 127.0.0.1:7430 --json",
		Args:    arguments(),
	}
	asJSON, conn := addJSONFlag(cmd), newConnection(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return conn.use(func(ctx context.Context, c *client.Client) error {
			status, err := c.Status(ctx)
			if err != nil {
				return err
			}
			if !*asJSON {
				return printStatus(cmd.OutOrStdout(), status)
			}
			return printJSON(cmd.OutOrStdout(), view.OfStatus(status))
		})
	}
	return cmd
}

// headline says "healthy" only if there is nothing for an operator to do.
func headline(status client.Status) string {
	switch {
	case !status.Healthy:
		return "unhealthy"
	case len(status.Warnings) > 0 || slices.ContainsFunc(status.Nodes, func(n client.Node) bool { return n.Full }):
		return "needs attention, though every replica has caught up"
	}
	return "healthy"
}

func printStatus(w io.Writer, status client.Status) error {
	lines := []string{headline(status)}
	for _, n := range status.Nodes {
		if n.Full {
			lines = append(lines, output.Escape("the disk of "+n.Name+" is full; free some space there, or drop a stream"))
		}
	}
	for _, line := range slices.Concat(status.Warnings, status.Problems, status.Transfers) {
		lines = append(lines, output.Escape(line))
	}
	if _, err := fmt.Fprint(w, strings.Join(lines, "\n  "), "\n\n"); err != nil {
		return err
	}
	t := output.NewTable(w)
	t.Row("node", "state", "addr", "zone", "roles")
	for _, n := range status.Nodes {
		t.Row(n.Name, n.State, cmp.Or(n.Addr, "-"), cmp.Or(n.Zone, "-"), strings.Join(n.Roles, ","))
	}
	t.Row()
	t.Row("group", "leader", "replicas")
	t.Row("catalog", cmp.Or(status.Catalog.Leader, "none"), listReplicas(status.Catalog, status.Nodes))
	for _, g := range status.Groups {
		t.Row(fmt.Sprint(g.ID), cmp.Or(g.Leader, "none"), listReplicas(g, status.Nodes))
	}
	return t.Flush()
}

func listReplicas(g client.Group, nodes []client.Node) string {
	names := slices.Clone(g.Replicas)
	for i, name := range names {
		if slices.ContainsFunc(nodes, func(n client.Node) bool { return n.Name == name && n.State == "down" }) {
			names[i] += " (down)"
		} else if g.Leader != "" && !slices.Contains(g.CaughtUp, name) {
			names[i] += " (behind)"
		}
	}
	return strings.Join(names, ", ")
}
