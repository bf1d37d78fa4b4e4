package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/child"
	"github.com/octrail/octrail/internal/wait"
	"github.com/octrail/octrail/point"
)

// restFor is longer than the rebalancer takes to make up its mind, and a replica to free its disk.
const restFor = 35 * time.Second

// growth loads three nodes one object after another, so that early samples mislead.
// Then a fourth joins, and is drained and removed, under checked queries and timed writes.
func (b *bench) growth(ctx context.Context, dir string) error {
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
	s := server{Client: c}
	if err := b.ingestByObject(ctx, c); err != nil {
		return err
	}
	loaded, err := largestGroup(ctx, c)
	if err != nil {
		return err
	}
	b.figures.note("Growth: loaded by object, the largest group has %s.", loaded)

	var queries, writes int
	var longestWrite time.Duration
	changing, done := context.WithCancel(ctx)
	running, ctx := errgroup.WithContext(ctx)
	running.Go(func() error {
		defer done()
		return b.growAndShrink(ctx, nodes, c)
	})
	running.Go(func() (err error) {
		for ; err == nil && wait.For(changing, 10*time.Millisecond); queries++ {
			_, err = timePass(ctx, b.probes[queries%len(b.probes):][:1], s.answer)
		}
		return err
	})
	running.Go(func() (err error) {
		for r := rand.New(rand.NewPCG(1, 0)); err == nil && wait.For(changing, 20*time.Millisecond); writes++ {
			var took time.Duration
			took, err = timeWrite(ctx, c, b.somePoints(r))
			longestWrite = max(longestWrite, took)
		}
		return err
	})
	if err := running.Wait(); err != nil {
		return err
	}
	b.figures.note("Growth: meanwhile %s queries were right, and the longest of %s writes took %.0f ms.", commas(queries), commas(writes), milliseconds(longestWrite))
	return nil
}

func (b *bench) ingestByObject(ctx context.Context, c *client.Client) error {
	rows := make([]uint32, b.points.Len())
	for row := range rows {
		rows[row] = uint32(row)
	}
	slices.SortFunc(rows, func(x, y uint32) int { return cmp.Or(cmp.Compare(b.points.ID[x], b.points.ID[y]), cmp.Compare(x, y)) })
	w := c.NewWriter(ctx, stream, client.WriterOptions{})
	for some := range slices.Chunk(rows, batchRows) {
		batch := new(point.Batch)
		if batch.AppendRows(b.points, some); w.WriteBatch(batch, nil) != nil {
			break // Close says why
		}
	}
	return w.Close()
}

// somePoints returns stored points from all over, which change no answer if they are written again.
func (b *bench) somePoints(r *rand.Rand) *point.Batch {
	rows, batch := make([]uint32, 20), new(point.Batch)
	for i := range rows {
		rows[i] = r.Uint32N(uint32(b.points.Len()))
	}
	batch.AppendRows(b.points, rows)
	return batch
}

func (b *bench) growAndShrink(ctx context.Context, nodes *child.Cluster, c *client.Client) error {
	const fourth = clusterNodes
	if err := b.noteAtRest(ctx, nodes, c, "left to itself"); err != nil {
		return err
	}
	if err := nodes.Add(ctx); err != nil {
		return err
	}
	if err := b.noteAtRest(ctx, nodes, c, "with a fourth node"); err != nil {
		return err
	}
	began := time.Now()
	if err := c.Drain(ctx, nodes.Name(fourth), client.DrainOptions{}, nil); err != nil {
		return err
	}
	if err := c.Remove(ctx, nodes.Name(fourth), nil); err != nil {
		return err
	}
	took := time.Since(began)
	nodes.Kill(fourth)
	status, statusErr := c.Status(ctx)
	report, err := c.Verify(ctx)
	if err := errors.Join(statusErr, err); err != nil || !status.Healthy || len(report.Problems) > 0 {
		return errors.Join(err, fmt.Errorf("after the removal: %q", append(status.Problems, report.Problems...)))
	}
	b.figures.note("Growth: draining and removing it took %.0f s, and left a cluster that is healthy and verifies.", took.Seconds())
	return errors.Join(b.noteAtRest(ctx, nodes, c, "without it again"), server{Client: c}.checkHolds(ctx, b.points.Len()))
}

// noteAtRest waits until no subdomain has been replaced for a while, and notes how even the cluster is.
func (b *bench) noteAtRest(ctx context.Context, nodes *child.Cluster, c *client.Client, when string) error {
	began := time.Now()
	var last []client.Subdomain
	changed := began
	for time.Since(changed) < restFor && wait.For(ctx, time.Second) {
		subdomains, err := c.Subdomains(ctx, stream)
		if err != nil {
			return err
		}
		if last != nil && !slices.EqualFunc(last, subdomains, func(x, y client.Subdomain) bool { return x.ID == y.ID }) {
			changed = time.Now()
		}
		last = subdomains
	}
	largest, err := largestGroup(ctx, c)
	var sizes []float64
	var sum float64
	for node, process := range nodes.Nodes {
		if process != nil && err == nil {
			var bytes int64
			bytes, err = diskBytes(nodes.Dir(node))
			sizes, sum = append(sizes, float64(bytes)), sum+float64(bytes)
		}
	}
	if err != nil {
		return err
	}
	mean := sum / float64(len(sizes))
	b.figures.note("Growth: %s, transfers end after %.0f s. The largest group has %s, and each data directory is within %.0f%% of the mean of %.0f MB.",
		when, changed.Sub(began).Seconds(), largest, math.Ceil(100*max(slices.Max(sizes)-mean, mean-slices.Min(sizes))/mean), mean/1e6)
	return nil
}

func largestGroup(ctx context.Context, c *client.Client) (string, error) {
	subdomains, err := c.Subdomains(ctx, stream)
	status, statusErr := c.Status(ctx)
	if err := errors.Join(err, statusErr); err != nil {
		return "", err
	}
	overMean := func(of func(client.Subdomain) int64) float64 {
		byGroup, sum := make(map[uint64]int64), int64(0)
		for _, s := range subdomains {
			byGroup[s.Group], sum = byGroup[s.Group]+of(s), sum+of(s)
		}
		return float64(slices.Max(slices.Collect(maps.Values(byGroup)))) * float64(len(status.Groups)) / float64(sum)
	}
	return fmt.Sprintf("%.2f× the mean of the points and %.2f× that of the bytes",
		overMean(func(s client.Subdomain) int64 { return s.Points }), overMean(func(s client.Subdomain) int64 { return s.Bytes })), nil
}
