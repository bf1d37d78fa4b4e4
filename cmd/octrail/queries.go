package main

import (
	"cmp"
	"context"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/output"
)

type queryView struct {
	ID            string  `json:"id"`
	Node          string  `json:"node"`
	Method        string  `json:"method"`
	Stream        string  `json:"stream"`
	Selection     string  `json:"selection"`
	Token         string  `json:"token"`
	State         string  `json:"state"`
	AgeSeconds    float64 `json:"age_seconds"`
	WorkedSeconds float64 `json:"worked_seconds"`
	Bytes         int64   `json:"bytes"`
}

func viewQuery(q client.RunningQuery) queryView {
	return queryView{q.ID, q.Node, q.Method, q.Stream, q.Selection, q.Token, q.State, q.Age.Seconds(), q.Worked.Seconds(), q.Bytes}
}

func newQueriesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "queries",
		Short:   "List the queries that are under way on all nodes",
		Long:    "List the queries that are under way on all nodes, oldest first. Exit 3 if a node does not answer.",
		Example: "  octrail admin queries",
		Args:    arguments(),
	}
	asJSON, conn := addJSONFlag(cmd), newConnection(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return conn.use(func(ctx context.Context, c *client.Client) error {
			queries, err := c.Queries(ctx)
			if err != nil && !isPartial(err) {
				return err
			}
			return cmp.Or(printQueries(cmd.OutOrStdout(), queries, *asJSON), err)
		})
	}
	return cmd
}

func printQueries(w io.Writer, queries []client.RunningQuery, asJSON bool) error {
	if asJSON {
		views := make([]queryView, len(queries))
		for i, q := range queries {
			views[i] = viewQuery(q)
		}
		return printJSON(w, views)
	}
	t := output.NewTable(w, "id", "node", "method", "stream", "selection", "token", "state", "age", "worked", "memory")
	for _, q := range queries {
		t.Row(q.ID, q.Node, q.Method, q.Stream, cmp.Or(q.Selection, "all"), cmp.Or(q.Token, "-"), q.State,
			q.Age.Round(time.Millisecond).String(), q.Worked.Round(time.Millisecond).String(), byteSize(q.Bytes))
	}
	return t.Flush()
}

func newCancelCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "cancel ID",
		Short:   "End a query that admin queries has listed",
		Example: "  octrail admin cancel 5be1c09a77d2",
		Args:    arguments("ID"),
	}
	asJSON, conn := addJSONFlag(cmd), newConnection(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return conn.use(func(ctx context.Context, c *client.Client) error {
			q, err := c.CancelQuery(ctx, args[0])
			if err != nil {
				return err
			}
			if *asJSON {
				return printJSON(cmd.OutOrStdout(), viewQuery(q))
			}
			cmd.PrintErrln(output.Escape("Cancelled " + q.Method + " of " + q.Stream + " on " + q.Node + "."))
			return nil
		})
	}
	return cmd
}
