package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/hilbert"
	"github.com/octrail/octrail/internal/child"
	"github.com/octrail/octrail/internal/fleet"
	"github.com/octrail/octrail/internal/wait"
	"github.com/octrail/octrail/point"
)

const (
	hotObjects   = 20_000 // each with a fix a second
	hotBatchRows = hotObjects / 10

	// evenUnder is the busiest group's share, against the mean, that counts as even.
	evenUnder = 1.3
	// The load goes on for this long after it has been given a minute to be evened out.
	evenFor = 10 * time.Minute
)

// hotSpot streams a live fleet into three nodes, and has four in five of its vehicles
// jump to another city in the middle of a shard.
func (b *bench) hotSpot(ctx context.Context, dir string) error {
	nodes, err := child.ServeCluster(ctx, b.binary, dir, make([][]string, clusterNodes)...)
	if err != nil {
		return err
	}
	defer nodes.KillAll()
	c, err := nodes.Connect()
	if err != nil {
		return err
	}
	defer c.Close()

	began := time.Now()
	h, due := hotRun{client: c, began: began}, began
	for batch := range (fleet.Config{Seed: 1, Objects: hotObjects, Rows: 1 << 40, Start: began, Interval: time.Second}).Batches(hotBatchRows) {
		if due = due.Add(time.Second * hotBatchRows / hotObjects); !wait.For(ctx, time.Until(due)) {
			return ctx.Err()
		}
		if err := h.write(ctx, batch); err != nil {
			return err
		}
		if !h.jumped.IsZero() && time.Since(h.jumped) > time.Minute+evenFor {
			break
		}
	}
	b.figures.note("Hot spot: at %s points/s, the busiest group's share rose to %.2f× the mean, and was last over %v× %.0f s after the jump. "+
		"From 60 s on, for %v: at most %.2f×, and %d subdomains were replaced. The longest write took %.0f ms.",
		commas(hotObjects), h.peak, evenUnder, h.lastUneven.Seconds(), evenFor, h.peakLater, h.replacedLater, milliseconds(h.longestWrite))
	return nil
}

type hotRun struct {
	client        *client.Client
	began, jumped time.Time
	looked        time.Time
	subdomains    []client.Subdomain
	second        point.Batch // what has been written since the last look

	peak, peakLater          float64
	lastUneven, longestWrite time.Duration
	replacedLater            int
}

func (h *hotRun) write(ctx context.Context, b *point.Batch) error {
	for row := range b.Len() {
		if id := b.IDs[b.ID[row]]; !h.jumped.IsZero() && id[len(id)-1] > '1' {
			b.Lon[row], b.Lat[row] = b.Lon[row]+1_030_000_000, b.Lat[row]+320_000_000
		}
		h.second.AppendFixed("", b.Time[row], b.Lon[row], b.Lat[row])
	}
	took, err := timeWrite(ctx, h.client, b)
	if h.longestWrite = max(h.longestWrite, took); err != nil || time.Since(h.looked) < time.Second {
		return err
	}
	defer h.second.Reset()
	return h.look(ctx)
}

// look finds where the last second's points would now go.
func (h *hotRun) look(ctx context.Context) error {
	subdomains, err := h.client.Subdomains(ctx, stream)
	if err != nil {
		return err
	}
	h.looked = time.Now()
	byGroup, middle := make(map[uint64]int), false
	for _, s := range subdomains {
		from, to := s.From.UnixMicro(), s.To.UnixMicro()
		for row, micros := range h.second.Time {
			if from <= micros && micros < to && (hilbert.Range{From: s.HilbertFrom, To: s.HilbertTo}).Contains(hilbert.Value(h.second.Lon[row], h.second.Lat[row])) {
				byGroup[s.Group]++
			}
		}
		through := float64(h.looked.UnixMicro()-from) / float64(to-from)
		middle = middle || through > 0.3 && through < 0.5
	}
	if len(byGroup) == 0 {
		return errors.New("no subdomain holds the points just written")
	}
	busiest := float64(slices.Max(slices.Collect(maps.Values(byGroup)))*clusterNodes) / float64(h.second.Len())
	switch since := time.Since(h.jumped); {
	case h.jumped.IsZero():
		if middle && busiest < evenUnder && time.Since(h.began) > 20*time.Second {
			h.jumped = h.looked
		}
	case since > time.Minute:
		h.peakLater = max(h.peakLater, busiest)
		h.replacedLater += len(slices.DeleteFunc(h.subdomains, func(old client.Subdomain) bool {
			return slices.ContainsFunc(subdomains, func(s client.Subdomain) bool { return s.ID == old.ID })
		}))
		fallthrough
	default:
		if h.peak = max(h.peak, busiest); busiest >= evenUnder {
			h.lastUneven = since
		}
	}
	h.subdomains = subdomains
	return nil
}

// timeWrite returns how long a batch takes to be acknowledged.
func timeWrite(ctx context.Context, c *client.Client, b *point.Batch) (time.Duration, error) {
	began, w := time.Now(), c.NewWriter(ctx, stream, client.WriterOptions{})
	_ = w.WriteBatch(b, nil) // Close says why not
	if err := w.Close(); err != nil {
		return 0, fmt.Errorf("a write failed: %w", err)
	}
	return time.Since(began), nil
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
