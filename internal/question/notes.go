package question

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/output"
	"github.com/octrail/octrail/query"
)

// These notes tell an answer that is empty for a slip from one that is truly so.
// If one cannot be had, the answer stands without it.

func (q *Question) noteUnknownNames(ctx context.Context, c *client.Client) {
	named := slices.Clone(q.named)
	for _, f := range q.selection.Where {
		named = append(named, f.Name)
	}
	if len(named) == 0 {
		return
	}
	known, err := attrNames(ctx, c, q.stream, q.read)
	if err != nil {
		return
	}
	for _, name := range named {
		if !slices.Contains(known, name) {
			q.note(fmt.Sprintf("no point has the attribute %q; the attributes are: %s", name, cmp.Or(strings.Join(known, ", "), "none")))
			if slices.Contains([]string{"id", "time", "lon", "lat"}, strings.ToLower(name)) {
				q.note("select by id, time and position with --id, --from, --to and --bbox")
			}
		}
	}
}

func attrNames(ctx context.Context, c *client.Client, stream string, read client.ReadOptions) ([]string, error) {
	result, err := c.Query(ctx, stream, query.Selection{}, client.QueryOptions{Limit: new(0), ReadOptions: read})
	if err != nil {
		return nil, err
	}
	defer result.Close()
	return result.Attrs(), nil
}

// noteSwappedBox speaks only if the box misses the whole stream, and would meet it with its axes swapped.
func (q *Question) noteSwappedBox(ctx context.Context, c *client.Client) {
	box := q.selection.Box
	if box == nil || q.outcome.Stats.PointsReturned > 0 || q.read.Stale { // describing a stream takes a quorum
		return
	}
	swapped := geo.Box{West: box.South, South: box.West, East: box.North, North: box.East}
	if swapped.Validate() != nil {
		return
	}
	s, err := c.Stream(ctx, q.stream)
	if err == nil && s.Points > 0 && box.Relate(s.Extent) == geo.Outside && swapped.Relate(s.Extent) != geo.Outside {
		q.note(fmt.Sprintf("--bbox is outside the stream, which lies in %s; longitude comes first, so try %s", output.Box(s.Extent), output.Box(swapped)))
	}
}
