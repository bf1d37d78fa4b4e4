package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

var (
	kills = flag.Int("kills", 5, "how many times to kill the server under writes")
	seed  = flag.Uint64("seed", 1, "for the moments of the kills")
)

// feed is an endless series of numbered points, and how far it has got. After a
// kill it goes on from its first unacknowledged point, so it sends again some
// that the server had stored.
type feed struct {
	sent, acked int64 // the points numbered below these
}

// fix returns the identity of the point numbered n. One in a hundred is a day late.
func fix(n int64) (id string, micros int64, lon, lat int32) {
	micros = 1.7e15 + n*1e4
	if n%100 == 0 {
		micros -= 24 * time.Hour.Microseconds()
	}
	return strconv.FormatInt(n%997, 10), micros, int32(n * 7919 % 5e6), int32(n * 104_729 % 3e6)
}

// next returns a batch that is about to be sent, of the points numbered from first.
func (f *feed) next(first int64, rows int) *point.Batch {
	b := new(point.Batch)
	for row := range rows {
		b.AppendFixed(fix(first + int64(row)))
		b.AddAttr("n").Append(row, point.Int(first+int64(row)))
	}
	f.sent = max(f.sent, first+int64(rows))
	return b
}

// writeUntilKilled writes without a pause, and kills the server once it has
// acknowledged so many batches. With compact, the kill finds it merging too.
func (f *feed) writeUntilKilled(s *store, batches, batchRows int, compact bool) {
	c := s.connect()
	defer c.Close()
	ctx, cancel := context.WithCancel(s.t.Context())
	defer cancel()
	var running sync.WaitGroup
	enough, failed := make(chan struct{}), make(chan error, 2)

	running.Go(func() {
		w := c.NewWriter(ctx, "feed", client.WriterOptions{})
		for next, err := f.acked, error(nil); err == nil; next += int64(batchRows) {
			err = w.WriteBatch(f.next(next, batchRows), func(ack client.Ack) {
				f.acked += int64(ack.Written)
				if batches--; batches == 0 {
					close(enough)
				}
			})
		}
		failed <- w.Close()
	})
	if compact {
		running.Go(func() {
			var err error
			for err == nil {
				_, err = c.Compact(ctx, "")
			}
			failed <- err
		})
	}

	select {
	case <-enough:
	case err := <-failed:
		s.t.Error("before the kill:", err)
	case <-time.After(commandLimit):
		s.t.Error("the server stopped acknowledging")
	}
	s.server.Kill()
	cancel()
	running.Wait()
}

// check fails unless the stream holds each acknowledged point, no point twice,
// and nothing that was not sent.
func (f *feed) check(ctx context.Context, c *client.Client) error {
	result, err := c.Query(ctx, "feed", query.Selection{}, client.QueryOptions{})
	if err != nil {
		return err
	}
	seen := make([]bool, f.sent)
	var rows int64
	for b, err := range result.Batches() {
		if err != nil {
			return err
		}
		numbers := b.Attr("n")
		if numbers == nil || numbers.Len() != b.Len() {
			return errors.New("a point has lost its attribute")
		}
		for row := range b.Len() {
			n := numbers.Value(row).Int()
			id, micros, lon, lat := fix(n)
			if n < 0 || n >= f.sent || id != b.IDs[b.ID[row]] || micros != b.Time[row] || lon != b.Lon[row] || lat != b.Lat[row] {
				return fmt.Errorf("%+v was never sent", b.Point(row))
			}
			if seen[n] {
				return fmt.Errorf("point %d came twice", n)
			}
			seen[n] = true
			rows++
		}
	}
	for n := range f.acked {
		if !seen[n] {
			return fmt.Errorf("point %d is lost, of %d acknowledged", n, f.acked)
		}
	}
	count, _, err := c.Count(ctx, "feed", query.Selection{}, client.ReadOptions{})
	if err == nil && count != rows {
		return fmt.Errorf("the count is %d, of %d points", count, rows)
	}
	return err
}

// For a long run: go test ./e2e -run Kill -kills 100 -seed 2
func TestKillsUnderWritesLoseAndDoubleNothing(t *testing.T) {
	t.Parallel()
	r := rand.New(rand.NewPCG(*seed, 0))
	s := newStore(t, "--memory", "64MiB").start() // so that it rolls and merges often
	var f feed
	for kill := range *kills {
		f.writeUntilKilled(s, 1+r.IntN(40), 1+r.IntN(8000), kill%3 == 2)
		if t.Failed() {
			t.Fatalf("seed %d, kill %d", *seed, kill+1)
		}
		c := s.start().connect()
		if err := errors.Join(f.check(t.Context(), c), c.Close()); err != nil {
			t.Fatalf("seed %d, after kill %d: %v", *seed, kill+1, err)
		}
	}
	s.output("admin", "verify")
	t.Logf("%d kills, %d points acknowledged", *kills, f.acked)
}
