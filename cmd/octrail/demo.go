package main

import (
	"github.com/spf13/cobra"

	"github.com/octrail/octrail/internal/demo"
)

// maxDemoNodes is as many as a laptop takes in its stride.
const maxDemoNodes = 9

func newDemoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Stream a simulated fleet into a new server, and query it",
		Long: "Start a server on a free port and in a temporary directory, stream a simulated fleet into it,\n" +
			"and check a few queries against brute force. With --nodes 3, do that on a cluster of real\n" +
			"processes, one of which is killed under load.",
		Example: "  octrail demo\n  octrail demo --nodes 3 --keep",
		Args:    arguments(),
	}
	options := demo.Options{Vehicles: 4000}
	cmd.Flags().BoolVar(&options.Keep, "keep", false, "keep the fleet moving until Ctrl-C, and print the address of its map")
	cmd.Flags().IntVar(&options.Nodes, "nodes", 1, "run a cluster of `N` servers")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if options.Nodes < 1 || options.Nodes > maxDemoNodes {
			return usagef("--nodes %d is not from 1 to %d", options.Nodes, maxDemoNodes)
		}
		return demo.Run(cmd.Context(), cmd.OutOrStdout(), options)
	}
	return cmd
}
