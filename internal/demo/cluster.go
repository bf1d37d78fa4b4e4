package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/octrail/octrail/internal/child"
)

// runCluster gives the demo on real processes, and kills one under load if the others are a majority.
func runCluster(ctx context.Context, out io.Writer, dir string, options Options) error {
	binary, err := os.Executable()
	if err != nil {
		return err
	}
	cluster, err := child.ServeCluster(ctx, binary, dir, make([][]string, options.Nodes)...)
	if err != nil {
		return err
	}
	defer cluster.KillAll()
	c, err := cluster.Connect()
	if err != nil {
		return err
	}
	defer c.Close()
	fmt.Fprintf(out, "Started %d servers on %s, with their data in %s.\n", options.Nodes, strings.Join(cluster.Addrs(), ", "), dir)
	status, err := c.Status(ctx)
	if err != nil {
		return err
	}

	d, leader := &demo{out: out, client: c}, status.Groups[0].Leader
	survives := options.Nodes > 2
	if survives {
		d.midway = func() {
			fmt.Fprintf(out, "kill -9 of %s, which leads group %d and takes the writer's calls.\n", leader, status.Groups[0].ID)
			cluster.Kill(cluster.Index(leader))
		}
	}
	if err := d.streamFleet(ctx, options.Vehicles); err != nil {
		return err
	}
	if survives {
		fmt.Fprintf(out, "The writer saw no error, and waited at most %.1f s for an acknowledgement.\n", d.longestWait.Seconds())
	}
	if err := errors.Join(d.showShares(ctx), d.askAll(ctx)); err != nil {
		return err
	}
	if survives {
		if err := bringBack(ctx, out, cluster, leader); err != nil {
			return err
		}
	}
	return d.keep(ctx, options, cluster.Addrs(), cluster.Nodes[0].HTTPAddr, nil)
}

func (d *demo) showShares(ctx context.Context) error {
	subdomains, err := d.client.Subdomains(ctx, stream)
	points := make(map[uint64]int64)
	for _, s := range subdomains {
		points[s.Group] += s.Points
	}
	for _, group := range slices.Sorted(maps.Keys(points)) {
		fmt.Fprintf(d.out, "Group %d holds %s points.\n", group, humanize.Comma(points[group]))
	}
	return err
}

func bringBack(ctx context.Context, out io.Writer, cluster *child.Cluster, name string) error {
	start := time.Now()
	if err := cluster.Start(ctx, cluster.Index(name)); err != nil {
		return err
	}
	if _, err := cluster.AwaitHealthy(ctx); err != nil {
		return err
	}
	fmt.Fprintf(out, "\nStarted %s again, and it caught up in %.1f s.\n", name, time.Since(start).Seconds())
	c, err := cluster.Connect()
	if err != nil {
		return err
	}
	defer c.Close()
	report, err := c.Verify(ctx)
	if err != nil {
		return err
	}
	if len(report.Problems) > 0 {
		return fmt.Errorf("octrail admin verify: %s", strings.Join(report.Problems, "; "))
	}
	fmt.Fprintln(out, "octrail admin verify finds the same points on every replica. Nothing was lost.")
	return nil
}
