package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/fleet"
	"github.com/octrail/octrail/internal/twin"
	"github.com/octrail/octrail/node"
)

const (
	stream = "fleet"

	// The fleet is followed for the same four hours whatever its size.
	fixesPerVehicle = 480
	batchRows       = 10_000
)

// Options describes a demo.
type Options struct {
	Vehicles int
	Nodes    int  // more than one are processes of this program
	Keep     bool // go on serving, with the fleet moving, until the context ends
}

// Run gives the demo on out.
func Run(ctx context.Context, out io.Writer, options Options) (err error) {
	dir, err := os.MkdirTemp("", "octrail-demo-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if options.Nodes > 1 {
		return runCluster(ctx, out, dir, options)
	}
	server, err := node.Start(ctx, node.Config{Dir: dir, Listen: "127.0.0.1:0"})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Close()) }()
	c, err := client.New(client.Config{Addrs: []string{server.Addr()}})
	if err != nil {
		return err
	}
	defer c.Close()
	fmt.Fprintf(out, "Started a server on %s, with its data in %s.\n", server.Addr(), dir)

	d := &demo{out: out, client: c}
	if err := d.streamFleet(ctx, options.Vehicles); err != nil {
		return err
	}
	if err := d.askAll(ctx); err != nil {
		return err
	}
	return d.keep(ctx, options, []string{server.Addr()}, server.HTTPAddr(), server.Failed())
}

func (d *demo) askAll(ctx context.Context) error {
	for _, q := range questions() {
		if err := d.ask(ctx, q); err != nil {
			return fmt.Errorf("%s: %w", q.command(), err)
		}
	}
	for _, show := range []func(context.Context) error{d.showTrack, d.showNearest, d.showBusiest} {
		if err := show(ctx); err != nil {
			return err
		}
	}
	fmt.Fprintln(d.out, "\nEvery answer equals a brute-force scan of what was sent.")
	return nil
}

type demo struct {
	out    io.Writer
	client *client.Client
	twin   twin.Store

	midway      func()        // called, if set, when half of the fleet has been acknowledged
	longestWait time.Duration // between two acknowledgements
}

// fleetOf describes the morning of a fleet.
func fleetOf(vehicles int) fleet.Config {
	return fleet.Config{Seed: 1, Objects: vehicles, Rows: vehicles * fixesPerVehicle, Start: at(6, 0), Interval: 30 * time.Second, Attrs: true}
}

func (d *demo) streamFleet(ctx context.Context, vehicles int) error {
	batches := slices.Collect(fleetOf(vehicles).Batches(batchRows))
	fmt.Fprintf(d.out, "Streaming in a morning of %s simulated vehicles in Mexico City, some fixes late and some twice.\n",
		humanize.Comma(int64(vehicles)))

	start := time.Now()
	w := d.client.NewWriter(ctx, stream, client.WriterOptions{})
	lastAck := start
	for i, b := range batches {
		acked := func(client.Ack) {
			d.longestWait, lastAck = max(d.longestWait, time.Since(lastAck)), time.Now()
			if i == len(batches)/2 && d.midway != nil {
				d.midway()
			}
		}
		if w.WriteBatch(b, acked) != nil {
			break // Close says why
		}
	}
	if err := w.Close(); err != nil {
		return err
	}
	seconds, written := time.Since(start).Seconds(), w.Totals().Written
	fmt.Fprintf(d.out, "%s fixes sent over gRPC and synced to disk in %.1f s (%s a second).\n",
		humanize.Comma(written), seconds, humanize.Comma(int64(float64(written)/seconds/1000)*1000))

	for _, b := range batches {
		d.twin.Write(b)
	}
	return nil
}
