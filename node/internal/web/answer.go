package web

import (
	"context"
	"fmt"
	"mime"

	"github.com/octrail/octrail/internal/question"
)

// answer returns the handler of a question whose answer ends.
func answer(command question.Command) func(context.Context, *call) error {
	return func(ctx context.Context, c *call) error {
		q, err := command.Read(c.stream, c.values, c.setting(ctx))
		if err != nil {
			return badRequest(err)
		}
		header := c.reply.header()
		header.Set("Content-Type", q.Format().MediaType())
		header.Set("Content-Disposition", mime.FormatMediaType("inline", map[string]string{"filename": c.stream + "-" + command.Name + q.Format().Extension()}))
		outcome, err := q.Answer(ctx, c.api.client, c.reply)
		if err == nil {
			c.tellOutcome(outcome)
		}
		return err
	}
}

func (c *call) tellOutcome(o question.Outcome) {
	if o.Next != "" {
		c.reply.tell(nextField, o.Next)
	}
	if o.Partial != nil {
		for _, part := range o.Partial.Missing {
			c.reply.tell(missingField, part)
		}
	}
	if s := o.Stats; o.Explain {
		c.reply.tell(explainField, fmt.Sprintf("subdomains=%d, groups=%d, leaves-read=%d, points-read=%d, points-counted=%d, points-returned=%d, ms=%.2f",
			s.Subdomains, s.Groups, s.LeavesRead, s.PointsRead, s.PointsCounted, s.PointsReturned, o.Took.Seconds()*1000))
	}
}
