package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/output"
	"github.com/octrail/octrail/internal/question"
)

func newWatchCommand() *cobra.Command {
	cmd, values := describeQuestion(question.WatchCommand())
	to, conn := newDestination(cmd, "write to `FILE`, line by line"), newConnection(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		setting, err := to.setting()
		if err != nil {
			return usageError{err}
		}
		watch, err := question.ReadWatch(args[0], values, setting)
		if err != nil {
			return usageError{err}
		}
		if old, err := os.Stat(setting.Path); len(values["resume"]) > 0 && err == nil && old.Mode().IsRegular() && old.Size() > 0 {
			return usagef("-o would replace what %s has from before --resume; name another file, or append with >>", to.path)
		}
		f := &follower{to: to, stream: args[0]}
		err = conn.use(func(ctx context.Context, c *client.Client) error {
			err := watch.Follow(ctx, c, f)
			return cmp.Or(f.close(), err)
		})
		isStopped := cmd.Context().Err() != nil // which is how a watch is meant to end
		if f.resume != "" && (isStopped || errors.Is(err, context.DeadlineExceeded)) {
			fmt.Fprintln(cmd.ErrOrStderr(), "to go on from here, add --resume", output.Escape(f.resume))
		}
		if isStopped {
			return nil
		}
		return err
	}
	return cmd
}

// follower is a question.Follower for the command line.
type follower struct {
	to     *destination
	stream string
	file   *os.File // nil for standard output
	resume string   // from after the last line written
}

func (f *follower) Begin() (w io.Writer, err error) {
	if w = f.to.cmd.OutOrStdout(); f.to.path != "-" {
		if f.file, err = os.Create(f.to.path); err != nil {
			return nil, err
		}
		w = f.file
	}
	fmt.Fprintf(f.to.cmd.ErrOrStderr(), "watching %s; Ctrl-C stops\n", f.stream)
	return w, nil
}

func (f *follower) Reached(resume string) error {
	f.resume = resume
	return nil
}

func (f *follower) Reconnecting(err error) {
	fmt.Fprintln(f.to.cmd.ErrOrStderr(), "reconnecting:", output.Escape(err.Error()))
}

func (f *follower) close() error {
	if f.file == nil {
		return nil
	}
	return f.file.Close()
}
