package main

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/output"
	"github.com/octrail/octrail/internal/params"
	"github.com/octrail/octrail/internal/question"
)

func newQueryCommand() *cobra.Command      { return newQuestionCommand("query") }
func newLatestCommand() *cobra.Command     { return newQuestionCommand("latest") }
func newNearestCommand() *cobra.Command    { return newQuestionCommand("nearest") }
func newCountCommand() *cobra.Command      { return newQuestionCommand("count") }
func newVisitsCommand() *cobra.Command     { return newQuestionCommand("visits") }
func newEncountersCommand() *cobra.Command { return newQuestionCommand("encounters") }

func newTrackCommand() *cobra.Command {
	cmd := newQuestionCommand("track")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		return arguments("STREAM")(cmd, args[:min(len(args), 1)])
	}
	return cmd
}

// describeQuestion returns a command with the help and the flags of a question, and what those are given.
func describeQuestion(c question.Command) (*cobra.Command, params.Values) {
	cmd := &cobra.Command{Use: c.Name + " " + c.Args, Short: c.Short, Long: c.Long, Example: c.Example, Args: arguments("STREAM")}
	cmd.Flags().SortFlags = false
	values := make(params.Values)
	addParams(cmd, values, c.Params)
	return cmd, values
}

// newQuestionCommand returns the command for one of question.Commands. Any arguments after the stream's name are ids.
func newQuestionCommand(name string) *cobra.Command {
	all := question.Commands()
	command := all[slices.IndexFunc(all, func(c question.Command) bool { return c.Name == name })]
	cmd, values := describeQuestion(command)
	to, conn := newDestination(cmd, "write to `FILE`, which appears only once it is whole"), newConnection(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		values["id"] = append(values["id"], args[1:]...)
		setting, err := to.setting()
		if err != nil {
			return usageError{err}
		}
		q, err := command.Read(args[0], values, setting)
		if err != nil {
			return usageError{err}
		}
		if setting.Terminal && q.Format() == output.FormatParquet {
			return usagef("Parquet is not text, and would garble the terminal: add -o FILE.parquet")
		}
		var outcome question.Outcome
		err = to.write(func(w io.Writer) error {
			return conn.use(func(ctx context.Context, c *client.Client) (err error) {
				outcome, err = q.Answer(ctx, c, w)
				return err
			})
		})
		if err != nil {
			return err
		}
		return tellOutcome(cmd.ErrOrStderr(), outcome)
	}
	return cmd
}

// tellOutcome returns what a partial answer lacks.
func tellOutcome(w io.Writer, o question.Outcome) error {
	if o.Next != "" {
		fmt.Fprintln(w, "more points follow: --after", output.Escape(o.Next))
	}
	t := output.NewTable(w)
	if o.Explain {
		t.Row("subdomains", fmt.Sprint(o.Stats.Subdomains))
		t.Row("groups", fmt.Sprint(o.Stats.Groups))
		t.Row("leaves read", fmt.Sprint(o.Stats.LeavesRead))
		t.Row("points read", fmt.Sprint(o.Stats.PointsRead))
		t.Row("points counted unread", fmt.Sprint(o.Stats.PointsCounted))
		t.Row("points returned", fmt.Sprint(o.Stats.PointsReturned))
		t.Row("time", fmt.Sprintf("%.2f ms", o.Took.Seconds()*1000))
	}
	if err := t.Flush(); o.Partial == nil {
		return err
	}
	return o.Partial
}
