// This program writes a ferry's crossing to an Octrail server, and reads part of it back.
//
//	go run ./examples/go [-addr HOST:PORT]
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"time"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

const stream = "ferries"

func main() {
	addr := flag.String("addr", client.DefaultAddr, "the server's `HOST:PORT`")
	flag.Parse()
	if err := run(context.Background(), *addr); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, addr string) error {
	c, err := client.New(client.Config{Addrs: []string{addr}})
	if err != nil {
		return err
	}
	defer c.Close()
	if err := produce(ctx, c); err != nil {
		return err
	}
	return read(ctx, c)
}

// produce writes a fix a minute. The Writer batches them, and retries by itself.
func produce(ctx context.Context, c *client.Client) error {
	w := c.NewWriter(ctx, stream, client.WriterOptions{
		OnReject: func(p point.Point, why point.Reason) { log.Printf("rejected %s at %v: %s", p.ID, p.Time, why) },
	})
	defer w.Close()
	departure := time.Date(2024, 1, 31, 12, 0, 0, 0, time.UTC)
	for minute := range 25 {
		err := w.Write(point.Point{
			ID:    "ferry",
			Time:  departure.Add(time.Duration(minute) * time.Minute),
			Lon:   -74.013 - 0.0025*float64(minute),
			Lat:   40.701 - 0.0024*float64(minute),
			Attrs: map[string]point.Value{"knots": point.Int(int64(min(5*minute, 15)))},
		})
		if err != nil {
			return err
		}
	}
	if err := w.Flush(); err != nil { // after which every point is durable or rejected
		return err
	}
	fmt.Println("wrote", w.Totals().Written, "points")
	return nil
}

// read prints the fixes near the terminal, in order of time.
func read(ctx context.Context, c *client.Client) error {
	terminal, err := geo.NewBox(-74.02, 40.69, -74, 40.71)
	if err != nil {
		return err
	}
	result, err := c.Query(ctx, stream, query.Selection{Box: &terminal}, client.QueryOptions{Order: client.ByTime})
	if err != nil {
		return err
	}
	for p, err := range result.Points() {
		if err != nil {
			return err
		}
		fmt.Println(p.ID, p.Time.Format(time.RFC3339), p.Lon, p.Lat, p.Attrs["knots"])
	}
	return nil
}
