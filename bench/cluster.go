package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/child"
)

const clusterNodes = 3

// cluster runs three nodes on this one machine, each with a replica of every group.
func (b *bench) cluster(ctx context.Context, dir string) (err error) {
	b.figures.cluster.ingest, err = medianRate(dir, func(isLast bool) (perSecond float64, err error) {
		err = b.serveCluster(ctx, dir, func(servers []server) (err error) {
			if perSecond, err = servers[0].ingest(ctx, b); err == nil && isLast {
				err = b.queryCluster(ctx, dir, servers)
			}
			return errors.Join(err, servers[0].checkHolds(ctx, b.points.Len()))
		})
		return perSecond, err
	})
	return err
}

func (b *bench) serveCluster(ctx context.Context, dir string, use func([]server) error) error {
	nodes, err := child.ServeCluster(ctx, b.binary, dir, make([][]string, clusterNodes)...)
	if err != nil {
		return err
	}
	defer nodes.KillAll()
	var servers []server
	for _, process := range nodes.Nodes {
		c, err := client.New(client.Config{Addrs: []string{process.Addr}})
		if err != nil {
			return err
		}
		defer c.Close()
		servers = append(servers, server{c, process})
	}
	return use(servers)
}

func (b *bench) queryCluster(ctx context.Context, dir string, servers []server) (err error) {
	f, first := &b.figures.cluster, servers[0]
	if _, err = first.Compact(ctx, ""); err != nil {
		return err
	}
	if f.bytes, err = diskBytes(dir); err != nil {
		return err
	}
	if f.queries, err = timeClasses(ctx, b.probes, first.answer); err != nil {
		return err
	}
	for _, s := range servers {
		if _, err := timePass(ctx, b.probes, s.answer); err != nil {
			return fmt.Errorf("through %s: %w", s.process.Addr, err)
		}
		b.figures.clusterPeakMiB = max(b.figures.clusterPeakMiB, peakResidentMiB(s.process.PID()))
	}
	return b.measureSpread(ctx, first)
}

// measureSpread finds how evenly the groups hold the points, and how many a small query asks.
func (b *bench) measureSpread(ctx context.Context, s server) error {
	subdomains, err := s.Subdomains(ctx, stream)
	if err != nil {
		return err
	}
	points := make([]int64, 1+clusterNodes)
	for _, sub := range subdomains {
		points[sub.Group] += sub.Points
	}
	b.figures.largestGroup = float64(slices.Max(points))
	small := ofClass(b.probes, "small")
	for _, p := range small {
		_, stats, err := s.Count(ctx, stream, p.selection(), client.ReadOptions{})
		if err != nil {
			return err
		}
		b.figures.groupsAsked += float64(stats.Groups) / float64(len(small))
	}
	return nil
}
