package catalog

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/octrail/octrail/node/internal/storedpb"
	"github.com/octrail/octrail/point"
)

// copiesWithin is how long AwaitCopies waits for a transfer.
const copiesWithin = time.Minute

// Floor returns the time before which the stream's points have expired for good,
// whatever its retention and the clocks do later. Only those may be removed.
func (s Stream) Floor() int64 { return point.MinTime + s.expired }

// Cutoff returns the time before which the stream's points have expired, or
// point.MinTime if none have.
func (s Stream) Cutoff(now time.Time) int64 {
	if s.Retention == 0 {
		return s.Floor()
	}
	return max(s.Floor(), point.Micros(now.Add(-s.Retention)))
}

// Settings are changes to a stream. Nil leaves one as it is.
type Settings struct {
	Retention *time.Duration // 0 keeps points for ever
	MaxFuture *time.Duration
}

// Configure changes a stream's settings. What had expired by now stays so.
func (c *Catalog) Configure(ctx context.Context, s Stream, to Settings, now time.Time) error {
	m := &storedpb.Configure{Name: s.Name, Created: s.created, Now: point.Micros(now)}
	if to.Retention != nil {
		m.RetentionMicros = new(to.Retention.Microseconds())
	}
	if to.MaxFuture != nil {
		m.MaxFutureMicros = new(to.MaxFuture.Microseconds())
	}
	return c.submit(ctx, &storedpb.CatalogEntry{Change: &storedpb.CatalogEntry_Configure{Configure: m}})
}

// Expire raises a stream's floor to its cutoff at a time, and drops the shards that
// lie below it, but for those in a transfer.
func (c *Catalog) Expire(ctx context.Context, s Stream, now time.Time) error {
	m := &storedpb.Expire{Name: s.Name, Created: s.created, Now: point.Micros(now)}
	return c.submit(ctx, &storedpb.CatalogEntry{Change: &storedpb.CatalogEntry_Expire{Expire: m}})
}

// raiseFloor returns the stream with its new floor, for the caller to store.
func (v *View) raiseFloor(name string, created uint64, now int64) (Stream, bool) {
	s, found := v.Stream(name)
	s.expired = s.Cutoff(time.UnixMicro(now)) - point.MinTime
	return s, found && s.created == created
}

func (v *View) configure(m *storedpb.Configure) error {
	s, found := v.raiseFloor(m.GetName(), m.GetCreated(), m.GetNow())
	if !found {
		return Refuse("stream %q was dropped meanwhile", m.GetName())
	}
	if m.RetentionMicros != nil {
		s.Retention = time.Duration(m.GetRetentionMicros()) * time.Microsecond
	}
	if m.MaxFutureMicros != nil {
		s.MaxFuture = time.Duration(m.GetMaxFutureMicros()) * time.Microsecond
	}
	v.streams.ReplaceOrInsert(s)
	return nil
}

func (v *View) expire(m *storedpb.Expire) {
	s, found := v.raiseFloor(m.GetName(), m.GetCreated(), m.GetNow())
	if !found {
		return
	}
	v.streams.ReplaceOrInsert(s)
	for _, shard := range slices.Collect(v.Shards(s.Name, math.MinInt64, s.Floor())) {
		if shard.To <= s.Floor() && !slices.ContainsFunc(shard.Subdomains, v.IsMoving) {
			v.shards.Delete(shard)
			v.dropAll(shard.Subdomains)
			v.Turn = v.Index
		}
	}
}

// IsMoving reports whether a subdomain is the source of a transfer.
func (v *View) IsMoving(sub Subdomain) bool {
	_, moving := v.TransferOf(sub.ID)
	return moving
}

// AwaitCopies returns once no subdomain that the catalog does not list holds points
// from before the call: the transfers of a stream, or of all if it is "", have ended,
// and the groups have dropped what they were to.
func (c *Catalog) AwaitCopies(ctx context.Context, stream string) error {
	began, err := c.Current(ctx)
	if err != nil {
		return err
	}
	ended, err := c.await(ctx, copiesWithin, func(v *View) error {
		for _, t := range v.Transfers {
			if t.ID <= began.Index && (stream == "" || t.Stream == stream) {
				return fmt.Errorf("%w for this until transfer %d (%v) has ended; try again then", ErrUnavailable, t.ID, t.State)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	_, err = c.await(ctx, settleWithin, func(v *View) error {
		for u := range ended.unsettled.Ascend {
			if u.State == Dropping && v.unsettled.Has(u) {
				return fmt.Errorf("%w: group %d has yet to remove subdomain %d; see `octrail admin status`", ErrUnavailable, u.Group, u.ID)
			}
		}
		return nil
	})
	return err
}
