package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/child"
	"github.com/octrail/octrail/internal/wait"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// liveStream takes the writes that go on under a backup, so that the queries' answers stay as they are.
const liveStream = "live"

// backupReport is what `admin backup` and `admin restore` print.
type backupReport struct {
	Points, Files, Bytes int64
	CopiedFiles          int64 `json:"copied_files"`
	CopiedBytes          int64 `json:"copied_bytes"`
	seconds              float64
}

func (b *bench) admin(ctx context.Context, args ...string) (r backupReport, err error) {
	var stderr strings.Builder
	cmd, start := exec.CommandContext(ctx, b.binary, slices.Concat([]string{"admin"}, args, []string{"--json"})...), time.Now()
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if r.seconds = time.Since(start).Seconds(); err != nil {
		return r, fmt.Errorf("admin %s: %w\n%s", args[0], err, &stderr)
	}
	return r, json.Unmarshal(output, &r)
}

// backup backs up three nodes under writes, and restores that on one. Then it loses
// two of the three, and recovers the last. Each store must answer every query.
func (b *bench) backup(ctx context.Context, dir string) error {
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
	if _, err := (server{Client: c}).ingest(ctx, b); err != nil {
		return err
	}
	backupDir, store := filepath.Join(dir, "backup"), filepath.Join(dir, "restored")
	backUp := func(what string) error {
		r, err := b.admin(ctx, "backup", backupDir, "--addr", strings.Join(nodes.Addrs(), ","))
		if err != nil {
			return err
		}
		b.figures.note("Backup: %s, it took %.1f s to copy %d of %d files, %s of %s bytes, at %.2f bytes a point.",
			what, r.seconds, r.CopiedFiles, r.Files, commas(int(r.CopiedBytes)), commas(int(r.Bytes)), float64(r.Bytes)/float64(r.Points))
		return nil
	}
	acknowledged, err := whileWriting(ctx, c, func() error { return backUp("from three nodes under writes") })
	if err != nil {
		return err
	}
	r, err := b.admin(ctx, "restore", backupDir, "--data", store)
	if err == nil {
		err = b.checkStore(ctx, store, acknowledged)
	}
	if err != nil {
		return fmt.Errorf("restored: %w", err)
	}
	b.figures.note("Backup: checking and restoring it on one node took %.1f s, and all %d queries were right.", r.seconds, len(b.probes))
	if err := b.backUpChanges(ctx, c, backUp); err != nil {
		return err
	}

	nodes.KillAll()
	recovery, start := exec.CommandContext(ctx, b.binary, "admin", "recover", "--data", nodes.Dir(0), "--accept-data-loss"), time.Now()
	if output, err := recovery.CombinedOutput(); err != nil {
		return fmt.Errorf("admin recover: %w\n%s", err, output)
	}
	took := time.Since(start)
	if err := b.checkStore(ctx, nodes.Dir(0), acknowledged); err != nil {
		return fmt.Errorf("recovered: %w", err)
	}
	b.figures.note("Backup: after kill -9 of all three, recovering one took %.1f s, and all queries were right.", took.Seconds())
	return nil
}

// backUpChanges leaves the points as it found them.
func (b *bench) backUpChanges(ctx context.Context, c *client.Client, backUp func(what string) error) error {
	if err := errors.Join(backUp("again, for the last of those writes"), backUp("with nothing changed")); err != nil {
		return err
	}
	late := b.points.Point(b.points.Len() / 2)
	late.ID = "a late one"
	if _, err := c.Write(ctx, stream, late); err != nil {
		return err
	}
	if err := errors.Join(backUp("after one late point"), c.Delete(ctx, stream, query.Selection{IDs: []string{late.ID}})); err != nil {
		return err
	}
	return backUp("after deleting it")
}

// whileWriting returns how many of its points were acknowledged before work began.
func whileWriting(ctx context.Context, c *client.Client, work func() error) (before int64, err error) {
	var written atomic.Int64
	write := func() error {
		points := make([]point.Point, 1000)
		for i := range points {
			points[i] = point.Point{ID: fmt.Sprint(i), Time: time.Now(), Lon: float64(i) / 100, Lat: float64(written.Load()%80_000) / 1000}
		}
		_, err := c.Write(ctx, liveStream, points...)
		written.Add(int64(len(points)))
		return err
	}
	if err := write(); err != nil {
		return 0, err
	}
	working, done := context.WithCancel(ctx)
	var writing errgroup.Group
	before = written.Load()
	writing.Go(func() (err error) {
		for err == nil && wait.For(working, 50*time.Millisecond) {
			err = write()
		}
		return err
	})
	err = work()
	done()
	return before, errors.Join(err, writing.Wait())
}

func (b *bench) checkStore(ctx context.Context, dir string, livePoints int64) error {
	return b.serve(ctx, dir, defaultMemoryMiB, func(s server) error {
		if _, err := timePass(ctx, b.probes, s.answer); err != nil {
			return err
		}
		n, _, err := s.Count(ctx, liveStream, query.Selection{}, client.ReadOptions{})
		if err == nil && n < livePoints {
			err = fmt.Errorf("it has %d of the %d points that were written just before the backup", n, livePoints)
		}
		return errors.Join(err, s.checkHolds(ctx, b.points.Len()))
	})
}
