package demo

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/twin"
)

const (
	// speedUp makes the movement visible with the whole city in view.
	speedUp = 10

	// stepsPerFix is how many batches it takes for every vehicle to report once.
	stepsPerFix = 10
)

const whatToTry = `
The fleet drives on, at %[4]d times its speed, until Ctrl-C, which removes the data. See it on a map:

  http://%[3]s/#stream=%[2]s&mode=live

In another terminal, try the commands above, or:

  export OCTRAIL_ADDR=%[1]s
  octrail stream show %[2]s
  octrail query %[2]s --where 'speed > 17' --order time --limit 10
  octrail query %[2]s --id 7 --format ndjson
  octrail admin subdomains %[2]s
`

// keep ends the demo or, if that was asked for, goes on until the context ends or the server fails.
func (d *demo) keep(ctx context.Context, options Options, addrs []string, httpAddr string, failed <-chan error) error {
	if !options.Keep {
		fmt.Fprintln(d.out, "To see the fleet on a map and ask your own questions, run the demo with --keep.")
		return nil
	}
	d.twin = twin.Store{} // it would only hold memory
	fmt.Fprintf(d.out, whatToTry, strings.Join(addrs, ","), stream, httpAddr, speedUp)
	if err := d.driveOn(ctx, options.Vehicles, failed); ctx.Err() == nil {
		return err
	}
	return nil
}

// driveOn sends what follows the morning. The simulation is seeded, so it gets there by running that again.
func (d *demo) driveOn(ctx context.Context, vehicles int, failed <-chan error) (err error) {
	config := fleetOf(vehicles)
	stepRows, sent := max(vehicles/stepsPerFix, 1), config.Rows
	config.Rows = math.MaxInt
	steps := time.NewTicker(config.Interval / speedUp / stepsPerFix)
	defer steps.Stop()
	w := d.client.NewWriter(ctx, stream, client.WriterOptions{})
	defer func() { err = errors.Join(err, w.Close()) }()
	for b := range config.Batches(stepRows) {
		if sent -= stepRows; sent >= 0 {
			continue
		}
		select {
		case <-ctx.Done():
			return nil
		case err := <-failed:
			return err
		case <-steps.C:
		}
		if w.WriteBatch(b, nil) != nil {
			break // Close says why
		}
	}
	return nil
}
