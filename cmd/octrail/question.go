package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/output"
	"github.com/octrail/octrail/internal/params"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

const timeHelp = `A time T is RFC 3339, a date (its midnight), now, or an offset such as -2h or -7d.
A time with no zone is UTC. A length of time D is like 90s, 1h or 7d.`

// question is what the commands that ask about a stream share.
type question struct {
	cmd    *cobra.Command
	values params.Values
	to     *destination

	stream    string
	selection query.Selection
	read      client.ReadOptions
	output    output.Options

	// named has the attributes that the flags name, besides those of --where. They are
	// looked for if the answer is empty, or doubtful in some other way.
	named    []string
	doubtful bool

	partial error // what the answer lacks, which does not keep it from being written
}

func newQuestion(cmd *cobra.Command) *question {
	cmd.Flags().SortFlags = false
	return &question{cmd: cmd, values: make(params.Values)}
}

func (q *question) param(name, usage string) { addParam(q.cmd, q.values, name, usage) }

func (q *question) readSelection() (err error) {
	q.selection, err = readSelection(q.cmd, q.values)
	return err
}

// finish adds the flags that every question has, and has the command call read on the
// arguments after the stream's name, and then answer.
func (q *question) finish(read func(args []string) error, answer func(context.Context, *client.Client, io.Writer) (query.Stats, error)) *cobra.Command {
	flags := q.cmd.Flags()
	explain := flags.Bool("explain", false, "report the work behind the answer on standard error")
	flags.BoolVar(&q.read.Stale, "stale", false, "ask any replica, which needs no quorum and may lack recent writes")
	flags.BoolVar(&q.read.Partial, "partial", false, "leave out what cannot be reached, say what, and exit 3")
	q.to = newDestination(q.cmd)
	conn := newConnection(q.cmd)

	q.cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		q.stream = args[0]
		if err := read(args[1:]); err != nil {
			return usageError{err}
		}
		if q.output, err = q.to.options(); err != nil {
			return usageError{err}
		}
		err = q.to.write(func(w io.Writer) error {
			return conn.use(func(ctx context.Context, c *client.Client) error {
				began := time.Now()
				stats, err := answer(ctx, c, w)
				took := time.Since(began)
				if err == nil && q.partial == nil && (stats.PointsReturned == 0 || q.doubtful) {
					q.noteUnknownNames(ctx, c)
				}
				if err != nil || !*explain {
					return err
				}
				return writeStats(cmd.ErrOrStderr(), stats, took)
			})
		})
		return cmp.Or(err, q.partial)
	}
	return q.cmd
}

func writeStats(w io.Writer, stats query.Stats, took time.Duration) error {
	t := output.NewTable(w)
	t.Row("subdomains", fmt.Sprint(stats.Subdomains))
	t.Row("groups", fmt.Sprint(stats.Groups))
	t.Row("leaves read", fmt.Sprint(stats.LeavesRead))
	t.Row("points read", fmt.Sprint(stats.PointsRead))
	t.Row("points counted unread", fmt.Sprint(stats.PointsCounted))
	t.Row("points returned", fmt.Sprint(stats.PointsReturned))
	t.Row("time", fmt.Sprintf("%.2f ms", took.Seconds()*1000))
	return t.Flush()
}

// noteUnknownNames tells an answer that is empty for a misspelt attribute from one that is truly so.
func (q *question) noteUnknownNames(ctx context.Context, c *client.Client) {
	for _, f := range q.selection.Where {
		q.named = append(q.named, f.Name)
	}
	if len(q.named) == 0 {
		return
	}
	result, err := c.Query(ctx, q.stream, query.Selection{}, client.QueryOptions{Limit: new(0), ReadOptions: q.read})
	if err != nil {
		return // the answer stands without the note
	}
	defer result.Close()
	for _, name := range q.named {
		if !slices.Contains(result.Attrs(), name) {
			fmt.Fprintf(q.cmd.ErrOrStderr(), "note: no point has the attribute %q; the attributes are: %s\n",
				name, output.Escape(cmp.Or(strings.Join(result.Attrs(), ", "), "none")))
			if slices.Contains([]string{"id", "time", "lon", "lat"}, strings.ToLower(name)) {
				fmt.Fprintln(q.cmd.ErrOrStderr(), "note: select by id, time and position with --id, --from, --to and --bbox")
			}
		}
	}
}

// failure returns an error unless it only says that the answer is partial, which it keeps.
func (q *question) failure(err error) error {
	if isPartial(err) {
		q.partial = err
		return nil
	}
	return err
}

// writePoints takes the outcome of a call that asks for points.
func (q *question) writePoints(w io.Writer, result *client.Result, err error) (query.Stats, error) {
	if err != nil {
		return query.Stats{}, err
	}
	q.output.Attrs = result.Attrs()
	return q.copyPoints(output.NewPointWriter(w, q.output), result)
}

func (q *question) copyPoints(to output.PointWriter, result *client.Result) (query.Stats, error) {
	for b, err := range result.Batches() {
		if err == nil {
			err = to.Write(b)
		}
		if err := q.failure(err); err != nil {
			return query.Stats{}, err
		}
	}
	return result.Stats(), to.Flush()
}

func writeRows[T any](q *question, w io.Writer, rows *client.Rows[T], columns []string, values func(T) []point.Value) (query.Stats, error) {
	to := output.NewRecordWriter(w, q.output, columns...)
	for row, err := range rows.All() {
		if err == nil {
			err = to.Write(values(row)...)
		}
		if err := q.failure(err); err != nil {
			return query.Stats{}, err
		}
	}
	return rows.Stats(), to.Flush()
}

func timeValue(t time.Time) point.Value { return point.Text(output.Time(t)) }
