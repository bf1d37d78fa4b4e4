package main

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/octrail/octrail/internal/output"
	"github.com/octrail/octrail/internal/question"
)

// destination is the flag that says where an answer goes.
type destination struct {
	cmd  *cobra.Command
	path string
}

// newDestination adds that flag to a command that has --format.
func newDestination(cmd *cobra.Command, usage string) *destination {
	d := &destination{cmd: cmd}
	flags := cmd.Flags()
	flags.Lookup("format").Usage += " (default by -o's extension; else table on a terminal, csv otherwise)"
	flags.StringVarP(&d.path, "output", "o", "-", usage)
	flags.Lookup("output").DefValue = ""
	return d
}

func (d *destination) setting() (question.Setting, error) {
	s := question.Setting{Environment: environment(d.cmd), Format: output.FormatCSV}
	switch {
	case d.path == "":
		return s, errors.New("-o names no file")
	case d.path != "-":
		s.Path = d.path
	case isTerminal(d.cmd.OutOrStdout()):
		s.Format, s.Terminal = output.FormatTable, true
	}
	return s, nil
}

func (d *destination) write(fill func(io.Writer) error) error {
	if d.path == "-" {
		return fill(d.cmd.OutOrStdout())
	}
	return output.WriteFile(d.path, fill)
}
