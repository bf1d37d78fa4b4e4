package question

import (
	"context"
	"io"
	"slices"
	"time"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/output"
	"github.com/octrail/octrail/point"
)

// Parquet gives each column's type before its first row, and nothing but the values
// tells an attribute's. So an answer with attributes is asked for twice, once to see
// their kinds. Reading is much faster than writing Parquet, and takes no memory or disk.

// givesPoints makes the answer the points that ask returns.
func (q *Question) givesPoints(ask func(context.Context, *client.Client) (*client.Result, error)) {
	q.answer = func(ctx context.Context, c *client.Client, w io.Writer) error {
		result, err := ask(ctx, c)
		if err == nil && q.output.Format == output.FormatParquet && slices.ContainsFunc(result.Attrs(), q.wants) {
			q.output.Kinds = make(output.Kinds)
			err = q.eachBatch(result, func(b *point.Batch) error {
				q.output.Kinds.SeeBatch(b)
				return nil
			})
			if q.outcome = (Outcome{}); err == nil {
				result, err = ask(ctx, c)
			}
		}
		if err != nil {
			return err
		}
		q.output.Attrs = slices.DeleteFunc(slices.Clone(result.Attrs()), func(name string) bool { return !q.wants(name) })
		return q.copyPoints(output.NewPointWriter(w, q.output), result)
	}
}

func (q *Question) wants(attr string) bool {
	_, named := slices.BinarySearch(q.attrs.Names, attr)
	return named || !q.attrs.Only
}

func (q *Question) copyPoints(to output.PointWriter, result *client.Result) error {
	if err := q.eachBatch(result, to.Write); err != nil {
		return err
	}
	return to.Flush()
}

// eachBatch leaves out the attributes that are not wanted, which only a query can ask the server to do.
func (q *Question) eachBatch(result *client.Result, take func(*point.Batch) error) error {
	for b, err := range result.BorrowBatches() {
		if err == nil {
			b.Attrs = slices.DeleteFunc(b.Attrs, func(c point.Column) bool { return !q.wants(c.Name) })
			err = take(b)
		}
		if err := q.failure(err); err != nil {
			return err
		}
	}
	q.outcome.Stats, q.outcome.Next = result.Stats(), result.Next()
	return nil
}

// givesRows makes the answer the rows that ask returns.
func givesRows[T any](q *Question, columns output.Columns, ask func(context.Context, *client.Client) (*client.Rows[T], error), values func(T) []point.Value) {
	q.columns = columns
	q.answer = func(ctx context.Context, c *client.Client, w io.Writer) error {
		rows, err := ask(ctx, c)
		if err != nil {
			return err
		}
		to := q.columns.NewWriter(w, q.output)
		if err := eachRow(q, rows, func(row T) error { return to.Write(values(row)...) }); err != nil {
			return err
		}
		return to.Flush()
	}
}

func eachRow[T any](q *Question, rows *client.Rows[T], take func(T) error) error {
	for row, err := range rows.All() {
		if err == nil {
			err = take(row)
		}
		if err := q.failure(err); err != nil {
			return err
		}
	}
	q.outcome.Stats = rows.Stats()
	return nil
}

func column(name string, t output.Type) output.Column { return output.Column{Name: name, Type: t} }

func micros(t time.Time) point.Value { return point.Int(t.UnixMicro()) }
