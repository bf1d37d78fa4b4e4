package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/octrail/octrail/internal/names"
)

func newRootCommand() *cobra.Command {
	root := newGroup("octrail", "Store position streams, and ask what was where, when", `  octrail demo
  octrail import ships ais.csv --data ./store
  octrail query ships --bbox -74.1,40.6,-74,40.7 --from 2024-01-31 --data ./store`,
		newServeCommand(),
		newDemoCommand(),
		newImportCommand(),
		newConsumeCommand(),
		newQueryCommand(),
		newTrackCommand(),
		newLatestCommand(),
		newNearestCommand(),
		newCountCommand(),
		newVisitsCommand(),
		newEncountersCommand(),
		newWatchCommand(),
		newDeleteCommand(),
		newStreamCommand(),
		newAdminCommand(),
		newVersionCommand(),
		newCompletionCommand(),
	)
	root.SilenceErrors, root.SilenceUsage = true, true // run reports them
	root.CompletionOptions.DisableDefaultCmd = true
	root.SetHelpCommand(newHelpCommand())
	root.InitDefaultHelpCmd()
	return root
}

// newGroup returns a command that only holds others. Left to itself, cobra
// answers a misspelt one with help and success.
func newGroup(name, short, example string, commands ...*cobra.Command) *cobra.Command {
	group := &cobra.Command{
		Use:     name + " COMMAND",
		Short:   short,
		Example: example,
		Args:    cobra.ArbitraryArgs,
		RunE:    noSuchCommand,

		DisableFlagsInUseLine:      true,
		SuggestionsMinimumDistance: 2,
		// The flags were meant for the misspelt command, which is the thing to report.
		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
	}
	group.AddCommand(commands...)
	return group
}

func noSuchCommand(group *cobra.Command, args []string) error {
	var names []string
	for _, cmd := range group.Commands() {
		if cmd.IsAvailableCommand() {
			names = append(names, cmd.Name())
		}
	}
	if len(args) == 0 {
		return usagef("name a command: %s", strings.Join(names, ", "))
	}
	if near := group.SuggestionsFor(args[0]); len(near) > 0 {
		return usagef("unknown command %q: did you mean %s?", args[0], strings.Join(near, " or "))
	}
	return usagef("unknown command %q: choose from %s", args[0], strings.Join(names, ", "))
}

func newHelpCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "help [COMMAND]",
		Short:   "Describe a command",
		Example: "  octrail help stream drop",
		RunE: func(cmd *cobra.Command, args []string) error {
			topic, rest, err := cmd.Root().Find(args)
			if err != nil || len(rest) > 0 && topic.HasSubCommands() {
				return noSuchCommand(topic, rest)
			}
			topic.InitDefaultHelpFlag()
			return topic.Help()
		},
	}
}

// onRun has every command under cmd call began once its command line is accepted.
func onRun(cmd *cobra.Command, began func()) {
	if body := cmd.RunE; body != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			began()
			return body(cmd, args)
		}
	}
	for _, sub := range cmd.Commands() {
		onRun(sub, began)
	}
}

// arguments accepts exactly the named arguments. A name in brackets is optional, and a first STREAM is checked.
func arguments(wanted ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		switch {
		case len(args) > len(wanted):
			return fmt.Errorf("unexpected argument %q (a value with spaces needs quotes)", args[len(wanted)])
		case len(args) < len(wanted) && !strings.HasPrefix(wanted[len(args)], "["):
			return fmt.Errorf("%s is missing", wanted[len(args)])
		case slices.Contains(args, ""):
			return fmt.Errorf("%s is empty", strings.Trim(wanted[slices.Index(args, "")], "[]"))
		case len(args) > 0 && strings.Trim(wanted[0], "[]") == "STREAM":
			return names.Check(args[0])
		}
		return nil
	}
}
