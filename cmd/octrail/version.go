package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/octrail/octrail/node"
)

// release returns what the go command made of the checkout's tag or commit.
func release() string {
	const unknown = "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok {
		return cmp.Or(info.Main.Version, unknown)
	}
	return unknown
}

func newVersionCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print this program's version", Example: "  octrail version", Args: arguments()}
	asJSON := addJSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		platform := runtime.GOOS + "/" + runtime.GOARCH
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), map[string]any{
				"version": release(), "cluster_version": node.ClusterVersion, "go": runtime.Version(), "platform": platform,
			})
		}
		_, err := fmt.Fprintf(cmd.OutOrStdout(), "octrail %s, cluster version %d, %s, %s\n", release(), node.ClusterVersion, runtime.Version(), platform)
		return err
	}
	return cmd
}
