package main

import (
	"github.com/spf13/cobra"

	"github.com/octrail/octrail/internal/demo"
)

func newDemoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Stream a simulated fleet into a new server, and query it",
		Long: "Start a server on a free port and in a temporary directory, stream a simulated fleet into it,\n" +
			"and check a few queries against brute force.",
		Example: "  octrail demo\n  octrail demo --keep",
		Args:    arguments(),
	}
	options := demo.Options{Vehicles: 4000}
	cmd.Flags().BoolVar(&options.Keep, "keep", false, "go on serving until Ctrl-C")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return demo.Run(cmd.Context(), cmd.OutOrStdout(), options) }
	return cmd
}
