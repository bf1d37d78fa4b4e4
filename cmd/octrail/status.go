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
)

type statusView struct {
	Healthy   bool        `json:"healthy"`
	Problems  []string    `json:"problems"`
	Nodes     []nodeView  `json:"nodes"`
	Catalog   groupView   `json:"catalog"`
	Groups    []groupView `json:"groups"`
	Transfers []string    `json:"transfers"`
	Warnings  []string    `json:"warnings"`
}

type nodeView struct {
	Name  string   `json:"name"`
	Addr  string   `json:"addr"`
	Zone  string   `json:"zone"`
	State string   `json:"state"`
	Roles []string `json:"roles"`
	Full  bool     `json:"full"`
}

type groupView struct {
	ID       uint64   `json:"id"`
	Leader   string   `json:"leader"`
	Replicas []string `json:"replicas"`
	CaughtUp []string `json:"caught_up"`
}

func viewGroup(g client.Group) groupView {
	return groupView{g.ID, g.Leader, list(g.Replicas), list(g.CaughtUp)}
}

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
			v := statusView{status.Healthy, list(status.Problems), []nodeView{}, viewGroup(status.Catalog), []groupView{}, list(status.Transfers), list(status.Warnings)}
			for _, n := range status.Nodes {
				v.Nodes = append(v.Nodes, nodeView{n.Name, n.Addr, n.Zone, n.State, list(n.Roles), n.Full})
			}
			for _, g := range status.Groups {
				v.Groups = append(v.Groups, viewGroup(g))
			}
			return printJSON(cmd.OutOrStdout(), v)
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
