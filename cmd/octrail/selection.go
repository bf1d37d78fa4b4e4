package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/octrail/octrail/internal/output"
	"github.com/octrail/octrail/internal/params"
	"github.com/octrail/octrail/internal/question"
)

// addParams adds flags whose text goes to values, for package params to read.
func addParams(cmd *cobra.Command, values params.Values, list []question.Param) {
	for _, p := range list {
		short := ""
		if len(p.Name) == 1 {
			short = p.Name
		}
		if p.Switch {
			cmd.Flags().BoolFunc(p.Name, p.Help, func(text string) error {
				values[p.Name] = []string{text}
				return nil
			})
			continue
		}
		cmd.Flags().FuncP(p.Name, short, p.Help, func(text string) error {
			values[p.Name] = append(values[p.Name], text)
			return nil
		})
	}
}

// environment is the clock, the files and the standard error of a command.
func environment(cmd *cobra.Command) params.Environment {
	stdinTaken := false
	return params.Environment{
		Now:  time.Now(),
		Note: func(text string) { fmt.Fprintln(cmd.ErrOrStderr(), "note:", output.Escape(text)) },
		Open: func(name string) (io.ReadCloser, error) {
			if name != "-" {
				return os.Open(name)
			}
			if stdinTaken {
				return nil, errors.New("only one flag can read standard input")
			}
			stdinTaken = true
			return io.NopCloser(cmd.InOrStdin()), nil
		},
	}
}
